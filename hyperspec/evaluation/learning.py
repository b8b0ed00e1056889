"""What a learning curve says about more samples."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from hyperspec.arrays import Floats

FEWEST_SIZES = 3
_DECAY = 0.5


@dataclass(frozen=True)
class Outlook:
    """Errors are RMSE, or 1 − kappa. `error` is that with all `units`, and `doubled` that expected of twice
    as many. `fewer_error` was measured with `fewer_units`, about half.
    """

    units: float
    error: float
    doubled: float
    fewer_units: float
    fewer_error: float
    in_groups: bool

    @property
    def gain(self) -> float:
        return 1 - self.doubled / self.error if self.error else 0.0


def extrapolated(units: Floats, errors: Floats, at: Floats) -> Floats:
    """By `floor + excess / √units`, through the last point. A free exponent is not pinned down by so few."""
    weights = np.sqrt(units) / np.maximum(errors, 1e-9 * errors.max() or 1)
    terms = np.column_stack([np.ones(len(units)), units**-_DECAY])
    floor, excess = nnls(terms * weights[:, None], errors * weights)[0]
    curve = floor + excess * np.r_[at, units[-1]] ** -_DECAY
    return np.asarray(errors[-1] * curve[:-1] / (curve[-1] or 1))


def outlook(units: Floats, errors: Floats, in_groups: bool) -> Outlook | None:
    """From the mean error at each of the ascending sizes."""
    if len(units) < FEWEST_SIZES or not np.isfinite(errors).all():
        return None
    half = np.abs(units[:-1] - units[-1] / 2).argmin()
    doubled = extrapolated(units, errors, 2 * units[-1:])[0]
    return Outlook(units[-1], errors[-1], doubled, units[half], errors[half], in_groups)
