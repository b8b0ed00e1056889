"""A model against the lab values of new samples."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hyperspec.report.figures.sheet import key, level_line, name_rows, rows_height, sheet
from hyperspec.report.figures.style import GREY, INK, MARKERS, ONE_AND_A_HALF, PAGE, SERIES, SMALL

_MOST_LEVELS = 25
_MOST_VECTOR_POINTS = 2_000


def validation_figure(rows: pd.DataFrame, scores: pd.DataFrame, trait: str, unit: str) -> Figure:
    """`rows` have `measured`, `predicted`, `novel` and `level`. `scores` start with those of all samples."""
    levels = scores.iloc[1:].nlargest(_MOST_LEVELS, "n").sort_index()
    titles = ["Against the lab", "Errors", *(["Bias ± SEP"] if len(levels) else [])]
    width, height = PAGE if len(levels) else ONE_AND_A_HALF, max(2.5, rows_height(len(levels)))
    figure, [scatter, errors, *by_level] = sheet(titles, height=height, width=width)
    unit, overall = f" ({unit})" * bool(unit), scores.iloc[0]
    values = rows[["measured", "predicted"]].to_numpy()
    limits = np.array([values.min(), values.max()]) + np.array([-0.05, 0.05]) * (np.ptp(values) or 1)
    _points(scatter, rows, rows["measured"])
    _points(errors, rows, rows["predicted"] - rows["measured"])
    scatter.plot(limits, limits, color=GREY, lw=0.7, ls=(0, (4, 2)), label="No error")
    if np.isfinite(overall["slope"]):
        ends, means = rows["predicted"].agg(["min", "max"]), rows[["predicted", "measured"]].mean()
        scatter.plot(
            ends,
            means["measured"] + overall["slope"] * (ends - means["predicted"]),
            color=INK,
            lw=0.8,
            label="Least squares",
        )
    lines = [
        f"{name} = {overall[column]:.3g}"
        for name, column in (("RMSEP", "rmse"), ("Bias", "bias"), ("Slope", "slope"))
    ]
    x, y, across, up = (0.04, 0.98, "left", "top") if overall["bias"] > 0 else (0.98, 0.03, "right", "bottom")
    text = "\n".join([*lines, f"n = {overall['n']:,}"])
    scatter.text(x, y, text, transform=scatter.transAxes, ha=across, va=up, size=SMALL, in_layout=False)
    predicted, error = f"Predicted {trait}{unit}", f"Predicted − measured{unit}"
    scatter.set(xlim=limits, ylim=limits, xlabel=predicted, ylabel=f"Measured {trait}{unit}", box_aspect=1)
    level_line(errors, 0)
    errors.set(xlabel=predicted, ylabel=error, box_aspect=1)
    for panel in by_level:
        panel.errorbar(
            levels["bias"], range(len(levels)), xerr=levels["sep"].fillna(0), fmt="o", color=INK, lw=0.7
        )
        level_line(panel, 0, upright=True)
        name_rows(
            panel,
            (f"{level} ({count:,})" for level, count in zip(levels["level"], levels["n"], strict=True)),
            0.9,
        )
        panel.set(xlabel=error)
    key(figure)
    return figure


def _points(panel: Axes, rows: pd.DataFrame, heights: pd.Series) -> None:
    """The levels get colours where there are few enough."""
    size, is_dense = np.clip(9 / len(rows) ** 0.25, 1, 3.2), len(rows) > _MOST_VECTOR_POINTS
    names = rows["level"].unique()
    groups = [(name, rows["level"] == name) for name in names] if 1 < len(names) <= len(SERIES) else []
    for (name, own), colour, marker in zip(groups or [("", heights.notna())], SERIES, MARKERS, strict=False):
        panel.plot(
            rows["predicted"][own],
            heights[own],
            marker,
            color=colour,
            ms=size,
            mew=0,
            alpha=0.8,
            label=name,
            rasterized=is_dense,
        )
    if (novel := rows["novel"]).any():
        panel.plot(
            rows["predicted"][novel],
            heights[novel],
            "o",
            ms=size + 2,
            mfc="none",
            mec=GREY,
            mew=0.4,
            label="Novel",
            rasterized=is_dense,
        )
