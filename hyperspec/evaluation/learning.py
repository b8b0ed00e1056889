"""What a learning curve says about more samples."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats

FEWEST_SIZES = 3
_ABOUT_HALF = 0.45
_FLATTENING = 0.75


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
    """A power law from the last point, a little flatter than the curve was over its last doubling.

    Smaller sizes are left out: a model's collapse on very few rows says nothing of what more would give.
    """
    late = units >= min(_ABOUT_HALF * units[-1], units[-2])
    slope = np.polyfit(np.log(units[late]), np.log(errors[late]), 1)[0] if errors[late].all() else 0.0
    return np.asarray(errors[-1] * (at / units[-1]) ** (_FLATTENING * min(slope, 0.0)))


def outlook(units: Floats, errors: Floats, in_groups: bool) -> Outlook | None:
    """From the mean error at each of the ascending sizes."""
    if len(units) < FEWEST_SIZES or not np.isfinite(errors).all():
        return None
    half = np.abs(units[:-1] - units[-1] / 2).argmin()
    doubled = extrapolated(units, errors, 2 * units[-1:])[0]
    return Outlook(units[-1], errors[-1], doubled, units[half], errors[half], in_groups)
