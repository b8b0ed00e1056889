"""Predictions for every pixel of a cube, tile by tile."""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperspec.arrays import Array
from hyperspec.dataset.dataset import Target
from hyperspec.dataset.imaging.tiles import PixelReader
from hyperspec.errors import InputError
from hyperspec.prediction.geotiff import Layers, create, describe, map_codes, map_layers
from hyperspec.prediction.outputs import prediction_output
from hyperspec.prediction.predictor import Predictor
from hyperspec.prediction.preview import write_preview
from hyperspec.prediction.summary import MapSummary
from hyperspec.progress import Observer, Progress
from hyperspec.readers.images.gdal import gdal, opened
from hyperspec.readers.images.raster import Box
from hyperspec.runfolder.tables import write_table

_GDAL_CACHE_BYTES = 1 << 28
_TILES_PER_WORKER = 4
_SECONDS_PER_PIXEL = 5e-6


@dataclass(frozen=True)
class MapFiles:
    """The map, and what is written beside it. `probabilities` is None where they are not asked for."""

    map: Path
    preview: Path
    summary: Path
    probabilities: Path | None

    @classmethod
    def beside(cls, out: Path, target: Target, probabilities: bool) -> "MapFiles":
        summary = out.with_name(f"{out.stem}_{'areas' if target.classes else 'summary'}.csv")
        layers = out.with_stem(f"{out.stem}_probabilities") if probabilities and target.classes else None
        return cls(out, out.with_suffix(".png"), summary, layers)

    def paths(self) -> list[Path]:
        return [path for path in (self.map, self.preview, self.summary, self.probabilities) if path]


@dataclass(frozen=True, eq=False)
class _Tile:
    """`layers` are the prediction, any bounds and the flag, as floats with NaN on nodata."""

    box: Box
    layers: Array
    probabilities: Array


def write_map(
    predictor: Predictor,
    reader: PixelReader,
    files: MapFiles,
    title: str,
    jobs: int,
    observer: Observer | None,
) -> pd.DataFrame:
    """Gives the summary: each class's area, or the trait's range. Nothing is left half-written."""
    target, raster = predictor.target, reader.cube.raster
    layers = map_layers(target, predictor.level is not None)
    summary = MapSummary(target, raster)
    codes = map_codes(target)
    with prediction_output(files.paths()).draft() as draft:
        folder = draft.folder
        with gdal(GDAL_CACHEMAX=_GDAL_CACHE_BYTES), ExitStack() as stack:
            image = create(folder / files.map.name, raster, layers)
            write = stack.enter_context(_checked(image))
            describe(image, folder / files.map.name, target)
            if files.probabilities:
                shares = create(folder / files.probabilities.name, raster, Layers(target.classes, "float32"))
                write_shares = stack.enter_context(_checked(shares))
            tiles = _tiles(predictor, reader, len(layers.names), len(codes) * bool(files.probabilities), jobs)
            for tile in stack.enter_context(closing(tiles)):
                summary.add(tile.box, tile.layers[0], tile.layers[-1])
                stored = tile.layers
                if target.classes:
                    present = ~np.isnan(stored[0])
                    stored[0, present] = codes[stored[0, present].astype(np.int64)]
                    stored = np.nan_to_num(stored, nan=layers.nodata).astype(layers.dtype)
                write(tile.box, stored)
                if files.probabilities:
                    write_shares(tile.box, tile.probabilities)
                if observer:
                    done, total = summary.seen, raster.height * raster.width
                    work = done * _SECONDS_PER_PIXEL, total * _SECONDS_PER_PIXEL
                    observer(Progress("Mapping", done, total, *work, jobs, (title,), "pixels"))
        write_preview(folder / files.preview.name, summary.overview, target, title)
        table = summary.table()
        write_table(folder / files.summary.name, table)
    return table


@contextmanager
def _checked(image: Any) -> Iterator[Callable[[Box, Array], None]]:
    """Fills and closes an image, then reads it back: GDAL raises nothing if the disk fills as it closes."""
    checksums: list[tuple[Box, int]] = []
    unfinished = OSError("GDAL could not finish the GeoTIFF")

    def write(box: Box, values: Array) -> None:
        values = np.ascontiguousarray(values, image.dtypes[0])
        checksums.append((box, zlib.crc32(values.data)))
        try:
            image.write(values, window=box.window)
        except OSError:
            raise unfinished from None

    with image:
        yield write
        described = image.descriptions
    try:
        with opened(Path(image.name), side_files=False) as stored:
            if stored.descriptions != described or any(
                zlib.crc32(stored.read(window=box.window)) != checksum for box, checksum in checksums
            ):
                raise unfinished
    except InputError:
        raise unfinished from None


def _tiles(
    predictor: Predictor, reader: PixelReader, layers: int, classes: int, jobs: int
) -> Generator[_Tile, None, None]:
    """In order, with few under way, so that memory does not grow with the cube.

    Threads suffice: reading, the kernels and the models all release the interpreter's lock.
    """

    def predicted(box: Box) -> _Tile:
        pixels = box.shape[0] * box.shape[1]
        values, shares = (np.full((count, pixels), np.nan, dtype=np.float32) for count in (layers, classes))
        for patch in reader.patches_of(box):
            found = predictor.predict(patch.values, patch.windows)
            values[:, patch.found] = (found.predicted, *(found.bounds or ()), found.novel)
            if classes and found.probabilities is not None:
                shares[:, patch.found] = found.probabilities.T
        return _Tile(box, values.reshape(layers, *box.shape), shares.reshape(classes, *box.shape))

    under_way: deque[Future[_Tile]] = deque()
    pool = ThreadPoolExecutor(jobs)
    try:
        for box in reader.tiles(jobs * _TILES_PER_WORKER if jobs > 1 else 1):
            under_way.append(pool.submit(predicted, box))
            if len(under_way) > 2 * jobs:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
