"""What a search has scored so far, so that nothing is fitted twice. It sees errors and never data."""

from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from hyperspec.arrays import Floats
from hyperspec.errors import InputError
from hyperspec.methods.protocol.record import Trace
from hyperspec.methods.tuning.space import Point, Space

Setting: TypeAlias = tuple[Any, ...]
"""A point with None for its stage: all such points come from one fit."""


@dataclass(frozen=True)
class Trial:
    """One fit. It scores the point, and all smaller stages of it, on one fold."""

    point: Point
    fold: int


@dataclass(frozen=True, eq=False)
class TrialScore:
    """For each stage, the sum of squared errors or the number of wrong classes over `rows` rows."""

    losses: Floats
    rows: int
    failure: str = ""


Result = TypeVar("Result")
Scoring: TypeAlias = Generator[list[Trial], list[TrialScore], Result]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The points in the order tried, and which of them won."""

    points: list[Point]
    errors: Floats
    folds_scored: list[int]
    rounds: list[int]
    best: int

    def trace(self, space: Space, shown: Callable[[Any], Any]) -> Trace:
        columns = {}
        for name, values in zip(space.names, zip(*self.points, strict=True), strict=True):
            columns[name] = np.array([shown(value) for value in values])
        return {
            **columns,
            "error": np.where(np.isfinite(self.errors), self.errors, np.nan),
            "folds_scored": np.array(self.folds_scored),
            "round": np.array(self.rounds),
            "chosen": np.arange(len(self.points)) == self.best,
        }


@dataclass(eq=False)
class SearchHistory:
    """`stages` are the ascending values of the axis `staged`; without such an axis there is one stage.

    `work` is that of a trial, `pace` as in `TuningHooks`, and `plain_work` that of the model as given.
    `screened_work` is the last under the settings on which trials are screened.
    """

    space: Space
    staged: int | None
    stages: Sequence[int]
    folds: int
    classifies: bool
    work: Callable[[Point], float]
    pace: Callable[[Point], float]
    plain_work: float
    screened_work: float
    _scores: dict[Setting, dict[int, TrialScore]] = field(default_factory=dict)
    _round_of: dict[Point, int] = field(default_factory=dict)

    def split(self, point: Point) -> tuple[Setting, int]:
        """The setting, and the stage as a position in `stages`."""
        if self.staged is None:
            return point, 0
        setting = (*point[: self.staged], None, *point[self.staged + 1 :])
        return setting, bisect_left(self.stages, point[self.staged])

    def point(self, setting: Setting, stage: int) -> Point:
        if self.staged is None:
            return setting
        return (*setting[: self.staged], self.stages[stage], *setting[self.staged + 1 :])

    def _reached(self, setting: Setting, fold: int) -> int:
        score = self._scores.get(setting, {}).get(fold)
        return -1 if score is None else len(score.losses) - 1

    def score(self, last_stages: Mapping[Setting, int], folds: Iterable[int]) -> Scoring[None]:
        """Have each setting scored on these folds up to its last stage, unless it has been."""
        missing = [
            (setting, Trial(self.point(setting, stage), fold))
            for fold in folds
            for setting, stage in last_stages.items()
            if self._reached(setting, fold) < stage
        ]
        if missing:
            scores = yield [trial for _, trial in missing]
            for (setting, trial), score in zip(missing, scores, strict=True):
                self._scores.setdefault(setting, {})[trial.fold] = score

    def _error(self, loss: Any, rows: int) -> Any:
        return loss / rows if self.classifies else (loss / rows) ** 0.5

    def curve(self, setting: Setting, folds: int) -> Floats:
        """The error at each stage that the first `folds` folds have all reached."""
        scores = [self._scores[setting][fold] for fold in range(folds)]
        stages = min(len(score.losses) for score in scores)
        loss = sum(score.losses[:stages] for score in scores)
        return np.asarray(self._error(loss, sum(score.rows for score in scores)))

    def _standing(self, point: Point) -> tuple[float, int]:
        """The error over the folds that have scored this point, and their number."""
        setting, stage = self.split(point)
        scores = [score for score in self._scores[setting].values() if stage < len(score.losses)]
        loss = sum(float(score.losses[stage]) for score in scores)
        return self._error(loss, sum(score.rows for score in scores)), len(scores)

    def enter(self, points: Iterable[Point], number: int) -> None:
        """Count these scored points as tried in the round of that number."""
        for point in points:
            self._round_of.setdefault(point, number)

    def errors(self, points: Sequence[Point], number: int = 1, planned: int = 0) -> Scoring[Floats]:
        """Score a round on all folds, for a search that will ask for `planned` points in all."""
        others = Space((), tuple(axis for at, axis in enumerate(self.space.axes) if at != self.staged)).size
        # Settings that are bound to come up again are fitted to the last stage at once.
        least = len(self.stages) - 1 if others and others <= planned else 0
        last_stages: dict[Setting, int] = {}
        for setting, stage in map(self.split, points):
            last_stages[setting] = max(stage, last_stages.get(setting, least))
        yield from self.score(last_stages, range(self.folds))
        self.enter(points, number)
        return np.array([self._standing(point)[0] for point in points])

    def outcome(self) -> SearchResult:
        """Only a point that all folds have scored can win; of equals, the first tried does."""
        errors, folds = map(np.array, zip(*map(self._standing, self._round_of), strict=True))
        eligible = np.where(folds == self.folds, errors, np.inf)
        if not np.isfinite(eligible.min()):
            reasons = (score.failure for scores in self._scores.values() for score in scores.values())
            reason = next(filter(None, reasons), "The estimates are not finite.")
            raise InputError(f"Every point of the search failed. {reason}")
        rounds = list(self._round_of.values())
        return SearchResult(list(self._round_of), errors, folds.tolist(), rounds, int(eligible.argmin()))
