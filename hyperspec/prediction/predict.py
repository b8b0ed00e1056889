"""A cell of a finished run, applied to new spectra or to a cube."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from hyperspec.arrays import Bools, Floats
from hyperspec.config.given_data import files_of, given_dataset
from hyperspec.dataset.bands import BandPlan
from hyperspec.dataset.imaging.tiles import PixelReader
from hyperspec.dataset.section import DatasetSection
from hyperspec.engine.cache import Cache, cache_directory
from hyperspec.engine.executor import Resources
from hyperspec.engine.progress import Observer
from hyperspec.errors import InputError
from hyperspec.evaluation.outliers import FEWEST_ROWS
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.methods.protocol.ensemble import Ensemble
from hyperspec.prediction.adaptation import adapted
from hyperspec.prediction.inputs import (
    Input,
    available,
    name_of,
    new_cube,
    new_samples,
    new_spectra,
    path_of,
    require_bands,
    resampling,
)
from hyperspec.prediction.mapping import MapFiles, write_map
from hyperspec.prediction.models import Models, models_of
from hyperspec.prediction.outputs import prediction_output, require_suffix, write_predictions
from hyperspec.prediction.pairs import Pairs, transferred
from hyperspec.prediction.predictor import Predictor
from hyperspec.prediction.table import predict_table
from hyperspec.readers.formats import require_path
from hyperspec.readers.images.cube import Cube, is_cube
from hyperspec.runfolder.run import Run, load_run
from hyperspec.spectra import Spectra
from hyperspec.storage.paths import user_path
from hyperspec.study.refit import StoredStudy
from hyperspec.study.remembered import remembered, source_of

Place = str | PathLike[str]

# The model settles the bands, the splices and the target.
_CUBE_KEYS = ("scale", "quantity", "wavelengths", "wavelength_unit", "part", "encoding")
_KEYS = (*_CUBE_KEYS, "id", "id_pattern", "keep", "drop", "replicates")


def predict(
    run: Run | Place,
    input: Input,
    out: Place | None = None,
    *,
    cell: str | None = None,
    target: str | None = None,
    interval: float | None = None,
    refit: bool = False,
    overrides: Mapping[str, Any] | None = None,
    transfer: Input | None = None,
    transfer_original: Input | None = None,
    jobs: int | None = None,
    cache_dir: Place | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """The options are those of `hyperspec predict`; `overrides` maps the dotted keys of `--set` to values.

    Spectra may also be a DataFrame, `Spectra` or an array.
    Spectra give a row each, which `out` also gets if it is named. A cube's map goes to `out`, and its
    summary is returned. The frame's `attrs` hold the `cell`, the `notes` and the `files` written.
    """
    run = run if isinstance(run, Run) else load_run(run)
    out = None if out is None else user_path(out)
    sides = [side for side in (transfer, transfer_original) if side is not None]
    paths = [path for given in (input, *sides) if (path := path_of(given))]
    _check(paths, interval, transfer is None and transfer_original is not None)
    name = name_of(input)
    is_image = path_of(input) is not None and is_cube(name)
    require_suffix(out, is_image)
    study = StoredStudy.open(run, target, Resources(Cache(cache_directory(cache_dir)), jobs, None, observer))
    cell, training = run.best(target) if cell is None else cell, study.dataset.spectra
    profile, axis = remembered(run.path, run.manifest, training), training.wavelengths
    files = MapFiles.beside(out, study.target, interval is not None) if out and is_image else None
    outputs = files.paths() if files else [out] if out else []
    takes = _CUBE_KEYS if is_image else _KEYS
    command = "predict on a cube" if is_image else "predict"
    with given_dataset(command, name, (overrides or {}).items(), takes=takes) as keys:
        if outputs:
            read = [*paths, *files_of(keys)[1:], *files_of(source_of(run.path, run.manifest))]
            prediction_output(outputs, read).check()
        given = new_cube(name, profile, keys) if is_image else new_spectra(input, profile, axis, keys)
        # The pairs come from the input's instrument, and their originals from the study's.
        measured = [
            (name_of(side), new_samples(side, profile, axis, own))
            for side, own in zip(sides, (keys, DatasetSection(path=name)), strict=False)
        ]
    level = None if study.target.classes else interval

    with one_thread():
        models = models_of(study, cell, refit, level)
        model = _Applied(name, study, models, Ensemble.of(models.chains, training), measured, level)
        if model.ensemble.reach and not is_image:
            raise InputError(
                f"'{cell}' uses textures, which need a cube, and {name} is none. Choose another --cell."
            )
        if not isinstance(given, Cube):
            table, notes = predict_table(given, model.on_bands)
            if out is not None:
                write_predictions(out, table)
        elif files:
            predictor, plan, notes = model.on_bands(given.wavelengths, is_image=True)
            notes = [*given.notes, *notes]
            reader = PixelReader(given, plan, model.ensemble.reach)
            table = write_map(predictor, reader, files, f"{name.name}: {cell}", jobs or cpu_count(), observer)
    if interval is not None and level is None:
        notes.append("Classes get probabilities in place of intervals.")
    table.attrs.update(cell=cell, notes=notes, files=outputs)
    return table


@dataclass(frozen=True, eq=False)
class _Applied:
    """A cell's models on their way to the input `name`. `measured` are the sides of a transfer, if any."""

    name: Path
    study: StoredStudy
    models: Models
    ensemble: Ensemble
    measured: list[tuple[Path, Spectra]]
    level: float | None

    def on_bands(self, given: Floats, is_image: bool = False) -> tuple[Predictor, BandPlan, list[str]]:
        """It depends on the input's wavelengths, and on none of its values."""
        training, models = self.study.dataset.spectra, self.models
        bands = np.flatnonzero(self._bands(given, is_image))
        predictor = Predictor.of(self.study.target, models, self.ensemble, training, bands)
        if self.measured:
            original = self.measured[1][1] if len(self.measured) > 1 else training
            predictor, notes = transferred(predictor, Pairs(*self.measured[0], original), self.level, given)
        else:
            predictor, notes = adapted(predictor, models, training, self.name, given)
        notes += models.notes
        if len(models.rows) < FEWEST_ROWS:
            notes.append(f"With fewer than {FEWEST_ROWS} training rows, no spectrum can be flagged as novel.")
        return predictor, resampling(given, predictor.wavelengths), notes

    def _bands(self, given: Floats, is_image: bool) -> Bools:
        """The training bands to work on. Unlike a cube's, a table's other bands cost nothing to read, and
        they help to tell a novel spectrum; a transfer draws on them too, where its pairs have them.
        """
        axis = self.study.dataset.spectra.wavelengths
        needed = np.isin(np.arange(len(axis)), self.ensemble.bands)
        require_bands(self.name, given, axis, needed)
        if is_image and not self.measured:
            return needed
        usable = available(given, axis)
        for name, pairs in self.measured:
            require_bands(name, pairs.wavelengths, axis, needed)
            usable &= available(pairs.wavelengths, axis)
            holes = np.where(np.isfinite(pairs.values).all(axis=0), 0.0, np.nan)
            usable[usable] = np.isfinite(resampling(pairs.wavelengths, axis[usable]).apply(holes[None])[0])
        return usable | needed


def _check(paths: list[Path], interval: float | None, lacks_pairs: bool) -> None:
    for path in paths:
        require_path(path)
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {interval:g}.")
    if lacks_pairs:
        raise InputError("--transfer-original also needs --transfer, with the new instrument's spectra.")
