"""Curves from which a method chose how many features, intervals or components to keep."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hyperspec.report.estimates import inner_metric
from hyperspec.report.figures.bands import wavelength_axis
from hyperspec.report.figures.sheet import (
    CaptionedFigure,
    counting,
    key,
    level_line,
    logarithmic,
    mark_chosen,
    sheet,
)
from hyperspec.report.figures.style import BLUE, ONE_AND_A_HALF, PALE
from hyperspec.report.figures.traced import best_traced, inner_error_label, whose
from hyperspec.report.results import TargetResults
from hyperspec.wavelengths import gaps


def _curve(panel: Axes, trace: pd.DataFrame, x: str, y: str, x_label: str, y_label: str) -> None:
    trace = trace.drop_duplicates(x)
    panel.plot(trace[x], trace[y], "o-", color=BLUE, ms=2.2 * (len(trace) <= 60))
    mark_chosen(panel, trace[x][trace["chosen"]], trace[y][trace["chosen"]])
    panel.set(xlabel=x_label, ylabel=y_label)
    counting(panel.xaxis)


def spa(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "spa", most=1):
        figure, panels = sheet(["Best chain of each length", "Pruning the chosen chain"])
        for panel, name in zip(panels, ("spa_chains", "spa"), strict=True):
            label = inner_error_label(outcome, of_indicators=True)
            _curve(panel, fit.trace(name), "bands", "rmsecv", "Number of bands", label)
        key(figure)
        caption = (
            "The successive projections algorithm: (a) the lowest RMSECV of the chains of each length, "
            f"and (b) that of the chosen chain's bands, added in order of relevance. {whose([fit])}"
        )
        yield CaptionedFigure("spa", "SPA", caption, figure)


def aic(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "aic", most=1):
        figure, [panel] = sheet([fit.name])
        _curve(panel, fit.trace("aic"), "bands", "aic", "Number of features", "AIC")
        key(figure)
        caption = f"Akaike's information criterion as features are added in order of VIP. {whose([fit])}"
        yield CaptionedFigure("aic", "AIC", caption, figure)


def rfe(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    if not (fits := best_traced(outcome, "rfe", steps=3)):
        return
    figure, panels = sheet([fit.name for fit in fits])
    score, label = (
        ("accuracy", "CV accuracy") if outcome.target.classes else ("error", inner_error_label(outcome))
    )
    for panel, fit in zip(panels, fits, strict=True):
        trace = fit.trace("rfe").drop_duplicates("size")
        low, high = trace[score] - trace["standard_error"], trace[score] + trace["standard_error"]
        panel.fill_between(trace["size"], low, high, color=BLUE, alpha=0.2, lw=0)
        _curve(panel, trace, "size", score, "Number of features", label)
        logarithmic(panel, "x", trace["size"])
    limits = [limit for panel in panels for limit in panel.get_ylim()]
    for panel in panels:
        panel.set_ylim(min(limits), max(limits))
    key(figure)
    caption = f"The cross-validated {score} ± one standard error as features are eliminated. {whose(fits)}"
    yield CaptionedFigure("rfe", "Recursive feature elimination", caption, figure)


def ipls(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "ipls", most=1):
        trace = fit.trace("ipls").drop_duplicates("interval")
        figure, [panel] = sheet([fit.name], width=ONE_AND_A_HALF)
        first, last = trace["first_wavelength"], trace["last_wavelength"]
        if (last > first).all() and first.is_monotonic_increasing:
            wavelength_axis(panel, pd.concat([first, last]).to_numpy())
            axis = outcome.run.wavelengths
            for before in np.flatnonzero(gaps(axis)):
                panel.axvspan(axis[before], axis[before + 1], 0.004, color="white", lw=0, zorder=1.5)
        else:
            first, last = trace["interval"] - 0.4, trace["interval"] + 0.4
            panel.set_xlabel("Interval")
            counting(panel.xaxis)
        for rows, colour, label in ((~trace["chosen"], PALE, "Left out"), (trace["chosen"], BLUE, "Kept")):
            if rows.any():
                widths = (last - first)[rows]
                panel.bar(first[rows], trace["rmsecv"][rows], widths, align="edge", color=colour, label=label)
        level_line(panel, trace["rmsecv_all_bands"].iloc[0], "All bands")
        panel.set_ylabel(inner_error_label(outcome, of_indicators=True))
        key(figure)
        caption = (
            f"The RMSECV of PLS on each interval alone, and the intervals that were kept. {whose([fit])}"
        )
        yield CaptionedFigure("ipls", "Interval PLS", caption, figure)


def pls_components(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "pls", most=1):
        figure, [panel] = sheet([fit.name])
        error = inner_metric(outcome.target)
        _curve(panel, fit.trace("pls"), "components", error, "PLS components", inner_error_label(outcome))
        key(figure)
        caption = (
            f"The cross-validated error by which the number of PLS components was chosen. {whose([fit])}"
        )
        yield CaptionedFigure("pls_components", "PLS components", caption, figure)
