"""Frames and estimator objects in a study, against scikit-learn's own fits on the run's splits."""

import subprocess
import sys
import threading
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import PoissonRegressor, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

import hyperspec
from hyperspec import InputError
from hyperspec.methods import PLS, SNV, Concat, Trim, Tune
from hyperspec.methods.method import method
from hyperspec.methods.model import Model
from tests import support
from tests.support import simulated_table

TABLE = simulated_table()
X, Y = TABLE.iloc[:, 4:].to_numpy(), TABLE["trait"].to_numpy()
FOLDERS = count()


@pytest.fixture
def run(tmp_path):
    def run(models, data=TABLE, **keys):
        study = {
            "dataset": {"path": data, "target": "trait", "group": "tree", **keys},
            "split": {"kfold": {"folds": 2}},
            "grid": {"model": models},
            "controls": [],
        }
        return hyperspec.run(study, out=tmp_path / str(next(FOLDERS)), cache_dir=tmp_path / "cache", jobs=1)

    return run


def held_out(run, cell):
    rows = run.predictions[(run.predictions["cell"] == cell) & (run.predictions["set"] == "test")]
    return rows.sort_values("spectrum")["predicted"].to_numpy()


def by_hand(run, estimator, y=Y):
    predicted = np.empty_like(y)
    for _, rows in run.splits.groupby("fold"):
        train, test = (rows.loc[rows["set"] == name, "spectrum"] for name in ("train", "test"))
        predicted[test] = clone(estimator).fit(X[train], y[train]).predict(X[test])
    return predicted


def test_frames_and_our_objects_give_the_run_of_a_file_and_names(run, tmp_path):
    TABLE.to_csv(tmp_path / "leaves.csv", index=False)
    tuned = {"tune": {"model": "pls", "space": {"components": [2, 3]}}}
    named = run(
        {"A": [{"concat": {"R": [], "S": "snv"}}, {"trim": {"model": tuned}}]}, tmp_path / "leaves.csv"
    )
    chain = [Concat({"R": [], "S": SNV}), Trim(Tune(PLS(), {"components": range(2, 4)}))]
    before = TABLE.copy()
    lab = TABLE.set_index("id")[["trait"]][::-1]
    given = run({"A": chain}, TABLE.drop(columns="trait"), traits=lab)
    pd.testing.assert_frame_equal(given.predictions, named.predictions)
    assert given.config["grid"] == named.config["grid"]
    pd.testing.assert_frame_equal(TABLE, before)


def test_row_numbers_that_concat_repeats_are_not_taken_for_scans_of_one_sample(run):
    halves = [TABLE.drop(columns="id")[rows].reset_index(drop=True) for rows in (slice(30), slice(30, 60))]
    assert run(["pls"], pd.concat(halves), group=None).splits["id"].nunique() == 60


def test_scikit_learn_steps_predict_as_they_do_by_hand_and_linear_ones_have_an_equation(run):
    models = {
        "ridge": Ridge(alpha=0.01),
        "plsr": PLSRegression(3).fit(X, -Y),
        "poisson": PoissonRegressor(),
        "stacked": StackingRegressor([("ridge", Ridge(0.01))], cv=2),
        "scores": make_pipeline(PLSRegression(2), "passthrough", SVR()),
        "pipeline": make_pipeline(StandardScaler(), SelectKBest(f_regression, k=5), PCA(2), SVR(C=10)),
        "selected": make_pipeline(SelectKBest(f_regression, k=4), Ridge()),
    }
    done = run(models)
    for cell in models.keys() - {"scores", "stacked"}:
        np.testing.assert_allclose(held_out(done, cell), by_hand(done, models[cell]), rtol=1e-6)
    assert not done.manifest.failed
    assert set(done.coefficients["cell"]) == {"ridge", "plsr", "selected"}
    assert done.bands.query("cell == 'selected'")["wavelength"].between(630, 700).tolist() == [True] * 8
    assert run(models).manifest.timings.fitted == 0
    changed = run({"ridge": models["ridge"].set_params(alpha=5)})
    np.testing.assert_allclose(held_out(changed, "ridge"), by_hand(changed, Ridge(alpha=5)))


def test_classifiers_predict_as_they_do_by_hand_and_a_categorical_means_classes(run):
    codes = np.digitize(Y, [23, 37]) * 10
    models = {"lda": make_pipeline(PCA(3), LinearDiscriminantAnalysis()), "ridge": RidgeClassifier(0.01)}
    done = run(models, TABLE.assign(trait=pd.Categorical(codes)))
    for cell, model in models.items():
        assert held_out(done, cell).tolist() == by_hand(done, model, codes).astype(str).tolist()


