"""Lines of numbers, parsed in bulk."""

import csv
import io
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from hyperspec.arrays import Floats

_LINE_START = -987654321
# A piece of this size stays in the processor's cache. pandas parses it without holding Python's lock.
_CHARACTERS_PER_PIECE = 500_000
_THREADS = min(4, os.cpu_count() or 1)


def plain_numbers(lines: Sequence[str], delimiter: str, decimal_comma: bool = False) -> Floats | None:
    """Lines of equally many numbers, or empty or `NA` cells, as an array. None for anything else."""
    width, step = lines[0].count(delimiter) + 1, _CHARACTERS_PER_PIECE // (len(lines[0]) + 1) + 1
    values = np.empty((len(lines), width))

    def fill(start: int) -> bool:
        """pandas spends more on each column than on its few rows, so it gets all cells as one.

        A marker before each line shows afterwards whether all were equally wide.
        """
        piece = lines[start : start + step]
        stream = f"{delimiter}{_LINE_START}{delimiter}".join(["0", *piece, "0"]).encode()
        try:
            column = pd.read_csv(
                io.BytesIO(stream),
                sep="\x1f",
                lineterminator=delimiter,
                decimal="," if decimal_comma and delimiter != "," else ".",
                header=None,
                dtype=np.float64,
                quoting=csv.QUOTE_NONE,
                skip_blank_lines=False,
                low_memory=False,
            )
            cells = column.to_numpy()[1:-2].reshape(len(piece), width + 1)
        except ValueError:
            return False
        values[start : start + step] = cells[:, 1:]
        # A row without any number may be a remark, which needs a closer look.
        is_empty = np.isnan(cells[np.isnan(cells[:, 1]), 1:]).all(axis=1).any()
        return bool((cells[:, 0] == _LINE_START).all() and not is_empty and b"\0" not in stream)

    starts = range(0, len(lines), step)
    with ThreadPoolExecutor(_THREADS) as pool:
        return values if all((pool.map if len(starts) > 1 else map)(fill, starts)) else None
