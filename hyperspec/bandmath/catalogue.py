"""The indices that are known by name."""

import csv
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

_FIRST_RELEASE_NAMES = {"REDVI780": "REDVI", "RENDVI780": "RENDVI", "RERVI780": "RERVI"}


@dataclass(frozen=True)
class SpectralIndex:
    """`set` is the named set that holds the index, if any. A fitted one reads `best ratio of FDR`."""

    name: str
    set: str
    formula: str
    title: str
    source: str

    @property
    def fitted(self) -> bool:
        return self.formula.startswith("best ")


@cache
def catalogue(first_release: bool = False) -> tuple[SpectralIndex, ...]:
    if first_release:
        kept = (entry for entry in catalogue() if entry.name not in _FIRST_RELEASE_NAMES.values())
        return tuple(replace(entry, name=_FIRST_RELEASE_NAMES.get(entry.name, entry.name)) for entry in kept)
    lines = files(__package__).joinpath("indices.csv").read_text("utf-8").splitlines()
    return tuple(SpectralIndex(**row) for row in csv.DictReader(lines))
