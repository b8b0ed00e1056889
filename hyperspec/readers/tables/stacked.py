"""Long tables, with one row per sample and wavelength."""

import re

import numpy as np
import pandas as pd

from hyperspec.arrays import Floats
from hyperspec.errors import InputError
from hyperspec.readers.reading import Reading
from hyperspec.readers.tables.band_titles import names_wavelengths
from hyperspec.readers.tables.cells import number
from hyperspec.readers.tables.delimited import Sheet
from hyperspec.readers.tables.records import read_records
from hyperspec.readers.units import nanometres, unit_in

_VALUE_TITLE = re.compile(r"(refl(ectance)?|absorbance|value)[ _]*([(\[].*|%)?", re.IGNORECASE)


def stacked_header(sheet: Sheet, candidates: list[int]) -> int | None:
    """The row with a title for the wavelengths, one for the values, and others."""
    for start in candidates:
        if 2 <= sheet.head[start].text.count(sheet.delimiter) < 100:
            titles = [title.strip() for title in sheet.cells(sheet.head[start])]
            if sum(bool(_VALUE_TITLE.fullmatch(title)) for title in titles) == 1 and any(
                map(names_wavelengths, titles)
            ):
                return start
    return None


def read_stacked(sheet: Sheet, start: int) -> Reading:
    table, notes = read_records(sheet, start)
    axis = max(
        (name for name in table if names_wavelengths(name)),
        key=lambda name: "band" not in name.lower(),
        default=None,
    )
    measured = next(filter(_VALUE_TITLE.fullmatch, table))
    if axis is None:
        raise sheet.error(sheet.head[start], "no column is titled 'wavelength'.")
    table = table[(table[axis] != "") | (table[measured] != "")]
    if table.empty or (table[axis] == "").any():
        raise InputError(f"{sheet.source}: column '{axis}' has empty cells. Give each value its wavelength.")
    wavelengths, band = np.unique(_numbers(sheet, table, axis), return_inverse=True)
    # A column that changes from band to band, such as a reference or an error, describes no sample.
    others = [name for name in table if name not in (axis, measured)]
    described = table[
        [name for name in others if table[name].nunique() <= max(1, 2 * len(table) / len(wavelengths))]
    ]
    described = described.drop(
        columns=[
            name
            for name in described
            if described[name].groupby(band).nunique().max() == 1 < described[name].nunique()
        ]
    )
    keys = [described[name] for name in described]
    scan = table.groupby([*keys, band], sort=False).cumcount()
    sample = table.groupby([*keys, scan], sort=False).ngroup().to_numpy()
    if (sample.max() + 1) * len(wavelengths) > 4 * len(table):
        raise InputError(
            f"{sheet.source}: the samples do not share their wavelengths. Give all the same bands."
        )
    values = np.full((sample.max() + 1, len(wavelengths)), np.nan)
    values[sample, band] = _numbers(sheet, table, measured)
    listed = np.zeros(values.shape, dtype=bool)
    listed[sample, band] = True
    attributes = described.iloc[np.unique(sample, return_index=True)[1]].reset_index(drop=True)
    return Reading(
        values,
        nanometres(wavelengths, unit_in(axis)),
        attributes=attributes,
        quantity="absorbance" if measured.lower().startswith("abs") else None,
        scale=100.0 if "%" in measured else None,
        notes=notes,
        listed=None if listed.all() else listed,
    )


def _numbers(sheet: Sheet, table: pd.DataFrame, name: str) -> Floats:
    codes, distinct = pd.factorize(table[name])
    parsed = [number(cell) for cell in distinct]
    if None in parsed:
        stray = distinct[parsed.index(None)][:40]
        raise InputError(f"{sheet.source}: '{stray}' in column '{name}' is not a number. Correct it.")
    return np.asarray(np.array(parsed, dtype=np.float64)[codes])
