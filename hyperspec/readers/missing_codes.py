"""Numbers that stand for a missing value, such as -99 or 9999, told from measurements by their company."""

import numpy as np

from hyperspec.arrays import Floats

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 888, 8888, 777, 7777)
_CODES = (-1, -9, -9.99, -88, -77, -32768, -32767, 32767, 65535, *_NINES, *(-code for code in _NINES))
# In a spectrum × 10,000 a run of sevens or eights is a value like any other.
_BAND_CODES = tuple(code for code in _CODES if code not in (777, 888, 7777, 8888))
_FREE_OF_CODES = max(code for code in _CODES if code < 0), min(code for code in _CODES if code > 0)
# Rasters mark a hole with ±3.4e38, and the USGS library with −1.23e34.
_HUGE = 1e30


def codes_among(values: Floats) -> list[float]:
    """The codes in a column of measurements."""
    suspect = np.isin(values, _CODES)
    rest, counts = np.unique(values[np.isfinite(values) & ~suspect], return_counts=True)
    if len(rest) < 2:
        return []
    codes = []
    for code, count in zip(*np.unique(values[suspect], return_counts=True), strict=True):
        gap = max(rest[0] - code, code - rest[-1]) / (rest[-1] - rest[0])
        # A scale of -1, 0, 1 and a cover of 99% are common, so these need more to speak against them.
        is_plain = code == -1 or 0 < code < 100
        is_far = gap > (1 if is_plain or count == 1 else 0.25)
        has_wrong_sign = code < 0 <= rest[0] and (code < -1 or len(rest) > 4)
        is_heaped = gap > 0 and not is_plain and count > 2 * counts.max()
        if is_far or has_wrong_sign or is_heaped:
            codes.append(float(code))
    return codes


def blank_codes(values: Floats) -> list[float]:
    """Turn the codes in spectra into NaN, and give those found. Each spectrum is judged alone."""
    if _FREE_OF_CODES[0] < values.min(initial=0) and values.max(initial=0) < _FREE_OF_CODES[1]:
        return []
    low, high = (
        np.fmin.reduce(values, axis=1, initial=np.inf),
        np.fmax.reduce(values, axis=1, initial=-np.inf),
    )
    found: set[float] = set()
    for row in np.flatnonzero((low <= -999) | (high > _HUGE) | np.isin(low, _CODES) | np.isin(high, _CODES)):
        spectrum = values[row]
        spectrum[(spectrum == -999) | (spectrum == -9999) | (np.abs(spectrum) > _HUGE)] = np.nan
        suspect = np.isin(spectrum, _BAND_CODES)
        rest = spectrum[np.isfinite(spectrum) & ~suspect]
        if len(rest) > 2:
            least, most = rest.min(), rest.max()
            is_far = np.maximum(least - spectrum, spectrum - most) > max(most - least, abs(most) / 2)
            # Whole counts do pass through -1 where they are noisy.
            suspect &= is_far | ((spectrum < 0) & (least > 0) & ((spectrum < -1) | (rest % 1).any()))
        elif len(rest):
            continue
        found.update(spectrum[suspect].tolist())
        spectrum[suspect] = np.nan
    return sorted(found)
