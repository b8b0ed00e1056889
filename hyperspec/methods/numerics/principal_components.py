"""Principal components, from the smaller of the two Gram matrices."""

import numpy as np
from scipy.linalg import eigh

from hyperspec.arrays import Floats
from hyperspec.errors import InputError
from hyperspec.methods.numerics.moments import column_means, cross_products

_ROUNDING = 1e-13


def principal_components(values: Floats, scales: Floats, most: int | None) -> tuple[Floats, Floats, float]:
    """Features × components loadings of the scaled features, each component's sum of squares, and the total.

    Directions without variance are left out. A component's largest loading is positive.
    """
    rows, width = values.shape
    mean = column_means(values)
    if rows < width:
        centred = (values - mean) * scales
        gram = centred @ centred.T
    else:
        gram = cross_products(values, np.empty((rows, 0)), mean)[1:, 1:] * scales * scales[:, None]
    size, total = len(gram), np.trace(gram)
    sums, axes = eigh(gram, subset_by_index=(max(0, size - most), size - 1) if most else None)
    real = np.flatnonzero(sums > _ROUNDING * sums[-1])[::-1]
    axes = centred.T @ (axes[:, real] / np.sqrt(sums[real])) if rows < width else axes[:, real]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(real))]), sums[real], total


def principal_axes(values: Floats, scales: Floats, most: int | None = None) -> tuple[Floats, Floats]:
    """The loadings and each component's share of the variance, for a step that needs at least one."""
    axes, sums, total = principal_components(values, scales, most)
    if total == 0:
        raise InputError("Every feature is the same in all training rows, so there is no component.")
    return axes, sums / total
