"""Names for the array types that everything passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.str_]
Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view that cannot be written to. Kernels get these, so that each is compiled for one signature."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def at_most(rows: Array, count: int) -> Array:
    """Every nth row, with the smallest n that leaves no more than `count`."""
    return rows[:: -(-len(rows) // count)]
