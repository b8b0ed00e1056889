from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats
from hyperspec.methods.tuning.search import MOST_POINTS, Population, Rounds
from hyperspec.methods.tuning.space import Space

_HALF_WIDTH = 5.0


@dataclass(frozen=True)
class Sparrow(Population):
    """The sparrow search algorithm: producers explore, the others follow the best of them, scouts flee.

    Its moves have a fixed size and drift to the origin, so each range is mapped to −5 to 5: the drift then
    leads to the middle of the space and not to a corner. A bird remembers its best position.
    """

    title = "the sparrow search algorithm (SSA)"
    reference = "Xue and Shen (2020), Systems Science & Control Engineering 8, 22–34"

    birds: Annotated[int, Field(ge=3, le=MOST_POINTS, description="The size of the population.")] = 50
    rounds: Rounds = 20
    producers: Annotated[float, Field(gt=0, lt=1, description="The share of birds that lead.")] = 0.3
    scouts: Annotated[float, Field(ge=0, le=1, description="The share of birds that sense danger.")] = 0.1
    alarm: Annotated[
        float, Field(ge=0, le=1, description="Producers take flight when a uniform draw reaches this.")
    ] = 0.8

    def planned(self, space: Space) -> int:
        return self.birds * (self.rounds + 1)

    def moves(self, dimensions: int, rng: np.random.Generator) -> Generator[Floats, Floats, None]:
        birds = rng.uniform(-_HALF_WIDTH, _HALF_WIDTH, (self.birds, dimensions))
        errors = yield _in_cube(birds)
        leading = min(max(1, round(self.producers * self.birds)), self.birds - 1)
        for _ in range(self.rounds):
            order = np.argsort(errors, kind="stable")
            birds, errors = birds[order], errors[order]
            # Scouts move instead of foraging, so that each bird is scored once a round.
            scouts = rng.permutation(self.birds) < round(self.scouts * self.birds)
            fled = _fleeing(birds, errors, rng)
            producers = np.where(
                scouts[:leading, None], fled[:leading], self._producing(birds[:leading], rng)
            )
            producer_errors = yield _in_cube(producers)
            followers = _following(birds, _bounded(producers[producer_errors.argmin()]), rng)
            followers = np.where(scouts[:, None], fled, followers)[leading:]
            new_errors = np.concatenate([producer_errors, (yield _in_cube(followers))])
            moved = _bounded(np.concatenate([producers, followers]))
            birds = np.where((new_errors < errors)[:, None], moved, birds)
            errors = np.minimum(new_errors, errors)

    def _producing(self, birds: Floats, rng: np.random.Generator) -> Floats:
        column = (len(birds), 1)
        if rng.random() >= self.alarm:
            return birds + rng.normal(size=column)
        ranks = np.arange(1, len(birds) + 1)[:, None]
        return np.asarray(birds * np.exp(-ranks / ((1 - rng.random(column)) * self.rounds)))


def _following(birds: Floats, leader: Floats, rng: np.random.Generator) -> Floats:
    """The better half gathers at the best producer; the rest, starving, fly off."""
    ranks = np.arange(1, len(birds) + 1)[:, None]
    beside = leader + (np.abs(birds - leader) * rng.choice([-1, 1], birds.shape)).mean(axis=1, keepdims=True)
    away = rng.normal(size=ranks.shape) * np.exp((birds[-1] - birds) / ranks**2)
    return np.asarray(np.where(ranks > len(birds) / 2, away, beside))


def _fleeing(birds: Floats, errors: Floats, rng: np.random.Generator) -> Floats:
    """Birds at the edge fly to the best; the best sidestep the worst."""
    to_best = birds[0] + rng.normal(size=birds.shape) * np.abs(birds - birds[0])
    # As a share of the worst error, or the step would depend on the target's unit.
    lead = ((errors[-1] - errors) / (errors[-1] or 1.0) + 1e-50)[:, None]
    aside = birds + rng.uniform(-1, 1, (len(birds), 1)) * np.abs(birds - birds[-1]) / lead
    return np.asarray(np.where((errors > errors[0])[:, None], to_best, aside))


def _bounded(birds: Floats) -> Floats:
    return np.clip(birds, -_HALF_WIDTH, _HALF_WIDTH)


def _in_cube(birds: Floats) -> Floats:
    return _bounded(birds) / (2 * _HALF_WIDTH) + 0.5
