"""A table as values, which each format writes in its own way."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hyperspec.arrays import Floats
from hyperspec.evaluation.labels import fixed, metric_label, number, score

# XML cannot hold these, and line breaks would end a row of Markdown.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Column:
    """Text, or numbers if there is a way to `write` them. `limits` is 2 × rows."""

    header: str
    values: Sequence[str] | Sequence[float]
    write: Callable[[float], str] | None = None
    limits: Floats | None = None

    def shown(self, rows: slice = slice(None)) -> list[str]:
        """For reading: rounded, with any interval in brackets."""
        write = self.write
        if write is None:
            return [one_line(str(value)) for value in self.values[rows]]
        texts = ["" if math.isnan(float(value)) else write(float(value)) for value in self.values[rows]]
        if self.limits is None:
            return texts
        return [
            text if math.isnan(low + high) else f"{text} ({write(low)} to {write(high)})"
            for text, (low, high) in zip(texts, self.limits[:, rows].T.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    title: str
    caption: str
    columns: Sequence[Column]

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def headers(self) -> list[str]:
        return [one_line(column.header) for column in self.columns]

    def shown_rows(self, rows: slice = slice(None)) -> list[tuple[str, ...]]:
        return list(zip(*(column.shown(rows) for column in self.columns), strict=True))

    def unrounded(self) -> list[Column]:
        """For further calculation: each limit in a column of its own."""
        columns = []
        for column in self.columns:
            columns.append(column)
            if column.limits is not None:
                for side, values in zip(("low", "high"), column.limits.tolist(), strict=True):
                    columns.append(Column(f"{column.header} {side}", values, column.write))
        return columns


def one_line(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)


def texts(header: str, values: Iterable[object]) -> Column:
    return Column(header, [str(value) for value in values])


def numbers(header: str, values: ArrayLike, write: Callable[[float], str] = number) -> Column:
    """With 3 × rows values, the second and third rows are the limits."""
    array = np.asarray(values, dtype=float)
    if array.ndim == 2:
        return Column(header, array[0].tolist(), write, array[1:])
    return Column(header, array.tolist(), write)


def counts(header: str, values: ArrayLike) -> Column:
    """Whole numbers, or means of them."""
    return numbers(header, values, count_text)


def count_text(value: float) -> str:
    return fixed(value, 0 if value == round(value) else 1)


def decimals(header: str, values: ArrayLike, places: int = 3) -> Column:
    return numbers(header, values, partial(fixed, decimals=places))


def scores(metric: str, unit: str, values: ArrayLike, prefix: str = "") -> Column:
    return numbers(metric_label(metric, unit, prefix), values, partial(score, metric))


def filled(*columns: Column) -> list[Column]:
    """The columns that hold anything."""
    return [column for column in columns if any(value == value and value != "" for value in column.values)]
