"""JCAMP-DX files of infrared and UV/VIS spectra, with one block or several linked ones."""

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hyperspec.errors import InputError
from hyperspec.readers.instruments.laboratory import StoredCurve, as_reading, chosen_curves, damaged
from hyperspec.readers.options import ReadOptions
from hyperspec.readers.reading import Reading

JCAMP_START = rb"(?i)(\xef\xbb\xbf)?\s*## ?TITLE *=.*## ?(JCAMP|DATA ?TYPE)"
_KIND = "JCAMP-DX"
_EVEN, _PAIRS = "(X++(Y..Y))", "(XY..XY)"
_NUMBERS = ("FIRSTX", "LASTX", "NPOINTS", "XFACTOR", "YFACTOR")
_MOST_POINTS = 5_000_000
_MEASURES = {
    r"ABS|LOG ?\(?1/[RT]": "absorbance",
    r"TRANSM|% ?T\b": "transmittance",
    r"REFL|% ?R\b": "reflectance",
    r"^$|ARBITRARY": "",
}
# In the compressed forms a letter is a sign and a first digit: of a value, a difference or a count.
_VALUE = dict(zip("ihgfedcba@ABCDEFGHI", range(-9, 10), strict=True))
_DIFFERENCE = dict(zip("rqponmlkj%JKLMNOPQR", range(-9, 10), strict=True))
_COUNT = dict(zip("STUVWXYZs", range(1, 10), strict=True))
_DIGITS = _VALUE | _DIFFERENCE | _COUNT
# An exponent has a sign, which tells it from the letter for 5.
_TOKEN = re.compile(r"[-+]?[\d.]+(?:[Ee][-+]\d+)?|[@%A-Za-s][\d.]*|[^\s,;]")
_PLAIN_TOKEN = re.compile(r"[-+]?[\d.]+(?:[Ee][-+]?\d+)?|[^\s,;]")


@dataclass
class _Block:
    labels: dict[str, str] = field(default_factory=dict)
    lines: list[tuple[int, str]] = field(default_factory=list)


def read_jcamp(path: Path, options: ReadOptions) -> Reading:
    blocks = [
        block for block in _blocks(path, options.encoding) if block.labels.keys() & {"XYDATA", "XYPOINTS"}
    ]
    if not blocks:
        raise InputError(
            f"{path} is a {_KIND} file without ##XYDATA or ##XYPOINTS. Peak tables and ##NTUPLES are not "
            "read; export each spectrum as ##XYDATA, or as a text table."
        )
    curves = [_curve(path, block) for block in blocks]
    return as_reading(path, chosen_curves(path, curves, options), options)


def _blocks(path: Path, encoding: str | None) -> Iterator[_Block]:
    """Without comments, and with labels as the standard compares them."""
    begun: list[_Block] = []
    label = ""
    # Only numbers and ASCII keys are needed, so the code page of a comment does not matter.
    with path.open(encoding=encoding or "utf-8-sig", errors="replace") as file:
        for number, whole in enumerate(file, 1):
            line = whole.partition("$$")[0].strip()
            if line.startswith("##"):
                key, _, value = line[2:].partition("=")
                label = re.sub(r"[-\s/_]", "", key).upper()
                if label == "TITLE":
                    begun.append(_Block())
                if begun:
                    begun[-1].labels[label] = value.strip()
                    if label == "END":
                        yield begun.pop()
            elif line and begun and label in ("XYDATA", "XYPOINTS"):
                begun[-1].lines.append((number, line))
    if begun:
        raise damaged(path, _KIND, "it has no last line ##END=")


def _curve(path: Path, block: _Block) -> StoredCurve:
    import jcamp

    labels = block.labels
    axis = "Raman shift" if "RAMAN" in labels.get("DATATYPE", "").upper() else labels.get("XUNITS", "")
    form = re.sub(r"\s", "", labels.get("XYDATA") or labels.get("XYPOINTS", "")).upper()
    if form not in (_EVEN, _PAIRS):
        raise InputError(f"{path}: values in the form '{form[:30]}' are not read. Export them as {_EVEN}.")
    try:
        stated = {key: float(labels[key].replace(",", ".")) for key in _NUMBERS if labels.get(key)}
        header = [f"##{key}={int(value) if key == 'NPOINTS' else value}" for key, value in stated.items()]
    except (ValueError, OverflowError):
        raise damaged(path, _KIND, f"one of {', '.join(_NUMBERS)} is no number") from None
    if form == _EVEN and (lacking := [key for key in _NUMBERS[:3] if key not in stated]):
        raise damaged(path, _KIND, f"it has no ##{lacking[0]}")
    numbers = np.array(_expanded(path, block.lines, form == _EVEN))
    found = len(numbers) if form == _EVEN else len(numbers) / 2
    if found < 2 or found % 1 or found != stated.get("NPOINTS", found):
        raise damaged(path, _KIND, f"it has {found:,g} points, and ##NPOINTS={labels.get('NPOINTS', '')}")
    missing = ~np.isfinite(numbers)
    plain = " ".join(map(np.format_float_positional, np.where(missing, 0, numbers)))
    # The library prints what it finds wrong, and goes on.
    with redirect_stdout(io.StringIO()):
        read = jcamp.read([*header, f"##XYDATA={form}", f"0 {plain}" if form == _EVEN else plain])
    read["y"][missing if form == _EVEN else missing[1::2]] = np.nan
    name = labels.get("YUNITS", "")
    measure = next(
        (kind for words, kind in _MEASURES.items() if re.search(words, name.upper())), name.lower()
    )
    scale = 100.0 if re.search("%|PERCENT", name.upper()) and measure != "absorbance" else None
    return StoredCurve(labels["TITLE"], read["x"], read["y"], axis, measure, scale)


def _expanded(path: Path, lines: list[tuple[int, str]], is_even: bool) -> list[float]:
    """The table as plain numbers; of an even one, only the values.

    The library misreads valid compression: a repeated value, a count above 9, a value after a difference,
    and a line that repeats no value of the one before.
    """
    is_spaced = all(re.fullmatch(r"[-+\d.Ee?]+[\s,][-+\d.Ee?,;\s]*", line) for _, line in lines)
    token = _PLAIN_TOKEN if is_spaced or not is_even else _TOKEN
    values: list[float] = []
    is_checked = False
    for number, line in lines:
        try:
            more, ends_in_difference = _decoded(token.findall(line)[is_even:])
        except (ValueError, IndexError):
            raise damaged(path, _KIND, f"line {number} is not a row of numbers") from None
        # After a difference, the next line starts with the same point again, as a check.
        if is_checked and more and not np.isclose(more.pop(0), values[-1], 1e-9) and more:
            raise damaged(path, _KIND, f"line {number} does not go on from the line before")
        values += more
        is_checked = ends_in_difference
        if len(values) > _MOST_POINTS:
            raise damaged(path, _KIND, f"it has over {_MOST_POINTS:,} points")
    return values


def _decoded(tokens: list[str]) -> tuple[list[float], bool]:
    values: list[float] = []
    step = None
    for token in tokens:
        first = token[0]
        number = np.nan if token == "?" else float(f"{_DIGITS.get(first, first)}{token[1:]}")
        if first in _COUNT:
            if len(values) + number > _MOST_POINTS:
                raise ValueError(token)
            values += [values[-1] + (step or 0) * times for times in range(1, int(number))]
        else:
            step = number if first in _DIFFERENCE else None
            values.append(number if step is None else values[-1] + step)
    return values, step is not None
