"""The body of a table: many columns of numbers, and a few of text beside them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat

import numpy as np

from hyperspec.arrays import Array, Floats
from hyperspec.readers.tables.cells import (
    EITHER_MARK,
    is_numeric,
    number,
    shows_decimal_comma,
    with_decimal_point,
)
from hyperspec.readers.tables.delimited import Row, RowBlock, Sheet, has_quotes
from hyperspec.readers.tables.numbers import plain_numbers

_CELLS_PER_BLOCK = 1 << 16
# With more, the lists of their cells would keep waking the garbage collector.
_MOST_ROWS_PER_BLOCK = 300


@dataclass(eq=False)
class TableBody:
    """Reads rows under `titles`. The columns at the ascending positions `numeric` must hold numbers."""

    sheet: Sheet
    titles: Sequence[str]
    numeric: Sequence[int]
    decimal_comma: bool = False
    skips_text: bool = True
    scale: float | None = None
    """1 once a cell with a percent sign has been divided."""
    others: list[int] = field(init=False)
    _texts: list[list[str]] = field(init=False)
    _count: int = 0
    skipped: list[Row] = field(default_factory=list)
    """Rows of words that hold no measurement: units, footnotes and comments."""

    def __post_init__(self) -> None:
        self.others = sorted(set(range(len(self.titles))) - set(self.numeric))
        self._texts = [[] for _ in self.others]
        mark = re.escape(self.sheet.delimiter)
        self._lead = re.compile(rf'(?:(?: *(?:"[^"]*+")++|[^"{mark}]*+){mark}){{{self.numeric[0]}}}')
        self._unbroken = self.numeric[-1] - self.numeric[0] + 1 == len(self.numeric)

    @property
    def block_size(self) -> int:
        return min(max(1, _CELLS_PER_BLOCK // len(self.titles)), _MOST_ROWS_PER_BLOCK)

    def read(self, blocks: Iterable[RowBlock]) -> Floats:
        # Room for as many rows as the file seems to hold. Pages that stay unused take no memory.
        usual = max(len(self.titles), *(len(row.text) for row in self.sheet.head))
        values = np.empty((self.sheet.size * 9 // (8 * usual), len(self.numeric)))
        for numbers in chain.from_iterable(map(self._parsed, filter(len, blocks))):
            count = self._count
            if count + len(numbers) > len(values):
                # Growing in place avoids holding the blocks and their concatenation at once.
                values.resize((count + count // 4 + len(numbers), len(self.numeric)), refcheck=False)
            values[count : count + len(numbers)] = numbers
            self._count += len(numbers)
        values.resize((self._count, len(self.numeric)), refcheck=False)
        return values

    def texts(self) -> Array:
        """The cells of the `others` columns, for each row read."""
        cells = np.fromiter(chain.from_iterable(self._texts), dtype=object)
        return cells.reshape(len(self.others), self._count).T

    def _parsed(self, rows: RowBlock) -> Iterator[Floats]:
        """Plain rows are parsed at once. Dividing a block finds the rows that need a closer look."""
        if (values := self._plain(rows)) is not None:
            yield values
        elif len(rows) == 1:
            yield self._cell_by_cell(*rows)
        else:
            for part in rows.parts(-(-len(rows) // 16) if len(rows) > 32 else 1):
                yield from self._parsed(part)

    def _plain(self, rows: RowBlock) -> Floats | None:
        texts, lines = self._parted(rows)
        if not lines or not all(lines) or len(texts) != len(self.others):
            return None
        if not self.decimal_comma and self.sheet.delimiter != "," and "," in lines[0]:
            self.finds_comma(lines[0].split(self.sheet.delimiter))
        values = plain_numbers(lines, self.sheet.delimiter, self.decimal_comma)
        if values is None or values.shape != (len(rows), len(self.numeric)):
            return None
        for column, cells in zip(self._texts, texts, strict=True):
            column += cells
        return values

    def _parted(self, rows: RowBlock) -> tuple[list[Sequence[str]], Sequence[str]]:
        """The text columns, and each row's numbers still joined. Splitting those too would double the time.

        A row that is too short leaves fewer columns.
        """
        delimiter, before = self.sheet.delimiter, self.numeric[0]
        lead: list[Sequence[str]]
        if not (is_quoted := has_quotes(rows.texts)):
            *lead, rests = _columns(map(str.split, rows.texts, repeat(delimiter), repeat(before)))
        elif len(found := list(filter(None, map(self._lead.match, rows.texts)))) == len(rows):
            lead = _columns(self.sheet.cells_of_each(RowBlock(rows.numbers, [one[0] for one in found])))[
                :before
            ]
            rests = [one.string[one.end() :] for one in found]
        else:
            return [], []
        if self._unbroken and not (is_quoted and has_quotes(rests)):
            if not (after := len(self.others) - before):
                return lead, rests
            lines, *tail = _columns(map(str.rsplit, rests, repeat(delimiter), repeat(after)))
            return lead + tail, lines
        split = self.sheet.cells_of_each(rows)
        if set(map(len, split)) != {len(self.titles)}:
            return [], []
        lines = [delimiter.join([cells[at] for at in self.numeric]) for cells in split]
        return [[cells[at] for cells in split] for at in self.others], lines

    def finds_comma(self, cells: Iterable[str]) -> bool:
        self.decimal_comma = self.decimal_comma or any(shows_decimal_comma(cell.strip()) for cell in cells)
        return self.decimal_comma

    def _cell_by_cell(self, row: Row) -> Floats:
        cells = [cell.strip() for cell in self.sheet.cells(row)]
        measured = [cells[at] for at in self.numeric if at < len(cells)]
        if self.skips_text and self._is_text(cells, measured):
            self.skipped.append(row)
            return np.empty((0, len(self.numeric)))
        cells = self.sheet.fitted(row, cells, len(self.titles), self.numeric[-1] + 1)
        self.finds_comma(cell.removesuffix("%") for cell in measured)
        values = np.array([[self._number(row, cells[at], at) for at in self.numeric]])
        for column, at in zip(self._texts, self.others, strict=True):
            column.append(cells[at])
        return values

    def _is_text(self, cells: list[str], measured: list[str]) -> bool:
        """Whether a row is a remark, or the units under the titles, rather than a sample."""
        if any(is_numeric(cell) or cell[:1].isdecimal() for cell in measured):
            return False
        is_remark = sum(map(bool, cells)) == 1 and (len(cells) == 1 or len(cells[0].split()) > 2)
        has_words = any(number(cell) is None for cell in measured)
        return is_remark or cells[0].startswith("#") or (has_words and not self._count)

    def _number(self, row: Row, cell: str, position: int) -> float:
        if cell.endswith("%") and is_numeric(cell[:-1]):
            self.scale = 1.0
            return self._number(row, cell[:-1].strip(), position) / 100
        spelt = with_decimal_point(cell) if self.decimal_comma else cell
        value = number(spelt)
        if value is not None:
            return value
        place = f"'{cell[:40]}' in column '{self.titles[position].strip() or position + 1}'"
        if EITHER_MARK.fullmatch(spelt):
            raise self.sheet.error(
                row,
                f"{place} may have a decimal mark or a thousands separator. "
                "Save the table with decimal points and no separators.",
            )
        raise self.sheet.error(row, f"{place} is not a number. Correct it, or empty the cell.")


def _columns(rows: Iterable[list[str]]) -> list[Sequence[str]]:
    return list(zip(*rows, strict=False))
