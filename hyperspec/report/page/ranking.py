"""The page's ranking: a row for every cell, with its interval as a bar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperspec.evaluation.controls import BASELINE, control_name
from hyperspec.evaluation.estimates import headline_metrics, ranking_metric
from hyperspec.evaluation.labels import AXES, metric_label
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import counts, scores

_LOWER_IS_BETTER = ("rmse", "mae", "bias", "features")


@dataclass(frozen=True)
class Axis:
    key: str
    title: str
    labels: list[str]


@dataclass(frozen=True)
class Heading:
    header: str
    is_minor: bool
    higher_is_better: bool


@dataclass(frozen=True)
class RankingRow:
    """`labels` are positions in the axes' labels, and `scores` pairs of text and value to sort by."""

    cell: str
    kind: str
    labels: list[int]
    remarks: Sequence[str] = ()
    scores: Sequence[tuple[str, str]] = ()
    bar: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Ranking:
    axes: list[Axis]
    columns: list[Heading]
    rows: list[RankingRow]
    bar_title: str = ""
    baseline: str = ""
    scored: str = ""


def ranking(cells: pd.DataFrame, results: TargetResults | None) -> Ranking:
    """`cells` are one target's rows of `cells.csv`. There is no results if all of them failed."""
    varied = [key for key in AXES if cells[key].nunique() > 1]
    axes = [Axis(key, AXES[key], list(cells[key].unique())) for key in varied]
    codes = np.array([pd.factorize(cells[key])[0] for key in varied]).reshape(len(varied), len(cells))
    labels = dict(zip(cells["cell"], codes.T.tolist(), strict=True))
    failed = [
        RankingRow(row.cell, "failed", labels[row.cell], reason=row.reason)
        for row in cells[cells["status"] == "failed"].itertuples()
    ]
    if results is None:
        return Ranking(axes, [], failed)
    target = results.target
    columns = {
        metric: scores(metric, target.unit, values[0]) for metric, values in results.test_scores.items()
    }
    columns["features"] = counts("Features", results.ranking["features"])
    headings = [
        Heading(
            column.header,
            name not in (*headline_metrics(target)[:2], "features"),
            name not in _LOWER_IS_BETTER,
        )
        for name, column in columns.items()
    ]
    pairs = [
        zip(column.shown(), (f"{v:.8g}" for v in column.values), strict=True) for column in columns.values()
    ]
    rows = [
        RankingRow(
            cell, remarks[0] if {"best", "tie"} & {*remarks} else "", labels[cell], remarks, figures, bar
        )
        for cell, remarks, bar, *figures in zip(
            results.cells, results.remarks, _bars(results), *pairs, strict=True
        )
    ]
    title = metric_label(ranking_metric(target)) + ", 95% interval" * results.verdict.has_intervals
    baseline = control_name(BASELINE, target) if results.verdict.baseline else ""
    return Ranking(axes, headings, rows + failed, title, baseline, f"{results.verdict.test_name} scores.")


def _bars(results: TargetResults) -> Iterator[str]:
    """CSS positions on one scale, which a few very bad cells are not allowed to squeeze."""
    metric, baseline = ranking_metric(results.target), results.verdict.baseline
    values = results.test_scores[metric]
    values = np.nan_to_num(np.where(np.isnan(values), values[0], values))
    reference = [] if baseline is None else [np.nan_to_num(baseline.scores[metric])]
    low, high = min([values.min(), *reference]), max([values.max(), *reference])
    if metric == "rmse" and values[2, 0] > 0:
        high = min(high, max([4 * values[2, 0], *reference]))
    for marks in values.T.tolist():
        shares = np.clip((np.array(marks + reference) - low) / (high - low or 1), 0, 1)
        yield ";".join(
            f"--{name}:{share:.1%}"
            for name, share in zip(("value", "low", "high", "baseline"), shares, strict=False)
        )
