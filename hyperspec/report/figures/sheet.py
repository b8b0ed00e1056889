"""A blank figure with lettered panels, and the furniture that panels share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from hyperspec.report.figures.lettering import PlainNumbers, all_shortened, shortened, width_of, wrapped
from hyperspec.report.figures.style import COLUMN, GREY, PAGE, RED, TEXT

_LONGEST_LABEL = 2.0


@dataclass(frozen=True, eq=False)
class CaptionedFigure:
    """A finished figure. `name` goes into its file name."""

    name: str
    title: str
    caption: str
    figure: Figure

    def __post_init__(self) -> None:
        # The layout makes room across an axis's label, but not along it.
        for panel in self.figure.axes:
            for axis, pixels in ((panel.xaxis, panel.bbox.width), (panel.yaxis, panel.bbox.height)):
                room = min(pixels / self.figure.dpi, _LONGEST_LABEL)
                axis.label.set_text(wrapped(axis.get_label_text(), room))


def sheet(
    titles: Sequence[str], columns: int = 0, height: float = 2.1, width: float = 0.0, margin: float = 0.5
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, in rows of `height` inches. A lone panel gets one column of the page.

    `margin` is about what each panel's own y axis takes of its width.
    """
    count = len(titles)
    columns = min(count, columns or (2 if count == 4 else 3))
    rows, width = -(-count // columns), width or (COLUMN if count == 1 else PAGE)
    figure = Figure((width, rows * height), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[divmod(at, columns)]) for at in range(count)]
    for panel, title, letter in zip(panels, titles, ascii_lowercase, strict=False):
        lettered = f"({letter}) {title}" if count > 1 else title
        panel.set_title(shortened(lettered, width / columns - margin, TEXT))
        _numbered(panel.xaxis)
        _numbered(panel.yaxis)
    return figure, panels


def _numbered(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(PlainNumbers())


def counting(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def logarithmic(panel: Axes, name: Literal["x", "y"], values: Any) -> None:
    """A log scale, if these values span enough to need one."""
    low, high = min(values, default=0), max(values, default=0)
    if low <= 0 or high < 20 * low:
        return
    panel.set(**{f"{name}scale": "log"})
    axis = panel.xaxis if name == "x" else panel.yaxis
    axis.set_major_locator(
        LogLocator(subs=(1, 3), numticks=9) if high < 500 * low else LogLocator(numticks=6)
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(PlainNumbers())


def name_rows(panel: Axes, names: Iterable[str], inches: float = 1.5) -> None:
    """Rows 0, 1, ... from the top."""
    labels = all_shortened(names, inches)
    panel.set_yticks(range(len(labels)), labels)
    panel.set_ylim(len(labels) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0)


def name_columns(panel: Axes, names: Iterable[str], room: float, inches: float = 0.9) -> float:
    """Columns 0, 1, ... that share `room` inches. Returns the height that upright labels add."""
    labels = all_shortened(names, inches)
    widest = max(map(width_of, labels))
    is_upright = widest > 0.9 * room / len(labels)
    panel.set_xticks(range(len(labels)), labels, rotation=90 * is_upright)
    panel.set_xlim(-0.5, len(labels) - 0.5)
    panel.tick_params(axis="x", length=0)
    return widest * is_upright


def rows_height(rows: int) -> float:
    """Of a panel whose rows are named."""
    return max(1.2, 0.65 + 0.125 * rows)


def heighten(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def key(figure: Figure, entries: Iterable[tuple[str, Artist]] | None = None) -> None:
    """A legend under the panels, where it hides nothing. By default, of all that has a label."""
    if entries is None:
        found = (zip(*panel.get_legend_handles_labels()[::-1], strict=True) for panel in figure.axes)
        entries = {label: handle for pairs in found for label, handle in pairs}.items()
    pairs = list(entries)
    if not pairs:
        return
    room = figure.get_figwidth() - 0.1
    labels = all_shortened((label for label, _ in pairs), min(2.6, room - 0.3))
    widths = [width_of(label) + 0.28 for label in labels]
    columns = len(labels) if sum(widths) < room else max(1, int(room // max(widths)))
    figure.legend([handle for _, handle in pairs], labels, loc="outside lower center", ncols=columns)
    heighten(figure, 0.08 + 0.125 * -(-len(labels) // columns))


def colour_bar(panels: Sequence[Axes], colours: ScalarMappable, label: str, extend: str = "neither") -> None:
    figure = panels[0].figure
    height = figure.bbox.height / figure.dpi
    shrink = min(1.0, 2.6 / height)
    bar = figure.colorbar(
        colours, ax=panels, label=label, extend=extend, shrink=shrink, aspect=9 * height * shrink, pad=0.02
    )
    _numbered(bar.ax.yaxis)


def level_line(panel: Axes, at: float, label: str = "", upright: bool = False) -> None:
    """A threshold or a reference."""
    (panel.axvline if upright else panel.axhline)(at, color=GREY, lw=0.7, ls=(0, (4, 2)), label=label)


def mark_chosen(panel: Axes, x: Any, y: Any) -> None:
    panel.plot(x, y, "o", ms=6, mfc="none", mec=RED, mew=1.1, label="Chosen", zorder=5)
