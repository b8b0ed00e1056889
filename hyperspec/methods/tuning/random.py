from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.methods.tuning.grid import GridSearch
from hyperspec.methods.tuning.history import Scoring, SearchHistory
from hyperspec.methods.tuning.search import MOST_POINTS, Search
from hyperspec.methods.tuning.space import Point, Space

_DRAWS_PER_POINT = 20


@dataclass(frozen=True)
class Random(Search):
    """Try distinct points drawn at random, or all of a space that has no more."""

    title = "random search"
    reference = "Bergstra and Bengio (2012), Journal of Machine Learning Research 13, 281–305"

    points: Annotated[int, Field(ge=1, le=MOST_POINTS, description="How many points to try.")] = 30

    def planned(self, space: Space) -> int:
        return min(self.points, space.size or self.points)

    def explore(self, history: SearchHistory, rng: np.random.Generator) -> Scoring[None]:
        space = history.space
        if self.planned(space) == space.size:
            yield from GridSearch().explore(history, rng)
            return
        drawn: dict[Point, None] = {}
        for _ in range(_DRAWS_PER_POINT * self.points):
            drawn[space.at(rng.random(len(space.axes)).tolist())] = None
            if len(drawn) == self.points:
                break
        yield from history.errors(list(drawn))
