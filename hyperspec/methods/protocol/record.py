"""What a fitted step tells the run folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from hyperspec.arrays import Array, Floats

Scalar: TypeAlias = str | int | float | bool
Trace: TypeAlias = Mapping[str, Array]
"""A table, as equally long columns."""


@dataclass(frozen=True)
class Record:
    """`chosen` and `inner_error` (RMSECV, or the error rate of classes) go to `fitted.csv`.

    Each trace goes to `traces/<name>.csv` for the first split; the one named `tuning` goes to
    `tuning.csv` for all. `parts` are searches that a step runs of its own accord: label, method, record.
    """

    chosen: Mapping[str, Scalar] = field(default_factory=dict)
    inner_error: float | None = None
    traces: Mapping[str, Trace] = field(default_factory=dict)
    found_nothing: bool = False
    parts: tuple[tuple[str, str, "Record"], ...] = ()


@dataclass(frozen=True, eq=False)
class Equation:
    """A linear regression on the model's own input features."""

    intercept: float
    coefficients: Floats
    vip: Floats | None = None


@dataclass(frozen=True, eq=False)
class Rescaling:
    """Output j is `(input[positions[j]] - offset[j]) / scale[j]`."""

    positions: Array
    offset: Floats
    scale: Floats
