"""How much each candidate counts."""

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.methods.numerics.softmax import inverse_temperature

_VOTES = 20
_SHARPNESSES = np.geomspace(0.5, 50, 41)


def blend_weights(residuals: Floats) -> Floats:
    """From candidates × held-out residuals: each vote goes to the one that most improves the mean so far.

    Votes overfit less than weights fitted freely, and leave most candidates at zero.
    """
    squares = np.einsum("ij,ij->i", residuals, residuals)
    votes, total = np.zeros(len(residuals)), np.zeros(residuals.shape[1])
    for _ in range(_VOTES):
        best = int(np.argmin(squares + 2 * residuals @ total))
        votes[best] += 1
        total += residuals[best]
    return votes / _VOTES


def sharpness(scores: Floats, codes: Ints) -> float:
    """The factor that makes a softmax of held-out class scores likeliest."""
    return inverse_temperature(scores, codes, _SHARPNESSES)
