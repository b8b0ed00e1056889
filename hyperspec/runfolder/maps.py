"""`maps.npz`: overviews of a cube study's scene, so that a report can draw maps without the cube."""

import colorsys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hyperspec.arrays import Array, Bools, Floats
from hyperspec.readers.archive import stored_arrays
from hyperspec.readers.images.raster import Raster

FILE = "maps.npz"

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#009E73", "#E69F00", "#0072B2", "#333333", "#CC79A7", "#F0E442", "#56B4E9", "#D55E00")
# Each of these lies as far as a hue can (CIEDE2000) from all before it, from white and from novel grey.
_COLOURS_BEYOND = (
    *("#881199", "#776611", "#AA1133", "#115522", "#66EE77", "#11EEEE", "#8866EE", "#EE9988"),
    *("#663311", "#779911", "#BBAAEE", "#113399", "#EE4455", "#885577", "#118899", "#CCBB88"),
)
_SQUARE_METRES_PER_HECTARE = 10_000
_GOLDEN_TURN = 0.381966
NOVEL_COLOUR = "#BDBDBD"
NOVEL_NAME = "Novel: unlike the training spectra"


@dataclass(frozen=True, eq=False)
class MapGrid:
    """Where an image lies. `transform` is 2 × 3, from (column, row, 1) to the coordinates of `system`.

    `unit` is theirs, and `metres` how far one of it reaches along x and y; NaN where that is unknown.
    Without a system the coordinates are columns and rows.
    """

    transform: Floats
    metres: Floats
    system: str = ""
    unit: str = ""

    @classmethod
    def in_pixels(cls, side: float = np.nan) -> Self:
        return cls(np.eye(3)[:2], np.full(2, side))

    @classmethod
    def of(cls, raster: Raster) -> Self:
        sides, crs = raster.pixel_sides(), raster.crs
        if np.isnan(sides).any():
            return cls.in_pixels()
        transform = np.reshape(raster.transform, (3, 3))[:2]
        metres = np.linalg.norm(sides @ np.linalg.inv(transform[:, :2]), axis=0)
        system = ":".join(crs.to_authority() or ()) or "the cube's own system"
        unit = "°" if crs.is_geographic else "m" if crs.linear_units_factor[1] == 1 else crs.linear_units
        return cls(transform, metres, system, unit)


@dataclass(frozen=True, eq=False)
class CellMap:
    """A cell's predictions: the trait, or a position in the target's classes, and NaN on nodata.

    `areas` has one entry per class, in `SceneMaps.area_unit`, and is empty for a trait. It leaves out the
    pixels that `novel` flags; the first release flagged none. A model of plot means gets the mean of a
    square of `window` pixels to the side.
    """

    target: str
    cell: str
    values: Array
    areas: Floats
    novel: Bools | bool = False
    window: int = 1


@dataclass(frozen=True, eq=False)
class AreaOutlines:
    """The areas that trained and tested a target's maps, as line segments × 2 × (column, row)."""

    target: str
    trained: Floats
    tested: Floats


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
    grid: MapGrid
    outlines: tuple[AreaOutlines, ...]
    cube: str = ""
    """Which of several cubes this is."""


_PARTS = {"cells": CellMap, "features": FeatureMap, "outlines": AreaOutlines}


def write_maps(folder: Path, maps: SceneMaps) -> None:
    arrays: dict[str, Any] = dict(vars(maps))
    arrays |= {f"grid.{name}": value for name, value in vars(arrays.pop("grid")).items()}
    for kind in _PARTS:
        arrays[kind] = len(parts := arrays[kind])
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
    for kind, part in _PARTS.items():
        scene[kind] = tuple(part(**under(f"{kind}.{at}")) for at in range(scene.get(kind, 0)))
    # Format 1 kept only the size of a pixel.
    scene["grid"] = MapGrid(**grid) if (grid := under("grid")) else MapGrid.in_pixels(scene["pixel_size"])
    return SceneMaps(**scene)


def class_colours(classes: int) -> list[str]:
    """A colour for each class, as in the GeoTIFFs of `predict`."""
    chosen = (*_COLOURS, *_COLOURS_BEYOND)
    more = (
        colorsys.hls_to_rgb((0.75 + at * _GOLDEN_TURN) % 1, (0.3, 0.8, 0.55)[at % 3], 0.6)
        for at in range(classes - len(chosen))
    )
    return [*chosen[:classes], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)]


def area_unit(pixel_area: float) -> tuple[str, float]:
    """The unit of class areas, and one pixel in it."""
    return ("pixels", 1.0) if np.isnan(pixel_area) else ("ha", pixel_area / _SQUARE_METRES_PER_HECTARE)


def class_counts(predicted: Array, classes: int) -> Floats:
    if not classes:
        return np.empty(0)
    return np.bincount(predicted[~np.isnan(predicted)].astype(np.int64), minlength=classes).astype(np.float64)
