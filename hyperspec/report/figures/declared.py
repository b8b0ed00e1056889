"""The figures that methods declare, each drawn for the best cells that have the method."""

from collections.abc import Callable, Iterator
from typing import Any

from hyperspec.presentation import ReportSection
from hyperspec.report.figures.bars import interval_chart, score_chart, weight_chart
from hyperspec.report.figures.curves import curve_chart
from hyperspec.report.figures.loadings import loading_chart
from hyperspec.report.figures.pair_maps import pair_chart
from hyperspec.report.figures.sheet import CaptionedFigure
from hyperspec.report.figures.traced import Drawn, Traced, best_traced, whose
from hyperspec.report.placeholders import filled_in
from hyperspec.report.results.target import TargetResults

# How each kind is drawn, and how many branches of a step it has room for.
_KINDS: dict[str, tuple[Callable[[Any, list[Traced]], Drawn], int]] = {
    "scores": (score_chart, 6),
    "curves": (curve_chart, 1),
    "intervals": (interval_chart, 1),
    "pairs": (pair_chart, 9),
    "loadings": (loading_chart, 1),
    "weights": (weight_chart, 1),
}
_MOST_CURVES = 6


def declared_figures(section: ReportSection, results: TargetResults) -> Iterator[CaptionedFigure]:
    for chart, methods in results.declared(lambda presentation: presentation.charts):
        draw, most = _KINDS[chart.kind]
        if chart.kind == "curves" and chart.steps > 1:
            most = max(1, _MOST_CURVES // len(chart.curves))
        if chart.section != section or not (fits := best_traced(results, chart, methods)[:most]):
            continue
        with results.showing(chart, methods):
            drawn = draw(chart, fits)
        if drawn:
            title, caption = (filled_in(text, results.target) for text in (chart.title, drawn[1]))
            yield CaptionedFigure(chart.name, title, f"{caption}. {whose(fits)}", drawn[0])
