"""A GeoTIFF or an ENVI image, read in windows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hyperspec.arrays import Array, Bools, Floats, Ints
from hyperspec.errors import InputError, require_extra
from hyperspec.readers.images.envi_header import EnviHeader, header_beside, header_of, read_header
from hyperspec.readers.images.envi_image import EnviImage, georeferenced_pixel
from hyperspec.readers.images.gdal import gdal, opened, reprojected
from hyperspec.readers.registry import GEOTIFF, format_of

# Programs round the ends of float32 differently when they use them for nodata. None is a measurement.
LARGEST_VALUE = 1e37


@dataclass(frozen=True)
class Band:
    """A value is `stored * gain + offset`. `tags` have lower-case keys."""

    name: str
    gain: float
    offset: float
    tags: Mapping[str, str] = field(default_factory=dict)
    is_alpha: bool = False


@dataclass(frozen=True)
class Box:
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def window(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.top, self.bottom), (self.left, self.right)


@dataclass(frozen=True, eq=False)
class Raster:
    """What an image is like. It holds no open file, so any number of threads can read through it.

    `transform` takes (column, row) to map coordinates. `block` is the rows × columns stored together.
    `nodata` is NaN also where the file states none, which `states_nodata` tells.
    """

    path: Path
    header: EnviHeader | None
    envi: EnviImage | None
    height: int
    width: int
    bands: tuple[Band, ...]
    dtype: np.dtype[Any]
    block: tuple[int, int]
    nodata: float
    states_nodata: bool
    crs: Any
    transform: Any
    control_points: Any

    @property
    def count(self) -> int:
        return len(self.bands)

    def read(self, bands: Ints, box: Box) -> Array:
        """Bands (from 0) × rows × columns, as stored."""
        if self.envi is not None:
            return self.envi.read(bands, slice(box.top, box.bottom), slice(box.left, box.right))
        # Uncompressed pixels are then copied straight from the file, in the order in which they lie there.
        with gdal(GTIFF_VIRTUAL_MEM_IO="YES"), opened(self.path) as image:
            is_by_pixel = image.compression is None and image.interleaving.name == "pixel"
            out = np.empty((*box.shape, len(bands)), self.dtype).transpose(2, 0, 1) if is_by_pixel else None
            return np.asarray(image.read((bands + 1).tolist(), window=box.window, out=out))

    def has_data(self, stored: Array) -> Bools:
        return np.asarray((np.abs(stored) < LARGEST_VALUE) & (stored != self.nodata))

    def tiles(self, pixels: int) -> list[Box]:
        """Boxes of about so many pixels that cover the image and cut no stored block."""
        block_height, block_width = self.block
        width = min(self.width, max(1, pixels // (block_height * block_width)) * block_width)
        height = max(1, pixels // (width * block_height)) * block_height
        return [
            Box(top, min(top + height, self.height), left, min(left + width, self.width))
            for top in range(0, self.height, height)
            for left in range(0, self.width, width)
        ]

    @property
    def is_georeferenced(self) -> bool:
        return self.crs is not None and bool(self.crs.is_projected or self.crs.is_geographic)

    def pixel_area(self) -> float:
        """In square metres at the image's centre, or NaN where the image is not soundly georeferenced."""
        (a, b), (c, d) = self.pixel_sides().tolist()
        return float(abs(a * d - b * c))

    def pixel_sides(self) -> Floats:
        """The matrix that takes steps of (column, row) to metres east and north at the centre, or NaN."""
        if not self.is_georeferenced:
            return np.full((2, 2), np.nan)
        column, row = self.width / 2, self.height / 2
        corners = mapped(self.transform, column + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
        try:
            longitudes, latitudes = reprojected(self.crs, "EPSG:4326", *corners)
            equal_area = f"+proj=laea +lon_0={longitudes[0]} +lat_0={latitudes[0]} +datum=WGS84"
            sides = reprojected("EPSG:4326", equal_area, longitudes, latitudes)
        except ValueError:
            return np.full((2, 2), np.nan)
        on_ground = sides[:, 1:] - sides[:, :1]
        if self.crs.is_geographic:
            return on_ground
        # A GIS reports the grid's own area, which is right unless the projection stretches it, as Mercator's.
        on_grid: Floats = np.reshape(self.transform, (3, 3))[:2, :2] * self.crs.linear_units_factor[1]
        return (
            on_grid if abs(abs(np.linalg.det(on_grid) / np.linalg.det(on_ground)) - 1) < 0.01 else on_ground
        )


def mapped(transform: Any, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


def open_raster(path: Path) -> Raster:
    """`path` is a GeoTIFF, or either file of an ENVI image."""
    require_extra("imaging", "rasterio", f"Reading {path.name}")
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    header_path = header_beside(path)
    header = None if header_path is None else read_header(header_path)
    if format_of(path) is GEOTIFF:
        return _geotiff(path, header)
    if header is None:
        raise InputError(f"{path} is neither a GeoTIFF nor an ENVI image with a .hdr file beside it.")
    return _envi(EnviImage.of(header, path), header)


def _geotiff(path: Path, header: EnviHeader | None) -> Raster:
    with opened(path) as image:
        if image.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds complex numbers, which are not spectra.")
        opaque = sum(use.name != "alpha" for use in image.colorinterp)
        if header is not None and header.integer("bands", image.count) not in (image.count, opaque):
            header = None
        dtype = np.dtype(image.dtypes[0])
        header = header or _header_in_tags(path, image)
        if header is not None and not _describes_values(header, image):
            header = header.of_bands_only()
        common = {key: text for key, text in image.tags().items() if key.lower() != "wavelength"}
        tags = [common | image.tags(band, ns="IMAGERY") | image.tags(band) for band in image.indexes]
        described = zip(image.descriptions, image.scales, image.offsets, tags, image.colorinterp, strict=True)
        bands = tuple(
            Band(
                name or "",
                gain,
                offset,
                {key.lower(): text for key, text in own.items()},
                use.name == "alpha" or (name or "").casefold() == "alpha",
            )
            for name, gain, offset, own, use in described
        )
        nodata = image.nodata
        if header is not None:
            nodata = header.number("data ignore value") if nodata is None else nodata
            if all((band.gain, band.offset) == (1, 0) for band in bands):
                listed = header.integer("bands", len(header.texts("wavelength")) or image.count)
                bands = _calibrated(bands[:listed], header) + bands[listed:]
        storage = dtype, image.block_shapes[0], _as_stored(nodata, dtype), nodata is not None
        return Raster(path, header, None, image.height, image.width, bands, *storage, *_place(image))


def _header_in_tags(path: Path, image: Any) -> EnviHeader | None:
    """GDAL keeps a converted image's header in the ENVI domain, and other programs list it in plain tags."""
    header = header_of(
        path, {key: text.strip("[]") for key, text in image.tags().items()} | image.tags(ns="ENVI")
    )
    # After bands were picked from the original, its lists no longer fit.
    return header if len(header.texts("wavelength")) == image.count else None


def _describes_values(header: EnviHeader, image: Any) -> bool:
    """The header beside a GeoTIFF may be that of its ENVI original, which was stored on another scale."""
    if "data type" not in header.fields:
        return True
    if header.dtype.newbyteorder("=") != np.dtype(image.dtypes[0]):
        return False
    try:
        original = EnviImage.of(header, header.path)
    except InputError:
        return True
    if original.shape[1:] != image.shape:
        return True
    band, row = original.shape[0] // 2, image.height // 2
    theirs = original.read(np.array([band]), slice(row, row + 1), slice(None))
    ours = image.read([band + 1], window=Box(row, row + 1, 0, image.width).window)
    return np.array_equal(theirs, ours, equal_nan=True)


def _calibrated(bands: tuple[Band, ...], header: EnviHeader) -> tuple[Band, ...]:
    stated = zip(bands, *header.calibration(len(bands)), strict=True)
    return tuple(replace(band, gain=gain, offset=offset) for band, gain, offset in stated)


def _envi(image: EnviImage, header: EnviHeader) -> Raster:
    count, height, width = image.shape
    names = header.texts("band names")
    named = tuple(Band(names[band] if len(names) == count else "", 1.0, 0.0) for band in range(count))
    bands, nodata = _calibrated(named, header), header.number("data ignore value")
    storage = image.dtype, (1, width), _as_stored(nodata, image.dtype), nodata is not None
    with georeferenced_pixel(header) as pixel:
        return Raster(image.path, header, image, height, width, bands, *storage, *_place(pixel))


def _place(image: Any) -> tuple[Any, Any, Any]:
    return image.crs, image.transform, image.gcps


def _as_stored(nodata: float | None, dtype: np.dtype[Any]) -> float:
    if nodata is None:
        return np.nan
    with np.errstate(over="ignore"):
        return float(dtype.type(nodata) if dtype.kind == "f" else nodata)
