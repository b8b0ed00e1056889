"""Which parser a file gets."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hyperspec.errors import InputError, listing
from hyperspec.readers.images.envi_header import header_beside, read_header
from hyperspec.readers.images.envi_library import read_library
from hyperspec.readers.instruments.asd import is_asd, read_asd
from hyperspec.readers.instruments.overlaps import band_order
from hyperspec.readers.instruments.spectral_evolution import read_sed
from hyperspec.readers.instruments.svc import read_sig
from hyperspec.readers.missing_codes import blank_codes
from hyperspec.readers.reading import Reading
from hyperspec.readers.tables.cells import plain_text
from hyperspec.readers.tables.matlab import read_matlab
from hyperspec.readers.tables.table import NoSpectraError, read_table
from hyperspec.readers.tables.workbook import SUFFIXES as WORKBOOK_SUFFIXES
from hyperspec.readers.tables.workbook import sheets_of

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gz", *WORKBOOK_SUFFIXES)
_INSTRUMENTS = {".asd": read_asd, ".sig": read_sig, ".sed": read_sed}
_EXTENSIONS = re.compile(r"(\.(asd|sig|sed|txt|csv|tsv|tab|gz|xlsx|ref))+$", re.IGNORECASE)


def without_extension(name: str) -> str:
    """`leaf.0001` for `leaf.0001.sig`. A counter such as that of `leaf.001` stays."""
    return plain_text(_EXTENSIONS.sub("", name) or name)


def instrument_parser(path: Path) -> Callable[[Path], Reading] | None:
    suffix = path.suffix.lower()
    if suffix[1:].isdecimal() or suffix == ".ref":
        with path.open("rb") as file:
            return read_asd if is_asd(file.read(484)) else None
    return _INSTRUMENTS.get(suffix)


def read_file(path: Path) -> Reading:
    """One file's spectra, on ascending wavelengths."""
    return in_order(_parsed(path), path)


def in_order(reading: Reading, source: object) -> Reading:
    """With ascending wavelengths, and NaN for the codes of a missing value."""
    if codes := blank_codes(reading.values):
        note = f"In the spectra, {listing(f'{code:g}' for code in codes)} is taken for a missing value."
        reading = replace(reading, notes=(*reading.notes, note))
    order = band_order(reading.wavelengths, source)
    wavelengths = reading.wavelengths[order.positions]
    if len(wavelengths) == len(reading.wavelengths) and (wavelengths == reading.wavelengths).all():
        return reading
    return replace(
        reading,
        values=reading.values.take(order.positions, axis=1),
        wavelengths=wavelengths,
        listed=None if reading.listed is None else reading.listed[:, order.positions],
        seams=order.seams or reading.seams,
        notes=reading.notes + order.notes,
    )


def _parsed(path: Path) -> Reading:
    if parser := instrument_parser(path):
        return replace(parser(path), names=(without_extension(path.name),))
    suffix = path.suffix.lower()
    if suffix == ".mat":
        return read_matlab(path)
    beside = None if suffix in TABLE_SUFFIXES else header_beside(path)
    if beside and (header := read_header(beside)).is_library:
        return read_library(path, header)
    if beside or suffix in (".tif", ".tiff"):
        raise InputError(
            f"{path} is an image cube, not a table. In a study, give its training areas as labels."
        )
    if suffix == ".sli":
        raise InputError(f"{path}: its header, {path.stem}.hdr, is not beside it.")
    return _first_table(path)


def _first_table(path: Path) -> Reading:
    refusals = []
    for sheet in sheets_of(path):
        try:
            reading = read_table(sheet)
        except NoSpectraError as refusal:
            refusals.append(refusal)
            continue
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            note = f"Read from {sheet.source.removeprefix(f'{path}, ')}, the first with spectra."
            return replace(reading, notes=(note, *reading.notes))
        # A lone column's title is `Reflectance` more often than a sample's name.
        generic = not reading.names or re.match(r"refl|value|abs", reading.names[0], re.IGNORECASE)
        if len(reading.values) == 1 and generic and (reading.attributes is None or reading.attributes.empty):
            return replace(reading, names=(without_extension(path.name),))
        return reading
    raise refusals[0] if refusals else NoSpectraError(f"{path} is empty.")
