"""Curves and coefficient paths, from which a method chose a point."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hyperspec.presentation import Curve, CurveChart
from hyperspec.report.figures.sheet import counting, key, logarithmic, mark_chosen, sheet
from hyperspec.report.figures.style import BLUE, GREY, PALE, RED
from hyperspec.report.figures.traced import Drawn, Traced
from hyperspec.report.placeholders import filled_in

_MOST_DOTS = 60


def curve_chart(chart: CurveChart, fits: list[Traced]) -> Drawn:
    shown = [
        (fit, curve, rows)
        for fit in fits
        for curve in chart.curves
        if len(rows := fit.trace(curve.trace or chart.trace)) >= curve.least_rows
    ]
    if not shown:
        return None
    titles = [
        ": ".join(filter(None, (fit.name * (len(fits) > 1 or not curve.title), curve.title)))
        for fit, curve, _ in shown
    ]
    figure, panels = sheet(titles)
    for panel, (fit, curve, rows) in zip(panels, shown, strict=True):
        is_crossed = bool(chart.choice) and curve.x == chart.curves[0].x
        main = fit.trace(chart.trace) if curve.x == chart.curves[0].x else rows
        if curve.paths:
            _paths(panel, curve, rows, main)
        else:
            _line(panel, curve, rows.drop_duplicates(curve.x), is_crossed)
        if curve.beside:
            for row, marker in zip(fit.trace(curve.beside).to_dict("records"), cycle("sD^v")):
                panel.plot(row[curve.x], row[curve.y], marker, color=GREY, ms=3.5, label=row["name"])
        if is_crossed:
            _choice(panel, chart, fit, main.drop_duplicates(curve.x), curve.x)
        panel.set(xlabel=filled_in(curve.x_label, fit.target), ylabel=filled_in(curve.y_label, fit.target))
        if (rows[curve.x] % 1 == 0).all():
            counting(panel.xaxis)
        if curve.log:
            logarithmic(panel, "x", main[curve.x])
    if len(chart.curves) == 1:
        limits = [limit for panel in panels for limit in panel.get_ylim()]
        for panel in panels:
            panel.set_ylim(min(limits), max(limits))
    key(figure)
    return figure, chart.caption + "".join(dict.fromkeys(curve.remark for _, curve, _ in shown))


def _flagged(rows: pd.DataFrame, flag: str = "chosen") -> pd.DataFrame:
    return rows[rows[flag].astype(bool)] if flag in rows else rows[:0]


def _line(panel: Axes, curve: Curve, rows: pd.DataFrame, is_crossed: bool) -> None:
    x, y = rows[curve.x], rows[curve.y]
    if curve.spread:
        panel.fill_between(x, y - rows[curve.spread], y + rows[curve.spread], color=BLUE, alpha=0.2, lw=0)
    panel.plot(x, y, "o-", color=BLUE, ms=2.2 * (len(rows) <= _MOST_DOTS and not is_crossed))
    if not is_crossed and len(chosen := _flagged(rows)):
        mark_chosen(panel, chosen[curve.x], chosen[curve.y])
    if y.dtype.kind == "i" and y.min() >= 0:
        panel.set_ylim(0, None)
        counting(panel.yaxis)


def _choice(panel: Axes, chart: CurveChart, fit: Traced, rows: pd.DataFrame, x: str) -> None:
    chosen = _flagged(rows)[:1]
    for row in chosen.to_dict("records"):
        panel.axvline(
            row[x], color=RED, lw=0.8, ls=(0, (4, 2)), label=filled_in(chart.choice, fit.target, row)
        )
    for flag, label in chart.marks.items():
        for at in _flagged(rows.drop(chosen.index), flag)[x]:
            panel.axvline(at, color=GREY, lw=0.7, ls=":", label=label)


def _paths(panel: Axes, curve: Curve, paths: pd.DataFrame, main: pd.DataFrame) -> None:
    """A long path was traced at every few steps, and has no row where a coefficient is 0."""
    wide, steps = paths.pivot_table(curve.y, curve.x, "feature", "first"), main[curve.x]
    before = steps[(steps < wide.index.min()) | (steps > wide.index.max())]
    wide = wide.reindex(wide.index.union(before.unique())).fillna(0)
    chosen = next(iter(_flagged(main)[curve.x]), steps.iloc[-1])
    is_kept = wide.iloc[np.argmin(np.abs(wide.index - chosen))].to_numpy() != 0
    for kept, colour, label in ((False, PALE, "Bands left out"), (True, BLUE, "Bands kept")):
        if lines := [np.column_stack([wide.index, path]) for path in wide.to_numpy().T[is_kept == kept]]:
            panel.add_collection(LineCollection(lines, colors=colour, linewidths=0.4, label=label))
    panel.autoscale_view()
