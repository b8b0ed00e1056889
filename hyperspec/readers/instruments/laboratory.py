"""What the files of laboratory spectrometers share: several parts, each with its own axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.errors import InputError, SettingError, listing
from hyperspec.matrix import Quantity
from hyperspec.readers.reading import Reading
from hyperspec.readers.units import nanometres

# Like reflectance, transmittance is a share of the light, and log(1/T) is its absorbance.
_QUANTITIES: dict[str, Quantity] = {
    "reflectance": "reflectance",
    "transmittance": "reflectance",
    "absorbance": "absorbance",
}


@dataclass(frozen=True, eq=False)
class Curve:
    """One spectrum as stored. `unit` is nm, um or cm-1, and `measure` is what the file calls its values."""

    name: str
    x: Floats
    y: Floats
    unit: str
    measure: str = ""
    scale: float | None = None


def damaged(path: Path, kind: str, fault: str) -> InputError:
    return InputError(f"{path} is a {kind} file that is damaged or cut short: {fault}. Copy it again.")


def unknown_axis(path: Path, stated: str) -> SettingError:
    return SettingError(
        f"{path} gives its axis as '{stated}', which is no wavelength or wavenumber. "
        "If it is one, set wavelength_unit to nm, um or cm-1.",
        "wavelength_unit",
    )


def position_of(path: Path, part: str | int, names: Sequence[str]) -> int:
    """Of the part with this name, or else with this number from 1."""
    wanted = str(part).casefold()
    named = [at for at, name in enumerate(names) if name.casefold() == wanted]
    if len(named) == 1:
        return named[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise SettingError(f"{path} has no one part '{part}'. Set part to one of: {_numbered(names)}.", "part")


def _numbered(names: Sequence[str]) -> str:
    return listing((f"{at} ({name})" if name else at for at, name in enumerate(names, 1)), 12)


def as_reading(path: Path, curves: Sequence[Curve], *notes: str) -> Reading:
    """Several curves are several samples, so they must be of one kind and on one axis."""
    first = curves[0]
    kind = first.unit, first.measure, first.scale
    if any((c.unit, c.measure, c.scale) != kind or not np.array_equal(c.x, first.x) for c in curves):
        parts = _numbered([f"{curve.name} {curve.measure}".strip() for curve in curves])
        raise SettingError(
            f"{path} holds spectra that differ in their bands or their quantity. "
            f"Set part to the number of one: {parts}.",
            "part",
        )
    with np.errstate(all="ignore"):
        wavelengths = nanometres(np.asarray(first.x, dtype=np.float64), first.unit)
        values = np.array([curve.y for curve in curves], dtype=np.float64)
    # An interferometer's axis may start at 0 cm-1, which has no wavelength.
    real = np.isfinite(wavelengths) & (wavelengths > 0)
    if len(np.unique(wavelengths[real])) < 2:
        raise InputError(f"{path} has fewer than two wavelengths, so it holds no spectrum. Export it again.")
    if first.measure not in ("", "reflectance", "absorbance"):
        notes = (*notes, f"The file states that its values are {first.measure}.")
    names = [curve.name for curve in curves]
    if not all(names) or len(set(names)) < len(names):
        names = [f"{path.stem} {row + 1}" for row in range(len(curves))]
    return Reading(
        np.ascontiguousarray(values[:, real]),
        wavelengths[real],
        tuple(names) if len(curves) > 1 else None,
        quantity=_QUANTITIES.get(first.measure, "other") if first.measure else None,
        scale=first.scale,
        notes=notes,
    )
