"""The camera designer, and models for a simulated camera on a real one's files."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import rasterio

import hyperspec
from hyperspec.errors import InputError
from hyperspec.methods.features.filters import Filters
from hyperspec.methods.features.indices import Indices
from hyperspec.methods.protocol.chain import Chain
from hyperspec.methods.transforms.sensor import Sensor
from tests.studies import small_study
from tests.support import simulated_table, training

NM = np.arange(400.0, 1001, 2)
MICASENSE = {"Blue": (475, 32), "Green": (560, 27), "Red": (668, 14), "Red edge": (717, 12), "NIR": (842, 57)}


def passband(values, nm, centre, width):
    points = np.linspace(centre - width / 2, centre + width / 2, 4001)
    return np.array([np.trapezoid(np.interp(points, nm, row), points) / width for row in values])


def rough_spectra(rows, seed=0):
    return 0.4 + 0.05 * np.random.default_rng(seed).normal(size=(rows, len(NM)))


def test_it_finds_the_passbands_that_make_the_trait():
    values = rough_spectra(120)
    y = sum(slope * passband(values, NM, nm, 20) for nm, slope in ((530, 1), (705, -2), (880, 1.5)))
    train = training(values, y + np.random.default_rng(1).normal(0, 0.002, 120), NM)
    step = Filters(3, 20).learn(train)
    assert step.columns_.wavelengths.tolist() == [530, 705, 880]
    np.testing.assert_allclose(step.apply(train.x).values[:, 1], passband(values, NM, 705, 20), rtol=1e-6)
    traces = step.record().traces
    errors = traces["filter_counts"]["error"]
    assert errors[0] > errors[1] > 3 * errors[2]
    assert errors[2] == pytest.approx(0.002, rel=0.25)
    assert traces["filters"]["near_equal"].tolist() == ["530", "705", "880"]
    assert traces["sensors"]["name"].tolist() == ["sentinel2", "micasense"]


def test_a_pair_is_the_best_of_all_pairs():
    table = simulated_table(step=20)
    train = training(table, table["trait"])
    nm = train.x.columns.wavelengths
    bands = {centre: passband(train.x.values, nm, centre, 40) for centre in nm[1:-1]}

    def error(pair):
        return np.linalg.lstsq(np.column_stack([np.ones(60), *map(bands.get, pair)]), train.y)[1][0]

    best = min((pair for pair in combinations(bands, 2) if pair[1] - pair[0] >= 40), key=error)
    assert Filters(2, 40).learn(train).columns_.wavelengths.tolist() == list(best)


def test_the_inner_error_of_noise_is_not_flattered_by_the_choice():
    y = np.random.default_rng(1).normal(size=40)
    assert Filters(5, 10).learn(training(rough_spectra(40), y, NM)).record().inner_error > y.std()


def test_passbands_neither_overlap_nor_cross_a_gap_even_where_they_barely_fit():
    kept = (NM <= 460) | (NM >= 960)
    train = training(rough_spectra(30)[:, kept], np.arange(30), NM[kept])
    assert Filters(5, 20).learn(train).columns_.wavelengths.tolist() == [410, 430, 450, 970, 990]
    with pytest.raises(InputError, match="room for 5 passbands"):
        Filters(6, 20).learn(train)


@pytest.mark.parametrize(
    ("sensor", "bands"),
    [
        ("micasense", [(560, 27), (668, 14), (717, 12), (842, 57)]),
        ("sentinel2", [(559.8, 36), (664.6, 31), (704.1, 15), (832.8, 106)]),
    ],
)
def test_indices_by_name_take_a_sensors_own_bands(sensor, bands):
    values = rough_spectra(5)
    green, red, edge, nir = (passband(values, NM, *band) for band in bands)
    chain = Chain((Sensor(sensor), Indices(("NDVI", "NDRE", "GNDVI", "OSAVI", {"twice": "2 * NDVI"}))))
    ndvi, ndre, gndvi = ((nir - other) / (nir + other) for other in (red, edge, green))
    expected = np.column_stack([ndvi, ndre, gndvi, 1.16 * (nir - red) / (nir + red + 0.16), 2 * ndvi])
    np.testing.assert_allclose(chain.learn(training(values, None, NM)).x.values, expected, atol=1e-6)


@pytest.fixture(scope="module", params=["run", "file"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    grid = {"preprocess": [{"sensor": "micasense"}], "model": ["linear"]}
    run = hyperspec.run(
        small_study(folder, grid=grid, split={"kfold": {"folds": 3}}), out=folder / "run", jobs=1
    )
    if request.param == "run":
        return run.model()
    run.model().save(folder / "camera.hsmodel")
    return hyperspec.load_model(folder / "camera.hsmodel")


NEW = simulated_table(30, seed=4)


def recorded():
    x = training(NEW).x
    return pd.DataFrame(
        {name: passband(x.values, x.columns.wavelengths, *band) for name, band in MICASENSE.items()}
    )


@pytest.mark.parametrize(
    "titles",
    [
        list(MICASENSE),
        ["blue", "GREEN", "red", "RedEdge", "Near infrared"],
        ["B", "G", "R", "RE", "NIR"],
        ["blue_mean", "green_mean", "red_mean", "red_edge_mean", "nir_mean"],
        ["Blue-475", "Green-560", "Red-668", "Red edge-717", "NIR-840"],
        ["475", "560", "668", "717", "842"],
    ],
)
def test_a_simulated_cameras_model_predicts_the_real_ones_table(model, tmp_path, titles):
    table = recorded().set_axis(titles, axis=1).iloc[:, [0, 1, 2, 4, 3]]
    pd.concat([NEW["id"], table], axis=1).to_csv(tmp_path / "plots.csv", index=False)
    found = model.predict(tmp_path / "plots.csv", interval=0.9)
    expected = model.predict(NEW, interval=0.9)
    np.testing.assert_allclose(found[["predicted", "lower"]], expected[["predicted", "lower"]], rtol=1e-4)
    assert found["novel"].mean() < 0.3


def test_and_maps_its_geotiff(model, tmp_path):
    bands = recorded()[["NIR", "Blue", "Red edge", "Green", "Red"]].assign(LWIR=29_000.0)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5e6)}
    with rasterio.open(tmp_path / "ortho.tif", "w", "GTiff", 6, 5, 6, dtype="float32", **place) as image:
        image.write(bands.to_numpy().T.reshape(6, 5, 6))
        image.descriptions = tuple(bands)
    model.predict(tmp_path / "ortho.tif", out=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as image:
        np.testing.assert_allclose(image.read(1).ravel(), model.predict(NEW)["predicted"], rtol=1e-3)


def test_and_is_validated_and_updated_on_it(model, tmp_path):
    table = recorded().assign(id=NEW["id"], trait=NEW["trait"] + 15)
    assert abs(model.validate(table)["bias"][0]) > 12
    model.update(table[:20]).save(tmp_path / "new.hsmodel")
    assert hyperspec.load_model(tmp_path / "new.hsmodel").validate(table[20:])["rmse"][0] < 4


def test_another_cameras_bands_are_refused(model):
    with pytest.raises(InputError, match="has one at 475, 668, 717 nm"):
        model.predict(recorded().set_axis([450, 560, 650, 730, 840], axis=1))
