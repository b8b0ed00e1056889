"""The best cells of several targets, side by side."""

from collections.abc import Iterator, Sequence

import numpy as np

from hyperspec.evaluation.labels import capitalised, metric_label
from hyperspec.report.figures.predictions import (
    common_limits,
    first_repeat,
    repeat_note,
    scatter,
    scatter_sheet,
)
from hyperspec.report.figures.sheet import CaptionedFigure, key, name_rows, rows_height, sheet
from hyperspec.report.figures.style import BLUE, GREY, INK
from hyperspec.report.results.target import TargetResults

_MOST_PANELS = 9
_MOST_ROWS = 60


def across_traits(traits: Sequence[TargetResults]) -> Iterator[CaptionedFigure]:
    if len(traits) < 2:
        return
    if not traits[0].target.classes:
        yield _predicted(traits[:_MOST_PANELS], len(traits))
    yield _scores(traits[:_MOST_ROWS], len(traits))


def _which(shown: Sequence[TargetResults], count: int) -> str:
    return "each trait" if len(shown) == count else f"each of the first {len(shown)} of {count:,} traits"


def _predicted(shown: Sequence[TargetResults], count: int) -> CaptionedFigure:
    figure, panels = scatter_sheet([one.verdict.best for one in shown])
    for panel, one in zip(panels, shown, strict=True):
        rows = first_repeat(one, one.verdict.best)["test"]
        scatter(panel, one, one.verdict.best, "test", rows, common_limits(rows))
    key(figure)
    caption = (
        f"The {shown[0].verdict.tested} predictions of the best cell for {_which(shown, count)}"
        f"{repeat_note(shown[0])}."
    )
    return CaptionedFigure("traits_predicted", "Predictions across traits", caption, figure)


def _scores(shown: Sequence[TargetResults], count: int) -> CaptionedFigure:
    metric, verdicts = "kappa" if shown[0].target.classes else "r2", [one.verdict for one in shown]
    estimates, places = [one.corrected[metric] for one in verdicts], np.arange(len(shown))
    is_corrected = any(one.is_corrected for one in verdicts)
    figure, [panel] = sheet([""], height=rows_height(len(shown)) + 0.04 * min(len(shown), 10))
    panel.hlines(places, [one.low for one in estimates], [one.high for one in estimates], BLUE, lw=0.8)
    label = "Best cell" + ", corrected" * is_corrected
    panel.plot([one.value for one in estimates], places, "o", color=BLUE, label=label)
    if any(one.baseline for one in verdicts):
        baselines = [one.baseline.scores[metric] if one.baseline else np.nan for one in verdicts]
        panel.plot(baselines, places, "|", color=GREY, ms=7, mew=1, label="Baseline")
    panel.axvline(0, color=INK, lw=0.4)
    name_rows(panel, (capitalised(one.target.label) for one in shown))
    panel.set(xlabel=metric_label(metric, prefix=verdicts[0].test_name), xlim=(None, 1.02))
    panel.grid(axis="y")
    key(figure)
    caption = (
        f"The {verdicts[0].tested} score of the best cell for {_which(shown, count)}"
        + ", corrected for its pick from the grid" * is_corrected
        + ", with its 95% interval" * any(one.has_intervals for one in verdicts)
        + "."
    )
    return CaptionedFigure("traits_scores", "Scores across traits", caption, figure)
