"""Which classes the best cell takes for which."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from hyperspec.report.figures.lettering import width_of
from hyperspec.report.figures.predictions import first_repeat, headline, repeat_note
from hyperspec.report.figures.sheet import (
    CaptionedFigure,
    colour_bar,
    heighten,
    name_columns,
    name_rows,
    sheet,
)
from hyperspec.report.figures.style import COLUMN, ONE_AND_A_HALF, PAGE
from hyperspec.report.figures.tiles import tiles, write_on
from hyperspec.report.results.target import TargetResults

_MOST_CLASSES = 40


def confusion(results: TargetResults) -> Iterator[CaptionedFigure]:
    classes, best = results.target.classes, results.verdict.best
    if not classes:
        return
    for set_name, rows in first_repeat(results, best).items():
        if set_name == "train":
            continue
        counts = (
            pd.crosstab(rows["measured"], rows["predicted"]).reindex(index=classes, columns=classes).fillna(0)
        )
        figure, shown, has_room = confusion_figure(counts)
        name = results.verdict.set_names[set_name]
        caption = (
            f"The {name.lower()} predictions of the best cell, {best}{repeat_note(results)}"
            + f", for the {shown} largest of {len(classes):,} classes" * (shown < len(classes))
            + f" ({', '.join(headline(results, best, set_name))})."
            + " Numbers count samples." * has_room
        )
        yield CaptionedFigure(f"confusion_{set_name}", f"Confusion matrix, {name.lower()}", caption, figure)


def confusion_figure(counts: pd.DataFrame) -> tuple[Figure, int, bool]:
    """Also how many classes it shows, and whether their tiles have room for the counts."""
    totals = counts.sum(axis=1)
    shown = list(totals.nlargest(_MOST_CLASSES).index.sort_values(key=counts.index.get_indexer))
    table = counts.loc[shown, shown].to_numpy(int)
    shares = table / np.maximum(totals[shown].to_numpy(), 1)[:, None]
    width = COLUMN if len(shown) <= 5 else ONE_AND_A_HALF if len(shown) <= 12 else PAGE
    room = width - 1.9
    figure, [panel] = sheet([""], height=room + 0.7, width=width)
    colours = tiles(panel, shares, Normalize(0, 1), "Blues")
    shades = colours.to_rgba(shares)
    if has_room := width_of(str(table.max())) < 0.9 * room / len(shown):
        for row, column in np.argwhere(table >= (len(shown) > 12)):
            write_on(panel, row, column, str(table[row, column]), shades[row, column])
    name_rows(panel, shown, 0.9)
    heighten(figure, name_columns(panel, shown, room))
    panel.set(xlabel="Predicted class", ylabel="Measured class")
    colour_bar([panel], colours, "Share of the measured class")
    return figure, len(shown), has_room
