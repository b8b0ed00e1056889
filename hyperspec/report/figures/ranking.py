"""The best cells' scores, with their intervals and their spread over the splits."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from hyperspec.evaluation.controls import BASELINE, control_name
from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.report.figures.lettering import trait_score_label
from hyperspec.report.figures.sheet import (
    CaptionedFigure,
    key,
    level_line,
    logarithmic,
    name_rows,
    rows_height,
    sheet,
)
from hyperspec.report.figures.style import BLUE, GREY, INK, RED
from hyperspec.report.results.spread import spread_of
from hyperspec.report.results.target import TargetResults

_MOST_RANKED = 25
_MOST_SPREAD = 12


def score_label(results: TargetResults) -> str:
    return trait_score_label(results.target, ranking_metric(results.target), results.verdict.test_name)


def baseline_line(panel: Axes, results: TargetResults, upright: bool) -> None:
    if baseline := results.verdict.baseline:
        level_line(
            panel,
            baseline.scores[ranking_metric(results.target)],
            control_name(BASELINE, results.target),
            upright,
        )


def _best(results: TargetResults, count: int) -> str:
    return "each cell" if count >= len(results.cells) else f"the best {count} of {len(results.cells):,} cells"


def ranking(results: TargetResults) -> Iterator[CaptionedFigure]:
    verdict, cells = results.verdict, results.cells[:_MOST_RANKED]
    if len(cells) < 2 and verdict.baseline is None:
        return
    score, low, high = results.test_scores[ranking_metric(results.target)][:, : len(cells)]
    figure, [panel] = sheet([""], height=rows_height(len(cells)))
    places = np.arange(len(cells))
    is_tied = np.isin(cells, verdict.tied)
    others = "Worse" if verdict.has_intervals else "Others"
    for rows, style, colour, label in (
        (places == 0, "D", RED, "Best"),
        (is_tied, "o", BLUE, "Tied"),
        (~is_tied & (places > 0), "s", GREY, others),
    ):
        if rows.any():
            panel.hlines(places[rows], low[rows], high[rows], colour, lw=0.8)
            panel.plot(score[rows], places[rows], style, color=colour, label=label)
    baseline_line(panel, results, upright=True)
    name_rows(panel, cells)
    panel.set_xlabel(score_label(results))
    if not results.target.classes:
        logarithmic(panel, "x", score)
    key(figure)
    caption = f"The {results.verdict.tested} score of {_best(results, len(cells))}" + (
        f", with {'rough ' * verdict.is_rough}95% intervals. Ties come from paired comparisons on the "
        "same rows, so intervals can overlap without a tie."
        if verdict.has_intervals
        else ". There are too few independent samples for intervals."
    )
    yield CaptionedFigure("ranking", "Ranking", caption, figure)


def spread(results: TargetResults) -> Iterator[CaptionedFigure]:
    if (found := spread_of(results)) is None:
        return
    cells, scores, noun = results.cells[:_MOST_SPREAD], found.scores[:_MOST_SPREAD], found.part
    figure, [panel] = sheet([""], height=rows_height(len(cells)) + 0.03 * len(cells))
    places = np.arange(len(cells))
    across = places[:, None] + np.linspace(-0.18, 0.18, scores.shape[1])
    panel.plot(
        scores.to_numpy().ravel(),
        across.ravel(),
        "o",
        color=BLUE,
        ms=2.4,
        mew=0,
        alpha=0.6,
        label=f"One {noun}",
    )
    panel.plot(scores.median(axis=1), places, "|", color=INK, ms=8, mew=1.1, label="Median")
    name_rows(panel, cells)
    panel.grid(axis="y")
    panel.set_xlabel(trait_score_label(results.target, found.metric, results.verdict.test_name))
    key(figure)
    caption = f"The score of {_best(results, len(cells))} in each of {scores.shape[1]:,} {noun}s."
    yield CaptionedFigure("spread", f"Spread across {noun}s", caption, figure)
