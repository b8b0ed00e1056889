"""Lines of numbers, parsed in bulk."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from hyperspec.arrays import Floats

_LINE_START = -987654321
_LONG_NUMBER = 13
_MANY_CHARACTERS = 200_000


def plain_numbers(lines: Sequence[str], delimiter: str | None, decimal_comma: bool = False) -> Floats | None:
    """Lines of equally many numbers, or empty or `NA` cells, as an array. None for anything else."""
    if decimal_comma and delimiter != ",":
        if any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    if not any(map(str.strip, lines)):
        return None
    values = None
    # NumPy starts faster and is as fast on short numbers; pandas is twice as fast on 17 digits.
    if not (delimiter and _are_long(lines, delimiter)):
        with suppress(ValueError):
            values = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    if values is None and delimiter:
        values = _as_one_column(lines, delimiter)
    return values


def _are_long(lines: Sequence[str], delimiter: str) -> bool:
    first = lines[0]
    return len(first) * len(lines) > _MANY_CHARACTERS and len(first) > _LONG_NUMBER * (
        first.count(delimiter) + 1
    )


def _as_one_column(lines: Sequence[str], delimiter: str) -> Floats | None:
    """pandas spends more on each column than on its few rows, so it gets all cells as one.

    A marker before each line shows afterwards whether all were equally wide.
    """
    marker = f"{delimiter}{_LINE_START}{delimiter}"
    stream = marker.join(["0", *(line.rstrip("\n") for line in lines), "0"]).encode()
    width = lines[0].count(delimiter) + 1
    try:
        column = pd.read_csv(
            io.BytesIO(stream),
            sep="\x1f",
            lineterminator=delimiter,
            header=None,
            dtype=np.float64,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return None
    if column.shape != (len(lines) * (width + 1) + 3, 1) or b"\0" in stream:
        return None
    cells: Floats = column.to_numpy()[1:-2].reshape(len(lines), width + 1)
    # A row without any number may be a remark, which needs a closer look.
    if (cells[:, 0] != _LINE_START).any() or np.isnan(cells[:, 1:]).all(axis=1).any():
        return None
    return cells[:, 1:].copy()
