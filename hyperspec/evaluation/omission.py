"""What leaving samples out does to a score."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats


@dataclass(frozen=True)
class Omission:
    """`names` counts the entries of `omit`. `scores` has, for each set, the number of omitted samples that
    could be predicted, and the best cell's metrics with them.
    """

    names: int
    scores: dict[str, tuple[int, dict[str, float]]]


def weighted_scores(
    measured: Floats, predicted: Floats, weights: Floats, classifies: bool
) -> dict[str, float]:
    from sklearn import metrics

    scorers = (
        {"kappa": metrics.cohen_kappa_score, "oa": metrics.accuracy_score}
        if classifies
        else {"rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score}
    )
    with np.errstate(all="ignore"):
        return {name: float(one(measured, predicted, sample_weight=weights)) for name, one in scorers.items()}
