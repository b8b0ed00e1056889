"""Tables with a column of wavelengths and one column per sample, as ViewSpecPro and SPECCHIO export them."""

from dataclasses import dataclass, replace

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.errors import InputError
from hyperspec.readers.reading import Reading
from hyperspec.readers.tables.band_titles import band_titles, names_wavelengths
from hyperspec.readers.tables.body import TableBody
from hyperspec.readers.tables.cells import (
    is_id_name,
    is_numeric,
    plain_text,
    shows_decimal_comma,
    text_columns,
    tidied,
)
from hyperspec.readers.tables.delimited import Row, Sheet
from hyperspec.readers.tables.numbers import plain_numbers
from hyperspec.readers.units import nanometres, unit_in


@dataclass(frozen=True)
class WavelengthColumn:
    """The column's position, the position in the sheet's head of its first wavelength, and its unit."""

    position: int
    start: int
    unit: str


def wavelength_column(sheet: Sheet) -> WavelengthColumn | None:
    """The first column or, after one of row numbers, the second."""
    for position in (0, 1):
        labels = _labels(sheet, sheet.head, position)
        title = next((label for label in labels if not label[:1].isdigit() and names_wavelengths(label)), "")
        if position and not title:
            return None
        try:
            bands = band_titles(labels, sheet.source, unit_in(title))
        except InputError:
            continue  # Two series of sample names.
        if bands and bands.sure and (title or (bands.in_order and len(bands) > 2)):
            return WavelengthColumn(position, int(bands.positions[0]), unit_in(title))
    return None


def read_transposed(sheet: Sheet, column: WavelengthColumn) -> Reading:
    sheet = replace(sheet, tail=list(sheet.tail))
    first = column.position + 1
    above = [sheet.cells(row) for row in sheet.head[: column.start]]
    top = sheet.cells(sheet.head[column.start])
    width = max(_width(top), _width(above[-1]) if above else 0)
    if width <= first:
        raise sheet.error(sheet.head[column.start], "there are wavelengths, but no values beside them.")
    above = [cells for cells in above if any(cells[first:]) and not any(cells[width:])]
    header = _header(above, column.position, width)
    titles = ((header or []) + [""] * width)[:width]
    wavelengths, values, below, comma = _body(sheet, column, titles)
    # Some exports repeat the wavelengths before each sample.
    repeats = [at for at in range(first, width) if header and names_wavelengths(titles[at])]
    if any(not np.allclose(nanometres(values[:, at - first], column.unit), wavelengths) for at in repeats):
        raise InputError(f"{sheet.source} has several columns of wavelengths that differ. Keep one.")
    filled = np.asarray(~np.isnan(values).all(axis=0))
    samples = [
        at for at in range(first, width) if at not in repeats and (titles[at].strip() or filled[at - first])
    ]
    if not samples:
        raise InputError(f"{sheet.source} has wavelengths, but no values beside them.")
    described = [(cells + [""] * width)[:width] for cells in above + below if any(cells[first:])]
    described = [cells for cells in described if not names_wavelengths(cells[column.position])]
    attributes = text_columns(
        [cells[column.position] for cells in described],
        [[cells[at] for cells in described] for at in samples],
    )
    return Reading(
        values.T[np.array(samples) - first],
        wavelengths,
        tuple(plain_text(titles[at]).removesuffix(".asd") for at in samples) if header else None,
        tidied(attributes, comma) if described else None,
    )


def _labels(sheet: Sheet, rows: list[Row], position: int) -> list[str]:
    split = (
        sheet.cells(row) if '"' in row.text else row.text.split(sheet.delimiter, position + 1) for row in rows
    )
    return [cells[position].strip() if position < len(cells) else "" for cells in split]


def _one_unit(stored: Floats) -> bool:
    """False where a wavelength is missing, or `1.000` follows 999."""
    return bool(stored.min() * 200 > stored.max())


def _width(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _header(above: list[list[str]], position: int, width: int) -> list[str] | None:
    """The row that names the samples."""
    for fits in (is_id_name, names_wavelengths, lambda label: not label.strip()):
        if found := [cells for cells in above if fits(cells[position])]:
            return found[-1]
    full = [cells for cells in above if _width(cells) == width]
    return full[0] if full and (len(above) == 1 or not is_numeric(full[0][width - 1])) else None


def _body(
    sheet: Sheet, column: WavelengthColumn, titles: list[str]
) -> tuple[Floats, Floats, list[list[str]], bool]:
    """The wavelengths, bands × samples, any rows of traits below, and whether decimals follow a comma."""
    first = column.position + 1
    top = sheet.head[column.start :]
    comma = any(shows_decimal_comma(cell.strip()) for cell in sheet.cells(top[0]))
    plain = plain_numbers([*(row.text for row in top), *sheet.tail], sheet.delimiter, comma)
    if plain is not None and plain.shape[1] == len(titles) and _one_unit(plain[:, column.position]):
        return nanometres(plain[:, column.position], column.unit), plain[:, first:], [], comma
    rows = list(sheet.rows(column.start))
    labels = _labels(sheet, rows, column.position)
    bands = band_titles(labels, sheet.source, column.unit)
    if not bands:
        raise sheet.error(rows[0], "the wavelengths that start here do not go on as a series.")
    grid = TableBody(sheet, titles, range(first, len(titles)), comma, skips_text=False)
    values = grid.read(rows[at] for at in bands.positions)
    others = np.setdiff1d(np.arange(len(rows)), bands.positions)
    for at in others[others < bands.positions[-1]]:
        if labels[at] != titles[column.position].strip():
            raise sheet.error(
                rows[at], f"'{labels[at][:40]}' is not a wavelength. Correct it, or remove the row."
            )
    return bands.wavelengths, values, [sheet.cells(rows[at]) for at in others], grid.decimal_comma
