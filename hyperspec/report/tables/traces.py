"""The tables that selectors and models leave as traces, as they declare them or else as they are."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from hyperspec.errors import listing
from hyperspec.evaluation.estimates import inner_metric
from hyperspec.presentation import TraceTable
from hyperspec.report.inner_scales import inner_unit
from hyperspec.report.placeholders import filled_in
from hyperspec.report.results.band_lists import traced_labels
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Column, Table, counts, decimals, filled, numbers, scores, texts
from hyperspec.runfolder.manifest import TargetEntry

_MOST_STEPS = 12
_MOST_RANKS = 500
_WHOSE = ("target", "step", "branch", "method")


def trace_tables(results: TargetResults) -> Iterator[Table]:
    for declared, methods in [*results.declared(lambda one: one.tables), *_undeclared(results)]:
        if declared.trace in results.run.traces:
            rows = of_target(results.run.traces[declared.trace], results.target)
            if len(rows := rows[rows["method"].isin(methods) & rows["step"].isin(results.step_names)]):
                with results.showing(declared, methods):
                    table = _table(results, declared, rows)
                yield table


def _undeclared(results: TargetResults) -> Iterator[tuple[TraceTable, list[str]]]:
    run = results.run
    for trace, rows in run.traces.items():
        if methods := [one for one in rows["method"].unique() if trace not in run.presentations[one].traces]:
            name, caption = (
                re.sub(r"\W|^(?=\d)", "_", trace, flags=re.ASCII),
                f"What {listing(methods)} recorded",
            )
            yield TraceTable(name, _header(trace), caption, trace=trace), methods


def _table(results: TargetResults, declared: TraceTable, rows: pd.DataFrame) -> Table:
    traced = set(rows["step"])
    steps = [step for step in results.step_names if step in traced]
    left_out = (*_WHOSE, *declared.left_out, *["wavelength"] * ("feature" in rows))
    shown = [name for name in rows if name not in left_out]
    rows = rows.assign(
        _place=pd.Index(steps[:_MOST_STEPS]).get_indexer(rows["step"]),
        _branch=pd.factorize(rows["branch"])[0],
    )
    order = ["_place", "_branch"]
    keys = [*order, *declared.ranked_by]
    rows = rows[rows["_place"] >= 0].sort_values(
        [key.removeprefix("-") for key in keys], ascending=[not key.startswith("-") for key in keys]
    )
    ranks = rows.groupby(order).cumcount() + 1
    is_cut = len(steps) > _MOST_STEPS or int(ranks.max()) > _MOST_RANKS
    rows = rows[ranks <= _MOST_RANKS]
    if "feature" in rows and "wavelength" in rows:
        rows = rows.assign(feature=traced_labels(rows))
    fits = list(zip(rows["step"], rows["branch"], rows["method"], strict=True))
    units = {fit: inner_unit(results.run, results.target, *fit) for fit in set(fits)}
    is_mixed = len(set(units.values())) > 1
    target = results.target.model_copy(update={"unit": "" if is_mixed else units[fits[0]]})
    title, caption = (filled_in(text, results.target) for text in (declared.title, declared.caption))
    # A trace that counts `splits` was gathered over all of them.
    whose = (
        ""
        if "splits" in rows
        else f", on the training rows{' of the first split' * (results.split_count > 1)}"
    )
    return Table(
        declared.name,
        title,
        f"{caption}{whose}."
        + f" Only the leading ones are here; traces/{declared.trace}.csv has all." * is_cut,
        filled(
            texts("Fitted in", rows["step"].map(results.step_names)),
            texts("Branch", rows["branch"]),
            *[counts("Rank", ranks[rows.index])] * bool(declared.ranked_by),
            *(_column(declared, name, rows[name], target) for name in shown),
            *[texts("Unit of errors", map(units.__getitem__, fits))] * is_mixed,
        ),
    )


def _header(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _column(declared: TraceTable, name: str, values: pd.Series, target: TargetEntry) -> Column:
    inner = inner_metric(target)
    if name == inner or declared.headers.get(name) == "{error}":
        return scores(inner, target.unit, values)
    header = filled_in(declared.headers.get(name) or _header(name), target)
    if values.dtype == bool:
        return texts(header, np.where(values, "yes", ""))
    if values.dtype.kind not in "if":
        return texts(header, values.fillna(""))
    if values.dtype.kind == "i":
        return counts(header, values)
    return (decimals if name in declared.decimals else numbers)(header, values)
