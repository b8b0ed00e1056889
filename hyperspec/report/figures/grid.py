"""The whole grid: every cell's score, and what each choice does on average."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from hyperspec.arrays import Floats
from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.evaluation.labels import AXES, score
from hyperspec.report.figures.ranking import score_label
from hyperspec.report.figures.sheet import (
    CaptionedFigure,
    colour_bar,
    heighten,
    key,
    logarithmic,
    name_columns,
    name_rows,
    rows_height,
    sheet,
)
from hyperspec.report.figures.style import BLUE, COLUMN, INK, ONE_AND_A_HALF, PAGE, RAMP, RED
from hyperspec.report.figures.tiles import tiles, write_on
from hyperspec.report.results import TargetResults

_MOST_ROWS, _MOST_COLUMNS = 24, 10
_MOST_LEVELS = 10
_WORST_SHADED = 3.0


def varying_axes(results: TargetResults) -> list[str]:
    return [axis for axis in AXES if results.ranking[axis].nunique() > 1]


def _scored(results: TargetResults) -> pd.DataFrame:
    """The ranking, with each cell's `score` and its `position` in the study file."""
    positions = pd.Index(results.run.cells["cell"].unique()).get_indexer(results.cells)
    cells = results.ranking.assign(score=results.ranking[ranking_metric(results.target)], position=positions)
    return cells[np.isfinite(cells["score"])]


def _best_levels(cells: pd.DataFrame, column: str, most: int) -> list[str]:
    """Those of the best cells, in the order of the study file."""
    first = cells.groupby(column, sort=False)["position"].min()
    return list(first[:most].sort_values().index)


def heat_map(results: TargetResults) -> Iterator[CaptionedFigure]:
    axes, cells = varying_axes(results), _scored(results)
    if len(axes) < 2 or cells.empty:
        return

    def waste(across: str) -> tuple[bool, int, int]:
        rows, columns = len(cells.drop_duplicates([a for a in axes if a != across])), cells[across].nunique()
        return columns > _MOST_COLUMNS, rows * columns, rows if len(axes) > 2 else columns

    across = min(axes[::-1], key=waste)
    down = [axis for axis in axes if axis != across]
    cells = cells.assign(row=[" · ".join(labels) for labels in cells[down].to_numpy()])
    rows, columns = _best_levels(cells, "row", _MOST_ROWS), _best_levels(cells, across, _MOST_COLUMNS)
    table = cells.drop_duplicates(["row", across]).pivot(index="row", columns=across, values="score")
    values = table.loc[rows, columns].to_numpy()
    width = COLUMN if len(columns) <= 3 else ONE_AND_A_HALF if len(columns) <= 6 else PAGE
    figure, [panel] = sheet([""], height=max(1.7, 0.5 + 0.18 * len(rows)), width=width)
    low, high = np.nanmin(values), np.nanmax(values)
    # One hopeless cell would otherwise take the whole range of colours.
    top = high if results.target.classes else min(high, _WORST_SHADED * low or high)
    colours = tiles(panel, values, Normalize(low, top), RAMP if results.target.classes else f"{RAMP}_r")
    shades = colours.to_rgba(values)
    for row, column in np.argwhere(~np.isnan(values)):
        text = score(ranking_metric(results.target), values[row, column])
        write_on(panel, row, column, text, shades[row, column])
    corner = columns.index(cells[across].iloc[0]) - 0.5, rows.index(cells["row"].iloc[0]) - 0.5
    panel.add_patch(Rectangle(corner, 1, 1, fill=False, ec=RED, lw=1.2, clip_on=False, zorder=3))
    name_rows(panel, rows, 0.28 * width)
    heighten(figure, name_columns(panel, columns, 0.72 * width - 0.9))
    panel.set(xlabel=AXES[across], ylabel=" · ".join(AXES[axis] for axis in down))
    colour_bar([panel], colours, score_label(results), "max" if top < high else "neither")
    count = int(np.isfinite(values).sum())
    which = "each cell" if count == len(cells) else f"{count} of {len(cells):,} cells, around the best ones"
    blank = " Blank cells were excluded or failed." * (count < values.size)
    caption = f"The test score of {which}; lighter is better, and the best is framed.{blank}"
    yield CaptionedFigure("grid", "The grid", caption, figure)


def adjusted_means(levels: pd.DataFrame, scores: Floats) -> dict[str, pd.Series] | None:
    """For each axis, what its levels would score on average if all cells had them.

    The axes' effects are taken to add up. None where the grid's gaps leave them inseparable.
    """
    members = {axis: pd.get_dummies(levels[axis], dtype=float) for axis in levels}
    design = np.hstack([np.ones((len(scores), 1)), *(one - one.mean() for one in members.values())])
    effects, _, rank, _ = np.linalg.lstsq(design, scores, rcond=1e-9)
    if rank < design.shape[1] - len(members):
        return None
    parts = np.split(effects[1:], np.cumsum([one.shape[1] for one in members.values()]))
    return {
        axis: effects[0] + pd.Series(part - one.mean().to_numpy() @ part, one.columns)
        for (axis, one), part in zip(members.items(), parts, strict=False)
    }


def axis_effects(results: TargetResults) -> Iterator[CaptionedFigure]:
    axes, cells = varying_axes(results), _scored(results)
    if len(axes) < 2 or cells.empty:
        return
    is_log = not results.target.classes and bool(cells["score"].min() > 0)
    scores = np.log(cells["score"]) if is_log else cells["score"]
    is_full = len(cells) == cells[axes].nunique().prod()
    adjusted = None if is_full else adjusted_means(cells[axes], scores.to_numpy())
    names: list[str] = []
    headings, means, dots = [], [], []
    for axis in axes:
        levels = adjusted[axis] if adjusted else scores.groupby(cells[axis]).mean()
        headings.append(len(names))
        names.append(AXES[axis])
        for level, mean in levels.sort_values(ascending=not results.target.classes)[:_MOST_LEVELS].items():
            own = cells.loc[cells[axis] == level, "score"].to_numpy()
            means.append((np.exp(mean) if is_log else mean, len(names)))
            dots.append((own, len(names) + 0.4 * ((np.arange(len(own)) * 0.618 + 0.5) % 1 - 0.5)))
            names.append(level)
    figure, [panel] = sheet([""], height=rows_height(len(names)))
    panel.plot(*np.hstack(dots), "o", color=BLUE, ms=2.2, mew=0, alpha=0.5, label="One cell")
    label = "Adjusted mean" if adjusted else "Mean"
    panel.plot(*np.transpose(means), "D", color=RED, mec="white", mew=0.4, ms=4, label=label)
    name_rows(panel, names)
    for at in headings:
        panel.get_yticklabels()[at].set_fontweight("bold")
        if at:
            panel.axhline(at - 0.5, color=INK, lw=0.3)
    panel.grid(axis="x")
    panel.set_xlabel(score_label(results))
    if is_log:
        logarithmic(panel, "x", np.hstack(dots)[0])
    key(figure)
    cut = f" (the best {_MOST_LEVELS} of an axis)" * any(cells[a].nunique() > _MOST_LEVELS for a in axes)
    caption = (
        f"The test scores of the cells that share each choice{cut}, and their {'geometric ' * is_log}mean."
    )
    if adjusted:
        caption += " An additive model adjusts the means for combinations that did not run."
    elif not is_full:
        caption += " Some choices ran only together, so their effects cannot be told apart."
    yield CaptionedFigure("axis_effects", "The effect of each choice", caption, figure)
