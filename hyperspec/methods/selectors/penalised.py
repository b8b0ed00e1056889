"""The least-squares problems of an elastic net's folds, each with no more rows than it needs."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.methods.numerics.moments import column_means, cross_products, inverse_deviations, narrow_root
from hyperspec.methods.selectors.active_set import elastic_net_path


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Centred bands × rows and targets × rows, or fewer made-up rows with the same sums of products."""

    bands: Floats
    targets: Floats
    rows: int
    x_mean: Floats
    y_mean: Floats

    def pull(self) -> Floats:
        """For each band, the lasso penalty below which it would be the first to enter."""
        return np.asarray(np.abs(self.targets @ self.bands.T).max(axis=0) / self.rows)

    def path(self, l1_ratio: float, penalties: Floats) -> Floats:
        """Penalties × targets × bands coefficients."""
        lassos, ridges = self.rows * penalties * l1_ratio, self.rows * penalties * (1 - l1_ratio)
        return np.stack([elastic_net_path(self.bands, y, lassos, ridges) for y in self.targets], axis=1)


class Standardised:
    """Training rows with standardised bands and centred targets, made on demand."""

    def __init__(self, values: Floats, targets: Floats) -> None:
        self._values, self._targets = values, targets - column_means(targets)
        self._centre, self._inverse_scales = column_means(values), inverse_deviations(values, ddof=0)
        is_tall = len(values) > 1.2 * values.shape[1]
        self._products = cross_products(values, self._targets, self._centre) if is_tall else None

    def rows(self, rows: Ints) -> tuple[Floats, Floats]:
        return (self._values[rows] - self._centre) * self._inverse_scales, self._targets[rows]

    def problem(self, without: Ints | None = None) -> LeastSquares:
        without = np.arange(0) if without is None else without
        if self._products is not None:
            return self._condensed(
                self._products - cross_products(self._values, self._targets, self._centre, without)
            )
        x, y = self.rows(np.delete(np.arange(len(self._values)), without))
        x_mean, y_mean = column_means(x), column_means(y)
        return LeastSquares((x - x_mean).T.copy(), (y - y_mean).T.copy(), len(x), x_mean, y_mean)

    def _condensed(self, products: Floats) -> LeastSquares:
        """The rows of a pivoted Cholesky factor stand in for the many real ones."""
        rows, outputs = products[0, 0], self._targets.shape[1]
        means = products[0, 1:] / rows
        # The targets are scaled too, or pivoting would take a small trait for rounding noise.
        target_scales = inverse_deviations(self._targets, ddof=0)
        scales = np.r_[target_scales, self._inverse_scales]
        centred = (products[1:, 1:] - rows * np.outer(means, means)) * np.outer(scales, scales)
        columns = narrow_root(centred)
        targets = columns[:outputs] / np.where(target_scales > 0, target_scales, 1.0)[:, None]
        x_mean = means[outputs:] * self._inverse_scales
        return LeastSquares(columns[outputs:], targets, round(rows), x_mean, means[:outputs])
