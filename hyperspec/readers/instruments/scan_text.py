"""The shape that spectrometers' text files share: a header, a marker line, then columns of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.errors import InputError

_MOST_CHARACTERS = 5_000_000


@dataclass(frozen=True)
class ScanText:
    path: Path
    header: str
    lines: list[str]
    """What follows the marker."""

    def numbers(self, skip: int = 0) -> Floats:
        lines = self.lines[skip:]
        values = _parsed(lines)
        if values is not None:
            return values
        width = len(next(filter(str.strip, lines), "").split())
        for number, line in enumerate(lines, self.header.count("\n") + 2 + skip):
            if line.strip() and (len(line.split()) != width or _parsed([line]) is None):
                raise InputError(
                    f"{self.path}, line {number}: '{line.strip()[:60]}' is not a row of {width} numbers. "
                    "The file is damaged or cut short; copy it again."
                )
        raise InputError(f"{self.path} has a header, but no rows of numbers. Copy it again.")


def _parsed(lines: list[str]) -> Floats | None:
    if any("," in line for line in lines[:3]):
        lines = [line.replace(",", ".") for line in lines]
    try:
        return np.loadtxt(lines, comments=None, ndmin=2) if any(map(str.strip, lines)) else None
    except ValueError:
        return None


def scan_text(path: Path, marker: str, maker: str) -> ScanText:
    # Only numbers and ASCII keys are used, so the code page of a comment does not matter.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MOST_CHARACTERS)
    found = re.search(rf"^[ \t]*{marker}[ \t]*\n", text, re.MULTILINE | re.IGNORECASE)
    if not found or len(text) == _MOST_CHARACTERS:
        raise InputError(
            f"{path} is not a {maker} file in ASCII or UTF-8: it has no line '{marker}' above its values."
        )
    return ScanText(path, text[: found.start()], text[found.end() :].strip("\0\x1a").split("\n"))
