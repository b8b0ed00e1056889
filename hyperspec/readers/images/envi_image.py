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
        """Bands × rows × columns. The file is mapped only meanwhile, so its pages do not pile up."""
        axes = _AXES[self.interleave]
        stored_shape = tuple(self.shape[axis] for axis in np.argsort(axes))
        window = np.memmap(self.path, self.dtype, "r", self.offset, stored_shape).transpose(axes)[
            :, rows, columns
        ]
        if self.interleave == "bip":
            picked = window.transpose(1, 2, 0).take(bands, axis=2).transpose(2, 0, 1)
        else:
            picked = window[bands]
        return np.asarray(picked, dtype=self.dtype.newbyteorder("="))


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
