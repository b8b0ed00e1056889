import json
import pickle

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from hyperspec.errors import InputError, SettingError
from hyperspec.methods import LSSVM, MLP, PLS, SVM, CatBoost, Correlation, RandomForest, Ridge, Tune, XGBoost
from hyperspec.methods.folds import inner_folds
from tests.support import simulated_table, training

TABLE = simulated_table(rows=48, step=60)
X, Y, GROUPS = TABLE.iloc[:, 4:].to_numpy(), TABLE["trait"].to_numpy(), np.arange(48) // 4
LOGS = {"from": 0.01, "to": 100, "log": True}
SEARCHES = ["grid", {"random": {"points": 6}}, {"race": {"budget": 30}}, {"rime": {"agents": 4, "rounds": 3}}]
SEARCHES.append({"sparrow": {"birds": 5, "rounds": 2}})


def trace_of(tuned):
    return pd.DataFrame(tuned.record().traces["tuning"])


def refitted_errors(tuned, model, y, folds, prefix=""):
    for point in trace_of(tuned)[list(tuned.space)].to_dict("records"):
        point = {prefix + name: value for name, value in point.items()}
        held = cross_val_predict(clone(model).set_params(**point), X, y, cv=PredefinedSplit(folds))
        yield np.mean(held != y) if hasattr(tuned, "classes_") else root_mean_squared_error(y, held)


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (SVM(), {"C": [1, 10], "kernel": ["rbf", "linear"]}),
        (PLS(), {"components": {"from": 1, "to": 3}}),
        (RandomForest(), {"trees": [8, 3], "max_depth": [1, 4]}),
        (XGBoost(), {"trees": {"from": 2, "to": 8, "step": 3}, "learning_rate": [0.5]}),
        (CatBoost(depth=2), {"iterations": [6, 9], "learning_rate": [0.1, 0.5]}),
        (CatBoost(depth=2), {"iterations": [6, 9]}),
    ],
)
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_every_points_error_is_that_of_refitting_it_on_folds_of_whole_groups(model, space, task):
    y = Y if task == "regression" else np.digitize(Y, [23, 37])
    tuned = Tune(model, space, folds=3, task=task).fit(X, y, GROUPS)
    folds = inner_folds(training(X, y, groups=GROUPS), 3)
    expected = list(refitted_errors(tuned, clone(model).set_params(task=task), y, folds))
    np.testing.assert_allclose(trace_of(tuned)["error"], expected, rtol=1e-6)
    assert tuned.record().inner_error == pytest.approx(min(expected))


def test_a_selector_before_the_model_is_fitted_inside_each_fold():
    tuned = Tune([Correlation(top=2), LSSVM(gamma=0.1)], {"C": [1, 100]}).fit(X, Y)
    pipeline = make_pipeline(Correlation(top=2), LSSVM(gamma=0.1))
    expected = refitted_errors(tuned, pipeline, Y, inner_folds(training(X, Y), 5), "lssvm__")
    np.testing.assert_allclose(trace_of(tuned)["error"], list(expected))
    assert [type(step) for step in tuned.children()[""]] == [Correlation, LSSVM]


def test_an_lssvm_is_scored_by_leaving_each_group_out():
    tuned = Tune(LSSVM(scale="none"), {"C": [10, 1000], "gamma": [0.5, 5]}).fit(X, Y, GROUPS)
    assert tuned.record().chosen["scored_by"] == "leave-one-group-out cross-validation"
    np.testing.assert_allclose(trace_of(tuned)["error"], list(refitted_errors(tuned, tuned.model, Y, GROUPS)))


def test_a_forest_is_scored_out_of_bag_unless_rows_are_grouped():
    tuned = Tune(RandomForest(), {"trees": [5, 10]})
    assert tuned.fit(X, Y).record().chosen["scored_by"] == "out-of-bag error"
    assert tuned.fit(X, Y, GROUPS).record().chosen["scored_by"] == "5-fold cross-validation"


def test_sparrows_grow_one_forest_for_each_leaf_size(monkeypatch):
    grown, grow = [], RandomForest.grow
    monkeypatch.setattr(
        RandomForest, "grow", lambda self, train: grown.append(self.min_samples_leaf) or grow(self, train)
    )
    space = {"trees": {"from": 2, "to": 20}, "min_samples_leaf": {"from": 1, "to": 4}}
    tuned = Tune(RandomForest(), space, "sparrow").fit(X, Y)
    assert sorted(grown[:-1]) == [1, 2, 3, 4]
    assert tuned.record().chosen["points_in_space"] == 76
    assert trace_of(tuned)["round"].between(0, 20).all()


