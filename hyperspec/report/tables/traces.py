"""The tables that selectors and models leave as traces: VIP, AIC, importances, loadings and blends."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperspec.report.band_lists import traced_labels
from hyperspec.report.estimates import inner_metric
from hyperspec.report.held_rows import of_target
from hyperspec.report.results import TargetResults
from hyperspec.report.tables.table import Column, Table, counts, decimals, filled, numbers, scores, texts
from hyperspec.runfolder.manifest import TargetEntry

_MOST_STEPS = 12
_MOST_RANKS = 500
_LEFT_OUT = ("target", "step", "branch", "method", "wavelength", "threshold", "score")
_HEADERS = {
    "vip": "VIP",
    "rss": "RSS",
    "aic": "AIC",
    "bands": "Number of features",
    "size": "Number of features",
    "last_size": "Smallest set that held it",
    "increase_percent": "Rise in error (%)",
}
_THREE_DECIMALS = ("vip", "aic", "correlation", "accuracy", "weight")


@dataclass(frozen=True)
class _Traced:
    trace: str
    name: str
    title: str
    caption: str
    ranked_by: tuple[str, ...] = ()


_TABLES = (
    _Traced("vip", "vip", "Variable importance in projection", "Features by VIP", ("vip",)),
    _Traced("aic", "aic", "AIC by number of features", "PLS as each feature is added in the order of VIP"),
    _Traced(
        "forest_importance",
        "importances",
        "Forest importances",
        "The rise in error when a feature is permuted",
        ("importance",),
    ),
    _Traced("rfe", "rfe", "Recursive feature elimination", "The inner error at each number of features"),
    _Traced(
        "rfe_importance",
        "rfe_importances",
        "Features by elimination order",
        "The last to be dropped come first",
        ("last_size", "importance"),
    ),
    _Traced(
        "pca_eigenvalues", "pca_variance", "Principal components", "The variance that each component explains"
    ),
    _Traced(
        "pca_loadings",
        "pca_loadings",
        "Principal-component loadings",
        "Features by their absolute loading",
        ("score",),
    ),
    _Traced(
        "blend", "blend", "What the blend chose", "Candidates by weight, with their inner scores", ("weight",)
    ),
)


def trace_tables(outcome: TargetResults) -> Iterator[Table]:
    for kind in _TABLES:
        if kind.trace not in outcome.run.traces:
            continue
        rows = of_target(outcome.run.traces[kind.trace], outcome.target)
        traced = set(rows["step"])
        steps = [step for step in outcome.step_names if step in traced]
        rows = rows.assign(
            _place=pd.Index(steps[:_MOST_STEPS]).get_indexer(rows["step"]),
            _branch=pd.factorize(rows["branch"])[0],
        )
        order = ["_place", "_branch"]
        rows = rows[rows["_place"] >= 0].sort_values(
            [*order, *kind.ranked_by],
            ascending=[True, True] + [name == "last_size" for name in kind.ranked_by],
        )
        if rows.empty:
            continue
        ranks = rows.groupby(order).cumcount() + 1
        is_cut = len(steps) > _MOST_STEPS or int(ranks.max()) > _MOST_RANKS
        rows = rows[ranks <= _MOST_RANKS]
        if "feature" in rows:
            rows = rows.assign(feature=traced_labels(rows))
        yield Table(
            kind.name,
            kind.title,
            f"{kind.caption}, on the training rows{' of the first split' * (outcome.split_count > 1)}."
            + f" Only the leading ones are here; traces/{kind.trace}.csv has all." * is_cut,
            filled(
                texts("Fitted in", rows["step"].map(outcome.step_names)),
                texts("Branch", rows["branch"]),
                *[counts("Rank", ranks[rows.index])] * bool(kind.ranked_by),
                *(
                    _column(name, rows[name], outcome.target)
                    for name in rows
                    if name not in (*_LEFT_OUT, *order)
                ),
            ),
        )


def _column(name: str, values: pd.Series, target: TargetEntry) -> Column:
    if name in ("error", "rmsecv", "cv_error_rate"):
        return scores(inner_metric(target), target.unit, values)
    header = _HEADERS.get(name) or (
        name.upper() if name[-1].isdigit() else name.replace("_", " ").capitalize()
    )
    if values.dtype == bool:
        return texts(header, np.where(values, "yes", ""))
    if values.dtype.kind not in "if":
        return texts(header, values.fillna(""))
    if values.dtype.kind == "i":
        return counts(header, values)
    return (
        decimals(header, values)
        if name in _THREE_DECIMALS or name.startswith("pc")
        else numbers(header, values)
    )
