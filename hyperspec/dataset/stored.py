"""A dataset as a run folder keeps it, in `spectra.npz`."""

from pathlib import Path

import numpy as np

from hyperspec.arrays import Array
from hyperspec.dataset.dataset import Dataset, Target
from hyperspec.errors import InputError
from hyperspec.readers.archive import read_archive, write_archive


def store_dataset(dataset: Dataset, path: Path) -> None:
    targets = dataset.targets
    extras: dict[str, Array] = {
        "targets": np.column_stack([target.values for target in targets]),
        "target_names": np.array([target.name for target in targets], dtype=np.str_),
        "target_units": np.array([target.unit for target in targets], dtype=np.str_),
    }
    for position, target in enumerate(targets):
        extras[f"classes_{position}"] = np.array(target.classes, dtype=np.str_)
    if dataset.groups is not None:
        extras["groups"] = dataset.groups
    write_archive(path, dataset.spectra, extras)


def stored_dataset(path: Path) -> Dataset:
    spectra, extras = read_archive(path)
    if "targets" not in extras:
        raise InputError(f"{path} is not the spectra.npz of a run folder: it has no targets.")
    described = zip(extras["target_names"].tolist(), extras["target_units"].tolist(), strict=True)
    targets = tuple(
        Target(
            name,
            unit,
            extras["targets"][:, position].copy(),
            tuple(extras[f"classes_{position}"].tolist()),
        )
        for position, (name, unit) in enumerate(described)
    )
    return Dataset(spectra, targets, extras.get("groups"))
