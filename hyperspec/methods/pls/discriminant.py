"""From PLS scores to class probabilities, by linear discriminant analysis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from hyperspec.arrays import Floats, Ints
from hyperspec.methods.numerics.softmax import inverse_temperature

_RIDGE = 1e-3
_SOFTENINGS = np.geomspace(1, 1e-6, 61)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`whitening` is triangular, so the rule for fewer components is the leading part of this one."""

    whitening: Floats
    centres: Floats
    log_priors: Floats

    @classmethod
    def of(cls, scores: Floats, indicators: Floats) -> Self:
        counts = indicators.sum(axis=0)
        centres = indicators.T @ scores / np.maximum(counts, 1)[:, None]
        within = scores - indicators @ centres
        # With more bands than rows, scores can separate their own rows' classes perfectly.
        scatter = within.T @ within + _RIDGE * np.diag((scores**2).sum(axis=0))
        lower = np.linalg.cholesky(scatter / max(1, len(scores) - np.count_nonzero(counts)))
        whitening = solve_triangular(lower, np.eye(len(lower)), lower=True)
        with np.errstate(divide="ignore"):
            return cls(whitening, centres @ whitening.T, np.log(counts / len(scores)))

    def linear_rule(self) -> tuple[Floats, Floats]:
        """Classes × components slopes, and intercepts, of the log odds."""
        return self.centres @ self.whitening, self.log_priors - (self.centres**2).sum(axis=1) / 2

    def staged_log_odds(self, scores: Floats, stages: int) -> Iterator[Floats]:
        """Rows × classes for 1, 2 … `stages` components."""
        white = scores @ self.whitening.T
        odds = np.tile(self.log_priors, (len(scores), 1))
        for stage in range(stages):
            if stage < white.shape[1]:
                centres = self.centres[:, stage]
                odds = odds + np.outer(white[:, stage], centres) - centres**2 / 2
            yield odds


def softening(log_odds: Floats, codes: Ints) -> float:
    """The factor, at most 1, that makes held-out log odds likeliest. PLS scores flatter their own rows."""
    return inverse_temperature(log_odds, codes, _SOFTENINGS)
