"""CARS and the elastic net: the error and the coefficients as the bands become fewer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hyperspec.errors import counted
from hyperspec.report.figures.sheet import CaptionedFigure, counting, key, logarithmic, mark_chosen, sheet
from hyperspec.report.figures.style import BLUE, GREY, PALE, RED
from hyperspec.report.figures.traced import best_traced, inner_error_label, whose
from hyperspec.report.results import TargetResults


def cars(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "cars", most=1):
        runs = fit.trace("cars").drop_duplicates("run")
        chosen = runs[runs["chosen"]].iloc[0]
        figure, panels = sheet(["Bands left", "Cross-validation", "Coefficient paths"])
        panels[0].plot(runs["run"], runs["bands"], color=BLUE)
        panels[0].set(ylabel="Number of bands", ylim=(0, None))
        counting(panels[0].yaxis)
        panels[1].plot(runs["run"], runs["rmsecv"], color=BLUE)
        panels[1].set_ylabel(inner_error_label(outcome, of_indicators=True))
        _paths(panels[2], fit.trace("cars_paths"), runs["run"], chosen["run"])
        for panel in panels:
            _choice(panel, chosen["run"], f"Chosen: run {chosen['run']}, {counted(chosen['bands'], 'band')}")
            panel.set_xlabel("Sampling run")
            counting(panel.xaxis)
        key(figure)
        caption = (
            "Competitive adaptive reweighted sampling: (a) the bands left in each run, (b) their RMSECV, and "
            f"(c) the PLS coefficients of those that lasted longest. {whose([fit])}"
        )
        yield CaptionedFigure("cars", "CARS", caption, figure)


def elastic_net(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "elastic_net", most=1):
        curve, ratios = fit.trace("elastic_net"), fit.trace("elastic_net_ratios")
        paths, penalties = fit.trace("elastic_net_paths"), curve["penalty"]
        chosen = curve[curve["chosen"]].iloc[0]
        titles = ["Cross-validation"] + ["Coefficient paths"] * (len(paths) > 0)
        figure, panels = sheet(titles + ["L1 ratio"] * (len(ratios) > 1))
        _errors(panels[0], curve, "penalty", outcome)
        if len(paths):
            _paths(panels[1], paths, penalties, chosen["penalty"])
        for panel in panels[: len(titles)]:
            _choice(panel, chosen["penalty"], f"Chosen penalty: {counted(chosen['bands'], 'band')}")
            for flag, label in (
                ("minimum", "Lowest error"),
                ("one_se", "One standard error above the lowest"),
            ):
                for penalty in penalties[curve[flag] & ~curve["chosen"]]:
                    panel.axvline(penalty, color=GREY, lw=0.7, ls=":", label=label)
            panel.set_xlabel("Penalty λ")
            logarithmic(panel, "x", penalties)
        if len(ratios) > 1:
            _errors(panels[-1], ratios, "l1_ratio", outcome)
            mark_chosen(panels[-1], *ratios.loc[ratios["chosen"], ["l1_ratio", "mse"]].to_numpy().T)
            panels[-1].set_xlabel("L1 ratio α")
        key(figure)
        caption = (
            "The elastic net's cross-validated mean squared error ± one standard error along the penalty"
            + ", and its largest coefficients" * (len(paths) > 0)
            + "; the last panel has each L1 ratio's lowest error" * (len(ratios) > 1)
            + f". {whose([fit])}"
        )
        yield CaptionedFigure("elastic_net", "Elastic net", caption, figure)


def _errors(panel: Axes, rows: pd.DataFrame, along: str, outcome: TargetResults) -> None:
    low, high = rows["mse"] - rows["standard_error"], rows["mse"] + rows["standard_error"]
    panel.fill_between(rows[along], low, high, color=BLUE, alpha=0.2, lw=0)
    panel.plot(rows[along], rows["mse"], color=BLUE)
    unit = outcome.target.unit
    panel.set_ylabel(f"MSE ({unit})²" if unit else "MSE")


def _choice(panel: Axes, at: float, label: str) -> None:
    panel.axvline(at, color=RED, lw=0.8, ls=(0, (4, 2)), label=label)


def _paths(panel: Axes, paths: pd.DataFrame, steps: pd.Series, chosen: float) -> None:
    """A long path was traced at every few steps, and has no row where a coefficient is 0."""
    wide = paths.pivot_table("coefficient", steps.name, "feature", "first")
    before = steps[(steps < wide.index.min()) | (steps > wide.index.max())]
    wide = wide.reindex(wide.index.union(before.unique())).fillna(0)
    is_kept = wide.iloc[np.argmin(np.abs(wide.index - chosen))].to_numpy() != 0
    for kept, colour, label in ((False, PALE, "Bands left out"), (True, BLUE, "Bands kept")):
        if lines := [np.column_stack([wide.index, path]) for path in wide.to_numpy().T[is_kept == kept]]:
            panel.add_collection(LineCollection(lines, colors=colour, linewidths=0.4, label=label))
    panel.autoscale_view()
    panel.set_ylabel("Coefficient")
