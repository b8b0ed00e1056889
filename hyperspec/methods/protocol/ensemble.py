"""A cell's fitted chains, cut down to the bands and features that their models use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.matrix import Columns, Matrix, Windows
from hyperspec.methods.features.glcm import NoWindows
from hyperspec.methods.model import Model
from hyperspec.methods.protocol.chain import Chain
from hyperspec.methods.transformer import Narrowed
from hyperspec.spectra import Spectra


@dataclass(frozen=True, eq=False)
class Ensemble:
    """It takes values on `columns`, which are the dataset's bands at `bands`, and windows of `reach`."""

    members: tuple[tuple[Narrowed, Model], ...]
    bands: Ints
    columns: Columns
    reach: int

    @classmethod
    def of(cls, chains: Sequence[Chain], spectra: Spectra) -> Self:
        """`spectra` are those of the dataset on which the chains were fitted."""
        example = spectra.take(np.arange(1)).matrix()
        members = tuple(chain.pruned(example.columns) for chain in chains)
        reach = max(chain.reach() for chain in chains)
        if reach and any(_uses_windows(*member, example) for member in members):
            return cls(members, np.arange(len(example.columns)), example.columns, reach)
        bands = np.unique(np.concatenate([narrowed.inputs for narrowed, _ in members]))
        return cls(members, bands, example.columns.take(bands), 0)

    def features(self, values: Floats, windows: Windows | None, member: int = 0) -> Matrix:
        with np.errstate(all="ignore"):
            return self.members[member][0].among(self.bands).apply(Matrix(values, self.columns, windows))

    def estimates(self, values: Floats, windows: Windows | None = None) -> Floats:
        """Models × rows, and × classes for probabilities. NaN where a row's features are undefined."""
        return np.stack(
            [
                _estimate(model, self.features(values, windows, at))
                for at, (_, model) in enumerate(self.members)
            ]
        )


def _estimate(model: Model, x: Matrix) -> Floats:
    with np.errstate(all="ignore"):
        defined = np.isfinite(x.values @ np.ones(len(x.columns)))
        estimates = np.full((len(x), model.class_count_) if model.class_count_ else len(x), np.nan)
        if defined.any():
            estimates[defined] = model.estimate(x if defined.all() else x.take(np.flatnonzero(defined)))
    estimates[np.isinf(estimates)] = np.nan
    return estimates


def _uses_windows(narrowed: Narrowed, model: Model, example: Matrix) -> bool:
    """A selector may have dropped every texture; a table will then do, and so will fewer bands."""
    try:
        model.estimate(narrowed.apply(Matrix(example.values, example.columns).keep(narrowed.inputs)))
    except NoWindows:
        return True
    return False
