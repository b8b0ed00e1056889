"""A table of spectra: where it starts, and whether samples lie in rows, in columns or stacked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyperspec.errors import InputError, counted, listing
from hyperspec.readers.options import ReadOptions
from hyperspec.readers.reading import Reading
from hyperspec.readers.tables.band_titles import BandTitles, band_titles, names_wavelengths
from hyperspec.readers.tables.body import TableBody
from hyperspec.readers.tables.cells import is_numeric, number, text_columns, tidied, without_summaries
from hyperspec.readers.tables.delimited import Row, Sheet
from hyperspec.readers.tables.stacked import read_stacked, stacked_header
from hyperspec.readers.tables.transposed import WavelengthColumn, read_transposed, wavelength_column
from hyperspec.readers.tables.workbook import sheets_of

_FEWEST_BELOW_TITLES = 20


class NoSpectraError(InputError):
    """A table without wavelengths, such as one of lab values."""


def read_tables(path: Path, options: ReadOptions) -> Reading:
    refusals = []
    for sheet in sheets_of(path, options.encoding):
        try:
            reading = read_table(sheet)
        except NoSpectraError as refusal:
            refusals.append(refusal)
            continue
        if reading.names and len(reading.names) == 1 and re.match("(?i)refl|value|abs", reading.names[0]):
            return replace(reading, names=None)
        return reading
    raise refusals[0] if refusals else NoSpectraError(f"{path} is empty.")


def read_table(sheet: Sheet) -> Reading:
    full = sheet.full_rows()
    if (start := stacked_header(sheet, full)) is not None:
        return read_stacked(sheet, start)
    column = wavelength_column(sheet)
    header = _wavelength_row(sheet, [at for at in full if not (column and _names_samples(sheet, at, column))])
    if column and (header is None or _runs_down(sheet, *header, column)):
        return read_transposed(sheet, column)
    if header is None:
        titles = listing((title.strip()[:20] for title in sheet.cells(sheet.head[(full or [0])[0]])), 6)
        raise NoSpectraError(
            f"{sheet.source}: no wavelengths were found among the titles ({titles}) "
            "or down the first column. "
            "Title each band with its wavelength, such as 400, X400 or 400 nm."
        )
    return _read_wide(sheet, *header)


def _names_samples(sheet: Sheet, at: int, column: WavelengthColumn) -> bool:
    """Whether a row is `Wavelength, leaf_401, …` above wavelengths, or lies among them."""
    titles = sheet.cells(sheet.head[at])[column.position :]
    return at >= column.start or (any(map(names_wavelengths, titles[:1])) and not is_numeric(titles[-1]))


def _wavelength_row(sheet: Sheet, full: list[int]) -> tuple[int, BandTitles] | None:
    for start in full:
        titles = sheet.cells(sheet.head[start])
        bands = band_titles(titles, sheet.source)
        if not bands:
            continue
        if not is_numeric(titles[bands.positions[0]]):
            return start, bands
        # Bare numbers may as well be the first spectrum of a table whose titles are no wavelengths.
        steps = np.diff(np.sort(bands.wavelengths))
        even = steps.min() > 0 and np.isclose(steps, np.median(steps)).mean() > 0.5 and len(steps) > 3
        if even or (bands.in_order and (start == full[0] or len(bands) >= _FEWEST_BELOW_TITLES)):
            return start, bands
    return None


def _runs_down(sheet: Sheet, start: int, bands: BandTitles, column: WavelengthColumn) -> bool:
    """With wavelength-like numbers both ways, the spectra run the way in which values change smoothly."""
    rows = [sheet.cells(row) for row in sheet.head[column.start : column.start + 30]]
    ordered = [at for at in bands.positions[np.argsort(bands.wavelengths)][:30] if at != column.position]
    values = np.array(
        [[number(row[at].replace(",", ".")) if at < len(row) else None for at in ordered] for row in rows],
        dtype=np.float64,
    )
    across, down = (np.abs(np.diff(values, axis=axis)) for axis in (1, 0))
    corner = sheet.cells(sheet.head[start])[column.position : column.position + 1]
    expected = any(map(names_wavelengths, corner)) or not (bands.sure and bands.in_order)
    if not (np.isfinite(across).any() and np.isfinite(down).any()):
        return expected
    return bool(np.nanmedian(down) < np.nanmedian(across) * (5 if expected else 0.2))


def _read_wide(sheet: Sheet, start: int, bands: BandTitles) -> Reading:
    header, titles = sheet.head[start], sheet.cells(sheet.head[start])
    below = [sheet.cells(row) for row in sheet.head[start + 1 : start + 4]]
    # R writes row names without a title above them.
    one_more = below and all(len(cells) == len(titles) + 1 and cells[-1].strip() for cells in below)
    if one_more and (header.text[0] == sheet.head[start + 1].text[0] == '"' or sheet.delimiter in " \t"):
        titles, bands = ["", *titles], replace(bands, positions=bands.positions + 1)
    # Under a merged `Reflectance`, the other columns have their titles one row above the wavelengths.
    if start and not titles[0].strip():
        above = sheet.cells(sheet.head[start - 1])
        if len(above) > bands.positions[0] and above[bands.positions[0]].strip():
            titles = [
                title.strip() or upper
                for title, upper in zip(titles, above + [""] * len(titles), strict=False)
            ]
    grid = TableBody(sheet, titles, bands.positions.tolist())
    values = grid.read(_without_repeats(header, sheet.rows(start + 1)))
    names = [titles[at] for at in grid.others]
    count, notes = without_summaries(grid.texts)
    if not count:
        raise sheet.error(header, "there are titles, but no spectra below them.")
    attributes = text_columns(names, grid.texts[:count])
    if among := [titles[at] for at in grid.others if bands.positions[0] < at < bands.positions[-1]]:
        misspelt = [title for title in among if re.search(r"\d", title)]
        notes += (
            f"Not taken for a wavelength, though it lies among the bands: {listing(misspelt)}.",
        ) * bool(misspelt)
    if grid.skipped:
        lines = listing(row.number for row in grid.skipped)
        notes += (f"Skipped {counted(len(grid.skipped), 'line')} of text without values: {lines}.",)
    row_names = tuple(attributes.iloc[:, 0]) if "column 1" in attributes and not titles[0].strip() else None
    return Reading(
        values[:count],
        bands.wavelengths,
        row_names,
        tidied(attributes, grid.decimal_comma),
        notes=bands.notes + notes,
    )


def _without_repeats(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """Files joined end to end repeat their titles, which would pass for a spectrum."""
    return (row for row in rows if row.text.lstrip("\ufeff") != header.text)
