"""The one look of all figures: journal widths, small sans-serif text and colour-blind-safe colours."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import font_manager, style

from hyperspec.report.figures.font import FONT, small_font

COLUMN, ONE_AND_A_HALF, PAGE = 3.5, 5.4, 7.2
"""Widths in inches: 89, 137 and 183 mm."""
DPI = 300
TEXT, SMALL = 7.0, 6.0

# Okabe and Ito's colours.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
SERIES = (BLUE, RED, GREEN, ORANGE, PINK, SKY)
MARKERS = "os^Dv<"
INK, GREY, PALE, FAINT = "#222222", "#777777", "#BBBBBB", "#E8E8E8"
RAMP = "viridis"

# matplotlib's own font has no Chinese, Japanese, Korean, Thai or Indic letters.
_FALLBACK_FONTS = (
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Arial Unicode MS"),
    *("WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Droid Sans Fallback", "Noto Sans CJK SC"),
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai"),
)

_SETTINGS = {
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "pdf.fonttype": 42,
    "pdf.compression": 3,
    "figure.dpi": DPI,
    "font.size": TEXT,
    **dict.fromkeys(("axes.titlesize", "axes.labelsize", "figure.labelsize"), TEXT),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), SMALL),
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width", "patch.linewidth"), 0.5),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"), 2.5),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.labelpad": 3,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.0,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0.6,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.2,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
}


@contextmanager
def paper_style() -> Iterator[None]:
    """The caller's own matplotlib settings neither reach the figures nor change."""
    installed = set(font_manager.get_font_names())
    fonts = [*small_font(), FONT, *(name for name in _FALLBACK_FONTS if name in installed)]
    with style.context(["default", {**_SETTINGS, "font.family": fonts}]), warnings.catch_warnings():
        # The figure's caption says so, once.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield
