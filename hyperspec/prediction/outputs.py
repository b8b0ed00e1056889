"""Where predictions may be written."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from hyperspec.errors import InputError
from hyperspec.output import Output
from hyperspec.readers.gdal import opened
from hyperspec.readers.raster import GEOTIFF_SUFFIXES
from hyperspec.runfolder.tables import write_table

SOFTWARE = "hyperspec predict"
"""What a map and its preview name as their maker."""

_HEAD_BYTES = 1 << 16
_OWN_HEADS = re.compile(
    rb'id,predicted(,lower,upper|(,probability_[^,\n]*|,"probability_([^"]|"")*")*),novel\r?\n'
    rb"|(class,code,share|target,mean,min,max),pixels,(area_ha,)?novel_pixels\r?\n"
    rb"|\x89PNG.{0,100}tEXtSoftware\x00" + SOFTWARE.encode(),
    re.DOTALL,
)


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


def require_free(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Only an earlier output is replaced, and not even that where it has since become an input.

    It is known by its content, since a run folder does not say where the study's own files are.
    """
    kept = list(filter(Path.exists, inputs))
    for output in filter(Path.exists, outputs):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Give --out the name of a file.")
        if any(map(output.samefile, kept)):
            raise InputError(f"Writing {output} would overwrite an input. Give --out another name.")
        if output.stat().st_size and not _is_own(output):
            raise InputError(
                f"Writing {output} would overwrite a file that predict did not write, or one that has gained "
                "columns since. Give --out another name, or delete the file."
            )


def _is_own(path: Path) -> bool:
    if path.suffix.lower() in GEOTIFF_SUFFIXES:
        with suppress(InputError), opened(path, side_files=False) as image:
            return bool(image.tags().get("TIFFTAG_SOFTWARE") == SOFTWARE)
        return False
    with path.open("rb") as file:
        return _OWN_HEADS.match(file.read(_HEAD_BYTES)) is not None
