"""What the user says about a file. It comes before what the file states, and what its values suggest."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from hyperspec.arrays import Floats
from hyperspec.errors import SettingError, counted, listing
from hyperspec.readers.units import nanometres

KEYS = ("wavelengths", "wavelength_unit", "part", "encoding")
GIVE_WAVELENGTHS = "Set dataset.wavelengths to {from: 400, to: 1000}, {from: 400, step: 2}, a list or a file."


def _one_of_four_forms(value: object, parse: ValidatorFunctionWrapHandler) -> object:
    refusal = ValueError("Give {from: 400, to: 1000}, {from: 400, step: 2}, a list of numbers, or a file.")
    try:
        parsed = parse(value)
    except ValidationError:
        raise refusal from None
    if not parsed or (isinstance(parsed, dict) and ("from" not in parsed or len(parsed) < 2)):
        raise refusal
    return parsed


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is no text encoding. Usual ones are cp1252, gbk and utf-16.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


Wavelengths: TypeAlias = Annotated[
    dict[Literal["from", "to", "step"], float] | list[float] | Path, WrapValidator(_one_of_four_forms)
]
WavelengthUnit: TypeAlias = Literal["nm", "um", "cm-1"]
TextEncoding: TypeAlias = Annotated[str, AfterValidator(_known_encoding)]


@dataclass(frozen=True)
class ReadOptions:
    """The `dataset` keys that every reader gets.

    The keys named in `remembered` come from a model's training file, and yield to what a new file states.
    """

    wavelengths: Wavelengths | None = None
    wavelength_unit: WavelengthUnit | None = None
    part: str | None = None
    encoding: TextEncoding | None = None
    remembered: tuple[str, ...] = ()

    def over(self, training: Self, keys: Sequence[str] = KEYS) -> Self:
        """With those of the training file's `keys` that are not set here."""
        taken = {key: getattr(training, key) for key in keys if getattr(self, key) is None}
        return replace(self, **taken, remembered=tuple(taken))

    @property
    def count(self) -> int | None:
        """How many bands `wavelengths` gives, where that does not depend on the file."""
        given = self.wavelengths
        if isinstance(given, dict) and "to" in given and given.get("step"):
            return round(abs((given["to"] - given["from"]) / given["step"])) + 1
        return len(given) if isinstance(given, list) else None

    def unit(self, stated: str = "") -> str:
        """The unit of a file's wavelengths, given the one that it states."""
        return stated if stated and "wavelength_unit" in self.remembered else self.wavelength_unit or stated

    def axis(self, stated: Floats, source: object) -> Floats:
        """The wavelengths in nm, given the file's own, which are all NaN where it has none."""
        given, count, is_silent = self.wavelengths, len(stated), bool(np.isnan(stated).all())
        if given is None and is_silent:
            raise SettingError(
                f"{source}: no wavelengths were found for its {counted(count, 'band')}. {GIVE_WAVELENGTHS}",
                "wavelengths",
            )
        if given is None or ("wavelengths" in self.remembered and not is_silent):
            return stated
        if self.count not in (None, count):
            raise SettingError(
                f"{source} has {counted(count, 'band')}, but dataset.wavelengths gives {self.count:,}. "
                "Give one wavelength for each band.",
                "wavelengths",
            )
        if isinstance(given, dict):
            last = given["to"] if "to" in given else given["from"] + given["step"] * (count - 1)
            return nanometres(np.linspace(given["from"], last, count).round(6), self.unit())
        return nanometres(np.array(given, dtype=np.float64), self.unit())

    def chosen(self, parts: Sequence[str], source: object, noun: str, default: int | None = None) -> int:
        """The position of the part to read. Several parts need `part`, unless there is a `default`."""
        names = [name.casefold() for name in parts]
        if self.part in parts or (self.part or "").casefold() in filter(None, names):
            return parts.index(self.part) if self.part in parts else names.index(str(self.part).casefold())
        is_set = self.part is not None and "part" not in self.remembered
        if not is_set and (default is not None or len(parts) == 1):
            return default or 0
        problem = f"has no {noun} '{self.part}'" if is_set else f"has more than one {noun}"
        remedy = f"Set dataset.part to one of: {listing(parts, 15)}" if len(parts) > 1 else "Leave out part"
        raise SettingError(f"{source} {problem}. {remedy}.", "part")


UNSET = ReadOptions()
