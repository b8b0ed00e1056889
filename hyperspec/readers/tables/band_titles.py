"""Which titles are wavelengths: `400`, `X400`, `400 nm` and `Wave_400`, but not `N15` or `2021`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.errors import InputError, listing
from hyperspec.readers.units import UNIT, nanometres, unit_in

_TITLE = re.compile(
    r"(?P<prefix>[^\d]{0,40}?)"
    r"(?P<number>\d{3,5}_\d+|\d{1,2}[ \xa0\u202f']\d{3}(?:[.,]\d+)?|\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
    rf"[ _.(\[]*(?P<unit>{UNIT})?[.)\]]?(?P<suffix>[^\d]{{0,20}})",
    re.IGNORECASE,
)
_BAND_WORDS = re.compile(
    r"(x|r|a|b|w|λ|wl|wv|wvl|wave|wavelength|lambda|band|nm|ref|refl|reflectance|rrs|abs|absorbance"
    r"|spc|spec|spectra|spectrum|nir)*"
)
_AXIS_TITLE = re.compile(
    rf"(wave ?(length|number)s?|wave|wvl|wv?l?|wellenlänge|lambda|λ|bands?)?"
    rf"[ _.(\[/]*(in )?({UNIT})?[.)\]]?(?<=.)",
    re.IGNORECASE,
)
_NUMBERED_THINGS = ("plot", "sample", "leaf", "tree", "plant", "id", "day", "doy", "year")
_FEWEST_UNDER_ANY_WORD = 10
_YEARS = (1980, 2049)


@dataclass(frozen=True, eq=False)
class BandTitles:
    """`sure` is false for a series such as `leaf_401, leaf_402`, which may as well name samples."""

    positions: Ints
    wavelengths: Floats
    sure: bool
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def in_order(self) -> bool:
        """Whether they run one way, but for a few steps back between detectors."""
        signs = np.sign(np.diff(self.wavelengths))
        return bool(max((signs > 0).mean(), (signs < 0).mean()) >= 0.9)


def names_wavelengths(title: str) -> bool:
    """Whether a column under this title would hold the wavelengths themselves."""
    return bool(_AXIS_TITLE.fullmatch(title.strip(" #")))


def band_titles(titles: Sequence[str], source: str, unit: str = "") -> BandTitles | None:
    """The largest series of titles that differ only in a number which can be a wavelength."""
    series: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    units: dict[tuple[str, str], str] = {}
    for position, title in enumerate(titles):
        if title.isdecimal():
            series["", ""].append((position, title))
        elif found := _TITLE.fullmatch(title.strip()):
            key = found["prefix"].casefold().strip(" _.-(["), found["suffix"].casefold()
            series[key].append((position, found["number"]))
            units[key] = units.get(key) or found["unit"] or unit_in(found["prefix"])
    candidates = [
        bands
        for key, members in series.items()
        if len(members) > 1
        and key[0] not in _NUMBERED_THINGS
        and (bands := _bands(titles, members, "".join(key), units.get(key) or unit))
    ]
    candidates.sort(key=lambda bands: len(bands) * (20 if bands.sure else 1), reverse=True)
    if len(candidates) > 1:
        best, second = candidates[:2]
        if second.sure >= best.sure and len(second) >= max(len(best) / 2, 5):
            raise InputError(
                f"{source} has two series of wavelengths, starting at '{titles[best.positions[0]]}' and at "
                f"'{titles[second.positions[0]]}'. Keep one of them, with titles spelt alike."
            )
    return candidates[0] if candidates else None


def _bands(titles: Sequence[str], members: list[tuple[int, str]], words: str, unit: str) -> BandTitles | None:
    sure = bool(unit or _BAND_WORDS.fullmatch(re.sub(r"[\W_]", "", words)))
    positions = np.array([position for position, _ in members])
    stored = np.array([float(text) if text.isdecimal() else _value(text) for _, text in members])
    if (
        (stored[:3] <= 1).any()
        and len(stored) > 2
        and np.isin([2, 3], stored).all()
        and (stored % 1 == 0).all()
    ):
        return None  # Band or sample numbers.
    if (stored < 30).mean() > 0.9 and (unit or (stored % 1 != 0).any()):
        plausible = (stored >= 0.15) & (stored < 30)
    else:
        thousands = np.array([len(text) == 5 and text[1] in ".," for _, text in members])
        stored = np.where(thousands, np.round(stored * 1000), stored)
        plausible = (stored >= 150) & (stored < 30_000)
    positions, stored = positions[plausible], stored[plausible]
    if len(stored) < (2 if sure else _FEWEST_UNDER_ANY_WORD) or (not unit and _are_years(stored)):
        return None
    lead = _strays(positions, stored)
    stop = len(stored) - _strays(positions[lead:][::-1], stored[lead:][::-1])
    strays = [titles[position] for position in (*positions[:lead], *positions[stop:])]
    notes = (f"Not taken for a wavelength, since it lies apart from the bands: {listing(strays)}.",) * bool(
        strays
    )
    return BandTitles(positions[lead:stop], nanometres(stored[lead:stop], unit), sure, notes)


def _value(text: str) -> float:
    return float(re.sub(r"[ \xa0\u202f']", "", text).replace(",", ".").replace("_", "."))


def _are_years(stored: Floats) -> bool:
    return len(stored) <= 45 and bool(
        ((stored >= _YEARS[0]) & (stored <= _YEARS[1]) & (stored % 1 == 0)).all()
    )


def _strays(positions: Ints, stored: Floats) -> int:
    """How many leading titles are years or other numbers, cut off from the bands by a jump."""
    if len(stored) < 4:
        return 0
    steps = np.diff(stored)
    usual = float(np.median(steps))
    apart = np.abs(np.diff(positions)) > 1
    count = 0
    for last in np.flatnonzero((np.abs(steps) > 5 * np.median(np.abs(steps))) | (steps * usual <= 0))[:45]:
        rest = steps[last + 1 :]
        if len(rest) <= last or last > 45:
            break
        in_order = bool((rest * usual > 0).mean() > 0.9)
        off_course = in_order and last - count < 2 and (apart[last] or steps[last] * usual < 0)
        if (_are_years(stored[count : last + 1]) or off_course) and not _continues(
            stored[last], stored[last + 1 :]
        ):
            count = int(last) + 1
    return count


def _continues(wavelength: float, others: Floats) -> bool:
    """Whether a title is one step from the others, as 1000 is from 400 to 995, sorted as text."""
    steps = np.diff(np.sort(others))
    is_step = np.abs(np.r_[np.abs(others - wavelength).min(), steps] - np.median(steps)) < 0.3 * np.median(
        steps
    )
    return bool(is_step[0] and is_step.mean() > 0.8)
