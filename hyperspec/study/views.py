"""Which training rows the report will want to draw, and how they look after the fitted steps."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np

from hyperspec.config.grid import Cell
from hyperspec.engine.executor import chain_of
from hyperspec.engine.plan import Fit
from hyperspec.engine.worker import transformed
from hyperspec.matrix import Matrix
from hyperspec.methods.numerics.association import association
from hyperspec.runfolder.views import View
from hyperspec.study.validation import Validation

_MOST_VIEWS = 12
_MOST_ROWS_MEASURED = 4000
_ROWS_DRAWN = 120
_VALUES_OF_SELECTED = 60_000


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """The first split's training rows after `fit`, or before any step."""

    role: Literal["raw", "preprocessed", "selected"]
    label: str
    trial: Validation
    fit: Fit | None


def viewpoints(ranking: list[tuple[Cell, Validation]], in_file_order: list[Cell]) -> list[Viewpoint]:
    """Raw rows, each distinct preprocessing of the best cells, and what the winner's model gets."""
    if not ranking:
        return []
    found: dict[Fit, tuple[Cell, Viewpoint]] = {}
    for cell, trial in ranking:
        leading = zip(cell.axes, trial.fits[0].lineage(), strict=True)
        kept = list(
            takewhile(lambda pair: pair[0] != "model" and pair[1].step.method.kind != "selector", leading)
        )
        if kept and len(found) < _MOST_VIEWS:
            label = "-".join(filter(None, cell.labels[: 1 if kept[-1][0] == "preprocess" else 2]))
            found.setdefault(kept[-1][1], (cell, Viewpoint("preprocessed", label, trial, kept[-1][1])))
    position = {cell: index for index, cell in enumerate(in_file_order)}
    best, trial = ranking[0]
    return [
        Viewpoint("raw", "raw", trial, None),
        *(viewpoint for _, viewpoint in sorted(found.values(), key=lambda pair: position[pair[0]])),
        Viewpoint("selected", best.name, trial, _before_scaling(trial.fits[0].parent)),
    ]


def _before_scaling(fit: Fit | None) -> Fit | None:
    while fit is not None and fit.step.method.kind != "selector" and fit.result.rescaling is not None:
        fit = fit.parent
    return fit


def view_from(viewpoint: Viewpoint, matrix: Matrix) -> View:
    target, train = viewpoint.trial.target, viewpoint.trial.splits[0].train
    ascending = train[np.argsort(target.values[train], kind="stable")]
    rows = ascending[_evenly(len(ascending), _MOST_ROWS_MEASURED)]
    x, y = transformed(matrix, rows, chain_of(viewpoint.fit)), target.values[rows]
    more = _VALUES_OF_SELECTED // len(x.columns) if viewpoint.role == "selected" else 0
    drawn = _evenly(len(rows), max(_ROWS_DRAWN, more))
    members = (y == np.arange(len(target.classes))[:, None]).astype(np.float64)
    with np.errstate(all="ignore"):
        correlation = association(x.values, y, len(target.classes))
        class_means = members @ x.values / members.sum(axis=1, keepdims=True)
        values = x.values[drawn].astype(np.float32)
    described = x.columns.names, x.columns.wavelengths, x.columns.branches
    return View(
        target.name,
        viewpoint.role,
        viewpoint.label,
        len(rows),
        *described,
        values,
        y[drawn],
        correlation,
        class_means,
    )


def _evenly(count: int, most: int) -> list[int]:
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int))
