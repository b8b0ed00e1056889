"""Each cell's test score in the single repeats or folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.evaluation.metrics import classification_metrics, confusion_matrix
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults

_FEWEST_FOLD_ROWS = 5


@dataclass(frozen=True, eq=False)
class Spread:
    """`scores` is cells × parts, and a `part` is a repeat or a fold."""

    part: str
    metric: str
    scores: pd.DataFrame


def spread_of(results: TargetResults) -> Spread | None:
    """Over the repeats or, with only one, over its folds. None if those are too small to be scored."""
    metric = ranking_metric(results.target)
    if results.repeat_count > 1:
        tested = of_target(results.run.metrics, results.target, set="test")
        return Spread(
            "repeat", metric, tested.pivot(index="cell", columns="repeat", values=metric).loc[results.cells]
        )
    held, folds = results.held, results.best_test_rows.groupby("fold").indices.values()
    if len(folds) < 2 or min(map(len, folds)) < _FEWEST_FOLD_ROWS:
        return None
    if not held.classes:
        scores = [np.sqrt(((held.predicted[:, at] - held.measured[at]) ** 2).mean(axis=1)) for at in folds]
        return Spread("fold", metric, pd.DataFrame(np.transpose(scores), results.cells))
    # Kappa has no meaning in a fold of one class.
    metric = metric if all(np.ptp(held.measured[at]) for at in folds) else "oa"
    by_cell = [
        [
            classification_metrics(confusion_matrix(held.measured[at], row[at], held.classes))[metric]
            for at in folds
        ]
        for row in held.predicted
    ]
    return Spread("fold", metric, pd.DataFrame(by_cell, results.cells))
