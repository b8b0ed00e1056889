"""Writes the files of field_trial.yaml: three simulated drone flights over 40 plots, with a lab sheet.

Nothing here was measured. Each plot and date gets one leaf of apple_leaves.csv, which is itself simulated.
Run it as `python data/simulate_trial.py`.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import transform_geom
from scipy.ndimage import gaussian_filter
from shapely import box, contains_xy, geometry, union_all

FOLDER = Path(__file__).parent
NM = np.arange(420, 901, 10)
CRS, WEST, NORTH = "EPSG:32632", 560_000, 5_700_000
BLOCKS, PER_BLOCK, WIDTH, LENGTH, ALLEY = 4, 10, 2.0, 3.0, 0.5
# Each flight's pixel in metres, and the share of the ground that leaves cover.
FLIGHTS = {"2024-05-21": (0.25, 0.5), "2024-06-11": (0.25, 0.7), "2024-07-02": (0.3, 0.85)}


def outlines():
    """By name: the first digit is the block."""
    corners = {
        f"P{block + 1}{place + 1:02}": (
            WEST + 1 + place * (WIDTH + ALLEY),
            NORTH - 1 - block * (LENGTH + ALLEY),
        )
        for block in range(BLOCKS)
        for place in range(PER_BLOCK)
    }
    return {name: box(x, y - LENGTH, x + WIDTH, y) for name, (x, y) in corners.items()}


def flight(rng, plots, leaves, pixel, cover):
    """Rows × columns × bands and their grid. Leaves stand among soil and shadow, and weeds line the plots."""
    west, north = WEST - rng.uniform(0, pixel), NORTH + rng.uniform(0, pixel)
    _, south, east, _ = union_all(plots).bounds
    x, y = np.meshgrid(
        np.arange(west, east + 1, pixel) + pixel / 2, np.arange(north, south - 1, -pixel) - pixel / 2
    )

    def field(smoothness):
        noise = gaussian_filter(rng.normal(size=x.shape), smoothness)
        return noise / noise.std()

    soil = (0.08 + 0.22 * (NM - 400) / 600) * np.exp(rng.normal(0, 0.2) + 0.12 * field(3))[..., None]
    cube, clumps = soil.copy(), field(0.7)
    for plot, leaf in zip(plots, leaves, strict=True):
        inside = contains_xy(plot, x, y)
        share = np.clip(cover + rng.normal(0, 0.12), 0.25, 0.98)
        cube[inside & (clumps <= np.quantile(clumps[inside], share))] = leaf
        rim = contains_xy(plot.buffer(0.15).difference(plot.buffer(-0.15)), x, y)
        cube[rim & (rng.random(x.shape) < rng.uniform(0, 0.6))] = leaves[rng.integers(len(leaves))]
    sunlight = np.where(field(0.6) > 0.9, 0.2, np.exp(0.08 * field(0.5)))[..., None]
    cube = (0.97 * cube + 0.03 * soil) * (0.93 * sunlight + 0.07 * (NM / 550) ** -2)
    return cube + rng.normal(0, 0.002, cube.shape), from_origin(west, north, pixel, pixel)


def write_trial(folder, leaves, trait, seed=0):
    """`leaves` is a table with the trait, and with reflectance under each wavelength."""
    rng, plots, sheets = np.random.default_rng(seed), outlines(), []
    chosen = leaves.sample(len(plots) * len(FLIGHTS), random_state=seed).sort_values(trait)
    # A plot that is green stays green, and the crop greens over the season.
    vigour = rng.normal(size=len(plots)) + rng.normal([[-0.5], [0], [0.5]], 0.5, (len(FLIGHTS), len(plots)))
    ranks = vigour.ravel().argsort().argsort().reshape(vigour.shape)
    for (date, (pixel, cover)), rows in zip(FLIGHTS.items(), ranks, strict=True):
        spectra = chosen.iloc[rows][list(map(str, NM))].to_numpy(dtype=float)
        cube, grid = flight(rng, list(plots.values()), spectra, pixel, cover)
        height, width, bands = cube.shape
        profile = {"crs": CRS, "transform": grid, "dtype": "uint16", "compress": "deflate", "predictor": 2}
        with rasterio.open(
            folder / f"trial_{date}.tif", "w", "GTiff", width, height, bands, **profile
        ) as file:
            file.write(np.clip(1000 * cube, 1, None).round().astype(np.uint16).transpose(2, 0, 1))
            file.scales = [0.001] * bands
            file.update_tags(origin="simulated")
            for band, nm in enumerate(NM, 1):
                file.update_tags(band, wavelength=nm, wavelength_units="nm")
        sampled = f"{pd.Timestamp(date):%d/%m/%Y}"
        sheets.append(pd.DataFrame({"plot": list(plots), "date": sampled, trait: chosen[trait].iloc[rows]}))
    pd.concat(sheets).to_csv(folder / "trial_lab.csv", index=False, lineterminator="\n")
    features = [
        {
            "type": "Feature",
            "properties": {"plot": name, "block": name[1], "origin": "simulated"},
            "geometry": transform_geom(CRS, "EPSG:4326", geometry.mapping(plot), precision=8),
        }
        for name, plot in plots.items()
    ]
    collection = {"type": "FeatureCollection", "features": features}
    (folder / "trial_plots.geojson").write_text(json.dumps(collection, default=dict) + "\n")


if __name__ == "__main__":
    write_trial(FOLDER, pd.read_csv(FOLDER / "apple_leaves.csv"), "chlorophyll")
