"""Where an image has data, as far as its mask and its alpha bands say."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hyperspec.arrays import Bools, Ints
from hyperspec.errors import InputError
from hyperspec.readers.images.gdal import opened
from hyperspec.readers.images.raster import Box, Raster


@dataclass(frozen=True, eq=False)
class Footprint:
    """`mask` is the file that holds the mask: the GeoTIFF itself, or a `.msk` beside it."""

    raster: Raster
    mask: Path | None
    alphas: Ints

    @classmethod
    def of(cls, raster: Raster, alphas: Ints) -> Self:
        return cls(raster, None if raster.envi else _mask_file(raster), alphas)

    def shown(self, box: Box) -> Bools:
        """For each pixel of the box, row by row."""
        shown = np.ones(box.shape, dtype=bool)
        if self.mask:
            with opened(self.mask, side_files=False) as image:
                read = image.read_masks if self.mask == self.raster.path else image.read
                shown &= read(1, window=box.window) > 0
        if len(self.alphas):
            shown &= (self.raster.read(self.alphas, box) > 0).all(axis=0)
        return shown.ravel()


def _mask_file(raster: Raster) -> Path | None:
    from rasterio.enums import MaskFlags

    with opened(raster.path, side_files=False) as image:
        # Looking for a mask, GDAL would open whatever file these tags name.
        flags = [] if image.tags(ns="OVERVIEWS") else image.mask_flag_enums[0]
    if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
        return raster.path
    side_file = Path(f"{raster.path}.msk")
    if not side_file.is_file():
        return None
    with opened(side_file, side_files=False) as mask:
        if mask.shape != (raster.height, raster.width):
            raise InputError(f"{side_file} is not of its image's size. Export it again, or delete it.")
    return side_file
