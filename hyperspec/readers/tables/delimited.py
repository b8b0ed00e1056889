"""Delimited text as numbered rows, which are split into cells only on demand."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, compress, islice, repeat, takewhile
from operator import contains
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.errors import InputError, SettingError, counted
from hyperspec.readers.tables.cells import is_numeric, number

HEAD_ROWS = 160
"""A table must start within this many rows of the top."""

_DELIMITERS = "\t;,|"
_MOST_LINES_PER_CELL = 100
_LONGEST_LINE = 10_000_000
_CHARACTERS_AT_ONCE = 1 << 17


class Row(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class RowBlock:
    """Rows without an object for each, which would take longer to make than a short row takes to read."""

    numbers: Sequence[int]
    texts: Sequence[str]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        return cls(*(tuple(zip(*rows, strict=True)) or ((), ())))

    def __iter__(self) -> Iterator[Row]:
        return map(Row, self.numbers, self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    def parts(self, size: int) -> Iterator["RowBlock"]:
        for at in range(0, len(self), size):
            yield RowBlock(self.numbers[at : at + size], self.texts[at : at + size])

    def without(self, titles: str) -> "RowBlock":
        """Files joined end to end repeat their titles, which would pass for a spectrum."""
        if not any(map(str.endswith, self.texts, repeat(titles))):
            return self
        return RowBlock.of(row for row in self if row.text.lstrip("\ufeff") != titles)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows that are not empty: the first few in `head`, then the lines still to be read."""

    source: str
    delimiter: str
    head: list[Row]
    tail: Iterable[str]
    name: str = ""
    size: int = 0  # Of its file, where that hints at the number of rows.

    def rows(self, start: int = 0) -> Iterator[Row]:
        return chain.from_iterable(self.blocks(start, HEAD_ROWS))

    def blocks(self, start: int, size: int) -> Iterator[RowBlock]:
        last = self.head[-1]
        first = last.number + last.text.count("\n") + 1
        yield from RowBlock.of(self.head[start:]).parts(size)
        yield from _blocks(self.source, iter(self.tail), first, self.delimiter, repeat(size))

    def full_rows(self) -> list[int]:
        """Positions in `head` of the rows that fill at least half of the table's width, unlike a title."""
        sample = self.head[:: -max(1, len(self.head) // 4)]
        widths = sorted(self._filled(row) for row in sample)
        needed = max(widths[-1] / 2, min(2, widths[-1]))
        return list(islice((at for at, row in enumerate(self.head) if self._filled(row) >= needed), 3))

    def _filled(self, row: Row) -> int:
        cells = self.cells(row)
        return 0 if cells[0].startswith("# ") else len(cells) - cells.count("")

    def cells(self, row: Row) -> list[str]:
        try:
            return _split(row.text, self.delimiter)
        except csv.Error:
            raise self.error(row, "a quoted cell is too long. Is its closing quote missing?") from None

    def cells_of_each(self, rows: RowBlock) -> list[list[str]]:
        if not has_quotes(rows.texts):
            return list(map(str.split, rows.texts, repeat(self.delimiter)))
        with suppress(csv.Error):
            # A stray quote would join a row with the next.
            if len(split := list(csv.reader(rows.texts, _dialect(self.delimiter)))) == len(rows):
                return split
        return list(map(self.cells, rows))

    def fitted(self, row: Row, cells: list[str], width: int, fewest: int = 0) -> list[str]:
        """Empty cells at a row's end may be surplus, or absent after the `fewest` that it needs."""
        if len(cells) == width:
            return cells
        if any(map(str.strip, cells[width:])) or len(cells) < fewest:
            quote = "Quote any text that holds the separator, and separate decimal commas by semicolons."
            hint = "Is the file cut short?" if len(cells) < width else quote
            raise self.error(row, f"it has {counted(len(cells), 'cell')} under {width:,} titles. {hint}")
        return (cells + [""] * width)[:width]

    def numbers(self, rows: Iterable[Row], positions: Iterable[int]) -> Floats:
        """A rough look at some cells, with NaN for any that is no number."""
        wanted = list(positions)
        cells = [row[at] if at < len(row) else "" for row in map(self.cells, rows) for at in wanted]
        parsed = np.array([number(cell.replace(",", ".")) for cell in cells], dtype=np.float64)
        return np.where(np.isfinite(parsed), parsed, np.nan).reshape(-1, max(1, len(wanted)))

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.source}, line {row.number}: {problem}")


def text_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    return chain.from_iterable(_batches_of_lines(path, encoding))


def _batches_of_lines(path: Path, encoding: str | None) -> Iterator[list[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            file._CHUNK_SIZE = _CHARACTERS_AT_ONCE  # Python's 8 kB would double the time.
            lines, count = iter(partial(file.readline, _LONGEST_LINE), ""), 1
            while batch := list(islice(lines, count)):
                if (longest := max(map(len, batch))) == _LONGEST_LINE:
                    raise InputError(f"{path} is no table: a line has over {_LONGEST_LINE:,} characters.")
                yield batch
                count = min(2 * count, _CHARACTERS_AT_ONCE // longest + 1)
    except UnicodeError:
        raise SettingError(
            f"{path} is not {encoding or 'UTF-8'} text. Set dataset.encoding to its encoding, such as cp1252 "
            "(Western Windows), gbk (Chinese) or utf-16 ('Unicode text'), or save it as 'CSV UTF-8'.",
            "encoding",
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is not a complete gzip file. Copy or compress it again.") from None


def sheet_of(source: str, lines: Iterable[str], delimiter: str | None = None) -> Sheet:
    lines = iter(lines)
    first = list(islice(lines, HEAD_ROWS))
    delimiter = delimiter or _delimiter([line for line in first if line.lstrip(' \n"' + _DELIMITERS)])
    lines = chain(first, lines)
    head: list[Row] = []
    for block in _blocks(source, lines, 1, delimiter, iter(lambda: HEAD_ROWS - len(head), 0)):
        head.extend(block)
    if not head:
        raise InputError(f"{source} is empty.")
    return Sheet(source, delimiter, head, lines)


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    return next(csv.reader([text], _dialect(delimiter)))


@cache
def _dialect(delimiter: str) -> Any:
    return csv.reader([], delimiter=delimiter, skipinitialspace=True).dialect


def has_quotes(texts: Iterable[str]) -> bool:
    return any(map(contains, texts, repeat('"')))


def _blocks(
    source: str, lines: Iterator[str], first: int, delimiter: str, sizes: Iterable[int]
) -> Iterator[RowBlock]:
    """The rows that are not empty, from so many lines at a time. `first` is the first line's number."""
    blank = f' \t\n"\0\x1a{delimiter}'
    for texts in takewhile(bool, (list(islice(lines, size)) for size in sizes)):
        numbers: Sequence[int] = range(first, first + len(texts))
        first += len(texts)
        if has_quotes(texts) and any(text.count('"') % 2 for text in texts):
            numbers, texts, first = _with_whole_cells(source, chain(texts, lines), numbers, delimiter)
        if not all(filled := list(map(str.lstrip, texts, repeat(blank)))):
            numbers, texts = list(compress(numbers, filled)), list(compress(texts, filled))
        if delimiter == " ":
            texts = [" ".join(text.split()) for text in texts]
        yield RowBlock(numbers, list(map(str.removesuffix, texts, repeat("\n"))))


def _with_whole_cells(
    source: str, lines: Iterator[str], wanted: Sequence[int], delimiter: str
) -> tuple[list[int], list[str], int]:
    """The `wanted` lines, each joined with those into which a quoted cell runs on; and the next number."""
    mark = re.escape(delimiter)
    open_quote = re.compile(
        rf'(?: *+"(?:[^"]|"")*+"[^{mark}]*+{mark}|(?! *")[^{mark}]*+{mark})*+ *+"(?:[^"]|"")*+'
    )
    numbers, texts, at = [], [], wanted[0]
    while at <= wanted[-1]:
        line, text = at, next(lines)
        while text.count('"') % 2 and open_quote.fullmatch(text):
            more, at = next(lines, None), at + 1
            if more is None or at - line > _MOST_LINES_PER_CELL:
                raise InputError(f"{source}, line {line}: a quote opens and is never closed.")
            text += more
        numbers.append(line)
        texts.append(text)
        at += 1
    return numbers, texts, at


def _delimiter(lines: list[str]) -> str:
    """The one that sets most numbers apart and, failing that, gives most lines the same width."""
    sample = [re.sub(r'"[^"]*"', "x", line[:600]) for line in lines[:: max(1, len(lines) // 8)] + lines[-3:]]
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in sample)]
    spaced = [_is_spaced(line.split()) and not re.search("[\t;|]", line) for line in sample]
    if sample and (all(spaced[-3:]) or sum(spaced) > len(sample) / 2):
        return " "
    if not present:
        return ","

    def fit(delimiter: str) -> tuple[int, int]:
        split = [line.split(delimiter) for line in sample if delimiter in line]
        same_width = max(Counter(map(len, split)).values())
        return sum(is_numeric(cell) for cells in split for cell in cells), same_width

    return present[0] if len(present) == 1 else max(present, key=fit)


def _is_spaced(words: list[str]) -> bool:
    """Whether blanks separate a line's numbers, unlike those of `Plot 1,25`."""
    numeric = list(map(is_numeric, words[:20]))
    return sum(numeric) >= max(2, len(numeric) / 2)
