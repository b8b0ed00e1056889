from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.methods.tuning.history import Scoring, SearchHistory
from hyperspec.methods.tuning.search import MOST_POINTS, Search
from hyperspec.methods.tuning.space import Space


@dataclass(frozen=True)
class GridSearch(Search):
    """Try every point."""

    title = "grid search"

    levels: Annotated[
        int, Field(ge=2, le=MOST_POINTS, description="How many values to take of a range without a step.")
    ] = 7

    def planned(self, space: Space) -> int:
        return prod(axis.count or self.levels for axis in space.axes)

    def explore(self, history: SearchHistory, rng: np.random.Generator) -> Scoring[None]:
        points = list(product(*(axis.levels(self.levels) for axis in history.space.axes)))
        yield from history.errors(points)
