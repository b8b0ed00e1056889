"""A model's calibrations, applied to a table of spectra or to a cube."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import cpu_count

from hyperspec.config.given_data import files_of, given_dataset
from hyperspec.dataset.section import DatasetSection
from hyperspec.errors import InputError, listing
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.prediction.calibration import Calibration
from hyperspec.prediction.inputs import (
    Input,
    name_of,
    new_cube,
    new_samples,
    new_spectra,
    path_of,
    with_columns,
)
from hyperspec.prediction.outputs import prediction_output, require_suffix, write_predictions
from hyperspec.prediction.table import joined, predict_table
from hyperspec.progress import Observer
from hyperspec.readers.formats import require_path
from hyperspec.readers.images.cube import is_cube
from hyperspec.spectra import Spectra
from hyperspec.storage.paths import user_path

Place = str | PathLike[str]

# The model settles the bands, the splices and the target.
_CUBE_KEYS = ("scale", "quantity", "wavelengths", "wavelength_unit", "part", "encoding", "covariates")
TABLE_KEYS = (*_CUBE_KEYS, "id", "id_pattern", "keep", "drop", "replicates", "traits")


@dataclass(frozen=True, eq=False)
class Application:
    """What to predict and how: the options of `hyperspec predict` that do not choose the model."""

    input: Input
    out: Place | None = None
    interval: float | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    transfer: Input | None = None
    transfer_original: Input | None = None
    jobs: int | None = None
    observer: Observer | None = None

    @property
    def _sides(self) -> list[Input]:
        return [side for side in (self.transfer, self.transfer_original) if side is not None]

    @property
    def _paths(self) -> list[Path]:
        return [path for given in (self.input, *self._sides) if (path := path_of(given))]

    @property
    def _is_image(self) -> bool:
        return path_of(self.input) is not None and is_cube(name_of(self.input))

    @property
    def _out(self) -> Path | None:
        return None if self.out is None else user_path(self.out)

    def check(self) -> None:
        """Refuse what no model could do, before any is fitted."""
        for path in self._paths:
            require_path(path)
        if self.interval is not None and not 0 < self.interval < 1:
            raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {self.interval:g}.")
        if self.transfer is None and self.transfer_original is not None:
            raise InputError("--transfer-original also needs --transfer, with the new instrument's spectra.")
        require_suffix(self._out, self._is_image)
        if self._out and not self._is_image:
            prediction_output([self._out], self._paths).check()

    def of(self, calibrations: Sequence[Calibration], sources: Sequence[Path]) -> pd.DataFrame:
        """The calibrations share their axis and profile. No output replaces any of the `sources`."""
        self.check()
        out = self._out
        if self._is_image and out:
            table, notes, files = self._mapped(calibrations, out, sources)
        else:
            table, notes, files = self._tabled(calibrations, sources)
        cells = {one.target.name: one.card.cell for one in calibrations}
        cell = ", ".join(dict.fromkeys(cells.values()))
        table.attrs.update(cell=cell, cells=cells, notes=notes, files=files, is_map=self._is_image)
        return table

    def _tabled(
        self, calibrations: Sequence[Calibration], sources: Sequence[Path]
    ) -> tuple[pd.DataFrame, list[str], list[Path]]:
        name, first, outputs = name_of(self.input), calibrations[0], [self._out] if self._out else []
        with given_dataset("predict", name, self.overrides.items(), takes=TABLE_KEYS) as keys:
            self._check_outputs(outputs, keys, sources)
            batches = new_spectra(self.input, first.profile, first.axis, keys)
            batches = [replace(batch, spectra=with_columns(batch.spectra, keys)) for batch in batches]
            pairs = self._pairs(first, keys)
        with one_thread():
            found = {
                one.target.name: predict_table(
                    batches, partial(one.on_bands, name, level=self.interval, pairs=pairs)
                )
                for one in calibrations
            }
        table, notes = joined(found, batches)
        for out in outputs:
            write_predictions(out, table)
        return table, notes, outputs

    def _mapped(
        self, calibrations: Sequence[Calibration], out: Path, sources: Sequence[Path]
    ) -> tuple[pd.DataFrame, list[str], list[Path]]:
        # A table need not wait for the libraries that draw maps.
        from hyperspec.dataset.imaging.tiles import PixelReader
        from hyperspec.prediction.mapping import MapFiles, write_map

        if len(calibrations) > 1:
            names = listing(one.target.name for one in calibrations)
            raise InputError(f"A map shows one target, and the model has several. Give --target: {names}.")
        name, (model,) = name_of(self.input), calibrations
        files = MapFiles.beside(out, model.target, self.interval is not None)
        with given_dataset("predict on a cube", name, self.overrides.items(), takes=_CUBE_KEYS) as keys:
            self._check_outputs(files.paths(), keys, sources)
            cube, pairs = new_cube(name, model.profile, keys), self._pairs(model, keys)
        with one_thread():
            predictor, plan, notes = model.on_bands(
                name, cube.wavelengths, self.interval, pairs, True, keys.covariate_values
            )
            reader, title = PixelReader(cube, plan, model.estimator.reach), f"{name.name}: {model.card.cell}"
            table = write_map(predictor, reader, files, title, self.jobs or cpu_count(), self.observer)
        return table, [*cube.notes, *notes], files.paths()

    def _check_outputs(self, outputs: list[Path], keys: DatasetSection, sources: Sequence[Path]) -> None:
        if outputs:
            prediction_output(outputs, [*self._paths, *files_of(keys)[1:], *sources]).check()

    def _pairs(self, model: Calibration, keys: DatasetSection) -> list[tuple[Path, Spectra]]:
        """The pairs come from the input's instrument, and their originals from the study's."""
        return [
            (name_of(side), new_samples(side, model.profile, model.axis, own))
            for side, own in zip(self._sides, (keys, DatasetSection(path=keys.path)), strict=False)
        ]
