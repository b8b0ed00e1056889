"""How well predictions match measurements. NaN marks a metric that the rows leave undefined."""

import numpy as np

from hyperspec.arrays import Array, Floats, Ints

REGRESSION = ("r2", "rmse", "rpd", "rpiq", "mae", "bias")
CLASSIFICATION = ("oa", "kappa", "balanced_accuracy")


def regression_metrics(measured: Floats, predicted: Floats) -> dict[str, float]:
    error = predicted - measured
    count = len(measured)
    squared = float(error @ error)
    rmse = np.sqrt(squared / count)
    total = np.sum((measured - measured.mean()) ** 2) if np.ptp(measured) > 0 else np.float64("nan")
    lower, upper = np.interp([0.25 * (count - 1), 0.75 * (count - 1)], np.arange(count), np.sort(measured))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = (
            1 - squared / total,
            rmse,
            np.sqrt(total / (count - 1)) / rmse,
            (upper - lower) / rmse,
            np.abs(error).mean(),
            error.mean(),
        )
    return dict(zip(REGRESSION, map(float, values), strict=True))


def confusion_matrix(measured: Ints, predicted: Ints, classes: int) -> Ints:
    """Measured classes in rows, predicted ones in columns."""
    return np.bincount(measured * classes + predicted, minlength=classes**2).reshape(classes, classes)


def classification_metrics(confusion: Ints) -> dict[str, float]:
    total, per_class = confusion.sum(), confusion.sum(axis=1)
    accuracy = np.trace(confusion) / total
    chance = per_class @ confusion.sum(axis=0) / total**2
    kappa = (accuracy - chance) / (1 - chance) if chance < 1 else np.nan
    recall = np.diag(confusion)[per_class > 0] / per_class[per_class > 0]
    return dict(zip(CLASSIFICATION, map(float, (accuracy, kappa, recall.mean())), strict=True))


def metrics_of_rows(measured: Array, predicted: Array, classes: int) -> dict[str, float]:
    """With `classes` above 0, the values are class codes."""
    if not classes:
        return regression_metrics(measured, predicted)
    codes = measured.astype(np.int64), predicted.astype(np.int64)
    return classification_metrics(confusion_matrix(*codes, classes))
