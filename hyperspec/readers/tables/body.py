"""The body of a table: many columns of numbers, and a few of text beside them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.readers.tables.cells import (
    EITHER_MARK,
    is_numeric,
    number,
    shows_decimal_comma,
    with_decimal_point,
)
from hyperspec.readers.tables.delimited import Row, Sheet
from hyperspec.readers.tables.numbers import plain_numbers

_CELLS_PER_BLOCK = 1 << 16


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
    texts: list[list[str]] = field(default_factory=list)
    """The cells of the `others` columns, for each row read."""
    skipped: list[Row] = field(default_factory=list)
    """Rows of words that hold no measurement: units, footnotes and comments."""

    def __post_init__(self) -> None:
        self.others = sorted(set(range(len(self.titles))) - set(self.numeric))
        mark = re.escape(self.sheet.delimiter)
        self._lead = re.compile(rf'(?:(?: *(?:"[^"]*+")++|[^"{mark}]*+){mark}){{{self.numeric[0]}}}')
        self._unbroken = self.numeric[-1] - self.numeric[0] + 1 == len(self.numeric)

    def read(self, rows: Iterable[Row]) -> Floats:
        # Room for as many rows as the file seems to hold. Pages that stay unused take no memory.
        usual = max(len(self.titles), *(len(row.text) for row in self.sheet.head))
        values = np.empty((self.sheet.size * 9 // (8 * usual), len(self.numeric)))
        rows, count = iter(rows), 0
        while block := list(islice(rows, max(1, _CELLS_PER_BLOCK // len(self.titles)))):
            numbers = self._block(block)
            if count + len(numbers) > len(values):
                # Growing in place avoids holding the blocks and their concatenation at once.
                values.resize((count + count // 4 + len(numbers), len(self.numeric)), refcheck=False)
            values[count : count + len(numbers)] = numbers
            count += len(numbers)
        values.resize((count, len(self.numeric)), refcheck=False)
        return values

    def _block(self, rows: list[Row]) -> Floats:
        """Plain rows are parsed at once. Halving a block finds the rows that need a closer look."""
        values = self._plain(rows)
        if values is not None:
            return values
        if len(rows) == 1:
            return self._cell_by_cell(rows[0])
        size = -(-len(rows) // 16) if len(rows) > 32 else 1
        return np.concatenate(
            [self._block(rows[start : start + size]) for start in range(0, len(rows), size)]
        )

    def _plain(self, rows: list[Row]) -> Floats | None:
        texts, lines = zip(*map(self._parted, rows), strict=True)
        if not all(lines) or set(map(len, texts)) != {len(self.others)}:
            return None
        if not self.decimal_comma and self.sheet.delimiter != "," and "," in lines[0]:
            self.finds_comma(lines[0].split(self.sheet.delimiter))
        values = plain_numbers(lines, self.sheet.delimiter, self.decimal_comma)
        if values is None or values.shape != (len(rows), len(self.numeric)):
            return None
        self.texts += texts
        return values

    def _parted(self, row: Row) -> tuple[list[str], str]:
        """The text cells, and the numbers still joined. Splitting those too would double the time."""
        delimiter, text, before = self.sheet.delimiter, row.text, self.numeric[0]
        if '"' not in text:
            rest = (lead := text.split(delimiter, before)).pop()
        elif found := self._lead.match(text):
            lead, rest = self.sheet.cells(Row(row.number, found[0]))[:-1], text[found.end() :]
        else:
            return [], ""
        if self._unbroken and '"' not in rest:
            if len(self.others) == before:
                return lead, rest
            line, *tail = rest.rsplit(delimiter, len(self.others) - before)
            return lead + tail, line
        cells = self.sheet.cells(row)
        if len(cells) != len(self.titles):
            return [], ""
        return [cells[at] for at in self.others], delimiter.join([cells[at] for at in self.numeric])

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
        self.texts.append([cells[at] for at in self.others])
        return values

    def _is_text(self, cells: list[str], measured: list[str]) -> bool:
        """Whether a row is a remark, or the units under the titles, rather than a sample."""
        if any(is_numeric(cell) or cell[:1].isdecimal() for cell in measured):
            return False
        is_remark = sum(map(bool, cells)) == 1 and (len(cells) == 1 or len(cells[0].split()) > 2)
        has_words = any(number(cell) is None for cell in measured)
        return is_remark or cells[0].startswith("#") or (has_words and not self.texts)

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
