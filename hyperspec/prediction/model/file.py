"""The `.hsmodel` file. The fields of `ModelFile`, and of the dataclasses within it, are its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperspec.errors import InputError
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.methods.protocol.state import require
from hyperspec.methods.protocol.storing import disclosures, read_stored, write_stored
from hyperspec.prediction.model.calibration import Calibration
from hyperspec.prediction.outputs import only_files
from hyperspec.storage.output import Output

SUFFIX = ".hsmodel"


@dataclass(frozen=True, eq=False)
class ModelFile:
    calibrations: tuple[Calibration, ...]

    def check_state(self) -> None:
        names = {one.target.name for one in self.calibrations}
        require(0 < len(names) == len(self.calibrations), "one model for each target")
        axis = self.calibrations[0].axis
        require(all(np.array_equal(one.axis, axis) for one in self.calibrations), "one set of bands")


def model_output(path: Path, inputs: Sequence[Path] = (), command: str = "export") -> Output:
    if path.suffix.lower() != SUFFIX:
        raise InputError(f"{path} cannot hold a model. Give it a name that ends in {SUFFIX}.")
    return Output(path, command, inputs=only_files(inputs))


def write_model(
    path: Path, calibrations: Sequence[Calibration], inputs: Sequence[Path] = (), command: str = "export"
) -> list[str]:
    """Gives sentences on what the file tells of single training samples."""
    with model_output(path, inputs, command).draft() as draft, one_thread():
        write_stored(draft.folder / path.name, ModelFile(tuple(one.without_rows() for one in calibrations)))
    return disclosures([chain for one in calibrations for chain in one.chains])


def read_model(path: Path) -> tuple[Calibration, ...]:
    return read_stored(path, ModelFile).calibrations
