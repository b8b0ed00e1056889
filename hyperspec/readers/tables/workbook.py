"""The sheets of a workbook, as the text that a CSV export of each would hold."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from hyperspec.errors import InputError
from hyperspec.readers.tables.delimited import Sheet, sheet_of, text_lines

WORKBOOK_START = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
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
    with path.open("rb") as file:
        is_workbook = re.match(WORKBOOK_START, file.read(4))
    if not is_workbook:
        yield sheet_of(str(path), text_lines(path, encoding))
        return
    with _refusing_damage(path), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    with book:
        for page in book.sheets_metadata:
            if page.visible == SheetVisibleEnum.Visible and page.typ == SheetTypeEnum.WorkSheet:
                with _refusing_damage(path):
                    lines = _lines(book, page.name, path)
                if any(map(str.strip, lines)):
                    yield sheet_of(f"{path}, sheet '{page.name}'", lines, "\t")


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
    # calamine gives no merged ranges of an OpenDocument file.
    has_merges = path.suffix.lower() != ".ods"
    page = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = [list(map(_text, cells)) for cells in page.to_python(skip_empty_area=False, preserve_errors=True)]
    for row, column, digits in _padded(path, name):
        rows[row][column] = rows[row][column].zfill(digits)
    for (top, left), (bottom, _) in page.merged_cell_ranges if has_merges else ():
        for cells in rows[top + 1 : bottom + 1]:
            cells[left : left + 1] = rows[top][left : left + 1]
    for cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    width = max(map(len, rows), default=0)
    return ["\t".join(cells) + "\t" * (width - len(cells)) if cells else "" for cells in rows]


def _padded(path: Path, name: str) -> Iterator[tuple[int, int, int]]:
    """The row, column and width of each id that is shown as 007, and stored as 7 with the format 000.

    calamine gives no formats, so the slower openpyxl reads the rare workbook that has such a one.
    """
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with zipfile.ZipFile(path) as archive:
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if not re.search(f'formatCode="{_PADDING.pattern}"'.encode(), styles):
        return
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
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
