"""The one prediction of several models, such as those of a cross-validation's folds."""

import numpy as np

from hyperspec.arrays import Floats


def joint_prediction(estimates: Floats) -> Floats:
    """From models × rows their mean; from models × rows × classes the code of the likeliest class."""
    mean = estimates.mean(axis=0)
    return np.asarray(mean if mean.ndim == 1 else np.where(np.isnan(mean[:, 0]), np.nan, mean.argmax(axis=1)))
