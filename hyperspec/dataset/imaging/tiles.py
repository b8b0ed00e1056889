"""From a cube's stored tiles to rows of spectra with their windows, for training and mapping alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from hyperspec.arrays import Array, Bools, Floats, Ints
from hyperspec.dataset.bands import BandPlan, plan_bands
from hyperspec.dataset.imaging.screen import Fate, Screen, screened_cube
from hyperspec.dataset.section import DatasetSection
from hyperspec.datatypes.matrix import Windows
from hyperspec.readers.images.cube import Cube
from hyperspec.readers.images.raster import LARGEST_VALUE, Box
from hyperspec.runtime.compiled import kernel

TILE_BYTES = 1 << 25
_FEWEST_TILE_PIXELS, _MOST_TILE_PIXELS = 1 << 11, 1 << 19
# A patch is what methods work on at once. It stays near the processor's cache, yet is worth a call.
# At four times the size, a worker thread spends a third of its time having memory mapped in anew.
PATCH_VALUES = 1 << 18
_MOST_PATCH_PIXELS = 1 << 15
_TURNED_PIXELS = 16


@dataclass(frozen=True, eq=False)
class Patch:
    """The spectra of those asked-for pixels that count. `found` are their positions in the request.

    `asked` are the positions of all the pixels that were looked at, and `fates` what became of each.
    With windows, `pool_pixels` says where each row of the pool lies, as row × image width + column.
    """

    found: Ints
    values: Floats
    asked: Ints
    fates: Array
    windows: Windows | None = None
    pool_pixels: Ints | None = None


@dataclass(frozen=True, eq=False)
class PixelReader:
    """Gives spectra on `plan.wavelengths`, and windows of `reach` pixels to each side."""

    cube: Cube
    plan: BandPlan
    reach: int = 0
    screen: Screen | None = None

    @classmethod
    def of(cls, path: Path, section: DatasetSection, reach: int = 0) -> Self:
        """One of the section's cubes, with its references, mask and bands."""
        reading = section.quantity, section.scale, section.read_options
        cube, screen = screened_cube(path, section.imaging, *reading)
        return cls(cube, plan_bands(cube.wavelengths, section), reach, screen)

    @cached_property
    def _positions(self) -> Ints:
        """The plan's bands, and then those that only the screen needs."""
        planned, screen = self.plan.positions, self.screen
        needs = (screen.mask and screen.mask.inputs, screen.watched) if screen else ()
        others = np.concatenate([planned, *(bands for bands in needs if bands is not None)])
        return np.append(planned, np.setdiff1d(others, planned))

    def tiles(self, at_least: int = 1) -> list[Box]:
        """Boxes that cover the cube. Asking for more of them does not make them trivially small."""
        raster = self.cube.raster
        # Bands that are not used may still pass through memory, where they lie between those that are.
        bands = max(len(self._positions), raster.count // 4)
        fitting = min(TILE_BYTES // (bands * raster.dtype.itemsize), _MOST_TILE_PIXELS)
        return raster.tiles(min(fitting, max(raster.height * raster.width // at_least, _FEWEST_TILE_PIXELS)))

    def patches(self, pixels: Ints) -> Iterator[Patch]:
        """For pixels (row, column) anywhere in the image. Only tiles that hold some are read."""
        return (patch for patch in self.examined(pixels) if len(patch.found))

    def examined(self, pixels: Ints) -> Iterator[Patch]:
        """As `patches`, but also those in which no pixel counts."""
        height, width = self.tiles()[0].shape
        for members in _grouped(pixels[:, 0] // height * self.cube.raster.width + pixels[:, 1] // width):
            yield from self.within_tile(pixels[members], members)

    def patches_of(self, tile: Box) -> Iterator[Patch]:
        """For every pixel of one tile, row by row."""
        pixels = pixels_of(tile)
        return (patch for patch in self.within_tile(pixels, np.arange(len(pixels))) if len(patch.found))

    def within_tile(self, pixels: Ints, positions: Ints) -> Iterator[Patch]:
        """For pixels whose bounding box can be read at once."""
        raster, reach = self.cube.raster, self.reach
        rows, columns = pixels.T
        box = Box(
            max(int(rows.min()) - reach, 0),
            min(int(rows.max()) + reach + 1, raster.height),
            max(int(columns.min()) - reach, 0),
            min(int(columns.max()) + reach + 1, raster.width),
        )
        stored = raster.read(self.cube.bands[self._positions], box)
        shown = self.cube.footprint.shown(box)
        rows, columns = rows - box.top, columns - box.left
        widest = max(len(stored), len(self.plan.wavelengths), (2 * reach + 1) ** 2)
        size = _in_turns(min(PATCH_VALUES // widest, _MOST_PATCH_PIXELS))
        order = np.arange(len(rows))
        if reach:
            # Squarish patches share the most neighbours.
            strip = _in_turns(max(size // box.shape[0], int(size**0.5)))
            order = np.argsort((columns - columns.min()) // strip, kind="stable")
        for start in range(0, len(order), size):
            part = order[start : start + size]
            if reach:
                yield self._with_windows(stored, shown, box, rows[part], columns[part], positions[part])
            else:
                values, fates = self._spectra(stored, shown, box, rows[part] * box.shape[1] + columns[part])
                yield Patch(positions[part][fates == Fate.KEPT], values, positions[part], fates)

    def _with_windows(
        self, stored: Array, shown: Bools, box: Box, rows: Ints, columns: Ints, positions: Ints
    ) -> Patch:
        height, width = box.shape
        around, wanted = _neighbours(rows, columns, height, width, self.reach)
        pool, fates = self._spectra(stored, shown, box, wanted)
        valid = fates == Fate.KEPT
        if not valid.all():
            around = np.append(np.where(valid, np.cumsum(valid) - 1, -1), -1)[around]
        found = around[:, self.reach, self.reach] >= 0
        around = around if found.all() else around[found]
        pool_rows, pool_columns = np.divmod(wanted[valid], width)
        pool_pixels = (pool_rows + box.top) * self.cube.raster.width + pool_columns + box.left
        windows = Windows(pool, around)
        return Patch(
            positions[found], pool[: len(around)], positions, fates[: len(rows)], windows, pool_pixels
        )

    def _spectra(self, stored: Array, shown: Bools, box: Box, pixels: Ints) -> tuple[Floats, Array]:
        """The spectra of the pixels that count, and the fate of each pixel."""
        cube, plan, positions = self.cube, self.plan, self._positions
        scaling = cube.gains[positions], cube.offsets[positions]
        values, valid = _scaled(stored.reshape(len(stored), -1), shown, pixels, *scaling, cube.raster.nodata)
        fates = np.where(valid, Fate.KEPT, Fate.NO_DATA).astype(np.uint8)
        if self.screen and len(values):
            values, fates[valid] = self.screen.applied(values, stored, positions, box, pixels[valid])
        values = np.ascontiguousarray(values[:, : len(plan.positions)])
        return (values if plan.weights is None else np.ascontiguousarray((plan.weights @ values.T).T)), fates


def pixels_of(box: Box, step: int = 1) -> Ints:
    """As (row, column), row by row."""
    return np.mgrid[box.top : box.bottom : step, box.left : box.right : step].reshape(2, -1).T


def _in_turns(pixels: int) -> int:
    """Rounded down to whole runs of the pixels that `_scaled` turns at once."""
    return max(pixels // _TURNED_PIXELS, 1) * _TURNED_PIXELS


def _grouped(keys: Ints) -> list[Ints]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


@kernel
def _scaled(
    stored: Array, shown: Bools, pixels: Ints, gains: Floats, offsets: Floats, nodata: float
) -> tuple[Floats, Bools]:
    """In a file without a nodata value, zero in every band stands for it, as around a mosaic."""
    values = np.empty((len(pixels), len(stored)))
    valid = np.empty(len(pixels), dtype=np.bool_)
    # Turning a few pixels at a time reads each cache line once, and leaves the arithmetic to SIMD.
    turned = np.empty((_TURNED_PIXELS, len(stored)), dtype=stored.dtype)
    kept = 0
    for start in range(0, len(pixels), _TURNED_PIXELS):
        some = pixels[start : start + _TURNED_PIXELS]
        if stored.strides[0] < stored.strides[1]:
            for at in range(len(some)):
                spectrum = stored[:, some[at]]
                for band in range(len(stored)):
                    turned[at, band] = spectrum[band]
        elif len(some) == _TURNED_PIXELS and (some[1:] - some[:-1] == 1).all():
            for band in range(len(stored)):
                run = stored[band, some[0] : some[0] + _TURNED_PIXELS]
                for at in range(_TURNED_PIXELS):
                    turned[at, band] = run[at]
        else:
            for band in range(len(stored)):
                for at in range(len(some)):
                    turned[at, band] = stored[band, np.uint64(some[at])]
        for at in range(len(some)):
            missing = lit = 0
            for band in range(len(stored)):
                value = np.float64(turned[at, band])
                missing += (value == nodata) | (not abs(value) < LARGEST_VALUE)
                lit += value != 0
                values[kept, band] = value * gains[band] + offsets[band]
            valid[start + at] = shown[some[at]] and missing == 0 and (lit > 0 or not np.isnan(nodata))
            kept += valid[start + at]
    return values[:kept], valid


@kernel
def _neighbours(rows: Ints, columns: Ints, height: int, width: int, reach: int) -> tuple[Ints, Ints]:
    """Each pixel's square of positions in a list, -1 outside the box; and that list, which they head."""
    side = 2 * reach + 1
    top, left = rows.min() - reach, columns.min() - reach
    listed = np.full((rows.max() + reach + 1 - top, columns.max() + reach + 1 - left), -1)
    wanted, count = np.empty(len(rows) + min(listed.size, len(rows) * side * side), dtype=np.int64), len(rows)
    for pixel in range(len(rows)):
        listed[rows[pixel] - top, columns[pixel] - left] = pixel
        wanted[pixel] = rows[pixel] * width + columns[pixel]
    around = np.empty((len(rows), side, side), dtype=np.int64)
    for pixel in range(len(rows)):
        for down in range(side):
            for across in range(side):
                row, column = rows[pixel] - reach + down, columns[pixel] - reach + across
                if listed[row - top, column - left] < 0 and 0 <= row < height and 0 <= column < width:
                    listed[row - top, column - left], wanted[count] = count, row * width + column
                    count += 1
                around[pixel, down, across] = listed[row - top, column - left]
    return around, wanted[:count]
