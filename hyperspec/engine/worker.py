"""What a worker does. This is the one place that fits, and it hands a method training rows only."""

import pickle
import time
import warnings
from collections import OrderedDict
from dataclasses import dataclass, replace
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.engine.problem import Problem
from hyperspec.errors import InputError
from hyperspec.matrix import Columns, Matrix, Training
from hyperspec.methods.method import Method
from hyperspec.methods.model import Model
from hyperspec.methods.numerics.blocks import row_blocks
from hyperspec.methods.protocol.chain import Chain
from hyperspec.methods.protocol.divisible import DivisibleModel
from hyperspec.methods.protocol.record import Equation, Record, Rescaling
from hyperspec.methods.transformer import Transformer

if TYPE_CHECKING:
    from hyperspec.config.code import Code

_BLOCK_VALUES = 2**21
_REMEMBERED_VALUES = 2**22
_REMEMBERED_MATRICES = 9
_PROBE_ROWS = 3


@dataclass(frozen=True, eq=False)
class FitResult:
    """All that the run folder needs of a fit, so that a cached run never unpickles a model.

    `probe` holds a linear model's features for a few rows that are the same in every split.
    """

    record: Record
    choice: Any
    columns: Columns | None = None
    rescaling: Rescaling | None = None
    equation: Equation | None = None
    probe: Floats | None = None
    train_estimates: Floats | None = None
    held_estimates: Floats | None = None


@dataclass(frozen=True)
class Learn:
    choice: Any


@dataclass(frozen=True)
class Attempt:
    piece: Any


@dataclass(frozen=True)
class Conclude:
    summary: Any


@dataclass(frozen=True, eq=False)
class Job:
    """`before` holds the chain's earlier steps, fitted and pickled; `input_key` names their output."""

    problem: Problem
    before: tuple[bytes, ...]
    input_key: str
    method: Method
    action: Learn | Attempt | Conclude
    code: tuple["Code", ...] = ()


@dataclass(frozen=True)
class Done:
    """`result` is a pickled `FitResult`, or the pickled result of an attempt."""

    result: bytes
    pickled: bytes | None
    seconds: float


@dataclass(frozen=True)
class Failed:
    reason: str


class Worker:
    """A worker's hold on the dataset, with the last few inputs that it computed."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._recent: OrderedDict[tuple[str, str], Matrix] = OrderedDict()
        self._lock = Lock()

    def perform(self, jobs: list[Job]) -> list[Done | Failed]:
        return [self._guarded(job) for job in jobs]

    def _guarded(self, job: Job) -> Done | Failed:
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):
                result, fitted = self._perform(job)
            return Done(pickle.dumps(result), fitted and pickle.dumps(fitted), time.perf_counter() - start)
        except InputError as error:
            return Failed(str(error))
        except Exception as error:  # noqa: BLE001  Whatever a library raises costs this cell alone.
            return Failed(f"{type(error).__name__}: {' '.join(str(error).split())[:500]}")

    def _perform(self, job: Job) -> tuple[Any, Any]:
        problem, method, action = job.problem, job.method, job.action
        train = Training(self._input(job, "train", problem.train), problem.y, problem.groups, problem.classes)
        if isinstance(action, Learn):
            method.learn(train, action.choice)
        elif isinstance(method, DivisibleModel):
            if isinstance(action, Attempt):
                return method.attempt(method.admitted(train), action.piece), None
            method.conclude(method.admitted(train), action.summary)
        record = method.record() if problem.traced else _untraced(method.record())
        outcome = FitResult(record, method.choice())
        if isinstance(method, Transformer):
            outcome = replace(outcome, columns=method.columns_, rescaling=method.rescaling())
        elif isinstance(method, Model):
            outcome = replace(
                outcome, equation=method.equation(), train_estimates=_estimates(method, train.x)
            )
            del train
            if outcome.equation:
                rows = np.linspace(0, len(self._matrix) - 1, _PROBE_ROWS).astype(np.int64)
                outcome = replace(outcome, probe=self._input(job, "probe", rows).values)
            if len(problem.held):
                outcome = replace(
                    outcome, held_estimates=_estimates(method, self._input(job, "held", problem.held))
                )
        return outcome, method

    def _input(self, job: Job, name: str, rows: Ints) -> Matrix:
        key = job.input_key, name
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key]
        matrix = transformed(self._matrix, rows, Chain(tuple(map(pickle.loads, job.before))))
        if matrix.values.size <= _REMEMBERED_VALUES:
            # Several fits will get this array, so a method that wrote to it would change their numbers.
            matrix.values.flags.writeable = False
            with self._lock:
                self._recent[key] = matrix
                if len(self._recent) > _REMEMBERED_MATRICES:
                    self._recent.popitem(last=False)
        return matrix


def transformed(matrix: Matrix, rows: Ints, chain: Chain) -> Matrix:
    """The rows after the fitted steps. In blocks, so that only the result is ever held whole."""
    columns = chain.transformers[-1].columns_ if chain.transformers else matrix.columns
    values = np.empty((len(rows), len(columns)))
    for block in row_blocks(len(rows), len(matrix.columns), _BLOCK_VALUES):
        values[block] = chain.apply(matrix.take(rows[block])).values
    return Matrix(values, columns, matrix.windows and matrix.windows.take(rows))


def _estimates(model: Model, x: Matrix) -> Floats:
    x.require_finite()
    estimates = model.estimate(x)
    if not np.isfinite(estimates).all():
        raise InputError(
            "The model's predictions are not finite. Check its parameters and the scale of its input."
        )
    return estimates


def _untraced(record: Record) -> Record:
    return replace(
        record,
        traces={name: trace for name, trace in record.traces.items() if name == "tuning"},
        parts=tuple((branch, name, _untraced(part)) for branch, name, part in record.parts),
    )
