"""Users' labels and the axes' numbers, cut to the room that a figure has for them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter

from hyperspec.evaluation.labels import capitalised, metric_label, with_unit
from hyperspec.report.figures.style import SMALL, TEXT
from hyperspec.runfolder.manifest import TargetEntry

_MOST_LETTERS = 200
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def width_of(text: str, size: float = SMALL) -> float:
    """In inches."""
    return size / 72 * sum(map(_letter_width, text))


@lru_cache(maxsize=4096)
def _letter_width(letter: str) -> float:
    font = FontProperties(size=100)
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, font, False)[0] for text in (f"|{letter}|", "||")
    )
    return float(with_it - without) / 100


def lacking_letters(text: str) -> list[str]:
    """Those that none of the figures' fonts can draw."""
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in FontProperties().get_family()]
    letters = (letter for letter in dict.fromkeys(text) if letter.isprintable())
    return [letter for letter in letters if not any(font.get_char_index(ord(letter)) for font in fonts)]


def shortened(text: str, inches: float, size: float = SMALL) -> str:
    """One line. The middle gives way, since cells' names differ at either end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) <= _MOST_LETTERS and width_of(text, size) <= inches:
        return text

    def cut(kept: int) -> str:
        return f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"

    counts = range(1, min(len(text), _MOST_LETTERS))
    return cut(bisect_left(counts, True, key=lambda kept: width_of(cut(kept), size) > inches))


def all_shortened(texts: Iterable[str], inches: float) -> list[str]:
    """Labels that would come to look alike are numbered."""
    given = list(texts)
    short = {text: shortened(text, inches) for text in given}
    counts = Counter(short.values())
    for number, text in enumerate([text for text in short if counts[short[text]] > 1], start=1):
        short[text] = f"{shortened(text, inches - 0.22)} [{number}]"
    return [short[text] for text in given]


def trait_label(target: TargetEntry, prefix: str = "") -> str:
    """`Measured chlorophyll (µg/cm²)`."""
    return with_unit(f"{prefix} {target.label}" if prefix else capitalised(target.label), target.unit)


def wrapped(label: str, inches: float) -> str:
    """An axis's label, on two lines where one is too short. The unit gets the second, if the rest fits."""

    def fits(text: str) -> bool:
        return len(text) <= _MOST_LETTERS and width_of(text, TEXT) <= inches

    if fits(label):
        return shortened(label, inches, TEXT)
    at = label.rfind(" (")
    if at < 0 or not fits(label[:at]):
        spaces = [at for at, letter in enumerate(label) if letter == " "]
        at = min(spaces, key=lambda at: abs(2 * at - len(label)), default=0)
    return "\n".join(shortened(line.strip(), inches, TEXT) for line in (label[:at], label[at:]) if line)


def trait_score_label(target: TargetEntry, metric: str, prefix: str = "") -> str:
    """`Test RMSE of chlorophyll (µg/cm²)`."""
    name = metric_label(metric, prefix=prefix)
    return name if target.classes else trait_label(target, f"{name} of")


class PlainNumbers(Formatter):
    """Ticks that each carry their own power of ten, where they need one: `0.25`, `4×10⁻⁵`."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        steps = np.abs(np.diff(values))
        step = steps.min() if len(steps) else 0.0
        is_even = len(steps) > 0 and steps.max() - step < 1e-3 * step
        largest = np.abs(values).max(initial=0)
        if is_even and 1e-3 <= largest < 1e6:
            decimals = next((d for d in range(12) if abs(round(step, d) - step) < 1e-3 * step), 12)
            return [f"{value:z.{decimals}f}".replace("-", "−") for value in values]
        if is_even:
            return [_with_power(value if abs(value) > 1e-6 * step else 0) for value in values]
        return [f"{value:g}" if 1e-3 <= value < 1e5 else _with_power(value) for value in values]


def _with_power(value: float) -> str:
    digits, _, power = f"{value:.6e}".partition("e")
    factor = f"{float(digits):g}×".replace("-", "−")
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}".removeprefix("1×") if value else "0"
