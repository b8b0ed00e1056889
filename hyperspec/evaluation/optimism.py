"""How much the best of many test scores owes to having been picked.

The bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018): each resample chooses
its winner, which is then scored on the units that the resample left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.evaluation.held_out import RESAMPLES, HeldOut
from hyperspec.evaluation.losses import error_counts


@dataclass(frozen=True)
class Optimism:
    """The factor on the winner's MSE or, for classes, what its kappa and accuracy lose."""

    mse_factor: float = 1.0
    kappa: float = 0.0
    oa: float = 0.0

    def removed_from(self, scores: Mapping[str, Floats]) -> dict[str, Floats]:
        """R² and RPD keep the whole test set's variance."""
        if "kappa" in scores:
            return {"oa": np.maximum(scores["oa"] - self.oa, 0), "kappa": scores["kappa"] - self.kappa}
        return {
            "r2": 1 - (1 - scores["r2"]) * self.mse_factor,
            "rmse": scores["rmse"] * self.mse_factor**0.5,
            "rpd": scores["rpd"] / self.mse_factor**0.5,
        }


def optimism(held: HeldOut, losses: Floats, winner: int) -> Optimism:
    """`losses` are the ranking's."""
    if held.classes:
        chosen, own = _left_out(held, losses, [losses, error_counts(held)], winner)
        kappa, oa = np.maximum(chosen - own, 0).tolist()
        return Optimism(kappa=kappa, oa=oa)
    (chosen,), (own,) = _left_out(held, losses, [losses], winner)
    return Optimism(mse_factor=max(float(chosen / own), 1.0) if own > 0 else 1.0)


def _left_out(held: HeldOut, losses: Floats, scored: list[Floats], winner: int) -> tuple[Floats, Floats]:
    """The mean left-out loss of each resample's own choice, and of the overall winner.

    Measuring one against the other cancels the resamples' noise: a lone cell gets no correction.
    """
    out = (held.weights == 0).astype(float)
    chunks = list(held.chunks(losses.shape[1]))
    lowest = np.min([(held.weights @ losses[:, cells]).min(axis=1) for cells in chunks], axis=0)
    totals, winners = np.zeros((len(scored), RESAMPLES)), np.zeros(RESAMPLES)
    for cells in chunks:
        # Equal cells share the win. Giving it to the first would let the left-out units choose.
        wins = held.weights @ losses[:, cells] <= (lowest + 1e-12 * np.abs(lowest))[:, None]
        winners += wins.sum(axis=1)
        totals += [(out @ values[:, cells] * wins).sum(axis=1) for values in scored]
    rows = (out @ held.sizes).sum()
    own = np.array([(out @ values[:, winner]).sum() for values in scored])
    return (totals / winners).sum(axis=1) / rows, own / rows
