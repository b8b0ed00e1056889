"""A study with its data loaded, split and planned. By the end of this, all bad input has been refused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from hyperspec.config.digest import digest
from hyperspec.config.grid import Cell
from hyperspec.config.sections import NullControl
from hyperspec.config.step import Steps
from hyperspec.config.study import Study
from hyperspec.config.study_file import within
from hyperspec.dataset.dataset import Dataset, Target
from hyperspec.dataset.loading import load_dataset
from hyperspec.engine.plan import Plan, StepError
from hyperspec.engine.problem import Problem
from hyperspec.errors import SettingError
from hyperspec.evaluation.splits import Split
from hyperspec.matrix import Matrix
from hyperspec.study.fields import with_fields
from hyperspec.study.splitting import Splitting, splitting_of
from hyperspec.study.validation import Validation

MOST_MODEL_FITS = 1_000_000


class Planner:
    """Puts chains on splits into one plan."""

    def __init__(self, matrix: Matrix, seed: int) -> None:
        windows = () if matrix.windows is None else (matrix.windows.pool, matrix.windows.around)
        self.data_key = digest(matrix.values, matrix.columns.wavelengths, matrix.columns.quantity, *windows)
        self.plan = Plan(matrix)
        self._seed, self._source = seed, matrix.columns
        self._problems: dict[tuple[Target, Split], Problem] = {}

    def trial(
        self, target: Target, splits: Sequence[Split], steps: Steps, choices: Sequence[Any] | None = None
    ) -> Validation:
        """`choices` has, for each split, one choice for each step."""
        fits = []
        for split, chosen in zip(splits, choices or [None] * len(splits), strict=True):
            if (target, split) not in self._problems:
                self._problems[target, split] = Problem.of(self.data_key, self._seed, target, split)
            fits.append(self.plan.add(self._problems[target, split], steps, chosen))
        return Validation(target, splits, fits, self._source)


@dataclass(eq=False)
class Experiment:
    study: Study
    dataset: Dataset
    splittings: list[Splitting]
    planner: Planner
    trials: dict[str, dict[Cell, Validation]]
    """By target name."""

    @classmethod
    def of(cls, study: Study) -> Self:
        steps = (step for axis in study.grid.axes.values() for chain in axis.values() for step in chain)
        reach = max(step.build((0,)).reach() for step in steps)
        with study.source.locating():
            with within("dataset"):
                dataset = load_dataset(study.dataset, reach)
            dataset = with_fields(study, dataset, reach)
            splittings = [splitting_of(study, dataset, target, reach) for target in dataset.targets]
            _require_few_enough_fits(study, sum(len(splitting.splits) for splitting in splittings))
            planner = Planner(dataset.spectra.matrix(), study.seed)
            trials = {
                splitting.target.name: {cell: _planned(planner, splitting, cell) for cell in study.grid.cells}
                for splitting in splittings
            }
        return cls(study, dataset, splittings, planner, trials)

    @property
    def notes(self) -> list[str]:
        split_notes = (note for splitting in self.splittings for note in splitting.notes)
        return list(dict.fromkeys([*self.dataset.spectra.notes, *split_notes]))

    def use_mapped(self, matrix: Matrix) -> None:
        """Let go of the loaded values in favour of their memory map."""
        spectra = replace(self.dataset.spectra, values=matrix.values, windows=matrix.windows)
        self.dataset = replace(self.dataset, spectra=spectra)


def _require_few_enough_fits(study: Study, splits: int) -> None:
    draws = sum(control.draws for control in study.controls.values() if isinstance(control, NullControl))
    for key, what, count in (("grid", "cells", len(study.grid.cells)), ("controls", "draws", draws)):
        if count * splits > MOST_MODEL_FITS:
            raise SettingError(
                f"{what.title()} × splits × targets is {count * splits:,}, over the limit of "
                f"{MOST_MODEL_FITS:,}. Use fewer {what}, folds or repeats.",
                key,
            )


def _planned(planner: Planner, splitting: Splitting, cell: Cell) -> Validation:
    try:
        return planner.trial(splitting.target, splitting.splits, cell.steps)
    except StepError as error:
        step, axis = cell.steps[error.position], cell.axes[error.position]
        message = f"In cell {cell.name}, {step.name} cannot run. {error}"
        raise SettingError(message, "grid", axis, *step.place, *error.place) from None
