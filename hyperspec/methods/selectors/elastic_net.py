from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats, Ints
from hyperspec.matrix import Columns, Shape, Training
from hyperspec.methods.folds import fold_rows, inner_folds
from hyperspec.methods.method import method
from hyperspec.methods.numerics.moments import targets_of
from hyperspec.methods.numerics.scaling import scaled_target
from hyperspec.methods.pls.validation import Folds
from hyperspec.methods.protocol.record import Record, Trace
from hyperspec.methods.selector import MaxBands, MinBands, Selection, Selector, by_score
from hyperspec.methods.selectors.penalised import Standardised
from hyperspec.methods.selectors.traces import MOST_PATHS, coefficient_paths, per_band
from hyperspec.presentation import Curve, CurveChart, Idle, Presentation, worded

_RATIOS = tuple(step / 20 for step in range(1, 21))

Ratio = Annotated[float, Field(ge=0.001, le=1)]


@dataclass(frozen=True, eq=False)
class PenaltyPaths:
    """Ratios × steps of the penalty, the bands that all rows keep, and the CV error with its spread."""

    ratios: Floats
    penalties: Floats
    sizes: Ints
    mse: Floats
    standard_errors: Floats


@method
class ElasticNet(Selector):
    """Keep the bands to which a cross-validated elastic net gives a coefficient.

    The bands and a numeric target are standardised, and ½·mean((y − Xb)²) + penalty × (l1_ratio·|b|₁ +
    ½(1 − l1_ratio)·|b|²) is minimised along a path of penalties. Every point of the path is solved exactly,
    so the kept set depends neither on a tolerance nor on the target's unit. With `max_bands`, the best point
    within that budget wins. Classes are fitted as 0/1 columns, and a band that any of them uses is kept.
    """

    title = "the elastic net"
    reference = "Zou and Hastie (2005), Journal of the Royal Statistical Society B 67, 301–320"
    shorthand = "l1_ratio"

    l1_ratio: Annotated[
        Ratio | Annotated[tuple[Ratio, ...], Field(min_length=1)] | None,
        Field(description="The lasso's share of the penalty, or a list to try. Left out: 0.05, 0.1 … 1."),
    ] = None
    rule: Annotated[
        Literal["minimum", "one_se"],
        Field(
            description="Take the lowest CV error, or the largest penalty within one standard error of it."
        ),
    ] = "minimum"
    folds: Folds = 10
    steps: Annotated[int, Field(ge=2, le=1000, description="Penalties on the path.")] = 100
    penalty_span: Annotated[
        float, Field(ge=1e-6, lt=1, description="The last penalty as a share of the one that keeps no band.")
    ] = 1e-3
    min_bands: MinBands = 2
    max_bands: MaxBands = None
    scale_target: Annotated[
        bool,
        Field(
            description="Standardise a numeric target. With false, as in scikit-learn, a trait with larger "
            "numbers keeps more bands."
        ),
    ] = True

    def _ratios(self) -> Floats:
        return np.atleast_1d(np.array(_RATIOS if self.l1_ratio is None else self.l1_ratio, dtype=np.float64))

    def work(self, shape: Shape) -> float:
        rows, active = min(shape.rows, shape.width), min(shape.rows, shape.width / 2)
        step = 1e-5 + 6e-10 * rows * shape.width + 1.5e-11 * active**3
        paths = len(self._ratios()) * (1 + min(self.folds, shape.units)) * max(1, shape.classes)
        return paths * self.steps * step + 4e-11 * shape.rows * shape.width * rows

    def _select(self, train: Training) -> Selection:
        scaling, target = scaled_target(train, "none", self.scale_target and not train.classes)
        # Two classes give mirror images of one fit.
        data = Standardised(
            train.x.values, targets_of(replace(train, y=target))[:, int(train.classes == 2) :]
        )
        whole = data.problem()
        pull = whole.pull()
        if not pull.any():
            return by_score(pull, pull > 0, self.min_bands, self.max_bands, Record())
        ratios = self._ratios()
        penalties = np.outer(pull.max() / ratios, np.geomspace(1, self.penalty_span, self.steps))
        sizes = np.array(
            [whole.path(*pair).any(axis=1).sum(axis=1) for pair in zip(ratios, penalties, strict=True)]
        )
        mse, standard_errors = _cross_validated(data, train, self.folds, ratios, penalties)
        search = PenaltyPaths(
            ratios, penalties, sizes, mse * scaling.spread**2, standard_errors * scaling.spread**2
        )
        ratio, step = self._best(search)
        path = np.array([per_band(point) for point in whole.path(ratios[ratio], penalties[ratio])])
        record = Record(
            {"l1_ratio": float(ratios[ratio]), "penalty": float(penalties[ratio, step])},
            None if train.classes else float(np.sqrt(search.mse[ratio, step])),
            _traces(search, ratio, step, path, train.x.columns),
        )
        kept = path[step] != 0
        return by_score(
            np.abs(path[step]) if kept.any() else pull, kept, self.min_bands, self.max_bands, record
        )

    def _best(self, search: PenaltyPaths) -> tuple[int, int]:
        affordable = search.sizes <= (self.max_bands or np.inf)
        # Where even the first bands to enter are too many, the largest of their coefficients decide.
        affordable[:, 1] |= not affordable[:, 1:].any()
        mse = np.where(affordable, search.mse, np.inf)
        ratio, step = divmod(int(np.argmin(mse)), self.steps)
        if self.rule == "one_se":
            step = int(np.argmax(mse[ratio] <= mse[ratio, step] + search.standard_errors[ratio, step]))
        return ratio, step

    @classmethod
    def presentation(cls, classifies: bool) -> Presentation:
        errors = Curve(
            "penalty", "mse", "Penalty λ", "{mse}", "Cross-validation", spread="standard_error", log=True
        )
        paths = Curve(
            *("penalty", "coefficient", "Penalty λ", "Coefficient", "Coefficient paths", "elastic_net_paths"),
            log=True,
            paths=True,
            remark=", and its largest coefficients",
        )
        ratios = Curve(
            *("l1_ratio", "mse", "L1 ratio α", "{mse}", "L1 ratio", "elastic_net_ratios"),
            spread="standard_error",
            least_rows=2,
            remark="; the last panel has each L1 ratio's lowest error",
        )
        chart = CurveChart(
            "elastic_net",
            "Elastic net",
            "The elastic net's cross-validated mean squared error ± one standard error along the penalty",
            trace="elastic_net",
            curves=(errors, paths, ratios),
            choice="Chosen penalty: {bands:band}",
            marks={"minimum": "Lowest error", "one_se": "One standard error above the lowest"},
        )
        return Presentation(
            charts=(chart,),
            idle=(Idle(("scale_target",)),) * classifies,
            words=worded(
                l1_ratio="L1 ratio {value}",
                rule={
                    "minimum": "penalty of the lowest inner error",
                    "one_se": "penalty by the one-standard-error rule",
                },
                steps="{value} penalties",
                penalty_span="the smallest {value} times the largest",
            ),
        )


