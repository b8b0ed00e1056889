"""The options by which `inspect`, `convert` and `init` take a study's `dataset` keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hyperspec.errors import InputError, SettingError

if TYPE_CHECKING:
    from hyperspec.dataset.section import DatasetSection

DATA_HELP = "A table, an instrument file, a folder of them, or a cube."
Data = Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)]
Id = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column that names the samples.")]
Traits = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of lab values to join by id.")]
IdPattern = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="A regular expression that finds the id in a file name.")
]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="A cube's training areas.")]
Quantity = Annotated[
    str | None, typer.Option(metavar="KIND", help="What the values are: reflectance, absorbance or other.")
]
Scale = Annotated[float | None, typer.Option(metavar="NUMBER", help="What the stored values are divided by.")]
Splice = Annotated[bool, typer.Option("--splice", help="Correct the steps between detectors.")]


@contextmanager
def dataset_section(path: Path, **options: Any) -> Iterator["DatasetSection"]:
    """The options as a `dataset` section. A message about one of its keys gets the option's name."""
    from hyperspec.config.sections import parse_section
    from hyperspec.dataset.section import DatasetSection

    try:
        yield parse_section(DatasetSection, {"path": path, **options})
    except SettingError as error:
        key = str(error.place[0]) if error.place else ""
        place = f"--{key.replace('_', '-')}" if key in options else str(path)
        raise InputError(str(error) if str(error).startswith(place) else f"{place}: {error}") from None
