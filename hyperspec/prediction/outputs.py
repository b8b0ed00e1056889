"""Where predictions may be written."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hyperspec.errors import InputError
from hyperspec.readers.images.raster import GEOTIFF_SUFFIXES
from hyperspec.runfolder.tables import write_table
from hyperspec.storage.output import Output

SOFTWARE = "hyperspec predict"
"""What a map and its preview name as their maker."""


def require_suffix(out: Path | None, for_cube: bool) -> None:
    if for_cube and (out is None or out.suffix.lower() not in GEOTIFF_SUFFIXES):
        raise InputError("A cube gives a GeoTIFF: give --out a name that ends in .tif.")
    if not for_cube and out is not None and out.suffix.lower() != ".csv":
        raise InputError("A table of spectra gives a CSV file: give --out a name that ends in .csv.")


def prediction_output(paths: Sequence[Path], inputs: Sequence[Path] = ()) -> Output:
    """`paths` are a table, or a map and then the files beside it."""
    main = paths[0]
    is_map = main.suffix.lower() in GEOTIFF_SUFFIXES
    images = [main, main.with_stem(f"{main.stem}_probabilities")] * is_map
    summaries = [main.with_name(f"{main.stem}_{kind}.csv") for kind in ("areas", "summary")] * is_map
    return Output(
        main,
        "predict",
        required=paths,
        # A folder of scans may well hold its own predictions, which are not read as spectra.
        inputs=[path for path in inputs if not path.is_dir()],
        earlier=[path for path in (*images, *summaries) if path not in paths],
        # A GIS would show an earlier map's legend, statistics and pyramids with the new one.
        outdated=[
            Path(f"{path}{ending}") for path in images if path in paths for ending in (".aux.xml", ".ovr")
        ],
    )


def write_predictions(out: Path, table: pd.DataFrame) -> None:
    with prediction_output([out]).draft() as draft:
        write_table(draft.folder / out.name, table)