def _cross_validated(
    data: Standardised, train: Training, folds: int, ratios: Floats, penalties: Floats
) -> tuple[Floats, Floats]:
    """The pooled mean squared error, and its standard error over the folds."""
    errors, counts = [], []
    for _, held in fold_rows(inner_folds(train, folds)):
        problem, (x, y) = data.problem(without=held), data.rows(held)
        x, y = x - problem.x_mean, y - problem.y_mean
        paths = (problem.path(*pair) for pair in zip(ratios, penalties, strict=True))
        errors.append([_mean_squared_errors(path, x, y) for path in paths])
        counts.append(len(held))
    mse = np.average(errors, axis=0, weights=counts)
    return mse, np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=counts) / (len(counts) - 1))


def _mean_squared_errors(path: Floats, x: Floats, y: Floats) -> Floats:
    predicted = (path.reshape(-1, x.shape[1]) @ x.T).reshape(len(path), *y.T.shape)
    return np.asarray(((predicted - y.T) ** 2).mean(axis=(1, 2)))


def _traces(search: PenaltyPaths, ratio: int, step: int, path: Floats, columns: Columns) -> dict[str, Trace]:
    mse, spread, steps = search.mse[ratio], search.standard_errors[ratio], np.arange(len(path))
    lowest = int(np.argmin(mse))
    best = np.arange(len(search.ratios)), search.mse.argmin(axis=1)
    shown = np.sort(np.lexsort((-np.abs(path).max(axis=0), -np.abs(path[step])))[:MOST_PATHS])
    return {
        "elastic_net": {
            "penalty": search.penalties[ratio],
            "bands": search.sizes[ratio],
            "mse": mse,
            "standard_error": spread,
            "minimum": steps == lowest,
            "one_se": steps == np.argmax(mse <= mse[lowest] + spread[lowest]),
            "chosen": steps == step,
        },
        "elastic_net_ratios": {
            "l1_ratio": search.ratios,
            "penalty": search.penalties[best],
            "bands": search.sizes[best],
            "mse": search.mse[best],
            "standard_error": search.standard_errors[best],
            "chosen": best[0] == ratio,
        },
        "elastic_net_paths": coefficient_paths(
            columns, shown, path[:, shown], "penalty", search.penalties[ratio]
        ),
    }
