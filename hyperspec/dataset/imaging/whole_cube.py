"""Pixels of a cube that has no labels, as spectra."""

import numpy as np
import pandas as pd

from hyperspec.dataset.bands import BandPlan
from hyperspec.dataset.imaging.tiles import PixelReader
from hyperspec.errors import InputError
from hyperspec.readers.images.cube import Cube
from hyperspec.spectra import Spectra

_MOST_VALUES = 100_000_000


def all_pixels(cube: Cube) -> Spectra:
    """Every pixel that has data, with its row and column."""
    raster = cube.raster
    if raster.height * raster.width * len(cube.bands) > _MOST_VALUES:
        raise InputError(
            f"{raster.path} has over {_MOST_VALUES:,} values, too many for a table. "
            "Choose pixels with --labels."
        )
    pixels = np.argwhere(np.ones((raster.height, raster.width), dtype=bool))
    reader = PixelReader(cube, BandPlan(np.arange(len(cube.bands)), cube.wavelengths), 0)
    patches = list(reader.patches(pixels))
    found = np.concatenate([patch.found for patch in patches])
    order = np.argsort(found)
    pixels = pixels[found[order]]
    return Spectra(
        np.vstack([patch.values for patch in patches])[order],
        cube.wavelengths,
        np.array([f"r{row}c{column}" for row, column in pixels.tolist()], dtype=np.str_),
        pd.DataFrame(pixels.astype(str), columns=["row", "column"], dtype=object),
        cube.quantity,
        cube.notes,
        pixels,
    )
