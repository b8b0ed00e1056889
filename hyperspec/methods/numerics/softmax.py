"""Class scores as probabilities, and the factor on them that fits held-out rows (temperature scaling)."""

import numpy as np
from scipy.special import log_softmax

from hyperspec.arrays import Floats, Ints

_LEAST_LOG = np.log(1e-300)


def inverse_temperature(scores: Floats, codes: Ints, factors: Floats, smoothed: bool = False) -> float:
    """The first of `factors` with the least log loss. A row whose own class is ruled out does not count.

    `smoothed` keeps the labels off 0 and 1, as Platt's are, so that separable classes do not get certainty.
    """
    known = np.flatnonzero(np.isfinite(scores[np.arange(len(codes)), codes]))

    def likelihood(factor: float) -> float:
        logs = log_softmax(factor * scores, axis=1)
        if not smoothed:
            return float(logs[known, codes[known]].sum())
        np.maximum(logs, _LEAST_LOG, out=logs)
        return float(len(known) * logs[known, codes[known]].sum() + logs.sum())

    return float(max(factors, key=likelihood))


def softmax(scores: Floats) -> Floats:
    """Along each row. It works in place on one copy, unlike SciPy's, since a network calls it every step."""
    shares: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
