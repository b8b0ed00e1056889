"""Users' text as parts of file names that are safe and distinct on every system."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count

from hyperspec.runfolder.manifest import TargetEntry

_LONGEST = 40
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def file_parts(texts: Iterable[str]) -> dict[str, str]:
    """For each text, lower-case letters of any script, digits and `_`. Texts that would clash are numbered.

    No part holds `-`, so names that join parts with it stay distinct too.
    """
    parts: dict[str, str] = {}
    taken: set[str] = set()
    for text in dict.fromkeys(texts):
        bare = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text).casefold())
        letters = (one if unicodedata.category(one)[0] in "LMN" else "_" for one in bare)
        stem = re.sub("_+", "_", unicodedata.normalize("NFC", "".join(letters)))[:_LONGEST]
        stem = stem.strip("_") or "unnamed"
        part, count = stem, 1
        while part in taken or _WINDOWS_DEVICE.fullmatch(part):
            count += 1
            part = f"{stem}_{count}"
        parts[text] = part
        taken.add(part)
    return parts


def file_prefixes(targets: Iterable[TargetEntry]) -> dict[str, str]:
    """With several targets, the name of each file starts with its target's."""
    parts = file_parts(target.name for target in targets)
    return {name: f"{part}-" * (len(parts) > 1) for name, part in parts.items()}


def free_name(name: str, taken: set[str]) -> str:
    """Numbered if another figure or table has it, as a plug-in's may. It is then taken too."""
    free = next(
        one for one in chain([name], (f"{name}_{n}" for n in count(2))) if one.casefold() not in taken
    )
    taken.add(free.casefold())
    return free
