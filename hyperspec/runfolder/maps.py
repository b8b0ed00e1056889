"""`maps.npz`: overviews of a cube study's scene, so that a report can draw maps without the cube."""

import colorsys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hyperspec.arrays import Array, Bools, Floats
from hyperspec.readers.archive import stored_arrays

FILE = "maps.npz"

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#009E73", "#E69F00", "#0072B2", "#333333", "#CC79A7", "#F0E442", "#56B4E9", "#D55E00")
_SQUARE_METRES_PER_HECTARE = 10_000
_GOLDEN_TURN = 0.381966
NOVEL_COLOUR = "#BDBDBD"
NOVEL_NAME = "Novel: unlike the training spectra"


@dataclass(frozen=True, eq=False)
class CellMap:
    """A cell's predictions: the trait, or a position in the target's classes, and NaN on nodata.

    `areas` has one entry per class, in `SceneMaps.area_unit`, and is empty for a trait. It leaves out the
    pixels that `novel` flags; the first release flagged none.
    """

    target: str
    cell: str
    values: Array
    areas: Floats
    novel: Bools | bool = False


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """One of the features that the model of the target's best cell gets."""

    target: str
    feature: str
    values: Array


@dataclass(frozen=True, eq=False)
class SceneMaps:
    """Every `step`-th row and column of the scene. Above a step of 1 the areas are estimates.

    `composite` is rows × columns × RGBA as bytes, from the bands at `composite_wavelengths`.
    `pixel_size` is the side of one of the cube's own pixels in metres, or NaN where that is unknown;
    `area_unit` is then `pixels`, and otherwise `ha`. A target's `cells` come best first.
    """

    step: int
    pixel_size: float
    area_unit: str
    composite: Array
    composite_wavelengths: Floats
    cells: tuple[CellMap, ...]
    features: tuple[FeatureMap, ...]


def write_maps(folder: Path, maps: SceneMaps) -> None:
    arrays: dict[str, Any] = dict(vars(maps), cells=len(maps.cells), features=len(maps.features))
    for kind, parts in (("cells", maps.cells), ("features", maps.features)):
        for position, part in enumerate(parts):
            arrays |= {f"{kind}.{position}.{name}": value for name, value in vars(part).items()}
    np.savez_compressed(folder / FILE, **arrays)


def read_maps(folder: Path) -> SceneMaps | None:
    """None for a run that has no maps."""
    if not (folder / FILE).is_file():
        return None
    with stored_arrays(folder / FILE) as stored:
        arrays = {key: array if array.ndim else array.item() for key, array in stored.items()}

    def under(prefix: str) -> dict[str, Any]:
        return {key.rpartition(".")[2]: arrays[key] for key in arrays if key.rpartition(".")[0] == prefix}

    scene = under("")
    scene["cells"] = tuple(CellMap(**under(f"cells.{at}")) for at in range(scene["cells"]))
    scene["features"] = tuple(FeatureMap(**under(f"features.{at}")) for at in range(scene["features"]))
    return SceneMaps(**scene)


def class_colours(classes: int) -> list[str]:
    """A colour for each class, as in the GeoTIFFs of `predict`."""
    more = (
        colorsys.hls_to_rgb((0.75 + at * _GOLDEN_TURN) % 1, (0.3, 0.8, 0.55)[at % 3], 0.6)
        for at in range(classes - len(_COLOURS))
    )
    return [*_COLOURS[:classes], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)]


def area_unit(pixel_area: float) -> tuple[str, float]:
    """The unit of class areas, and one pixel in it."""
    return ("pixels", 1.0) if np.isnan(pixel_area) else ("ha", pixel_area / _SQUARE_METRES_PER_HECTARE)


def class_counts(predicted: Array, classes: int) -> Floats:
    if not classes:
        return np.empty(0)
    return np.bincount(predicted[~np.isnan(predicted)].astype(np.int64), minlength=classes).astype(np.float64)
