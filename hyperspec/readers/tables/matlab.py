"""A MATLAB file: one matrix of spectra, a vector of wavelengths, and any vectors with a value per sample."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hyperspec.arrays import Array
from hyperspec.errors import InputError, listing
from hyperspec.readers.options import ReadOptions
from hyperspec.readers.reading import Reading
from hyperspec.readers.tables.cells import text_columns, tidied
from hyperspec.readers.units import nanometres

_AXIS_NAME = re.compile(r"wave|wv?l|lambda|nm|axis|band", re.IGNORECASE)
_MOST_TRAITS_PER_MATRIX = 50


def read_matlab(path: Path, options: ReadOptions) -> Reading:
    variables = dict(_variables(path))
    matrices = {name: array for name, array in variables.items() if _is_numeric(array) and array.ndim == 2}
    axes = {name: array for name, array in variables.items() if _is_axis(array)}
    axes = {name: array for name, array in axes.items() if _AXIS_NAME.search(name)} or axes
    pairs = [
        (matrix, axis) for matrix in matrices for axis in axes if len(axes[axis]) in matrices[matrix].shape
    ]
    if not pairs:
        found = listing(f"{name} ({' × '.join(map(str, array.shape))})" for name, array in variables.items())
        raise InputError(
            f"{path} needs a matrix of spectra and a vector of wavelengths that is as long as one of its "
            f"sides. It holds: {found or 'nothing readable'}. Save MATLAB tables with writetable instead."
        )
    largest = max(matrices[matrix].size for matrix, _ in pairs)
    pairs = [(matrix, axis) for matrix, axis in pairs if matrices[matrix].size * 20 > largest]
    (matrix, axis), *others = pairs
    if any(other != matrix or not np.array_equal(axes[axis], axes[its]) for other, its in others):
        choices = listing(f"{matrix} with {axis}" for matrix, axis in pairs)
        raise InputError(
            f"{path} can be read in several ways: {choices}. Save one matrix with its wavelengths."
        )
    values = matrices[matrix] if matrices[matrix].shape[1] == len(axes[axis]) else matrices[matrix].T
    if values.shape[0] == values.shape[1] and _roughness(values.T) < _roughness(values):
        values = values.T
    columns = dict(
        _columns({name: variables[name] for name in variables if name not in (matrix, axis)}, len(values))
    )
    rows = list(zip(*columns.values(), strict=True)) if columns else [()] * len(values)
    return Reading(
        np.array(values, dtype=np.float64, order="C"),
        nanometres(axes[axis].astype(np.float64)),
        attributes=tidied(text_columns(list(columns), rows)),
        notes=(f"The spectra are the variable {matrix}, and the wavelengths {axis}.",),
    )


def _variables(path: Path) -> Iterator[tuple[str, Array]]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        stored = loadmat(path)
    except NotImplementedError:
        raise InputError(f"{path} is a v7.3 file. In MATLAB, save it again with: save(file, '-v7')") from None
    except (MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error):
        raise InputError(f"{path} is damaged, or is no MATLAB file. Save it again.") from None
    for name, value in stored.items():
        if not name.startswith("__"):
            yield from _flattened(name, value)


def _flattened(name: str, value: object) -> Iterator[tuple[str, Array]]:
    """The arrays inside structs and cells, under names such as `leaves.spectra`."""
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(f"{name}.{field}", value[field])
    elif value.dtype != object:
        yield name, np.atleast_1d(value.squeeze())
    elif value.size > 1 and all(isinstance(item, np.ndarray) and item.size <= 1 for item in value.flat):
        yield name, np.array([_text(item.item()) if item.size else "" for item in value.flat])
    else:
        for position, item in enumerate(value.flat, 1):
            yield from _flattened(name if value.size == 1 else f"{name}{{{position}}}", item)


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "fiu"


def _is_axis(array: Array) -> bool:
    if not _is_numeric(array) or array.ndim != 1 or len(array) < 3:
        return False
    counts_bands = array[0] == 1 and array[1] == 2
    rising = (np.diff(array.astype(np.float64)) > 0).mean()
    return not counts_bands and bool(
        nanometres(array.astype(np.float64)).min() >= 150 and not 0.1 < rising < 0.9
    )


def _roughness(values: Array) -> float:
    return float(np.nansum(np.abs(np.diff(values.astype(np.float64), axis=1))))


def _columns(variables: dict[str, Array], samples: int) -> Iterator[tuple[str, list[str]]]:
    for name, array in variables.items():
        if samples not in array.shape or array.ndim > 2 or array.size > samples * _MOST_TRAITS_PER_MATRIX:
            continue
        table = (array if len(array) == samples else array.T).reshape(samples, -1)
        short = name.rpartition(".")[2]
        title = short if sum(other.rpartition(".")[2] == short for other in variables) == 1 else name
        for position, cells in enumerate(table.T.tolist(), 1):
            yield title if array.ndim == 1 else f"{title}_{position}", list(map(_text, cells))


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
