"""The best cell beside what the control experiments score."""

from collections.abc import Iterator

import numpy as np

from hyperspec.evaluation.controls import control_name
from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.evaluation.labels import p_stated
from hyperspec.report.figures.ranking import score_label
from hyperspec.report.figures.sheet import CaptionedFigure, counting, key, sheet
from hyperspec.report.figures.style import GREEN, PALE, RED
from hyperspec.report.results.controls import control_draws
from hyperspec.report.results.target import TargetResults


def null_distributions(results: TargetResults) -> Iterator[CaptionedFigure]:
    verdict, metric = results.verdict, ranking_metric(results.target)
    if not verdict.nulls:
        return
    titles = [f"{control_name(null.control, results.target)}, {p_stated(null.p)}" for null in verdict.nulls]
    figure, panels = sheet(titles, height=1.9)
    corrected = verdict.corrected[metric].value
    for panel, null in zip(panels, verdict.nulls, strict=True):
        draws = control_draws(results.run, results.target, null.control)[metric].dropna().to_numpy()
        low, high = np.nanmin([draws.min(), corrected]), np.nanmax([draws.max(), corrected])
        reach = max(high - low, 0.01 * abs(high)) or 1.0
        counts, edges = np.histogram(draws, 30, (low - 0.02 * reach, low + 1.02 * reach))
        panel.stairs(counts, edges, fill=True, color=PALE, label="Draws")
        panel.axvline(corrected, color=RED, label="Best cell" + ", corrected" * verdict.is_corrected)
        if verdict.leaky:
            panel.axvline(verdict.leaky[metric], color=GREEN, ls=":", label="With selection on all rows")
        panel.set(xlabel=score_label(results), ylabel="Draws")
        counting(panel.yaxis)
    key(figure)
    caption = (
        f"The scores of {verdict.best} in {' and '.join(f'{null.draws:,}' for null in verdict.nulls)} reruns "
        "on random draws. p is how often a draw does as well as the cell itself"
        + " after the correction for its pick from the grid" * verdict.is_corrected
        + "."
    )
    yield CaptionedFigure("controls", "Controls", caption, figure)
