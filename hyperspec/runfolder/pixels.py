"""`pixels.npz`: some of the pixels behind the rows of a study of plots or objects."""

from pathlib import Path

import numpy as np

from hyperspec.dataset.imaging.neighbourhoods import PixelSample
from hyperspec.readers.archive import stored_arrays

FILE = "pixels.npz"


def write_pixels(folder: Path, sample: PixelSample | None) -> None:
    if sample:
        np.savez(folder / FILE, **vars(sample))


def read_pixels(folder: Path) -> PixelSample | None:
    if not (folder / FILE).is_file():
        return None
    with stored_arrays(folder / FILE) as stored:
        return PixelSample(stored["rows"], stored["reaches"], stored["within"], stored["across"])
