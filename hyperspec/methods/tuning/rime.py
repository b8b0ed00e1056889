from collections.abc import Generator
from dataclasses import dataclass
from math import cos, floor, pi, sqrt
from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats
from hyperspec.methods.tuning.search import MOST_POINTS, Population, Rounds
from hyperspec.methods.tuning.space import Space


@dataclass(frozen=True)
class Rime(Population):
    """The RIME algorithm: agents settle around the best point, ever more often and ever more closely.

    The angle is 10πt/T, as in its authors' code, and each range is mapped to 0 to 1.
    """

    title = "the RIME algorithm"
    reference = "Su, Zhao, Heidari, Liu, Zhang, Mafarja and Chen (2023), Neurocomputing 532, 183–214"

    agents: Annotated[int, Field(ge=2, le=MOST_POINTS, description="The size of the population.")] = 30
    rounds: Rounds = 30
    w: Annotated[int, Field(ge=1, le=MOST_POINTS, description="In how many steps the moves shrink.")] = 5

    def planned(self, space: Space) -> int:
        return self.agents * (self.rounds + 1)

    def moves(self, dimensions: int, rng: np.random.Generator) -> Generator[Floats, Floats, None]:
        size = (self.agents, dimensions)
        agents = rng.random(size)
        errors = yield agents
        for now in range(1, self.rounds + 1):
            elapsed, best = now / self.rounds, agents[errors.argmin()]
            shrunk = 1 - floor(self.w * elapsed + 0.5) / self.w
            factor = rng.uniform(-1, 1) * cos(10 * pi * elapsed) * shrunk
            soft = np.where(rng.random(size) < sqrt(elapsed), best + factor * rng.random(size), agents)
            punctured = rng.random(size) * np.linalg.norm(errors) < errors[:, None]
            moved = np.clip(np.where(punctured, best, soft), 0, 1)
            new_errors = yield moved
            agents = np.where((new_errors < errors)[:, None], moved, agents)
            errors = np.minimum(new_errors, errors)
