"""What `inspect` prints."""

import math
from collections import Counter

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.cli.sketch import sketch
from hyperspec.cli.terminal import results, show_notes, table
from hyperspec.dataset.targets import task_of
from hyperspec.errors import counted, listing
from hyperspec.matrix import Quantity
from hyperspec.readers.illumination import LOOK_LIKE
from hyperspec.readers.images.cube import Cube
from hyperspec.readers.tables.cells import number
from hyperspec.spectra import Spectra
from hyperspec.starter.inspection import band_findings, findings
from hyperspec.wavelengths import coverage, gaps

_MOST_COLUMNS = 60
_QUANTITIES = {
    "reflectance": "reflectance as a fraction",
    "absorbance": "absorbance",
    "other": "not reflectance",
    "unscaled": "reflectance on an unknown scale",
}


def show_spectra(name: str, spectra: Spectra) -> None:
    samples = len(set(spectra.ids.tolist()))
    size = counted(len(spectra), "spectrum", "spectra")
    size += f" of {counted(samples, 'sample')}" if samples < len(spectra) else ""
    _show_bands(f"{name}: {size}", spectra.values, spectra.wavelengths, spectra.quantity)
    columns = table("Column", "Holds", "Filled", "Values", numbers_from=4)
    for title in spectra.attributes.columns[:_MOST_COLUMNS]:
        columns.add_row(_printable(title), *_described(spectra.attributes[title].tolist(), title == "id"))
    results().print(columns)
    if len(more := spectra.attributes.columns[_MOST_COLUMNS:]):
        results().print(f"More columns: {listing(more)}")
    _show_remarks(spectra.notes, findings(spectra))


def show_cube(name: str, cube: Cube) -> None:
    raster, sample = cube.raster, cube.spectra()
    place = f"in {raster.crs}" if raster.crs else "without a coordinate system"
    size = f"a cube of {raster.height:,} rows × {raster.width:,} columns of {raster.dtype.name}, {place}"
    _show_bands(f"{name}: {size}", sample, cube.wavelengths, cube.quantity)
    results().print(f"The plot and the checks rest on {counted(len(sample), 'sampled pixel')}.")
    _show_remarks(cube.notes, band_findings(sample, cube.wavelengths))


def _show_bands(heading: str, values: Floats, wavelengths: Floats, quantity: Quantity) -> None:
    console = results()
    console.print(heading, style="bold", soft_wrap=True)
    steps = np.diff(wavelengths)[~gaps(wavelengths)]
    spacing = (
        "–".join(dict.fromkeys(f"{step:.3g}" for step in (steps.min(), steps.max()))) if len(steps) else ""
    )
    bands = (
        f"{counted(len(wavelengths), 'band')}, {coverage(wavelengths)}{spacing and f', {spacing} nm apart'}"
    )
    console.print(f"{bands}; {_QUANTITIES[quantity]}\n", soft_wrap=True)
    if lines := sketch(values, wavelengths, min(console.width, 90)):
        legend = ["* median   . 5th to 95th percentile".rjust(len(lines[-1]))] * (len(values) > 1)
        console.print("\n".join([*lines, *legend, ""]), style="cyan", soft_wrap=True)


def _described(cells: list[str], is_id: bool) -> tuple[str, str, str]:
    counts = Counter(filter(None, cells))
    numbers = [value for cell in counts if (value := number(cell)) is not None and not math.isnan(value)]
    filled = f"{counts.total():,}"
    if numbers and not is_id and task_of(cells) == "regression":
        return "numbers", filled, f"{min(numbers):.6g} to {max(numbers):.6g}, {len(numbers):,} distinct"
    repeated = len(counts) < counts.total()
    shown = (_printable(cell) + (f" ({count:,})" if repeated else "") for cell, count in counts.most_common())
    return "text" if counts else "nothing", filled, listing(shown, 3)


def _printable(cell: str) -> str:
    return "".join(filter(str.isprintable, cell if len(cell) <= 30 else f"{cell[:29]}…"))


def _show_remarks(notes: tuple[str, ...], problems: list[str]) -> None:
    console = results()
    problems = [*(note for note in notes if note.startswith(LOOK_LIKE)), *problems]
    if notes := tuple(note for note in notes if note not in problems):
        console.print()
        show_notes(notes)
    console.print("\nWorth a look" if problems else "\nNothing looks wrong.", style="bold")
    for problem in problems:
        console.print(f"- {problem}", soft_wrap=True)
