"""The sheets of a workbook, as the text that a CSV export of each would hold."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from hyperspec.errors import InputError
from hyperspec.readers.registry import WORKBOOK_START, first_bytes
from hyperspec.readers.tables.delimited import Sheet, sheet_of, text_lines

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_PADDING = re.compile("0{2,30}")
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    SyntaxError,
    NotImplementedError,
)


def sheets_of(path: Path, encoding: str | None = None) -> Iterator[Sheet]:
    """Each visible sheet that holds anything. A text file is one sheet, whatever it is called."""
    if not re.match(WORKBOOK_START, first_bytes(path)):
        yield replace(sheet_of(str(path), text_lines(path, encoding)), size=path.stat().st_size)
        return
    with _refusing_damage(path), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    with book:
        for page in book.sheets_metadata:
            if page.visible == SheetVisibleEnum.Visible and page.typ == SheetTypeEnum.WorkSheet:
                with _refusing_damage(path):
                    lines = _lines(book, page.name, path)
                if any(map(str.strip, lines)):
                    yield replace(sheet_of(f"{path}, sheet '{page.name}'", lines, "\t"), name=page.name)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in calamine's Rust code is no Exception, and its class cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path} is damaged, has a password, or is no workbook. Open it and save it again as .xlsx."
        ) from None


def _lines(book: CalamineWorkbook, name: str, path: Path) -> list[str]:
    content = _member(path, "content.xml")
    page = book.get_sheet_by_name(name, load_merged_cells=not content)
    rows = [list(map(_text, cells)) for cells in page.to_python(skip_empty_area=False, preserve_errors=True)]
    for row, column, digits in _padded(path, name):
        rows[row][column] = rows[row][column].zfill(digits)
    for (top, left), (bottom, _) in _spans(content, name) if content else page.merged_cell_ranges or ():
        for cells in rows[top + 1 : bottom + 1]:
            cells[left : left + 1] = rows[top][left : left + 1]
    for cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    width = max(map(len, rows), default=0)
    return ["\t".join(cells) + "\t" * (width - len(cells)) if cells else "" for cells in rows]


def _member(path: Path, name: str) -> bytes:
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        return archive.read(name) if name in archive.namelist() else b""


def _spans(content: bytes, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The cells of an OpenDocument sheet that are merged downwards, which calamine does not give."""
    if not re.search(rb'number-rows-spanned="(?!1")', content):
        return
    for table in ElementTree.fromstring(content).iter(f"{_ODS}table"):
        top = 0
        for row in table.iter(f"{_ODS}table-row") if table.get(f"{_ODS}name") == name else ():
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _padded(path: Path, name: str) -> Iterator[tuple[int, int, int]]:
    """The row, column and width of each id that is shown as 007, and stored as 7 with the format 000.

    calamine gives no formats, so the slower openpyxl reads the rare workbook that has such a one.
    """
    if not re.search(f'formatCode="{_PADDING.pattern}"'.encode(), _member(path, "xl/styles.xml")):
        return
    import openpyxl

    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        page = book[name]
        page.reset_dimensions()
        for cells in page.iter_rows():
            for cell in cells:
                if type(cell.value) is int and _PADDING.fullmatch(cell.number_format):
                    yield cell.row - 1, cell.column - 1, len(cell.number_format)


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return '"{}"'.format(" ".join(value.split()).replace('"', '""')) if value.strip() else ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return value.value if isinstance(value, CellError) else str(value)
