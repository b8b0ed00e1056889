"""Masked means of 1,000 plots in a cube that is larger than the memory it may use. The cube is simulated."""

import json
import multiprocessing
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import rasterio.mask
import shapely
import shapely.affinity
from rasterio.features import geometry_mask, geometry_window
from rasterio.transform import from_origin

from benchmarks.jobs.large_cube import SCENE, peak_memory
from benchmarks.timing import Row, best_time, duration
from hyperspec.dataset.section import DatasetSection
from hyperspec.dataset.sources import open_source

GIGABYTES, ROWS, COLUMNS = 4.0, 25, 40
TARGET, MOST_BYTES = 2, 1e9
CRS, GRID = "EPSG:32650", from_origin(540_000, 2_870_000, 0.05, 0.05)
RED, INFRARED = 140, 200
LAYOUTS = {
    "ENVI BIL": ("cube.img", {"driver": "ENVI", "interleave": "bil"}),
    "tiled GeoTIFF": ("cube.tif", {"driver": "GTiff", "tiled": True, "bigtiff": "yes"}),
}
PARTS = dict(zip(("envi", "geotiff"), LAYOUTS, strict=True))


def write_cube(path: Path, side: int, profile: dict) -> list[str]:
    with rasterio.open(SCENE) as scene:
        stored, nm = scene.read(), [scene.tags(band)["wavelength"] for band in scene.indexes]
    size = {"width": side, "height": side, "count": len(stored), "dtype": "uint16"}
    with rasterio.open(path, "w", crs=CRS, transform=GRID, **size, **profile) as image:
        for top in range(0, side, 256):
            rows = range(top, min(top + 256, side))
            strip = stored.take(rows, axis=1, mode="wrap").take(range(side), axis=2, mode="wrap")
            image.write(strip, window=((rows.start, rows.stop), (0, side)))
    return nm


def outlines(side: int) -> list:
    """Turned a little, and covering two thirds of the image."""
    height, width = side / ROWS, side / COLUMNS
    cells = (
        shapely.box((c + 0.1) * width, (r + 0.08) * height, (c + 0.9) * width, (r + 0.92) * height)
        for r in range(ROWS)
        for c in range(COLUMNS)
    )
    return [
        shapely.affinity.affine_transform(shapely.affinity.rotate(c, 3), GRID.to_shapely()) for c in cells
    ]


def is_green(red: np.ndarray, infrared: np.ndarray) -> np.ndarray:
    # No ratio of whole counts falls on this limit, so rounding cannot part the methods.
    return (infrared.astype(float) - red) / (infrared.astype(float) + red) > 0.30001


def ours(path: Path, nm: list[str]) -> np.ndarray:
    red, infrared = f"R{nm[RED]}", f"R{nm[INFRARED]}"
    section = DatasetSection(
        path=path,
        labels={"path": path.with_name("plots.geojson"), "id": "plot"},
        mask=f"({infrared} - {red}) / ({infrared} + {red}) > 0.30001",
        wavelengths=list(map(float, nm)),
        scale=1000.0,
    )
    spectra = open_source(section).spectra
    means = np.full((ROWS * COLUMNS, len(nm)), np.nan)
    means[spectra.attributes["plot"].astype(int)] = spectra.values
    return means


def by_numpy(path: Path, plots: list) -> np.ndarray:
    means = []
    with rasterio.open(path) as image:
        for plot in plots:
            window = geometry_window(image, [plot])
            stored = image.read(window=window)
            inside = geometry_mask([plot], stored.shape[1:], image.window_transform(window), invert=True)
            means.append(stored[:, inside & is_green(stored[RED], stored[INFRARED])].mean(axis=1))
    return np.array(means) / 1000


def by_rasterio_mask(path: Path, plots: list) -> np.ndarray:
    means = []
    with rasterio.open(path) as image:
        for plot in plots:
            stored = rasterio.mask.mask(image, [plot], crop=True, filled=False)[0]
            kept = ~stored.mask[0] & is_green(stored.data[RED], stored.data[INFRARED])
            means.append(stored.data[:, kept].mean(axis=1))
    return np.array(means) / 1000


def by_exactextract(path: Path, plots: list) -> list:
    """It weights the pixels on an edge by their area, so its values differ a little."""
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    features = [{"type": "Feature", "geometry": plot.__geo_interface__, "properties": {}} for plot in plots]
    with rasterio.open(path) as image:
        weights = NumPyRasterSource(
            is_green(*image.read([RED + 1, INFRARED + 1])).astype("u1"), *image.bounds
        )
        return exact_extract(image, features, "weighted_mean", weights=weights)


def measured(path: Path, nm: list[str]) -> tuple[float, np.ndarray, int]:
    """In a process of its own, for the sake of its peak memory."""
    ours(path, nm)
    return *best_time(partial(ours, path, nm)), peak_memory()


def write_trial(folder: Path, layout: str, gigabytes: float) -> tuple[Path, list[str], list]:
    side, (name, profile) = round((gigabytes * 1e9 / 600) ** 0.5), LAYOUTS[layout]
    plots = outlines(side)
    features = [
        {"type": "Feature", "geometry": plot.__geo_interface__, "properties": {"plot": at}}
        for at, plot in enumerate(plots)
    ]
    system = {"type": "name", "properties": {"name": CRS}}
    (folder / "plots.geojson").write_text(json.dumps({"crs": system, "features": features}))
    return folder / name, write_cube(folder / name, side, profile), plots


def rows(*parts: str) -> Iterator[Row]:
    for layout in map(PARTS.get, parts or PARTS):
        with TemporaryDirectory() as scratch:
            path, nm, plots = write_trial(Path(scratch), layout, GIGABYTES)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, found, peak = pool.apply(measured, (path, nm))
            peers = {"rasterio.mask": best_time(partial(by_rasterio_mask, path, plots))[0]}
            if find_spec("exactextract"):
                one_row = best_time(partial(by_exactextract, path, plots[:COLUMNS]))[0]
                peers["exactextract, scaled from one row of plots"] = ROWS * one_row
            name, expected = min(peers, key=peers.get), by_numpy(path, plots)
            agrees = np.allclose(found, expected, rtol=1e-10, atol=0, equal_nan=True)
            yield Row(
                "Masked means of 1,000 plots",
                f"{path.stat().st_size / 1e9:.1f} GB, simulated; {layout}",
                f"{duration(seconds)}, {peak / 1e9:.2f} GB",
                f"{name}: {duration(peers[name])}",
                f"{peers[name] / seconds:.1f}×",
                f"≥ {TARGET}×, ≤ {MOST_BYTES / 1e9:g} GB",
                peers[name] >= TARGET * seconds and peak <= MOST_BYTES and agrees,
                f"within {np.nanmax(np.abs(found - expected)):.0e} of numpy"
                + ("" if len(peers) > 1 else "; exactextract is not installed"),
            )
