import numpy as np
import pytest

import hyperspec
from hyperspec.report.methods_text import methods_text
from hyperspec.report.results import TargetResults
from hyperspec.report.verdict import verdict
from tests.report.studies import run_study
from tests.support import ROOT, simulated_table


def text_of(run):
    return methods_text(run, [TargetResults(run, verdict(run))]).plain()


def test_it_says_what_ran_and_cites_it(awkward_run):
    text = (awkward_run.path / "tables" / "methods.txt").read_text("utf-8")
    for words in (
        "120 spectra of 61 bands (400–1000 nm)",
        "site is far formed an external set",
        "64 for training and 32 for testing, in each of 3 repeats",
        "threshold = 0.99999",
        "(points = 2) (penalty: [100, 300, 1000])",
        "tried 2 of 3 points",
        "Bergstra and Bengio (2012)",
        "shuffled target (19 draws)",
        f"numpy {np.__version__}",
    ):
        assert words in text
    assert "random bands" not in text


def test_settings_without_an_effect_are_left_out(tmp_path):
    models = {"SVR": "svm", "PLS": {"pls": {"components": 2}}, "B": "blend"}
    text = text_of(run_study(tmp_path, simulated_table(), {"target": "trait"}, grid={"model": models}))
    assert "(kernel = rbf, C = 1, epsilon = 0.1, scale = standardize, scale_target = true)" in text
    assert "(components = 2, scale = false)" in text
    assert "folds =" not in text


def test_a_setting_left_to_the_fit_is_told_as_it_came_out(tmp_path):
    tuned = {"tune": {"model": "svm", "space": {"C": [1, 10]}}}
    run = run_study(
        tmp_path,
        simulated_table(),
        {"target": "trait"},
        split="random",
        grid={"model": {"P": "pls", "S": tuned}},
    )
    chosen = run.fitted.query("cell == 'P' and parameter == 'components'")["value"].item()
    assert f"P was fitted with components = {chosen}." in text_of(run)
    assert "S was fitted with gamma = " in text_of(run)


def test_rows_that_were_left_out_or_lack_the_target_are_told(tmp_path):
    table = simulated_table().assign(site=["a"] * 50 + ["b"] * 10, origin="simulated")
    table.loc[:2, "trait"] = np.nan
    dataset = {"target": ["trait", "second"], "drop": {"site": "b"}}
    run = run_study(tmp_path, table.assign(second=table["670"]), dataset, grid={"model": ["ridge"]})
    text = methods_text(run, [TargetResults(run, verdict(run, "trait"))]).plain()
    assert "Rows whose site is b were left out. The targets were trait, known for 47 spectra; second." in text
    assert "These data are simulated" in text


@pytest.mark.parametrize(("blocks", "kind"), [({}, "polygons"), ({"size": 20}, "spatial blocks")])
def test_a_cubes_split_names_what_was_dealt(tmp_path, blocks, kind):
    labels = {"path": str(ROOT / "data/bamboo_areas.geojson"), "column": "class"}
    study = {
        "dataset": {"path": str(ROOT / "data/bamboo_scene.tif"), "labels": labels, "range": [650, 700]},
        "split": {"blocks": blocks},
        "grid": {"model": [{"pls": {"components": 2}}]},
        "controls": [],
    }
    assert f" {kind} stayed whole" in text_of(hyperspec.run(study, out=tmp_path / "run", jobs=1))
