"""The pixels and the georeferencing of an ENVI image.

GDAL stops reading a header at a line of 10,000 characters, as a list of wavelengths can be, and silently
misses the byte order or the map position below it. So it is shown only the lines on georeferencing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hyperspec.arrays import Array, Ints
from hyperspec.errors import InputError
from hyperspec.readers.images.envi_header import EnviHeader
from hyperspec.readers.images.gdal import gdal

# Where bands, lines and samples stand among the axes of the file.
_AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (2, 0, 1)}
_GEOREFERENCING = ("map info", "coordinate system string", "projection info", "geo points")


@dataclass(frozen=True)
class EnviImage:
    """`shape` is bands × lines × samples."""

    path: Path
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, int, int]
    interleave: str

    @classmethod
    def of(cls, header: EnviHeader, given: Path) -> Self:
        path = header.data_file(given)
        bands, lines, samples = header.integer("bands", 1), header.integer("lines"), header.integer("samples")
        offset, interleave = header.integer("header offset", 0), header.fields.get("interleave", "").lower()
        described = offset + bands * lines * samples * header.dtype.itemsize
        # Read by a header that is too small, every line would start in the wrong place.
        if path.stat().st_size > described:
            raise InputError(
                f"{path} has {path.stat().st_size:,} bytes, but {header.path.name} describes {described:,}. "
                "Correct its samples, lines, bands, data type or header offset."
            )
        if bands > 1 and interleave not in _AXES:
            raise InputError(f"{header.path}: the header needs a line 'interleave = ' with bsq, bil or bip.")
        return cls(path, offset, header.dtype, (bands, lines, samples), interleave if bands > 1 else "bsq")

    def read(self, bands: Ints, rows: slice, columns: slice) -> Array:
        """Bands × rows × columns."""
        window = self._lines(rows, len(bands) * len(range(self.shape[2])[columns]))[:, :, columns]
        if len(bands) and (np.diff(bands) == 1).all():
            picked = window[bands[0] : bands[-1] + 1]
        elif self.interleave == "bip":
            picked = window.transpose(1, 2, 0).take(bands, axis=2).transpose(2, 0, 1)
        else:
            picked = window[bands]
        return np.require(np.asarray(picked), self.dtype.newbyteorder("="), ["ALIGNED"])

    def _lines(self, rows: slice, wanted: int) -> Array:
        """Where most of each line is `wanted`, reading is quicker than mapping.

        The file stays mapped only while the lines are in use, so its pages do not pile up.
        """
        axes, line = _AXES[self.interleave], self.shape[0] * self.shape[2]
        shape = tuple(self.shape[axis] for axis in np.argsort(axes))
        if self.interleave == "bsq" or 2 * wanted < line:
            return np.memmap(self.path, self.dtype, "r", self.offset, shape).transpose(axes)[:, rows]
        first, stop, _ = rows.indices(self.shape[1])
        start = self.offset + first * line * self.dtype.itemsize
        lines = np.fromfile(self.path, self.dtype, (stop - first) * line, offset=start)
        return lines.reshape(stop - first, *shape[1:]).transpose(axes)


@contextmanager
def georeferenced_pixel(header: EnviHeader) -> Iterator[Any]:
    """An open image of one pixel, which lies where the header's image starts."""
    from rasterio.io import MemoryFile

    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 1"]
    lines += [f"{key} = {{{header.fields[key]}}}" for key in _GEOREFERENCING if key in header.fields]
    with gdal(), MemoryFile(b"\0\0", filename="pixel.img") as data:
        folder = data.name.split("/")[-2]
        with (
            MemoryFile("\n".join([*lines, ""]).encode(), folder, "pixel.hdr"),
            data.open(driver="ENVI") as image,
        ):
            yield image
