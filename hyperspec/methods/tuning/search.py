"""What searches share. Each is a frozen dataclass of its settings."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from hyperspec.arrays import Floats
from hyperspec.methods.tuning.history import Scoring, SearchHistory
from hyperspec.methods.tuning.space import Space

MOST_POINTS = 100_000

Rounds = Annotated[int, Field(ge=1, le=MOST_POINTS, description="How often the population moves.")]


@dataclass(frozen=True)
class Search:
    title: ClassVar[str]
    reference: ClassVar[str] = ""
    usual_folds: ClassVar[int] = 5
    screens: ClassVar[bool] = False
    """Whether its trials take the model's `screening` settings."""

    def planned(self, space: Space) -> int:
        """The most points that it asks for."""
        raise NotImplementedError

    def explore(self, history: SearchHistory, rng: np.random.Generator) -> Scoring[None]:
        raise NotImplementedError

    def work(self, history: SearchHistory) -> float:
        space, last = history.space, len(history.stages) - 1
        fits = min(
            self.planned(space), (space.size or MOST_POINTS * len(history.stages)) // len(history.stages)
        )
        diagonal = [history.split(space.at([share] * len(space.axes)))[0] for share in (0.1, 0.5, 0.9)]
        return (
            fits * history.folds * sum(history.work(history.point(setting, last)) for setting in diagonal) / 3
        )


@dataclass(frozen=True)
class Population(Search):
    """A search that moves positions about the unit cube, knowing nothing but their errors."""

    def moves(self, dimensions: int, rng: np.random.Generator) -> Generator[Floats, Floats, None]:
        """Yield positions, as rows, and receive their errors. The first are the whole population, round 0."""
        raise NotImplementedError

    def explore(self, history: SearchHistory, rng: np.random.Generator) -> Scoring[None]:
        moves = self.moves(len(history.space.axes), rng)
        positions = next(moves)
        population, asked = len(positions), 0
        while True:
            points = [history.space.at(position) for position in positions.tolist()]
            errors = yield from history.errors(points, asked // population, self.planned(history.space))
            asked += len(points)
            # A failed point counts as the worst of its round, which keeps the moves finite.
            worst = errors[np.isfinite(errors)].max(initial=0)
            try:
                positions = moves.send(np.where(np.isfinite(errors), errors, 2 * worst or 1e100))
            except StopIteration:
                return
