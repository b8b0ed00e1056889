"""A linear model's equation in the units that its features had before they were scaled."""

from dataclasses import replace

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.engine.plan import Fit
from hyperspec.methods.protocol.record import Equation
from hyperspec.study.validation import Validation

_ROUNDING = 1e-9


def unscaled_equation(fit: Fit) -> Equation | None:
    equation = fit.result.equation
    if equation is None:
        return None
    offset, scale = _scaling(fit, len(equation.coefficients))
    coefficients = equation.coefficients / scale
    return replace(
        equation, intercept=equation.intercept - float(coefficients @ offset), coefficients=coefficients
    )


def has_one_equation(trial: Validation) -> bool:
    """Whether the splits' equations can be averaged, since a feature's name means the same in all.

    Components, band pairs and scatter-corrected bands keep their names while their meaning changes.
    """
    if trial.failure or any(fit.result.probe is None for fit in trial.fits):
        return False
    if len(trial.fits) == 1:
        return True
    labels, values, sizes = [], [], []
    for fit in trial.fits:
        probe = np.asarray(fit.result.probe)
        offset, scale = _scaling(fit, probe.shape[1])
        labels += trial.inputs(fit).labels()
        values.append(probe * scale + offset)
        sizes.append(np.abs(probe * scale).max(axis=0) + np.abs(offset))
    _, first, feature = np.unique(labels, return_index=True, return_inverse=True)
    joined = np.hstack(values)
    return bool((np.abs(joined - joined[:, first[feature]]) <= _ROUNDING * np.hstack(sizes)).all())


def _scaling(fit: Fit, width: int) -> tuple[Floats, Floats]:
    """The model gets `(feature - offset) / scale` from the scaling steps right before it."""
    positions, offset, scale = np.arange(width), np.zeros(width), np.ones(width)
    earlier = fit.parent
    while earlier is not None and (rescaling := earlier.result.rescaling) is not None:
        offset = offset * rescaling.scale[positions] + rescaling.offset[positions]
        scale = scale * rescaling.scale[positions]
        positions, earlier = rescaling.positions[positions], earlier.parent
    return offset, scale
