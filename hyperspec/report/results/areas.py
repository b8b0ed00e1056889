"""The corrected class areas of a cell's map, for the table and the figure."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.evaluation.areas import ASSUMPTION, FieldErrors
from hyperspec.report.results.target import TargetResults
from hyperspec.runfolder.maps import CellMap, SceneMaps


@dataclass(frozen=True, eq=False)
class ClassAreas:
    """`corrected` is the estimate and its limits × classes. `fields` counts each class's held-out ones."""

    corrected: Floats
    fields: Ints
    caption: str


def is_of_means(results: TargetResults) -> bool:
    profile = results.run.manifest.data.input
    return bool(profile and profile.averages_pixels)


def corrected_areas(results: TargetResults, scene: SceneMaps, cell: CellMap) -> ClassAreas:
    held = results.held
    predicted = held.predicted[results.cells.index(cell.cell)]
    errors = FieldErrors.of(held.measured, predicted, held.units, held.classes)
    caption = [
        f"The area of each class in the map of {cell.cell}, in {scene.area_unit}.",
        f"It is estimated from one pixel in {scene.step**2:,}." * (scene.step > 1),
        "Novel pixels are left out." * bool(np.any(cell.novel)),
    ]
    if is_of_means(results):
        # Errors on the means of plots say nothing of those on pixels.
        return ClassAreas(
            np.full((3, held.classes), np.nan), errors.fields(), " ".join(filter(None, caption))
        )
    caption += [
        ASSUMPTION,
        "A class without a held-out field has no corrected area." * (not errors.fields().all()),
        "Fields lie on both sides of this split, so the correction and the intervals are too small."
        * bool(results.run.manifest.fields_on_both_sides),
    ]
    return ClassAreas(errors.corrected(cell.areas), errors.fields(), " ".join(filter(None, caption)))
