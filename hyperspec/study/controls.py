"""Experiments that show what the best cell's score is worth. They never enter the ranking."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hyperspec.arrays import Floats, Ints, Texts
from hyperspec.config.digest import seed_from
from hyperspec.config.grammar import parse_step
from hyperspec.config.grid import Cell
from hyperspec.config.sections import NullControl
from hyperspec.config.step import Steps
from hyperspec.engine.executor import Executor
from hyperspec.engine.problem import Problem
from hyperspec.study.experiment import Experiment
from hyperspec.study.validation import Validation

BASELINE = "plsr_baseline"


@dataclass(frozen=True, eq=False)
class Control:
    name: str
    cell: str
    draw: int
    trial: Validation


def baseline_steps() -> Steps:
    return (parse_step("pls"),)


def plan_baselines(experiment: Experiment) -> list[Control]:
    if BASELINE not in experiment.study.controls:
        return []
    steps = baseline_steps()
    return [
        Control(BASELINE, "", 1, experiment.planner.trial(splitting.target, splitting.splits, steps))
        for splitting in experiment.splittings
    ]


def plan_reruns(
    experiment: Experiment, cell: Cell, best: Validation, executor: Executor
) -> tuple[list[Control], list[str]]:
    """The controls that run the best cell again, and notes on those that do not apply to it."""
    controls: list[Control] = []
    notes = []
    for name, section in experiment.study.controls.items():
        draws = range(1, section.draws + 1) if isinstance(section, NullControl) else ()
        rngs = [np.random.default_rng(seed_from(experiment.study.seed, name, draw)) for draw in draws]
        if name == "shuffled_target":
            trials = [_shuffled(experiment, cell, best, rng) for rng in rngs]
        elif name == "random_bands":
            trials = [_on_random_bands(experiment, cell, best, rng) for rng in rngs] if _selects(best) else []
        elif name == "leaky_selection":
            trials = list(_leaky(experiment, cell, best, executor))
        else:
            continue
        if not trials:
            notes.append(
                f"The control {name} was left out: the best cell, {cell.name}, has no selection to redo."
            )
        controls += [Control(name, cell.name, draw, trial) for draw, trial in enumerate(trials, 1)]
    return controls, notes


def _choices(trial: Validation) -> list[list[Any]]:
    """What each step before the model chose, in each split. The model always chooses afresh."""
    return [[*(step.result.choice for step in fit.lineage()[:-1]), None] for fit in trial.fits]


def _selects(trial: Validation) -> bool:
    def holds_selection(choice: Any) -> bool:
        if isinstance(choice, dict):
            return choice.keys() == {"kept", "of"} or any(map(holds_selection, choice.values()))
        return isinstance(choice, list) and any(map(holds_selection, choice))

    return holds_selection(_choices(trial)[0])


def _on_random_bands(
    experiment: Experiment, cell: Cell, best: Validation, rng: np.random.Generator
) -> Validation:
    def redrawn(choice: Any) -> Any:
        if isinstance(choice, dict) and choice.keys() == {"kept", "of"}:
            return {
                **choice,
                "kept": sorted(rng.choice(choice["of"], len(choice["kept"]), replace=False).tolist()),
            }
        if isinstance(choice, dict):
            return {key: redrawn(item) for key, item in choice.items()}
        return [redrawn(item) for item in choice] if isinstance(choice, list) else choice

    return experiment.planner.trial(best.target, best.splits, cell.steps, redrawn(_choices(best)))


def _all_rows(trial: Validation) -> Ints:
    return np.setdiff1d(trial.target.measured, trial.splits[0].external)


def _shuffled(experiment: Experiment, cell: Cell, best: Validation, rng: np.random.Generator) -> Validation:
    rows, groups = _all_rows(best), best.splits[0].groups
    values = best.target.values.copy()
    values[rows] = shuffled_by_group(values[rows], None if groups is None else groups[rows], rng)
    return experiment.planner.trial(replace(best.target, values=values), best.splits, cell.steps)


def shuffled_by_group(values: Floats, groups: Texts | None, rng: np.random.Generator) -> Floats:
    """A group's values move together, so that the null keeps the likeness of rows within a group."""
    codes = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    shuffled = np.empty_like(values)
    shuffled[np.argsort(codes, kind="stable")] = values[
        np.argsort(rng.permutation(codes.max() + 1)[codes], kind="stable")
    ]
    return shuffled


def _leaky(experiment: Experiment, cell: Cell, best: Validation, executor: Executor) -> Iterator[Validation]:
    if not _selects(best) and not any(
        step.method.supervised for outer in cell.steps[:-1] for step in outer.walk()
    ):
        return
    planner, nothing = experiment.planner, np.empty(0, dtype=np.int64)
    everything = replace(best.splits[0], train=_all_rows(best), test=nothing, external=nothing)
    selection = planner.plan.add(
        Problem.of(planner.data_key, experiment.study.seed, best.target, everything), cell.steps[:-1]
    )
    executor.execute(planner.plan, "Selecting on all rows")
    if selection.failure is None:
        leaked = [*(step.result.choice for step in selection.lineage()), None]
        yield planner.trial(best.target, best.splits, cell.steps, [leaked] * len(best.splits))