@pytest.mark.parametrize("search", SEARCHES)
def test_pieces_run_apart_and_a_stored_choice_give_the_same_model(search):
    train = training(X, Y, groups=GROUPS)
    tune = Tune(SVM(), {"C": LOGS, "epsilon": [0.05, 0.5]}, search, folds=2)
    whole = clone(tune).learn(train)
    rounds, results, seen = tune.rounds(train.shape), None, []
    with pytest.raises(StopIteration) as finished:  # noqa: PT012
        while True:
            pieces = pickle.loads(pickle.dumps(rounds.send(results)))
            seen += map(repr, pieces)
            results = [clone(tune).attempt(train, piece) for piece in reversed(pieces)][::-1]
    tune.conclude(train, finished.value.value)
    assert len(seen) == len(set(seen))
    pd.testing.assert_frame_equal(trace_of(tune), trace_of(whole))
    again = clone(tune).learn(train, json.loads(json.dumps(whole.choice())))
    np.testing.assert_array_equal(again.estimate(train.x), whole.estimate(train.x))
    assert trace_of(whole)["chosen"].sum() == 1
    assert b"Trials" not in pickle.dumps(whole)


def test_a_tuned_linear_model_gives_its_equation():
    tuned = Tune(Ridge(), {"penalty": LOGS}).fit(X, Y)
    equation = tuned.children()[""].model.equation()
    np.testing.assert_allclose(X @ equation.coefficients + equation.intercept, tuned.predict(X))


def test_lists_can_be_searched_and_stored():
    tuned = Tune(MLP(epochs=2), {"hidden": [[3, 2]]}).fit(X, Y)
    assert tuned.choice()["settings"] == {"hidden": [3, 2]}
    assert trace_of(tuned)["hidden"].tolist() == ["[3, 2]"]


@pytest.mark.parametrize("search", SEARCHES)
def test_a_point_that_cannot_be_fitted_loses(search):
    tuned = Tune(SVM("poly", degree=10, C=1e-9), {"gamma": [1e9, 0.01]}, search, folds=2).fit(X, Y)
    assert tuned.record().chosen["gamma"] == 0.01
    with pytest.raises(InputError, match=r"Every point.*overflows"):
        tuned.set_params(space={"gamma": [1e9]}).fit(X, Y)


@pytest.mark.parametrize(
    ("space", "search", "message", "place"),
    [
        ({"dept": [1]}, "grid", "Did you mean 'depth'", ("space", "dept")),
        ({"depth": {"from": 6, "to": 40}}, "grid", "less than or equal to 16", ("space", "depth")),
        ({"depth": 6}, "grid", "should be a list", ("space", "depth")),
        ({"depth": []}, "grid", "should be a list", ("space", "depth")),
        ({"depth": {"from": 6, "too": 8}}, "grid", "Did you mean 'to'", ("space", "depth")),
        ({"depth": {"from": 8, "to": 6}}, "grid", "backwards", ("space", "depth")),
        ({"depth": {"from": 6, "to": 8, "step": 0.5}}, "grid", "whole numbers", ("space", "depth")),
        ({"depth": {"from": 6, "to": 8, "step": 0}}, "grid", "above 0", ("space", "depth")),
        ({"depth": {"from": 6, "to": 8, "step": 1, "log": True}}, "grid", "optional log", ("space", "depth")),
        (
            {"l2_leaf_reg": {"from": 0, "to": 8, "log": True}},
            "grid",
            "must be above 0",
            ("space", "l2_leaf_reg"),
        ),
        ({}, "grid", "empty", ("space",)),
        ({"rsm": {"from": 0.1, "to": 1, "step": 1e-10}}, "grid", "limit of 100,000", ("search",)),
        ({"depth": [6]}, "rim", "Did you mean 'rime'", ("search",)),
        ({"depth": [6]}, {"rime": {"agent": 3}}, "Did you mean 'agents'", ("search", "rime", "agent")),
        ({"depth": [6]}, {"rime": {"agents": 1}}, "greater than or equal to 2", ("search", "rime", "agents")),
        ({"depth": [6]}, {"rime": 30}, "agents: ...", ("search", "rime")),
    ],
)
def test_a_wrong_space_or_search_is_refused_at_its_place(space, search, message, place):
    with pytest.raises(SettingError, match=message) as refusal:
        Tune(CatBoost(), space, search).preview(training(X, Y).shape)
    assert refusal.value.place == place


def test_a_huge_space_is_searched_without_being_listed():
    tuned = Tune(Ridge(), {"penalty": {"from": 1e-6, "to": 1e5, "step": 1e-6}}, "random").fit(X, Y)
    assert tuned.record().chosen["points_in_space"] == 10**11
    assert tuned.record().chosen["points_tried"] == 30


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("space", {"C": LOGS, "kernel": ["rbf"]}, {"C": {"from": 1}}),
        ("search", "race", "annealing"),
        ("search", {"rime": {"agents": 30}}, {"rime": {"birds": 30}}),
    ],
)
def test_the_json_schema_describes_spaces_and_searches(name, right, wrong):
    schema = Tune.parameters()[name].adapter.json_schema()
    jsonschema.validate(right, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(wrong, schema)
