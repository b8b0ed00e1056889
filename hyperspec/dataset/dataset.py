"""The rows, bands and targets of a study, ready to be split."""

from dataclasses import dataclass

import numpy as np

from hyperspec.arrays import Floats, Ints, Texts
from hyperspec.spectra import Spectra


@dataclass(frozen=True, eq=False)
class Target:
    """One value per row of the dataset, NaN where it is missing. For classes, a position in `classes`."""

    name: str
    unit: str
    values: Floats
    classes: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()
    """Each class's code in a cube's labels, where they have codes."""

    @property
    def measured(self) -> Ints:
        """The rows that have a value."""
        return np.flatnonzero(~np.isnan(self.values))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite spectra, each with a value for at least one target.

    Rows with the same entry in `groups` never part: they share the `group` column, an id, a polygon
    or an identical spectrum, or were found to be repeats. It is None where every row stands alone.
    """

    spectra: Spectra
    targets: tuple[Target, ...]
    groups: Texts | None = None
