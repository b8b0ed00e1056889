"""A cube as a colour picture."""

import numpy as np

from hyperspec.arrays import Array, Floats

_RED_GREEN_BLUE = np.array([640.0, 550.0, 460.0])


def colour_bands(wavelengths: Floats) -> Array:
    """True colour where the bands allow it, and else three that span them."""
    nearest = np.abs(wavelengths[:, None] - _RED_GREEN_BLUE).argmin(axis=0)
    return np.asarray(nearest if len(set(nearest)) == 3 else len(wavelengths) * np.array([5, 3, 1]) // 6)


def stretched(colours: Array, keep_hues: bool = False) -> Array:
    """Pixels × 3 as RGBA. Each colour is stretched by itself, or with `keep_hues` all alike from zero."""
    present = ~np.isnan(colours[:, 0])
    image = np.zeros((len(colours), 4), dtype=np.uint8)
    if present.any():
        low, high = np.percentile(colours[present], [2, 98], axis=0)
        if keep_hues:
            low, high = np.zeros(3), np.full(3, high.max())
        shares = np.clip((colours[present] - low) / np.where(high > low, high - low, 1), 0, 1)
        image[present] = np.column_stack([255 * shares**0.7, np.full(len(shares), 255)])
    return image
