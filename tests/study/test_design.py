"""Scores by level, the crossed split and the learning curve, on simulated leaves and on real ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

import hyperspec
from hyperspec.dataset.levels import coded_levels, likely_columns
from hyperspec.errors import InputError
from hyperspec.report.verdict import verdict
from tests.studies import small_study
from tests.support import shared, simulated_table

MODEL = {"model": {"PLS": {"pls": 3}}}


def run_of(folder, table, dataset, **sections):
    study = small_study(
        folder, table, dataset, **{"grid": MODEL, "split": "kfold", "controls": [], **sections}
    )
    return hyperspec.run(study, out=folder / "run", jobs=1)


def read(run, name):
    return pd.read_csv(run.path / f"{name}.csv", dtype={"level": str})


def trial():
    """Three dates in four blocks, with five plots in each block."""
    table = simulated_table(rows=60)
    plot, date = np.divmod(np.arange(60), 3)
    return table.assign(plot=plot, date=[f"June {day + 1}" for day in date], block=plot // 5)


def test_scores_by_level_are_those_of_the_stored_predictions_and_name_the_noisy_site(tmp_path):
    table = simulated_table(rows=120).assign(site=["007", "=A", "b", "B"] * 30, year=[1] * 100 + [2] * 20)
    table.loc[table["site"] == "=A", "trait"] += np.random.default_rng(0).normal(0, 5, 30)
    run = run_of(tmp_path, table, {"by": "site"}, external={"column": "year", "values": 2})
    rows = run.predictions.query("set == 'test'").merge(table[["id", "site"]]).query("site == '007'")
    scores = read(run, "scores_by").set_index(["set", "level"])
    assert scores.loc["test", "n"].to_dict() == {"007": 25, "'=A": 25, "b": 50}
    assert scores.loc["external", "n"].sum() == 20
    assert scores.at[("test", "007"), "r2"] == pytest.approx(r2_score(rows["measured"], rows["predicted"]))
    assert scores.at[("test", "007"), "bias"] == pytest.approx((rows["predicted"] - rows["measured"]).mean())
    found = verdict(run)
    assert "distinguishably worse for site =A" in " ".join(found.sentences())
    assert not found.only_tells_apart


def test_a_model_that_only_knows_the_species_is_told_so(tmp_path):
    table = simulated_table(rows=120)
    table["trait"] = table["level"].map({"low": 1, "mid": 2, "high": 3}) + np.tile([-0.2, 0.2], 60)
    run = run_of(tmp_path, table, {"by": ["level"]})
    found = verdict(run)
    assert "only tells the levels of level apart" in " ".join(found.sentences())
    splits = run.splits.merge(table[["id", "level", "trait"]])
    means = splits.query("set == 'train'").groupby(["fold", "level"])["trait"].mean().rename("mean")
    tested = splits.query("set == 'test'").join(means, on=["fold", "level"])
    assert found.breakdowns[0].means_alone == pytest.approx(r2_score(tested["trait"], tested["mean"]))


def test_classes_are_scored_by_large_groups_and_a_repeated_run_keeps_them(tmp_path):
    table = simulated_table().assign(site=list("abc") * 20)
    run = run_of(tmp_path, table, {"target": "level", "group": "site"}, split="leave_one_out")
    rows = run.predictions.query("fold == 1")
    assert read(run, "scores_by")["oa"][0] == pytest.approx(
        accuracy_score(rows["measured"], rows["predicted"])
    )
    assert "a new site" in verdict(run).question
    again = hyperspec.run(run.path / "config.yaml", out=tmp_path / "again", jobs=1)
    assert read(again, "scores_by").equals(read(run, "scores_by"))


def test_small_groups_are_not_scored(tmp_path):
    assert not (run_of(tmp_path, None, {"group": "tree"}).path / "scores_by.csv").exists()


@pytest.mark.parametrize(
    ("dataset", "split", "message"),
    [
        ({"by": ["blok"]}, "kfold", "no column 'blok'.*block"),
        ({"by": ["id"]}, "kfold", "too many"),
        ({}, {"crossed": ["date"]}, r"\[date, block\]"),
        ({}, {"crossed": ["date", "date"]}, "different columns"),
        ({}, {"crossed": ["date", "blok"]}, "no column 'blok'"),
        ({"keep": {"block": 1}}, {"crossed": ["date", "block"]}, "'block' needs at least two"),
    ],
)
def test_a_design_that_cannot_work_is_refused_before_fitting(tmp_path, dataset, split, message):
    with pytest.raises(InputError, match=message):
        run_of(tmp_path, trial(), dataset, split=split)
    assert not (tmp_path / "run").exists()


def test_likely_columns_have_a_designs_title_and_enough_samples_in_a_level():
    table = trial().assign(Site_ID=list("ab") * 30, species="oak", genotype=range(60)).astype(str)
    assert likely_columns(table, table["id"].tolist(), ["block"]) == ["date", "Site_ID"]
    names, codes = coded_levels(["10", "2.0", "", "2"])
    assert (names, codes.tolist()) == (["2", "10"], [1, 0, -1, 0])


@pytest.mark.parametrize("group", ["plot", "tree"])
def test_a_crossed_fold_trains_on_no_date_block_or_group_of_its_test_rows(tmp_path, group):
    table = trial()
    run = run_of(tmp_path, table, {"group": group}, split={"crossed": ["date", "block"]})
    splits = run.splits.merge(table[["id", "date", "block", group]])
    assert sorted(splits.query("set == 'test'")["id"]) == sorted(table["id"])
    assert splits["fold"].max() == 12
    for _, fold in splits.groupby("fold"):
        test = fold[fold["set"] == "test"]
        apart = ~np.any([table[name].isin(test[name]) for name in ("date", "block", group)], axis=0)
        assert set(fold[fold["set"] == "train"]["id"]) == set(table[apart]["id"])
    assert "a new date in a new block" in verdict(run).question


def test_a_crossed_run_resamples_combinations_that_err_together_and_predicts(tmp_path):
    table = trial()
    table.loc[(table["block"] == 0) & (table["date"] == "June 1"), "trait"] += 10
    run = run_of(tmp_path, table, {"group": "plot"}, split={"crossed": ["date", "block"]})
    assert verdict(run).units == 12
    new = simulated_table(rows=100, seed=5)
    new.to_csv(tmp_path / "new.csv", index=False)
    predicted = hyperspec.predict(run.path, tmp_path / "new.csv", interval=0.9)
    low, high = predicted[["lower", "upper"]].to_numpy().T
    assert ((low <= new["trait"]) & (new["trait"] <= high)).mean() > 0.85


def test_a_learning_curve_takes_whole_groups_and_ends_at_the_cells_own_score(tmp_path):
    controls = [{"learning_curve": {"draws": 2}}]
    run = run_of(tmp_path, simulated_table(rows=80), {"group": "tree"}, controls=controls)
    curve = read(run, "learning_curve")
    assert curve["units"].tolist() == [2, 2, 4, 4, 8, 8, 12, 12, 16]
    assert (curve["rows"] == 4 * curve["units"]).all()
    assert curve["rmse"].iloc[-1] == pytest.approx(run.ranking()["rmse"][0])
    assert curve["rmse"][:2].mean() > curve["rmse"].iloc[-1]
    assert "with 8 training groups" in verdict(run).sentences()[-1]
    flat = replace(verdict(run), outlook=replace(verdict(run).outlook, error=1.0, doubled=0.999))
    assert flat.sentences()[-1].endswith("twice as many should give about the same.")


def test_a_learning_curve_of_few_rows_says_that_it_is_too_short(tmp_path):
    run = run_of(tmp_path, simulated_table(rows=8), {}, controls=["learning_curve"])
    assert verdict(run).outlook is None
    assert "too short" in " ".join(run.manifest.notes)


def test_the_report_shows_levels_the_curve_and_the_importance(tmp_path):
    run = run_of(tmp_path, trial(), {"by": "date"}, controls=[{"learning_curve": {"draws": 1}}])
    hyperspec.write_report(run)
    table = pd.read_csv(run.path / "tables" / "scores_by.csv")
    assert table["Level"].tolist() == ["June 1", "June 2", "June 3"]
    assert table["Samples"].tolist() == [20] * 3
    for name in ("predicted_by", "learning_curve", "wavelength_importance"):
        assert (run.path / "figures" / f"{name}.png").exists()


@pytest.mark.reproduction
def test_nitrogen_of_nasa_fft_fails_at_one_site_and_only_tells_species_apart(tmp_path):
    dataset = {"target": "nitrogen", "group": "site", "by": "species", "range": [500, 2400], "resample": 10}
    study = {
        "dataset": {"path": str(shared("tables/nasa_fft.csv.gz")), **dataset},
        "split": "leave_one_out",
        "grid": {"model": [{"pls": 15}]},
    }
    found = verdict(hyperspec.run(study, out=tmp_path / "run", jobs=1))
    assert found.scores["r2"].value > 0.8
    assert found.only_tells_apart == ["species"]
    assert found.breakdowns[1].worst.name == "IDS"
