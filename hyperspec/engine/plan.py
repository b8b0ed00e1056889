"""The graph of fits, in which chains that start alike share their first fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hyperspec.config.code import Code
from hyperspec.config.digest import digest
from hyperspec.config.step import Step, Steps
from hyperspec.engine.problem import Problem
from hyperspec.engine.worker import FitResult, Worker
from hyperspec.errors import InputError, SettingError
from hyperspec.matrix import Matrix, Shape


@dataclass(eq=False)
class Fit:
    """One step on one problem. Execution fills in `outcome`, `pickled` and `failure`.

    `code` is what a worker runs for it: the worker's own, and that of the chain up to here.
    """

    key: str
    problem: Problem
    step: Step
    choice: Any
    parent: "Fit | None"
    work: float
    code: tuple[Code, ...]
    children: list["Fit"] = field(default_factory=list)
    outcome: FitResult | None = None
    pickled: bytes | None = None
    failure: str | None = None

    @property
    def is_model(self) -> bool:
        return self.step.method.kind == "model"

    @property
    def result(self) -> FitResult:
        if self.outcome is None:
            raise InputError(f"The model could not be fitted. {self.failure}")
        return self.outcome

    def lineage(self) -> list["Fit"]:
        """From the first step of the chain to this one."""
        return [*(self.parent.lineage() if self.parent else []), self]


class StepError(SettingError):
    """The step at this position of a chain cannot work on what it would get."""

    def __init__(self, position: int, error: InputError) -> None:
        super().__init__(str(error), *getattr(error, "place", ()))
        self.position = position


class Plan:
    def __init__(self, matrix: Matrix) -> None:
        self._columns, self._has_windows = matrix.columns, matrix.windows is not None
        self._previews: dict[tuple[Any, ...], tuple[Shape, float]] = {}
        self._inputs: dict[str, Shape] = {}
        self._codes: dict[tuple[str, tuple[str, ...]], tuple[Code, str]] = {}
        self._worker_code = Code.of(Worker.__module__)
        self._worker_key = digest(self._worker_code)
        self.fits: dict[str, Fit] = {}

    def add(self, problem: Problem, steps: Steps, choices: Sequence[Any] | None = None) -> Fit:
        """The fit of the chain's last step. A step that has a choice repeats it instead of searching."""
        if problem.key not in self._inputs:
            self._inputs[problem.key] = problem.shape(self._columns, self._has_windows)
        shape = self._inputs[problem.key]
        prefix: tuple[Any, ...] = (shape.rows, shape.units, shape.classes)
        chain: list[Fit] = []
        for step, choice in zip(steps, choices or [None] * len(steps), strict=True):
            prefix = (*prefix, step.identity)
            if prefix not in self._previews:
                self._previews[prefix] = _preview(step, shape, len(chain))
            shape, work = self._previews[prefix]
            parent = chain[-1] if chain else None
            codes, code_keys = zip(*map(self._code_of, step.walk()), strict=True)
            start = parent.key if parent else (problem.key, self._worker_key)
            key = digest(start, step.identity, code_keys, step.code, choice)
            if key not in self.fits:
                code = (*(parent.code if parent else [self._worker_code]), *codes)
                self.fits[key] = Fit(key, problem, step, choice, parent, work, code)
                if parent:
                    self.fits[key].failure = parent.failure
                    parent.children.append(self.fits[key])
            chain.append(self.fits[key])
        return chain[-1]

    def _code_of(self, step: Step) -> tuple[Code, str]:
        """Read afresh for each plan, since one Python session may run many, with edits in between."""
        which = step.method.__module__, tuple(step.method.libraries)
        if which not in self._codes:
            code = Code.of(*which)
            self._codes[which] = code, digest(code)
        return self._codes[which]

    def input_shape(self, fit: Fit) -> Shape:
        """What the step really gets, once its parent has been fitted."""
        shape = self._inputs[fit.problem.key]
        columns = fit.parent.result.columns if fit.parent else None
        return shape if columns is None else shape.with_columns(columns)


def _preview(step: Step, shape: Shape, position: int) -> tuple[Shape, float]:
    method = step.build((0,))
    try:
        return method.checked(shape), method.work(shape)
    except InputError as error:
        raise StepError(position, error) from None
