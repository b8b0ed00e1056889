"""The whole grid: every cell's score, and what each choice does on average."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize, to_rgba
from matplotlib.patches import Patch, Rectangle

from hyperspec.arrays import Floats
from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.evaluation.labels import AXES, score
from hyperspec.report.figures.font import FONT
from hyperspec.report.figures.lettering import shortened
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
from hyperspec.report.figures.style import BLUE, COLUMN, GREY, INK, ONE_AND_A_HALF, PAGE, RED, TEXT
from hyperspec.report.figures.tiles import tiles, write_on
from hyperspec.report.results.target import TargetResults

_MOST_ROWS, _MOST_COLUMNS = 24, 10
_MOST_LEVELS = 10
_WORST_SHADED, _LEAST_SPAN = 3.0, 0.5
_TIED = "#BFDFF2"
_WORSE = LinearSegmentedColormap.from_list("worse", ["#F5F5F5", "#404040"])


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
    table = cells.drop_duplicates(["row", across]).pivot(index="row", columns=across)
    values, names = table["score"].loc[rows, columns].to_numpy(), table["cell"].loc[rows, columns]
    width = COLUMN if len(columns) <= 3 else ONE_AND_A_HALF if len(columns) <= 6 else PAGE
    figure, [panel] = sheet([""], height=max(1.7, 0.5 + 0.18 * len(rows)), width=width)
    verdict, is_kappa = results.verdict, bool(results.target.classes)
    is_tied = names.isin([verdict.best, *verdict.tied]).to_numpy()
    shading, extend = _shading(cells["score"].iloc[0], values, is_kappa)
    colours = tiles(panel, values, shading, _WORSE.reversed() if is_kappa else _WORSE)
    tiles(panel, np.where(is_tied, 0.0, np.nan), Normalize(0, 1), ListedColormap([_TIED]))
    shades = np.where(is_tied[..., None], to_rgba(_TIED), colours.to_rgba(values))
    for row, column in np.argwhere(~np.isnan(values)):
        text = score(ranking_metric(results.target), values[row, column])
        write_on(panel, row, column, text, shades[row, column])
    corner = columns.index(cells[across].iloc[0]) - 0.5, rows.index(cells["row"].iloc[0]) - 0.5
    panel.add_patch(Rectangle(corner, 1, 1, fill=False, ec=RED, lw=1.2, clip_on=False, zorder=3))
    name_rows(panel, rows, 0.28 * width)
    heighten(figure, name_columns(panel, columns, 0.72 * width - 0.9))
    panel.set(xlabel=AXES[across], ylabel=" · ".join(AXES[axis] for axis in down))
    if has_worse := bool((np.isfinite(values) & ~is_tied).any()):
        colour_bar([panel], colours, score_label(results), extend)
    else:
        panel.set_title(shortened(score_label(results), 0.65 * width, TEXT))
    marks = [("Best", Patch(fc=_TIED, ec=RED, lw=1.2)), ("Not distinguishably worse", Patch(fc=_TIED))]
    key(figure, marks[: 1 + bool(verdict.tied)])
    count = int(np.isfinite(values).sum())
    which = "each cell" if count == len(cells) else f"{count} of {len(cells):,} cells, around the best ones"
    caption = (
        f"The {verdict.tested} score of {which}."
        + " Those that tie with the best share its colour." * bool(verdict.tied)
        + " Darker is worse." * has_worse
        + " Blank combinations were excluded or failed." * (count < values.size)
    )
    yield CaptionedFigure("grid", "The grid", caption, figure)


def _shading(best: float, values: Floats, is_kappa: bool) -> tuple[Normalize, str]:
    """It spans a difference that matters however alike the cells are, and no hopeless cell stretches it."""
    if is_kappa:
        return Normalize(min(np.nanmin(values), best - _LEAST_SPAN), best), "neither"
    worst = np.nanmax(values)
    top = np.clip(worst, (1 + _LEAST_SPAN) * best, _WORST_SHADED * best) or worst
    return Normalize(best, top), "max" if top < worst else "neither"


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
    is_tied = cells["cell"].isin([results.verdict.best, *results.verdict.tied]).to_numpy()
    names: list[str] = []
    headings, means, dots = [], [], []
    for axis in axes:
        levels = adjusted[axis] if adjusted else scores.groupby(cells[axis]).mean()
        headings.append(len(names))
        names.append(AXES[axis])
        for level, mean in levels.sort_values(ascending=not results.target.classes)[:_MOST_LEVELS].items():
            own, ties = cells["score"][cells[axis] == level].to_numpy(), is_tied[cells[axis] == level]
            means.append((np.exp(mean) if is_log else mean, len(names)))
            dots.append((own, len(names) + 0.4 * ((np.arange(len(own)) * 0.618 + 0.5) % 1 - 0.5), ties))
            names.append(level)
    figure, [panel] = sheet([""], height=rows_height(len(names)))
    points = np.hstack(dots)
    kinds = ("Best or tied", "Worse") if results.verdict.tied else ("Best", "Others")
    for flag, colour, kind in zip((1, 0), (BLUE, GREY), kinds, strict=True):
        if (shown := points[2] == flag).any():
            panel.plot(*points[:2, shown], "o", color=colour, ms=2.2, mew=0, alpha=0.6, label=kind)
    label = "Adjusted mean" if adjusted else "Mean"
    panel.plot(*np.transpose(means), "D", color=RED, mec="white", mew=0.4, ms=4, label=label)
    name_rows(panel, names)
    for at in headings:
        panel.get_yticklabels()[at].set(fontfamily=FONT, fontweight="bold")
        if at:
            panel.axhline(at - 0.5, color=INK, lw=0.3)
    panel.grid(axis="x")
    panel.set_xlabel(score_label(results))
    if is_log:
        logarithmic(panel, "x", points[0])
    key(figure)
    cut = f" (the best {_MOST_LEVELS} of an axis)" * any(cells[a].nunique() > _MOST_LEVELS for a in axes)
    caption = f"The scores of the cells that share each choice{cut}, and their {'geometric ' * is_log}mean."
    if adjusted:
        caption += " An additive model adjusts the means for combinations that did not run."
    elif not is_full:
        caption += " Some choices ran only together, so their effects cannot be told apart."
    yield CaptionedFigure("axis_effects", "The effect of each choice", caption, figure)
