"""Fitted PLS models. One fit holds every smaller number of components as well."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Bools, Floats, Ints, read_only
from hyperspec.methods.pls.kernel import ROTATIONS, WEIGHTS
from hyperspec.methods.pls.row_kernel import BLOCK, extract, sum_rows

_MODELS_PER_PASS = 12
_FLAT_BAND = 1e-13


@dataclass(frozen=True, eq=False)
class PLSFit:
    """`press[a]` is the squared error of a + 1 components on the rows that the model did not train on."""

    x_mean: Floats
    y_mean: Floats
    inverse_scale: Floats
    axes: Floats
    y_loadings: Floats
    score_squares: Floats
    press: Floats
    rank: int

    def scaled_coefficients(self, components: int) -> Floats:
        """Targets × bands, for the bands as PLS saw them."""
        return self.y_loadings[:components].T @ self.axes[ROTATIONS, :components]

    def rotations(self, components: int) -> Floats:
        """Components × bands: what turns centred spectra into scores."""
        return self.axes[ROTATIONS, : min(components, self.rank)] * self.inverse_scale

    def vip(self, components: int) -> Floats:
        explained = (self.score_squares * (self.y_loadings**2).sum(axis=1))[:components]
        if not explained.any():
            return np.zeros(len(self.x_mean))
        shares = explained @ self.axes[WEIGHTS, :components] ** 2 / explained.sum()
        return np.asarray(np.sqrt(len(shares) * shares))


def fit_each(
    values: Floats, targets: Floats, trains: Bools, components: int, scale: bool, bands: Ints | None = None
) -> Iterator[PLSFit]:
    """A model for each row of `trains`, which marks its training rows. `bands` must ascend."""
    values = read_only(values)
    bands = np.arange(values.shape[1]) if bands is None else np.ascontiguousarray(bands)
    components = max(1, min(components, len(bands), len(values) - 1))
    for start in range(0, len(trains), _MODELS_PER_PASS):
        yield from _fit_together(
            values, targets, trains[start : start + _MODELS_PER_PASS], components, scale, bands
        )


def fit_all_rows(values: Floats, targets: Floats, components: int, scale: bool) -> PLSFit:
    return next(fit_each(values, targets, np.ones((1, len(values)), dtype=bool), components, scale))


def _fit_together(
    values: Floats, targets: Floats, trains: Bools, components: int, scale: bool, bands: Ints
) -> list[PLSFit]:
    (models, rows), width, outputs = trains.shape, len(bands), targets.shape[1]
    padded = -(-rows // BLOCK) * BLOCK
    member, residuals = np.zeros((models, padded)), np.zeros((models, outputs, padded))
    member[:, :rows] = trains
    counts = trains.sum(axis=1)
    # Measured from the first row, a constant band or target is exactly zero and large offsets cost no digits.
    origin, shifted = values[0, bands], targets - targets[0]
    y_means = member[:, :rows] @ shifted / counts[:, None]
    residuals[:, :, :rows] = shifted.T - y_means[:, :, None]

    shares = member / counts[:, None]
    weights = np.concatenate([shares, (residuals * member[:, None]).reshape(-1, padded)])
    sums = np.zeros((len(weights), width))
    sum_rows(values, bands, origin, weights, False, sums)
    means, cross = sums[:models], sums[models:].reshape(models, outputs, width)
    inverse_scales = np.ones((models, width))
    if scale:
        squares = np.zeros((models, width))
        sum_rows(values, bands, origin, shares, True, squares)
        variances = np.where(squares - means**2 > _FLAT_BAND * squares, squares - means**2, np.inf)
        inverse_scales = np.sqrt((1 - 1 / counts[:, None]) / variances)
        cross *= inverse_scales[:, None]

    ranks = np.minimum(counts - 1, components)
    axes, y_loadings = np.zeros((models, 3, components, width)), np.zeros((models, components, outputs))
    score_squares, press = np.zeros((2, models, components))
    extract(
        values, bands, origin, member, means, inverse_scales, cross, residuals, ranks,
        axes, y_loadings, score_squares, press,
    )  # fmt: skip
    parts = means + origin, y_means + targets[0], inverse_scales, axes, y_loadings, score_squares, press
    return [PLSFit(*fields) for fields in zip(*parts, ranks.tolist(), strict=True)]
