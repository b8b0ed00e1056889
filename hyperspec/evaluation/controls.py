"""What the control experiments say about the best cell."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.evaluation.estimates import Estimate, TargetFacts
from hyperspec.evaluation.held_out import FEWEST_UNITS, HeldOut
from hyperspec.evaluation.losses import ranking_losses
from hyperspec.evaluation.significance import null_p
from hyperspec.evaluation.ties import difference_margin

BASELINE = "plsr_baseline"
LEAKY = "leaky_selection"
NULLS = ("random_bands", "shuffled_target")


@dataclass(frozen=True)
class Baseline:
    """`gain` is the share of the baseline's RMSE that the corrected winner saves, or the kappa it adds."""

    scores: dict[str, float]
    external: dict[str, float] | None
    gain: Estimate


@dataclass(frozen=True)
class Null:
    """`median` is the draws' RMSE or kappa, and `p` how often they match the corrected winner."""

    control: str
    draws: int
    median: float
    p: float

    @property
    def is_beaten(self) -> bool:
        return self.p <= 0.05

    @property
    def has_too_few_draws(self) -> bool:
        """With these, `p` cannot reach 0.05."""
        return self.draws < 19


def control_name(control: str, target: TargetFacts) -> str:
    return {
        BASELINE: f"Full-spectrum {'PLS-DA' if target.classes else 'PLSR'}",
        "random_bands": "Random bands",
        "shuffled_target": "Shuffled target",
        LEAKY: "Selection on all rows (invalid)",
    }[control]


def gain_over(baseline: HeldOut, score: float, winner: HeldOut, picked: float, corrected: float) -> Estimate:
    """`score` is the baseline's RMSE or kappa; `picked` and `corrected` are the winner's.

    The baseline was not picked from many, so only the corrected score may beat it. But the correction is
    itself a guess, which may not show the winner to be worse: the interval reaches up to the score as picked.
    """
    margin = np.nan
    if winner.unit_count >= FEWEST_UNITS:
        margin = difference_margin(winner, np.hstack([ranking_losses(winner), ranking_losses(baseline)]))
    own, margins = np.array([corrected, corrected, picked]), np.array([0, -margin, margin])
    if winner.classes:
        gain = own - score + margins
    else:
        ratios = own / score if score else np.where(own > 0, np.inf, 1.0)
        gain = 1 - ratios * np.exp(-margins / 2)
    return Estimate(*gain.tolist())


def against_null(control: str, draws: Floats, corrected: float, target: TargetFacts) -> Null:
    sign = -1 if target.classes else 1
    return Null(control, len(draws), float(np.median(draws)), null_p(sign * corrected, sign * draws))
