"""How far a spectrum lies from the others: within their principal components (T²), and off them (Q).

The limits are scaled chi-squared distributions with robustly estimated degrees of freedom, after
Pomerantsev (2008), Journal of Chemometrics 22, 601-609.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hyperspec.arrays import Bools, Floats, at_most
from hyperspec.methods.numerics.blocks import row_blocks
from hyperspec.methods.numerics.principal_components import principal_components
from hyperspec.methods.numerics.products import Multiply, by_blas

FEWEST_ROWS = 10
_MOST_ROWS = 1000
_MOST_COMPONENTS = 10
_EXPLAINED = 0.99
_FOLDS = 5
# Above this share of the mean's squared length, a limit of Q dwarfs the rounding of uncentred sums.
_NEGLIGIBLE = 1e-6
_SHOWN_COMPONENTS = 6


@dataclass(frozen=True, eq=False)
class OutlierModel:
    mean: Floats
    loadings: Floats
    variances: Floats
    t2_limit: float = np.inf
    q_limit: float = np.inf

    @cached_property
    def _origin(self) -> tuple[bool, Floats, Floats]:
        """Whether rows are centred first; the axes, which end with the rows' centre; and that on the axes."""
        # A centred copy costs as much as all the rest. It is made only where rounding could matter.
        is_centred = not _NEGLIGIBLE * (self.mean @ self.mean) < self.q_limit < np.inf
        axes = np.vstack([self.loadings.T, np.zeros_like(self.mean) if is_centred else self.mean])
        return is_centred, np.ascontiguousarray(axes), axes @ axes[-1]

    def distances(self, values: Floats, multiply: Multiply = by_blas) -> tuple[Floats, Floats]:
        """Hotelling's T² and the squared residual Q of each row."""
        is_centred, axes, at_centre = self._origin
        t2, q = np.empty(len(values)), np.empty(len(values))
        for rows in row_blocks(len(values), len(self.mean)):
            block = values[rows] - self.mean if is_centred else np.asarray(values[rows], dtype=np.float64)
            with np.errstate(all="ignore"):
                products, lengths = multiply(axes, block)
            if len(holed := np.flatnonzero(~np.isfinite(lengths))):
                filled = np.array([self._filled(row, axes[-1]) for row in block[holed]])
                products[:, holed], lengths[holed] = multiply(axes, filled)
            products -= at_centre[:, None]
            squares = products[:-1] ** 2
            t2[rows] = (1 / self.variances) @ squares
            lengths -= 2 * products[-1] + at_centre[-1]
            q[rows] = np.maximum(lengths - np.ones(len(squares)) @ squares, 0)
        return t2, q

    def _filled(self, row: Floats, centre: Floats) -> Floats:
        """A row with holes is judged on the bands that it has: the holes get its own projection."""
        known = np.isfinite(row)
        scores = np.linalg.lstsq(self.loadings[known], (row - centre)[known], rcond=None)[0]
        return np.where(known, row, centre + self.loadings @ scores)

    def outlying(self, values: Floats) -> Bools:
        t2, q = self.distances(values)
        return (t2 > self.t2_limit) | (q > self.q_limit)


def fit_outliers(values: Floats, alpha: float = 0.001) -> OutlierModel:
    """Limits that a like spectrum passes with probability about 1 - `alpha` each.

    Under `FEWEST_ROWS` rows nothing is an outlier. The limits come from held-out rows, since a row's
    distance from components that it helped to make is too small.
    """
    sample = at_most(values, _MOST_ROWS)
    model = _components(sample)
    if len(sample) < FEWEST_ROWS:
        return model
    count = len(model.variances)
    t2, q = np.empty(len(sample)), np.empty(len(sample))
    for fold in range(_FOLDS):
        held = np.arange(len(sample)) % _FOLDS == fold
        t2[held], q[held] = _components(sample[~held], count).distances(sample[held])
    rounding = 1e-12 * (model.variances.sum() + 1e-12 * float(model.mean @ model.mean))
    return OutlierModel(
        model.mean, model.loadings, model.variances, _limit(t2, alpha), max(_limit(q, alpha), rounding)
    )


def _components(sample: Floats, count: int | None = None) -> OutlierModel:
    mean = sample.mean(axis=0)
    most = min(_MOST_COMPONENTS, len(sample) // 5) if count is None else count
    loadings, sums, total = principal_components(sample, np.ones(len(mean)), max(most, 1))
    if count is None:
        count = int(np.searchsorted(np.cumsum(sums), _EXPLAINED * total)) + 1
    count = min(count, int((sums > 1e-12 * sums.max(initial=0) + 1e-24 * float(mean @ mean)).sum()))
    variances = sums[:count] / max(len(sample) - 1, 1)
    return OutlierModel(mean, np.ascontiguousarray(loadings[:, :count]), variances)


def _limit(distances: Floats, alpha: float) -> float:
    """The upper quantile of the scaled chi-squared whose median and upper tail match the distances'."""
    median, upper = np.quantile(distances, [0.5, 0.9])
    if median <= 0:
        return float(distances.max())
    freedoms = np.geomspace(0.5, 5000, 400)
    ratios = special.chdtri(freedoms, 0.1) / special.chdtri(freedoms, 0.5)
    freedom = freedoms[np.argmin(np.abs(ratios - upper / median))]
    return float(upper * special.chdtri(freedom, alpha) / special.chdtri(freedom, 0.1))


@dataclass(frozen=True, eq=False)
class Influence:
    """Each row's `scores` on the first components, and its T² and Q as multiples of their limits."""

    scores: Floats
    explained: Floats
    t2: Floats
    q: Floats


def influence(values: Floats, sound: Bools | None = None) -> Influence | None:
    """By the components of the `sound` rows, unless these are too few or all alike."""
    training = values if sound is None or sound.all() else values[sound]
    if len(training) < FEWEST_ROWS or not np.ptp(training, axis=0).any():
        return None
    model = fit_outliers(training)
    t2, q = model.distances(values)
    sample = at_most(training, _MOST_ROWS)
    loadings, sums, total = principal_components(sample, np.ones(values.shape[1]), _SHOWN_COMPONENTS)
    if not len(sums):
        return None
    scores = values @ loadings - model.mean @ loadings
    return Influence(scores, sums / total, t2 / (model.t2_limit or np.inf), q / (model.q_limit or np.inf))
