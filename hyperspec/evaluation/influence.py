"""Where each spectrum lies among the others, for showing and for review."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Bools, Floats
from hyperspec.evaluation.outliers import FEWEST_ROWS, fit_outliers
from hyperspec.methods.numerics.principal_components import principal_components

_MOST_ROWS = 1000
_SHOWN_COMPONENTS = 6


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
    sample = training[:: -(-len(training) // _MOST_ROWS)]
    loadings, sums, total = principal_components(sample, np.ones(values.shape[1]), _SHOWN_COMPONENTS)
    if not len(sums):
        return None
    scores = values @ loadings - model.mean @ loadings
    return Influence(scores, sums / total, t2 / (model.t2_limit or np.inf), q / (model.q_limit or np.inf))
