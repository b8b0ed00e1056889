"""The rows and bands that a `dataset` section chooses, without what a model would ask of them."""

from dataclasses import replace

import numpy as np

from hyperspec.dataset.bands import plan_bands
from hyperspec.dataset.imaging.whole_cube import all_pixels
from hyperspec.dataset.replicates import averaged
from hyperspec.dataset.rows import chosen_rows, column_of
from hyperspec.dataset.section import DatasetSection
from hyperspec.dataset.sources import Source, open_source
from hyperspec.dataset.targets import shared_task, target_names
from hyperspec.errors import SettingError
from hyperspec.readers.images.cube import Cube, is_cube, open_cube
from hyperspec.spectra import Spectra

_OF_SAMPLES = ("target", "task", "id", "id_pattern", "group", "traits", "replicates", "not_missing", "splice")


def unlabelled_cube(section: DatasetSection, *refused: str) -> Cube | None:
    if section.labels is not None or not (section.path.exists() and is_cube(section.path)):
        return None
    for key in section.model_dump(include={*_OF_SAMPLES, *refused}, exclude_defaults=True):
        raise SettingError(f"Remove {key}: it does not apply to a cube without labels.", key)
    return open_cube(section.path, section.quantity, section.scale, section.read_options)


def chosen_spectra(section: DatasetSection, reach: int = 0) -> Spectra:
    """Rows without a target value stay, and so do missing values."""
    cube = unlabelled_cube(section)
    source = Source(all_pixels(cube)) if cube else open_source(section, reach)
    spectra = source.spectra
    if not (rows := chosen_rows(spectra.attributes, section)).all():
        spectra = spectra.take(np.flatnonzero(rows))
    if not source.is_cut and (section.range or section.drop_ranges or section.resample):
        plan = plan_bands(spectra.wavelengths, section)
        spectra = replace(spectra, values=plan.apply(spectra.values), wavelengths=plan.wavelengths)
    targets, groups = target_names(section), [section.group] if section.group else []
    for key, names in (("target", targets), ("group", groups)):
        for name in names:
            column_of(spectra.attributes, name, key)
    if section.replicates != "mean":
        return spectra
    if targets and (section.task or shared_task(spectra.attributes, targets)) == "classification":
        return averaged(spectra, [], [*targets, *groups])
    return averaged(spectra, targets, groups)
