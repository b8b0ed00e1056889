from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats
from hyperspec.matrix import Matrix, Shape, Training
from hyperspec.methods.method import method
from hyperspec.methods.model import Model
from hyperspec.methods.models.magnitude import magnifier
from hyperspec.methods.numerics.scaling import Scaling, scaled_target
from hyperspec.methods.tuning.hooks import TuningHooks


@method
class XGBoost(TuningHooks, Model):
    """Gradient boosting of trees, by the XGBoost library with its defaults.

    `trees` is the library's `n_estimators`, and `learning_rate` its `eta`. A numeric target is standardised
    for the fit, so the trees are the same in any unit. `gamma` is in the square of the target's own unit and
    `reg_alpha` in that unit, as in the library; both are 0 unless you set them.

    Under `tune` one fit scores every smaller number of `trees`.
    """

    title = "XGBoost"
    reference = "Chen and Guestrin (2016), Proceedings of the 22nd ACM SIGKDD Conference, 785–794"
    shorthand = "trees"
    libraries = ("xgboost",)

    trees: Annotated[int, Field(ge=1, le=100_000, description="The number of boosting rounds.")] = 100
    learning_rate: Annotated[
        float, Field(ge=1e-6, le=1, description="The share of each tree that is added.")
    ] = 0.3
    max_depth: Annotated[int, Field(ge=1, le=100, description="The most levels of a tree.")] = 6
    gamma: Annotated[float, Field(ge=0, le=1e12, description="The least gain that a split must bring.")] = 0.0
    min_child_weight: Annotated[
        float, Field(ge=0, le=1e12, description="The least weight in a leaf; for regression, its rows.")
    ] = 1.0
    subsample: Annotated[float, Field(gt=0, le=1, description="The share of rows that a tree sees.")] = 1.0
    colsample_bytree: Annotated[
        float, Field(gt=0, le=1, description="The share of features that a tree sees.")
    ] = 1.0
    reg_lambda: Annotated[float, Field(ge=0, le=1e12, description="The L2 penalty on leaf values.")] = 1.0
    reg_alpha: Annotated[float, Field(ge=0, le=1e12, description="The L1 penalty on leaf values.")] = 0.0
    max_bin: Annotated[int, Field(ge=2, le=65_536, description="The most bins of a feature.")] = 256

    def work(self, shape: Shape) -> float:
        outputs = shape.classes if shape.classes > 2 else 1
        nodes = min(2 ** min(self.max_depth, 30), shape.rows / (100 if shape.classes else 5) + 2)
        per_feature = 8e-9 * nodes * min(shape.rows, self.max_bin) + 2e-9 * shape.rows
        return float(self.trees * outputs * (1e-4 + self.colsample_bytree * shape.width * per_feature))

    def _fit(self, train: Training) -> None:
        import xgboost

        self.target_, target = scaled_target(train, "standardize", not train.classes)
        if train.first_release and not train.classes:
            self.target_ = Scaling(np.zeros(()), 1 / magnifier(train.y))
            target = self.target_.apply(train.y)
        settings: dict[str, Any] = {
            name: getattr(self, name) for name in self.parameters() if name != "trees"
        }
        settings["gamma"] /= float(self.target_.spread) ** 2
        settings["reg_alpha"] /= float(self.target_.spread)
        if train.classes > 2:
            settings |= {"objective": "multi:softprob", "num_class": train.classes}
        elif train.classes:
            settings["objective"] = "binary:logistic"
        rows = xgboost.QuantileDMatrix(train.x.values, target, max_bin=self.max_bin, nthread=1)
        self.booster_ = xgboost.train({**settings, "seed": self.random_state, "nthread": 1}, rows, self.trees)

    def _estimate(self, x: Matrix) -> Floats:
        return next(self.staged(x, [self.trees]))

    def gains(self) -> Floats:
        """The loss that the splits on each feature removed, in all."""
        gains = np.zeros(self.booster_.num_features())
        for feature, gain in self.booster_.get_score(importance_type="total_gain").items():
            gains[int(feature.removeprefix("f"))] = gain
        return gains

    def staged_parameter(self) -> str:
        return "trees"

    def pace(self) -> float:
        return self.learning_rate

    def staged(self, x: Matrix, stages: Sequence[int]) -> Iterator[Floats]:
        for stage in stages:
            estimates = self.booster_.inplace_predict(x.values, iteration_range=(0, stage)).astype(np.float64)
            if not self.class_count_:
                yield self.target_.undo(estimates)
            elif estimates.ndim == 1:
                yield np.column_stack([1 - estimates, estimates])
            else:
                yield estimates / estimates.sum(axis=1, keepdims=True)
