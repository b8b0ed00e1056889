"""Wavelengths in whatever unit a file uses, as nanometres."""

import re
from typing import Literal

import numpy as np

from hyperspec.arrays import Floats

_NANOMETRES = re.compile(r"nm|nanomet(er|re)s?", re.IGNORECASE)
_MICROMETRES = re.compile(r"[uµμ]m|microns?|micromet(er|re)s?", re.IGNORECASE)
_WAVENUMBERS = re.compile(
    r"cm(\^?[-−]1|⁻¹|\.1)|1/cm|wave ?numbers?|wn|wellenzahl|n[úu]mero de onda|nombre d.onde|波数",
    re.IGNORECASE,
)
UNIT = "|".join(unit.pattern for unit in (_NANOMETRES, _MICROMETRES, _WAVENUMBERS))
_UNIT_WORD = re.compile(rf"(?<![a-z])({UNIT})(?![a-z])", re.IGNORECASE)

_LONGEST_MICROMETRES = 30


def nanometres(stored: Floats, unit: str = "") -> Floats:
    """Without a known unit, values that all lie below 30 are micrometres."""
    if _WAVENUMBERS.fullmatch(unit):
        return np.round(1e7 / np.where(stored > 1, stored, np.nan), 4)
    small = bool((stored < _LONGEST_MICROMETRES).all())
    if small and not _NANOMETRES.fullmatch(unit):
        return np.round(stored * 1000, 6)
    return stored


def unit_key(unit: str) -> Literal["nm", "um", "cm-1"] | None:
    """A unit as `wavelength_unit` spells it."""
    if not unit:
        return None
    return "cm-1" if _WAVENUMBERS.fullmatch(unit) else "nm" if _NANOMETRES.fullmatch(unit) else "um"


def unit_in(title: str) -> str:
    """The unit in a title such as `Wavelength (µm)`, or ""."""
    found = _UNIT_WORD.findall(title)
    return found[-1][0] if found else ""
