"""Where picks and scores may be written."""

from collections.abc import Sequence
from pathlib import Path

from hyperspec.errors import InputError
from hyperspec.prediction.application import Place
from hyperspec.storage.output import Output
from hyperspec.storage.paths import user_path


def table_output(
    out: Place | None, command: str, inputs: Sequence[Path], beside: Sequence[str] = ()
) -> Output | None:
    """Checked before the work. `beside` are the endings of further files, which follow the table's stem."""
    if out is None:
        return None
    if (path := user_path(out)).suffix.lower() != ".csv":
        raise InputError(f"{command} writes a CSV file: give --out a name that ends in .csv.")
    others = [path.with_name(path.stem + ending) for ending in beside]
    # A folder of scans may well hold its own picks, which are not read as spectra.
    output = Output(path, command, inputs=[one for one in inputs if not one.is_dir()], earlier=others)
    output.check()
    return output
