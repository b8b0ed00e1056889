"""Cells' scores on one set, with their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from hyperspec.arrays import Floats
from hyperspec.evaluation.class_intervals import classification_intervals
from hyperspec.evaluation.held_out import FEWEST_UNITS, HeldOut
from hyperspec.evaluation.intervals import regression_intervals
from hyperspec.evaluation.metrics import CLASSIFICATION, REGRESSION


class TargetFacts(Protocol):
    """`classes` is empty for regression."""

    name: str
    unit: str
    classes: list[str]

    @property
    def label(self) -> str: ...


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval, whose limits are NaN where there are too few units."""

    value: float
    low: float
    high: float


def metrics_of(target: TargetFacts) -> tuple[str, ...]:
    return CLASSIFICATION if target.classes else REGRESSION


def ranking_metric(target: TargetFacts) -> str:
    return "kappa" if target.classes else "rmse"


def inner_metric(target: TargetFacts) -> str:
    return "cv_error_rate" if target.classes else "rmsecv"


def scores_with_limits(held: HeldOut, target: TargetFacts, scores: pd.DataFrame) -> dict[str, Floats]:
    """For each metric, 3 × cells: the score and its limits. `scores` has a row for each cell of `held`."""
    values = {metric: scores[metric].to_numpy(float) for metric in metrics_of(target)}
    if held.unit_count < FEWEST_UNITS:
        limits = dict.fromkeys(values, np.full((2, len(scores)), np.nan))
    else:
        limits = (classification_intervals if held.classes else regression_intervals)(held, values)
    return {metric: np.vstack([values[metric], limits[metric]]) for metric in values}


def of_first_cell(scores: Mapping[str, Floats]) -> dict[str, Estimate]:
    return {metric: Estimate(*values[:, 0].tolist()) for metric, values in scores.items()}


def headline_metrics(target: TargetFacts) -> tuple[str, ...]:
    return ("oa", "kappa") if target.classes else ("r2", "rmse", "rpd")