def test_tune_searches_an_estimators_parameters_as_they_were_typed(run):
    trees = ExtraTreesRegressor(3, random_state=4)
    done = run(
        {
            "floats": Tune(trees, {"max_features": [1.0]}),
            "mixed": {"tune": {"model": trees, "space": {"max_features": [1.0], "max_depth": [None, 1]}}},
            "whole": Tune(
                make_pipeline(PCA(), Ridge()), {"pca__n_components": [1, 3], "ridge__alpha": [1e-4]}
            ),
        }
    )
    for cell in ("floats", "mixed"):
        np.testing.assert_allclose(held_out(done, cell), by_hand(done, trees))
    np.testing.assert_allclose(held_out(done, "whole"), by_hand(done, make_pipeline(PCA(3), Ridge(1e-4))))


def test_an_unseeded_estimator_repeats_and_its_own_folds_keep_groups_whole(run):
    def forest():
        return held_out(run({"A": [FunctionTransformer(lambda x: x), ExtraTreesRegressor(3)]}), "A")

    np.testing.assert_array_equal(forest(), forest())
    # Each tree has four copies of one spectrum, and a trait of noise: only a leak favours one neighbour.
    noise = TABLE.assign(trait=np.random.default_rng(0).normal(size=60))
    copies = pd.concat([noise.assign(tree=noise["id"], id=noise["id"] + str(copy)) for copy in range(4)])
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 60]}, cv=4)
    assert run([search], copies).fitted["value"].astype(int).tolist() == [60, 60]


def test_a_changed_global_is_never_answered_from_the_cache_and_leaves_the_earlier_run_as_it_was(run):
    level = 1.0

    @method
    class Constant(Model):
        times: float = 1.0

        def _fit(self, train):
            self.value_ = level * self.times

        def _estimate(self, x):
            return np.full(len(x), self.value_)

    first = run({"A": Constant(2)})
    level = 10.0
    second = run({"A": Constant(2), "B": Tune(Constant(), {"times": [1, 3, 9]})})
    assert [held_out(*cell)[0] for cell in ((first, "A"), (second, "A"), (second, "B"))] == [2, 20, 30]
    assert hyperspec.predict(first, TABLE[:1])["predicted"].tolist() == [2]
    with pytest.raises(InputError, match="Constant was given as a Python object"):
        first.model().save(first.path.parent / "constant.hsmodel")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FrozenEstimator(Ridge().fit(X, Y)), "may have been fitted on the test rows"),
        ([np.log, Ridge()], "FunctionTransformer"),
        (RidgeClassifier(), "is for classification"),
        (Tune(SVR(), {"c": [1]}), "sklearn.SVR has no parameter 'c'"),
        ([FunctionTransformer(kw_args={"lock": threading.Lock()}), "pls"], "cannot be copied"),
        ("sklearn.svm.SVR", "There is no method"),
        ({"os.system": {"python_key": "0"}}, "no file holds code"),
    ],
)
def test_what_cannot_be_a_step_is_refused(run, model, message):
    with pytest.raises(InputError, match=message):
        run({"A": model})


def test_a_transformer_that_mixes_rows_fails_its_cell(run):
    done = run({"A": [FunctionTransformer(lambda x: x - x.mean(axis=0)), "pls"], "B": "pls"})
    assert ["in other company" in failure.reason for failure in done.manifest.failed] == [True]


def test_a_run_shows_its_ranking_and_verdict_with_the_users_text_escaped(run):
    done = run({"<img src=x>": "pls", "B": "ridge"}, unit="<b>")
    html = done._repr_html_()
    assert "<td>&lt;img src=x&gt;</td>" in html
    assert "<img" not in html
    assert "<b>" not in html
    assert f"{done.ranking()['r2'][0]:.3f}" in html


SCRIPT = """
from __future__ import annotations
import functools, numpy as np, hyperspec
from sklearn.linear_model import Ridge
from hyperspec.methods.method import method
from hyperspec.methods.selector import Selection, Selector
from tests.support import simulated_table

@functools.cache
def first():
    return 26

Count = int

@method
class Window(Selector):
    width: Count = 2
    def _select(self, train):
        return Selection(first() + np.arange(self.width))

models = {"mine": {"tune": {"model": [Window(3), Ridge()], "space": {"alpha": [0.01]}}}, "plain": "pls"}
study = {"dataset": {"path": simulated_table(), "target": "trait"}, "split": "random"}
run = hyperspec.run(study | {"grid": {"model": models}}, out="run", jobs=1)
"""


def test_a_class_of_main_runs_in_worker_processes_and_its_folder_says_what_it_cannot_do(tmp_path):
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(support.ROOT)!r}); exec({SCRIPT!r})"]
    subprocess.run(command, cwd=tmp_path, check=True)
    done = hyperspec.load_run(tmp_path / "run")
    assert done.bands.query("cell == 'mine'")["wavelength"].tolist() == [660, 670, 680]
    assert len(hyperspec.predict(done, TABLE, cell="plain")) == 60
    with pytest.raises(InputError, match=r"notebook\.Window was given to hyperspec\.run as a Python object"):
        hyperspec.predict(done, TABLE, cell="mine")
