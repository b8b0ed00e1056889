"""Nyström's method: a kernel on many rows, from its columns at a few of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from hyperspec.arrays import Floats, Ints
from hyperspec.methods.models.kernel_system import KernelSystem
from hyperspec.methods.numerics.blocks import row_blocks

EXACT_ROWS = 2000
FITTING_VALUES = 30_000_000
"""A rows × landmarks matrix of about 240 MB."""

_LANDMARKS = (500, 1500)
_JITTER = 1e-10


def kernel_columns(rows: int, values: int = FITTING_VALUES) -> int:
    """All of a few rows, or as many landmarks as keep a rows × landmarks matrix near so many values."""
    return rows if rows <= EXACT_ROWS else int(np.clip(values // rows, *_LANDMARKS))


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`features` are `kernel[:, rows] @ root - offset`. Their products approximate the centred kernel."""

    rows: Ints
    root: Floats
    offset: Floats
    features: Floats

    @classmethod
    def of(cls, kernel: Callable[[slice, Ints], Floats], size: int, count: int, seed: int) -> Self:
        """`kernel` gives the part of a `size` × `size` matrix at some rows and columns."""
        rows = np.random.default_rng(seed).choice(size, count, replace=False)
        features = np.empty((size, count))
        for block in row_blocks(size, count):
            features[block] = kernel(block, rows)
        among = features[rows]
        among.flat[:: count + 1] += _JITTER * np.trace(among)
        root = lapack.dtrtri(cholesky(among))[0]
        features = blas.dtrmm(1.0, root, features.T, trans_a=True, overwrite_b=True).T
        offset = features.mean(axis=0)
        features -= offset
        return cls(rows, root, offset, features)

    def system(self) -> KernelSystem:
        return KernelSystem.of_features(self.features, factored=True)
