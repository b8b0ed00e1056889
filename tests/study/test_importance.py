import numpy as np
import pandas as pd
import pytest

import hyperspec
from hyperspec.study import importance
from tests.cubes import rectangle, scene, write_geojson, write_geotiff
from tests.studies import small_study
from tests.support import shared

NM = np.arange(400, 1001, 4)
DERIVATIVE = {"savgol": {"window": 3, "order": 2, "derivative": 1}}


def known_bands(rows=150):
    """Simulated: the trait is the sum of two narrow dips, and not of a third or of the overall level."""
    rng = np.random.default_rng(0)
    depths = rng.uniform(0, 1, (rows, 3))
    dips = np.exp(-(((NM - np.array([[548], [808], [688]])) / 5) ** 2))
    values = rng.uniform(0.3, 0.6, (rows, 1)) - 0.05 * depths @ dips + rng.normal(0, 3e-4, (rows, len(NM)))
    trait = depths[:, 0] + depths[:, 1]
    table = pd.DataFrame(values, columns=NM.astype(str))
    return table.assign(trait=trait, kind=np.where(trait > 1, "rich", "poor"))


def regions_of(study, folder, name="run", **options):
    run = hyperspec.run({**study, "controls": []}, out=folder / name, jobs=1, **options)
    return pd.read_csv(run.path / "importance.csv").set_index("from")


@pytest.mark.parametrize(
    ("target", "chain"),
    [
        ("trait", [DERIVATIVE, {"pls": 3}]),
        ("kind", [DERIVATIVE, {"pls": 3}]),
        ("trait", [DERIVATIVE, {"pca": 3}, "linear"]),
        (
            "trait",
            [{"tune": {"model": [DERIVATIVE, "pls"], "search": "grid", "space": {"components": [3, 4]}}}],
        ),
        (
            "trait",
            [{"blend": {"candidates": {"a": [DERIVATIVE, {"pls": 3}], "b": [DERIVATIVE, {"pls": 4}]}}}],
        ),
        (
            "trait",
            [
                {
                    "concat": {
                        "D": [DERIVATIVE, {"bands": [[540, 560]]}],
                        "I": {"indices": {"include": ["R808 - R800"]}},
                    }
                },
                "linear",
            ],
        ),
    ],
)
def test_the_known_bands_are_found_and_no_edge_of_a_region(tmp_path, target, chain):
    study = small_study(tmp_path, known_bands(), {"target": target}, grid={"model": {"M": chain}})
    shares = regions_of(study, tmp_path)["share"]
    assert shares[[540, 800]].min() > 0.25
    assert shares.drop([540, 800]).sum() < 0.05


def test_the_default_blend_is_swapped_after_its_own_derivatives(tmp_path):
    shares = regions_of(small_study(tmp_path, known_bands(), grid={"model": "blend"}), tmp_path)["share"]
    assert set(shares.nlargest(2).index) == {540, 800}


def test_the_rise_of_a_linear_model_is_twice_the_variance_of_its_term(tmp_path):
    table = known_bands(600)
    table["trait"] = 10 * table["700"]
    grid = {"select": [{"bands": [700]}], "model": "linear"}
    regions = regions_of(small_study(tmp_path, table, grid=grid, split="kfold"), tmp_path)
    assert regions.at[700, "increase"] == pytest.approx(2 * table["trait"].var(), rel=0.15)
    assert (regions["increase"].drop(700) == 0).all()


def test_a_cached_run_swaps_nothing_and_the_cache_changes_no_number(tmp_path, monkeypatch):
    study = small_study(tmp_path, split="leave_one_out", grid={"model": [{"pls": 2}]})
    fresh = regions_of(study, tmp_path, "fresh", cache=False)
    regions_of(study, tmp_path, "first", cache_dir=tmp_path / "cache")
    monkeypatch.delattr(importance, "swapped_estimates")
    assert regions_of(study, tmp_path, "second", cache_dir=tmp_path / "cache").equals(fresh)
    assert fresh["share"].sum() == pytest.approx(1)


def test_a_texture_is_traced_to_the_band_that_makes_it(tmp_path):
    rng = np.random.default_rng(0)
    image = 0.3 + rng.normal(0, 1e-3, scene()[0].shape)
    image[:, 15:, 3] += rng.uniform(-0.2, 0.2, (len(image), 15))
    write_geotiff(tmp_path / "cube.tif", image)
    areas = [rectangle(top, top + 4, left, left + 10) for top in (1, 7, 13, 19) for left in (2, 18)]
    write_geojson(tmp_path / "areas.geojson", areas, cover=["smooth", "rough"] * 4)
    labels = {"path": str(tmp_path / "areas.geojson"), "column": "cover"}
    study = {
        "dataset": {"path": str(tmp_path / "cube.tif"), "labels": labels},
        "grid": {"preprocess": ["glcm"], "model": [{"pls": 2}]},
    }
    assert regions_of(study, tmp_path)["share"].iloc[3] > 0.9


@pytest.mark.reproduction
def test_chlorophyll_of_angers_is_read_from_the_red_edge(tmp_path):
    dataset = {"path": str(shared("tables/angers.csv")), "target": "chlorophyll", "resample": 5}
    shares = regions_of({"dataset": dataset, "grid": {"model": "blend"}}, tmp_path)["share"]
    assert shares.idxmax() == 700
    assert shares.loc[500:800].sum() > 0.8
