"""Long tables, with one row per sample and wavelength."""

import numpy as np
import pandas as pd

from hyperspec.arrays import Floats
from hyperspec.errors import InputError
from hyperspec.readers.options import ReadOptions
from hyperspec.readers.reading import Reading
from hyperspec.readers.statements import RESULTS, names_length, names_wavelengths, stated
from hyperspec.readers.tables.band_titles import require_unit
from hyperspec.readers.tables.cells import is_id_name, is_numeric, number
from hyperspec.readers.tables.delimited import Sheet
from hyperspec.readers.tables.records import read_records
from hyperspec.readers.units import nanometres, unit_in


def _value_titles(titles: list[str]) -> list[str]:
    """Of three columns, the last holds the values whatever it is called."""
    said = {title: stated(title) for title in titles if not names_wavelengths(title)}
    found = [
        [t for t, one in said.items() if one.role in roles and not one.is_name]
        for roles in (RESULTS, ("value", "counts"))
    ]
    return found[0] or found[1] or (list(said)[-1:] if len(titles) == 3 else [])


def stacked_header(sheet: Sheet, candidates: list[int]) -> int | None:
    """The row with a title for the wavelengths, one for the values, and one over the samples' names."""
    for start in candidates:
        titles = [title.strip() for title in sheet.cells(sheet.head[start])]
        axes = [at for at, title in enumerate(titles) if 2 < len(titles) <= 100 and names_wavelengths(title)]
        if (
            not axes
            or len({titles[at] for at in axes}) < len(axes)
            or not (measured := _value_titles(titles))
        ):
            continue
        rows = [cells for cells in map(sheet.cells, sheet.head[start + 1 :]) if len(cells) == len(titles)]
        rows = [cells for cells in rows if is_numeric(cells[axes[-1]])]
        repeats = len({cells[axes[-1]] for cells in rows}) < len(rows)
        for at, (title, *cells) in enumerate(zip(titles, *rows, strict=True)):
            is_text = any(number(cell) is None and not is_numeric(cell) for cell in cells[:1])
            is_key = (repeats or len(set(cells)) == 1) and (
                is_id_name(title) or (stated(measured[0]).role and not stated(title).role)
            )
            is_text &= bool(stated(measured[0]).role) or repeats or len(set(cells)) <= len(cells) / 2
            if at not in axes and title not in measured and (is_text or (title and is_key)):
                return start
    return None


def read_stacked(sheet: Sheet, start: int, options: ReadOptions) -> Reading:
    table, notes = read_records(sheet, start)
    axis = max(
        filter(names_wavelengths, table),
        key=lambda name: (bool(unit_in(name)), names_length(name)),
        default="",
    )
    if not axis or not (choices := _value_titles(list(table))):
        raise sheet.error(sheet.head[start], "no columns are titled 'wavelength' and 'value'.")
    measured = choices[options.chosen(choices, sheet.source, "column of values")]
    table = table[~table[[axis, measured]].isin(["", "-"]).all(axis=1)]
    if table.empty or (table[axis] == "").any():
        raise InputError(f"{sheet.source}: column '{axis}' has empty cells. Give each value its wavelength.")
    wavelengths, band = np.unique(_numbers(sheet, table, axis), return_inverse=True)
    # A column that changes from band to band, such as a reference or an error, describes no sample.
    described, key, one_per_band = [], np.zeros(len(table), np.int64), np.empty(len(wavelengths), np.int64)
    for name in table.columns.drop([axis, *choices]):
        codes, levels = pd.factorize(table[name])
        one_per_band[band] = codes
        follows_band = len(levels) > 1 and (one_per_band[band] == codes).all()
        if len(levels) <= max(1, 2 * len(table) / len(wavelengths)) and not follows_band:
            described.append(name)
            key = pd.factorize(key * len(levels) + codes)[0]
    scan = table.groupby(key * len(wavelengths) + band, sort=False).cumcount().to_numpy()
    sample = pd.factorize(key * len(table) + scan)[0]
    if (sample.max() + 1) * len(wavelengths) > 4 * len(table):
        raise InputError(
            f"{sheet.source}: the samples do not share their wavelengths. Give all the same bands."
        )
    values = np.full((sample.max() + 1, len(wavelengths)), np.nan)
    values[sample, band] = _numbers(sheet, table, measured)
    listed = np.zeros(values.shape, dtype=bool)
    listed[sample, band] = True
    attributes = table.iloc[np.unique(sample, return_index=True)[1]][described].reset_index(drop=True)
    is_numbered = wavelengths[0] < 100 and not unit_in(axis) and not (wavelengths % 1).any()
    nm = wavelengths * np.nan if is_numbered else nanometres(wavelengths, options.unit(unit_in(axis)))
    if not is_numbered:
        require_unit(wavelengths, unit_in(axis), axis, sheet.source, options)
    reading = Reading(values, nm, attributes=attributes, notes=notes, listed=None if listed.all() else listed)
    return stated(measured).applied(reading)


def _numbers(sheet: Sheet, table: pd.DataFrame, name: str) -> Floats:
    codes, distinct = pd.factorize(table[name])
    parsed = [number(cell) for cell in distinct]
    if None in parsed:
        stray = distinct[parsed.index(None)][:40]
        raise InputError(f"{sheet.source}: '{stray}' in column '{name}' is not a number. Correct it.")
    return np.asarray(np.array(parsed, dtype=np.float64)[codes])
