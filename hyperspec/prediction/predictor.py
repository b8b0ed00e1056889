"""From rows of spectra to predictions, intervals and the novelty flag."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperspec.arrays import Bools, Floats, Ints
from hyperspec.dataset.dataset import Target
from hyperspec.evaluation.averaging import joint_prediction
from hyperspec.evaluation.outliers import OutlierModel, fit_outliers
from hyperspec.matrix import Windows
from hyperspec.methods.protocol.ensemble import Ensemble
from hyperspec.prediction.bandwidth import Restoration
from hyperspec.prediction.conformal import Conformal
from hyperspec.prediction.models import Models
from hyperspec.prediction.transfer import Transfer
from hyperspec.spectra import Spectra


@dataclass(frozen=True, eq=False)
class Predictions:
    """`predicted` is the trait or a position in the classes, and NaN where a feature is undefined."""

    predicted: Floats
    novel: Bools
    probabilities: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None


@dataclass(frozen=True, eq=False)
class Predictor:
    """It takes values on `wavelengths`, of which the models get those at `used`."""

    target: Target
    wavelengths: Floats
    used: Ints
    ensemble: Ensemble
    outliers: OutlierModel
    conformal: Conformal | None
    transfer: Transfer | None = None
    restoration: Restoration | None = None

    @classmethod
    def of(cls, target: Target, models: Models, ensemble: Ensemble, training: Spectra, bands: Ints) -> Self:
        """`bands` are positions in the training spectra, and include those that the models need."""
        outliers = fit_outliers(training.values[np.ix_(models.rows, bands)])
        used = np.searchsorted(bands, ensemble.bands)
        return cls(target, training.wavelengths[bands], used, ensemble, outliers, models.conformal)

    def estimates(self, values: Floats, windows: Windows | None = None) -> Floats:
        if self.restoration is not None:
            return self.ensemble.estimates(*converted(self.restoration.apply, values, windows))
        whole = len(self.used) == len(self.wavelengths)
        return self.ensemble.estimates(values if whole else values.take(self.used, axis=1), windows)

    def predict(self, values: Floats, windows: Windows | None = None) -> Predictions:
        if self.transfer is not None:
            values, windows = converted(self.transfer.apply, values, windows)
        estimates = self.estimates(values, windows)
        predicted = joint_prediction(estimates)
        novel = self.outliers.outlying(values) | np.isnan(predicted)
        if self.target.classes:
            return Predictions(predicted, novel, probabilities=estimates.mean(axis=0))
        if self.conformal is None:
            return Predictions(predicted, novel)
        return Predictions(predicted, novel, bounds=self.conformal.bounds(estimates))


def converted(
    convert: Callable[[Floats], Floats], values: Floats, windows: Windows | None
) -> tuple[Floats, Windows | None]:
    """Spectra and their neighbours alike."""
    return convert(values), windows and replace(windows, pool=convert(windows.pool))
