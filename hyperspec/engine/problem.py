"""What one split gives a chain to learn from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.config.digest import digest
from hyperspec.matrix import Columns, Shape

if TYPE_CHECKING:  # A worker runs none of their code, so it stays out of the cache keys.
    from hyperspec.dataset.dataset import Target
    from hyperspec.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class Problem:
    """`y` and `groups` are those of the training rows: no other row's target ever reaches a worker.

    `held` are the test rows followed by the external ones. Only a `traced` problem keeps traces.
    """

    key: str
    seed: tuple[int, int, int]
    train: Ints
    held: Ints
    y: Floats
    groups: Ints | None
    classes: int
    traced: bool

    @classmethod
    def of(cls, data_key: str, seed: int, target: "Target", split: "Split") -> Self:
        held, y = np.r_[split.test, split.external], target.values[split.train]
        groups = (
            None if split.groups is None else np.unique(split.groups[split.train], return_inverse=True)[1]
        )
        seeds, classes = (seed, split.repeat, split.fold), len(target.classes)
        key = digest(data_key, seeds, split.train, held, y, groups, classes)
        return cls(key, seeds, split.train, held, y, groups, classes, traced=seeds[1:] == (1, 1))

    def shape(self, columns: Columns, has_windows: bool) -> Shape:
        units = len(self.train) if self.groups is None else int(self.groups.max()) + 1
        return Shape(len(self.train), units, len(columns), self.classes, columns, has_windows)
