"""Measured against predicted, and the residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hyperspec.arrays import Floats
from hyperspec.evaluation.estimates import headline_metrics
from hyperspec.evaluation.labels import AXES, SETS, metric_label, score
from hyperspec.report.figures.grid import varying_axes
from hyperspec.report.figures.lettering import shortened, trait_label
from hyperspec.report.figures.sheet import CaptionedFigure, counting, key, level_line, sheet
from hyperspec.report.figures.style import (
    BLUE,
    COLUMN,
    INK,
    MARKERS,
    ONE_AND_A_HALF,
    PAGE,
    PALE,
    RED,
    SERIES,
    SMALL,
)
from hyperspec.report.results.held_rows import of_target, set_rows
from hyperspec.report.results.levels import level_table, stored_levels
from hyperspec.report.results.target import TargetResults

_MOST_RIVALS = 6
_LONGEST_UNIT = 0.6
_MOST_COLOURED = 12
_MOST_VECTOR_POINTS = 2_000


def first_repeat(results: TargetResults, cell: str) -> dict[str, pd.DataFrame]:
    """The cell's rows by set. Pooled repeats would show a sample many times."""
    rows = of_target(results.run.predictions, results.target, repeat=1, cell=cell)
    return {name: found for name in SETS if len(found := set_rows(rows, results.target, name))}


def repeat_note(results: TargetResults) -> str:
    return f" in the first of {results.repeat_count:,} repeats" * (results.repeat_count > 1)


def headline(results: TargetResults, cell: str, set_name: str) -> list[str]:
    """`RMSE = 2.47 µg/cm²`, for the first repeat."""
    row = of_target(results.run.metrics, results.target, cell=cell, set=set_name, repeat=1).iloc[0]
    unit = shortened(results.target.unit, _LONGEST_UNIT)
    return [
        f"{metric_label(name)} = {score(name, row[name])} {unit * (name == 'rmse')}".strip()
        for name in headline_metrics(results.target)
    ]


def measured_against_predicted(results: TargetResults) -> Iterator[CaptionedFigure]:
    if results.target.classes:
        return
    verdict, note, trait = results.verdict, repeat_note(results), results.target.label
    sets = first_repeat(results, verdict.best)
    parts = [(verdict.set_names[name], verdict.best, name, rows) for name, rows in sets.items()]
    caption = f"Predicted against measured {trait} for the best cell, {verdict.best}{note}."
    yield CaptionedFigure("predicted", "Predicted against measured", caption, _scatters(results, parts))
    for axis in varying_axes(results)[:1]:
        leaders, noun = results.ranking.drop_duplicates(axis)["cell"], AXES[axis].lower()
        parts = [(cell, cell, "test", first_repeat(results, cell)["test"]) for cell in leaders[:_MOST_RIVALS]]
        each = "each" if len(leaders) == len(parts) else f"the {len(parts)} best kinds of"
        caption = f"The {verdict.tested} predictions of {trait} by the best cell of {each} {noun}{note}."
        yield CaptionedFigure(
            "predicted_rivals", f"The best of each {noun}", caption, _scatters(results, parts)
        )


def _scatters(results: TargetResults, parts: list[tuple[str, str, str, pd.DataFrame]]) -> Figure:
    figure, panels = scatter_sheet([part[0] for part in parts])
    limits = common_limits(pd.concat(rows for *_, rows in parts))
    for panel, (_, cell, set_name, rows) in zip(panels, parts, strict=True):
        scatter(panel, results, cell, set_name, rows, limits)
    key(figure)
    return figure


def scatter_sheet(titles: list[str]) -> tuple[Figure, list[Axes]]:
    sizes = {1: (3.3, COLUMN), 2: (2.75, ONE_AND_A_HALF), 4: (2.75, ONE_AND_A_HALF)}
    height, width = sizes.get(len(titles), (2.5, PAGE))
    return sheet(titles, height=height, width=width)


def scatter(
    panel: Axes,
    results: TargetResults,
    cell: str,
    set_name: str,
    rows: pd.DataFrame,
    limits: tuple[float, float],
) -> None:
    """The trend line has no band, which would be taken for the model's prediction interval."""
    measured, predicted = rows["measured"].to_numpy(float), rows["predicted"].to_numpy(float)
    panel.plot(limits, limits, color=INK, lw=0.6, ls=(0, (4, 2)), label="1:1")
    if len(rows) > 2 and np.ptp(measured) > 0:
        ends, centred = np.array([measured.min(), measured.max()]), measured - measured.mean()
        line = predicted.mean() + centred @ predicted / (centred @ centred) * (ends - measured.mean())
        panel.plot(ends, line, color=RED, lw=0.8, label="Least squares", zorder=3)
    _dots(panel, measured, predicted)
    text = "\n".join([*headline(results, cell, set_name), f"n = {len(rows):,}"])
    _in_free_corner(panel, text, (predicted - measured) / np.ptp(limits))
    labels = [trait_label(results.target, word) for word in ("Measured", "Predicted")]
    panel.set(xlim=limits, ylim=limits, xlabel=labels[0], ylabel=labels[1], box_aspect=1)


