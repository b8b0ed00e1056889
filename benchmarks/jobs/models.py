"""Models, searches and model-based selectors, beside scikit-learn and the libraries that they wrap."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.inspection import permutation_importance
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from xgboost import XGBRegressor

from benchmarks.timing import ROOT, SHARED, Row, best_time, compare, duration
from hyperspec import methods
from hyperspec.methods.numerics.scaling import Mode, unit_free
from hyperspec.methods.tuning.catalogue import parse_search
from hyperspec.methods.tuning.space import Space

QUIET = {"thread_count": 1, "allow_writing_files": False, "verbose": False}


class Task:
    """Evenly spaced bands of real leaves or, without them, of the simulated ones. Every third row tests."""

    def __init__(self, bands: int, rows: int | None = None) -> None:
        real = SHARED / "tables" / "angers.csv"
        table = pd.read_csv(real if real.exists() else ROOT / "data" / "apple_leaves.csv")
        spectra = table[[name for name in table if name.isdigit() and int(name) <= 1000]].to_numpy()
        x, y = spectra[:, np.linspace(0, 600, bands).astype(int)], table["chlorophyll"].to_numpy()
        order = np.random.default_rng(0).permutation(len(y))
        test, train = order[: len(y) // 3], order[len(y) // 3 :][:rows]
        self.x, self.y, self.new, self.truth = x[train], y[train], x[test], y[test]
        self.name = f"{'ANGERS' if real.exists() else 'simulated leaves'}, {len(train)} × {bands}"

    def run(self, model: Any) -> Callable[[], np.ndarray]:
        return lambda: clone(model).fit(self.x, self.y).predict(self.new)

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> str:
        difference = np.abs(ours - theirs).max() / self.y.std()
        if difference < 1e-2:
            return f"predictions within {difference:.0e} SD"
        errors = (root_mean_squared_error(self.truth, estimates) for estimates in (ours, theirs))
        return "test RMSE {:.2f} and {:.2f}".format(*errors)


def scaled(model: Any) -> Any:
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())


def on_our_target(model: Any, task: Task, mode: Mode = "standardize") -> Any:
    """Ties between splits fall alike only if the library gets the very numbers that we give it."""
    scaling, target = unit_free(task.y, mode)
    return TransformedTargetRegressor(
        model, func=lambda _: target[:, None], inverse_func=scaling.undo, check_inverse=False
    )


def same_classes(ours: np.ndarray, theirs: np.ndarray) -> str:
    return f"{np.mean(ours == theirs):.1%} of classes equal"


def fits() -> Iterator[Row]:
    narrow, wide = Task(16), Task(601)
    process = GaussianProcessRegressor(ConstantKernel() * RBF(10) + WhiteKernel())
    network = MLPRegressor(
        hidden_layer_sizes=16, activation="tanh", batch_size=32, alpha=0.032, random_state=0
    )
    network.set_params(max_iter=500, n_iter_no_change=500)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-5, 1e7, 49)))
    for job, task, ours, name, peer in (
        (
            "`random_forest`",
            narrow,
            methods.RandomForest(),
            "scikit-learn",
            on_our_target(RandomForestRegressor(random_state=0), narrow, "minmax"),
        ),
        (
            "`catboost` with the library's 254 thresholds",
            narrow,
            methods.CatBoost(border_count=254),
            "CatBoost",
            on_our_target(CatBoostRegressor(**QUIET), narrow),
        ),
        ("`xgboost`", narrow, methods.XGBoost(), "XGBoost", on_our_target(XGBRegressor(n_jobs=1), narrow)),
        ("`svm`", narrow, methods.SVM(), "scikit-learn", scaled(SVR())),
        ("`svm`", wide, methods.SVM(), "scikit-learn", scaled(SVR())),
        ("`linear`", narrow, methods.Linear(), "scikit-learn", LinearRegression()),
        ("`ridge`, 49 penalties", wide, methods.Ridge(), "scikit-learn", ridge),
        ("`gaussian_process`", wide, methods.GaussianProcess(), "scikit-learn", scaled(process)),
        ("`mlp`", narrow, methods.MLP(), "scikit-learn", scaled(network)),
    ):
        yield compare(job, task.name, task.run(ours), {name: task.run(peer)}, task.agreement)
    task = Task(50, rows=120)
    seconds, estimates = best_time(task.run(methods.LSTM()))
    error = root_mean_squared_error(task.truth, estimates)
    yield Row("`lstm`", task.name, duration(seconds), "none", "", "", None, f"test RMSE {error:.2f}")


def pixels() -> Iterator[Row]:
    x, y = make_classification(32_000, 60, n_informative=10, n_classes=4, class_sep=2, random_state=0)
    x, y, new = x[:2000], y[:2000], x[2000:]
    svm = methods.SVM(task="classification")
    forest = methods.RandomForest(50, task="classification")
    peers = make_pipeline(StandardScaler(), SVC()), RandomForestClassifier(50, random_state=0)
    for job, ours, peer in zip(("`svm`", "`random_forest`"), (svm, forest), peers, strict=True):
        calls = (partial(model.fit(x, y).predict, new) for model in (ours, peer))
        size = "simulated, 30,000 × 60, 4 classes"
        yield compare(f"{job}, predicting", size, next(calls), {"scikit-learn": next(calls)}, same_classes)


def refitting_search(tune: Any, error: Callable[..., float], final: Callable[..., np.ndarray]) -> np.ndarray:
    """The same search with a scikit-learn fit at each point. It too skips the points that it has tried."""
    space = Space.parse(tune.space, type(tune.model), "the model")
    moves = parse_search(tune.search).moves(len(space.axes), np.random.default_rng(tune.random_state))
    errors, positions = {}, next(moves)
    with suppress(StopIteration):
        while True:
            points = [space.at(position) for position in positions.tolist()]
            errors |= {point: error(*point) for point in dict.fromkeys(points) if point not in errors}
            positions = moves.send(np.array([errors[point] for point in points]))
    return final(*min(errors, key=errors.get))


def searches() -> Iterator[Row]:
    task = Task(18, rows=120)
    z, centred = scale(task.x), task.y - task.y.mean()
    folds = list(KFold(5).split(z))

    def kernel_ridge_error(C: float, gamma: float) -> float:
        model = KernelRidge(alpha=1 / C, kernel="rbf", gamma=gamma)
        misses = [model.fit(z[kept], centred[kept]).predict(z[held]) - centred[held] for kept, held in folds]
        return float(np.sqrt(np.mean(np.square(misses))))

    def kernel_ridge(C: float, gamma: float) -> np.ndarray:
        return task.run(scaled(KernelRidge(alpha=1 / C, kernel="rbf", gamma=gamma)))()

    space = {"C": {"from": 0.1, "to": 1e5, "log": True}, "gamma": {"from": 1e-5, "to": 10, "log": True}}
    tune = methods.Tune(methods.LSSVM(), space, "rime")
    peer = {
        "scikit-learn `KernelRidge`, 5 folds": partial(
            refitting_search, tune, kernel_ridge_error, kernel_ridge
        )
    }
    yield compare("RIME-tuned LSSVM", task.name, task.run(tune), peer, task.agreement, target=5)

    task = Task(17)

    scaling, target = unit_free(task.y, "minmax")

    def forest(trees: int, leaf: int, **more: Any) -> RandomForestRegressor:
        return RandomForestRegressor(trees, min_samples_leaf=leaf, random_state=0, **more).fit(task.x, target)

    def forest_error(trees: int, leaf: int) -> float:
        return root_mean_squared_error(target, forest(trees, leaf, oob_score=True).oob_prediction_)

    space = {"trees": {"from": 20, "to": 100}, "min_samples_leaf": {"from": 1, "to": 20}}
    tune = methods.Tune(methods.RandomForest(), space, "sparrow")
    refitting = partial(
        refitting_search, tune, forest_error, lambda *point: scaling.undo(forest(*point).predict(task.new))
    )
    peer = {"scikit-learn, out of bag": refitting}
    yield compare("Sparrow-tuned forest", task.name, task.run(tune), peer, task.agreement, target=5)

    space = {"iterations": list(range(20, 201, 20)), "learning_rate": [0.1]}
    tune = methods.Tune(methods.CatBoost(depth=4, border_count=254), space, folds=3)
    dealt = PredefinedSplit(np.argsort(np.argsort(task.y, kind="stable")) % 3)
    grid = GridSearchCV(
        CatBoostRegressor(depth=4, **QUIET),
        space,
        cv=dealt,
        scoring="neg_mean_squared_error",
    )
    job = "`grid` over CatBoost's iterations"
    yield compare(job, task.name, task.run(tune), {"`GridSearchCV`": task.run(grid)}, task.agreement)


def selectors() -> Iterator[Row]:
    task = Task(60)

    def ours() -> np.ndarray:
        record = methods.ForestImportance(trees=300).fit(task.x, task.y).record()
        return record.traces["forest_importance"]["importance"]

    def theirs() -> np.ndarray:
        forest = RandomForestRegressor(300, max_features=5, random_state=0).fit(task.x, task.y)
        return permutation_importance(
            forest, task.new, task.truth, n_repeats=1, random_state=0
        ).importances_mean

    def correlation(ours: np.ndarray, theirs: np.ndarray) -> str:
        return f"r = {np.corrcoef(ours, theirs)[0, 1]:.2f}; the peer scores the whole forest, on test rows"

    yield compare("`forest_importance`, 300 trees", task.name, ours, {"scikit-learn": theirs}, correlation)

    x, y = make_classification(300, 60, n_informative=6, n_classes=4, class_sep=2, random_state=0)
    x = scale(x)
    yield compare(
        "`rfe` by SVM, one feature at a time",
        "simulated, 300 × 60, 4 classes",
        lambda: methods.RFE(singly_from=60, task="classification").fit(x, y).get_support(),
        {"`RFECV`": lambda: RFECV(SVC(kernel="linear"), cv=3).fit(x, y).support_},
        lambda ours, theirs: (
            f"{ours.sum()} and {theirs.sum()} features kept, {(ours & theirs).sum()} by both"
        ),
    )


def rows() -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):
        for family in (fits, pixels, searches, selectors):
            yield from family()
