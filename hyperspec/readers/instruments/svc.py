"""`.sig` files of Spectra Vista spectrometers."""

import re
from pathlib import Path

from hyperspec.errors import InputError
from hyperspec.readers.instruments.scan_text import scan_text
from hyperspec.readers.options import ReadOptions
from hyperspec.readers.reading import Reading


def read_sig(path: Path, _: ReadOptions) -> Reading:
    scan = scan_text(path, "data=", "Spectra Vista")
    columns = scan.numbers().T
    if len(columns) != 4:
        raise InputError(
            f"{path} has {len(columns)} columns instead of wavelength, reference, target and reflectance."
        )
    # The first entry is the latest processing.
    overlap = re.search(r"Overlap: (?:Remove @ (\d{3,4}),(\d{3,4}))?", scan.header)
    seams = tuple(float(nm) for nm in overlap.groups() if nm) if overlap else ()
    return Reading(columns[3:].copy(), columns[0].copy(), quantity="reflectance", scale=100.0, seams=seams)