def common_limits(rows: pd.DataFrame) -> tuple[float, float]:
    values = rows[["measured", "predicted"]].to_numpy().ravel()
    margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
    return values.min() - margin, values.max() + margin


def by_level(results: TargetResults) -> Iterator[CaptionedFigure]:
    target, best = results.target, results.verdict.best
    columns = {} if target.classes else stored_levels(results.run, level_table(results.run, target, best))
    worst = {one.column: one.worst.name for one in results.verdict.breakdowns if one.worst}
    for column, (names, codes) in columns.items():
        held = {name: rows for name, rows in first_repeat(results, best).items() if name != "train"}
        sizes = (
            pd.Series(codes[pd.concat(held.values())["spectrum"]]).value_counts().drop(-1, errors="ignore")
        )
        leading = sorted(sizes.index, key=lambda code: names[code] != worst.get(column))
        coloured = sorted(leading[:_MOST_COLOURED])
        figure, panels = scatter_sheet([results.verdict.set_names[name] for name in held])
        limits = common_limits(pd.concat(held.values()))
        for panel, rows in zip(panels, held.values(), strict=True):
            points, levels = rows[["measured", "predicted"]].to_numpy(float), codes[rows["spectrum"]]
            look = _dot_style(len(rows))
            if (rest := ~np.isin(levels, coloured)).any():
                panel.plot(*points[rest].T, "o", color=PALE, label=" Others", **look)
            # The space lets a legend show a name that starts with an underscore.
            for at, code in enumerate(coloured):
                marker, colour = MARKERS[2 * (at // len(SERIES))], SERIES[at % len(SERIES)]
                panel.plot(*points[levels == code].T, marker, color=colour, label=f" {names[code]}", **look)
            panel.plot(limits, limits, color=INK, lw=0.6, ls=(0, (4, 2)))
            labels = [trait_label(target, word) for word in ("Measured", "Predicted")]
            panel.set(xlim=limits, ylim=limits, xlabel=labels[0], ylabel=labels[1], box_aspect=1)
        key(figure)
        for handle in (handle for legend in figure.legends for handle in legend.get_lines()):
            handle.set(markersize=4, alpha=1)
        caption = f"The held-out predictions of {best}{repeat_note(results)}, coloured by {column}."
        if len(sizes) > len(coloured):
            caption += (
                f" Of the {len(sizes):,} levels, the largest{' and the worst' * (column in worst)} are named."
            )
        yield CaptionedFigure("predicted_by", f"Predictions by {column}", caption, figure)


def _in_free_corner(panel: Axes, text: str, errors: Floats) -> None:
    """`errors` are shares of the axes' length: large ones lie near a corner."""
    is_top_free = np.sum(errors > 0.35) <= np.sum(errors < -0.35)
    x, y, across, up = (0.04, 0.98, "left", "top") if is_top_free else (0.98, 0.03, "right", "bottom")
    panel.text(x, y, text, transform=panel.transAxes, ha=across, va=up, size=SMALL, in_layout=False)


def _dot_style(count: int) -> dict[str, Any]:
    size, is_dense = np.clip(9 / count**0.25, 1, 3.2), count > _MOST_VECTOR_POINTS
    return {"ms": size, "mew": 0, "alpha": 0.3 if is_dense else 0.8, "rasterized": is_dense}


def _dots(panel: Axes, x: Floats, y: Floats) -> None:
    panel.plot(x, y, "o", color=BLUE, **_dot_style(len(x)))


def residuals(results: TargetResults) -> Iterator[CaptionedFigure]:
    target, best = results.target, results.verdict.best
    if target.classes:
        return
    held = {name: rows for name, rows in first_repeat(results, best).items() if name != "train"}
    figure, panels = sheet([results.verdict.set_names[name] for name in held for _ in range(2)])
    label = trait_label(target, "Residual of")
    for left, right, rows in zip(panels[::2], panels[1::2], held.values(), strict=True):
        predicted = rows["predicted"].to_numpy(float)
        errors = predicted - rows["measured"].to_numpy(float)
        reach = 1.08 * np.abs(errors).max() or 1.0
        _dots(left, predicted, errors)
        level_line(left, 0)
        left.set(xlabel=trait_label(target, "Predicted"), ylabel=label, ylim=(-reach, reach))
        counts, edges = np.histogram(errors, 2 * min(20, int(len(errors) ** 0.5 * 0.7) + 2), (-reach, reach))
        right.stairs(counts, edges, fill=True, color=BLUE, alpha=0.75)
        level_line(right, 0, upright=True)
        right.set(xlabel=label, ylabel="Samples")
        counting(right.yaxis)
    caption = f"The residuals, predicted minus measured, of the best cell, {best}{repeat_note(results)}."
    yield CaptionedFigure("residuals", "Residuals", caption, figure)
