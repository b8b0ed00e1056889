"""A trained model: from a run folder, a model file or a table of coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from hyperspec.errors import InputError, suggestion
from hyperspec.prediction.application import Application
from hyperspec.prediction.inputs.reading import Input
from hyperspec.prediction.model.calibration import Calibration
from hyperspec.prediction.model.file import write_model
from hyperspec.progress import Observer
from hyperspec.storage.paths import PathName, user_path


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """One calibration for each target, all for the same input. No output replaces any of the `sources`."""

    calibrations: tuple[Calibration, ...]
    sources: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    """What the update that made it had to say. They name samples, so they are never saved."""

    def __repr__(self) -> str:
        return f"TrainedModel({', '.join(f'{c.target.name}: {c.card.cell}' for c in self.calibrations)})"

    @property
    def targets(self) -> list[str]:
        return [one.target.name for one in self.calibrations]

    def of_target(self, name: str | None) -> "TrainedModel":
        """With the named target alone, or with all where none is named."""
        if name is None:
            return self
        if name not in self.targets:
            raise InputError(f"The model has no target '{name}'. {suggestion(name, self.targets)}")
        return TrainedModel((self.calibrations[self.targets.index(name)],), self.sources)

    def predict(
        self,
        input: Input,
        out: PathName | None = None,
        *,
        target: str | None = None,
        labels: PathName | None = None,
        interval: float | None = None,
        overrides: Mapping[str, Any] | None = None,
        transfer: Input | None = None,
        transfer_original: Input | None = None,
        jobs: int | None = None,
        observer: Observer | None = None,
    ) -> pd.DataFrame:
        """As `hyperspec.predict`."""
        asked = Application(
            input, out, interval, overrides or {}, transfer, transfer_original, jobs, observer, labels
        )
        return asked.of(self.of_target(target).calibrations, self.sources)

    def validate(self, data: Input, out: PathName | None = None, **options: Any) -> pd.DataFrame:
        """As `hyperspec validate`, with `by`, `target`, `traits` and `overrides`."""
        # A call up the layers, as `update` is: the figure is the report's.
        scores: pd.DataFrame = import_module("hyperspec.maintenance.validation").validate(
            self, data, out, **options
        )
        return scores

    def update(self, data: Input, out: PathName | None = None, **options: Any) -> "TrainedModel":
        """As `hyperspec update`, with `target`, `traits` and `overrides`. This model stays as it is."""
        updated: TrainedModel = import_module("hyperspec.maintenance.update").update(
            self, data, out, **options
        )
        return updated

    def save(self, path: PathName) -> list[str]:
        """Write a `.hsmodel` file. The sentences returned say what it tells of single training samples."""
        return write_model(user_path(path), self.calibrations, self.sources)
