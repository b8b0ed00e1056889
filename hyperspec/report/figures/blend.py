"""Which candidates a blend combined, and how each did alone."""

from collections.abc import Iterator

from hyperspec.report.estimates import inner_metric
from hyperspec.report.figures.bands import MOST_BARS
from hyperspec.report.figures.sheet import CaptionedFigure, key, level_line, name_rows, rows_height, sheet
from hyperspec.report.figures.style import BLUE, GREY, ONE_AND_A_HALF
from hyperspec.report.figures.traced import best_traced, inner_error_label, whose
from hyperspec.report.results import TargetResults


def blend(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for fit in best_traced(outcome, "blend", most=1):
        candidates = fit.trace("blend").drop_duplicates("candidate")
        shown = candidates[:MOST_BARS].reset_index()
        error = inner_metric(outcome.target)
        titles = ["Weight", "Error alone"]
        figure, (left, right) = sheet(titles, height=rows_height(len(shown)) + 0.1, width=ONE_AND_A_HALF)
        is_member = shown["weight"] > 0
        left.hlines(shown.index, 0, shown["weight"], BLUE, lw=5.5)
        left.set(xlabel="Weight in the blend", xlim=(0, None))
        for rows, style, colour, label in (
            (is_member, "o", BLUE, "Member"),
            (~is_member, "s", GREY, "Left out"),
        ):
            if rows.any():
                right.plot(shown[error][rows], shown.index[rows], style, color=colour, label=label)
        level_line(right, fit.fitted()[error].iloc[0], "The blend", upright=True)
        right.set_xlabel(inner_error_label(outcome))
        for panel in (left, right):
            name_rows(panel, shown["candidate"].astype(str), 1.9)
        right.tick_params(labelleft=False)
        right.grid(axis="y")
        key(figure)
        which = (
            "each candidate"
            if len(shown) == len(candidates)
            else f"{len(shown)} of {len(candidates)} candidates"
        )
        caption = (
            f"The weight and the inner error of {which}. These "
            f"errors come from the rows that chose the weights. {whose([fit])}"
        )
        yield CaptionedFigure("blend", "What the blend chose", caption, figure)
