from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from hyperspec.methods.tuning.history import Scoring, SearchHistory, Setting
from hyperspec.methods.tuning.search import Search
from hyperspec.methods.tuning.space import Space

_USUAL_BUDGET = 8.0
_LEAST_USUAL_WORK = 1.0
_GIVEN_BACK = 1.25
_MOST_ROUNDS = 100
_FIRST_SHARE = 1 / 7
_FIRST_STRIDE, _LAST_STRIDE = 1 / 4, 1 / 64
_COSTLY = 3.0
_DEARER_AT_MOST = 2.5
_MARGIN = 0.09
_FLAT = 0.003
_STILL_FALLING = 0.01
_OUTSIDERS = 8
_STAGES_LISTED = 20


@dataclass(frozen=True)
class Race(Search):
    """Spend a budget of work where it pays. It is not exhaustive.

    It starts at the cheap end of each parameter that sets the cost, in the middle of the others, and with
    few trees. The leader's neighbours then challenge it one fold at a time, cheapest first, and drop out
    once they are clearly behind. Trees are added only while the error still falls, and a dearer setting is
    tried only next to the leader. What is left of the budget goes to random points that cost no more.
    """

    title = "a racing search, which is not exhaustive"
    usual_folds = 3
    screens = True

    budget: Annotated[
        float | None,
        Field(
            gt=0,
            le=1e6,
            description="The work to spend, in fits of the model as it is given, on all training rows. "
            "Null is 8, more for a model that fits in a moment, and less where trials are screened.",
        ),
    ] = None

    def planned(self, space: Space) -> int:
        return _MOST_ROUNDS * max(2 * len(space.axes) + 1, _OUTSIDERS) * (_STAGES_LISTED + 1)

    def work(self, history: SearchHistory) -> float:
        if self.budget:
            return self.budget * history.plain_work
        # Screening is there to save time. A little is given back, since a tree's fixed cost does not shrink.
        share = history.screened_work / history.plain_work if history.plain_work else 1.0
        return min(1.0, _GIVEN_BACK * share) * max(_USUAL_BUDGET * history.plain_work, _LEAST_USUAL_WORK)

    def explore(self, history: SearchHistory, rng: np.random.Generator) -> Scoring[None]:
        return _Course(history, rng, self.work(history)).run()


@dataclass(frozen=True)
class _Runner:
    position: tuple[float, ...]
    setting: Setting
    last_stage: int


class _Course:
    def __init__(self, history: SearchHistory, rng: np.random.Generator, budget: float) -> None:
        self.history, self.rng, self.budget = history, rng, budget
        self.free_axes = [at for at in range(len(history.space.axes)) if at != history.staged]
        self.entered: set[Setting] = set()

    def run(self) -> Scoring[None]:
        leader = self._starter()
        yield from self._heat([leader], None, 0)
        stride = _FIRST_STRIDE
        for number in range(1, _MOST_ROUNDS):
            field = self._affordable(self._longer(leader))
            while not field and stride >= _LAST_STRIDE:
                field = self._affordable(self._new(self._neighbours(leader, stride)))
                stride = stride if field else stride / 2
            field = field or self._affordable(self._outsiders(leader))
            if not field:
                return
            finishers = yield from self._heat(field, leader, number)
            # A longer run of the leader ties with it, and must take its place.
            leader = min(
                [leader, *finishers], key=lambda r: (self._error(r, self.history.folds), -r.last_stage)
            )

    def _heat(self, field: list[_Runner], leader: _Runner | None, number: int) -> Scoring[list[_Runner]]:
        """Score fold by fold, and give those who finish. The margin shrinks as folds run out."""
        history, running = self.history, field
        self.entered.update(runner.setting for runner in field)
        if leader is None or all(runner.setting == leader.setting for runner in field):
            # Nobody can drop out, so no fold need wait for another.
            yield from history.score({one.setting: one.last_stage for one in field}, range(history.folds))
        for fold in range(history.folds):
            yield from history.score({runner.setting: runner.last_stage for runner in running}, [fold])
            self.budget -= sum(map(self._cost, running)) / history.folds
            if leader and fold + 1 < history.folds:
                bar = self._error(leader, fold + 1) * (1 + _MARGIN * (1 - (fold + 1) / history.folds))
                running = [runner for runner in running if self._error(runner, fold + 1) <= bar]
        points = (
            history.point(runner.setting, stage)
            for runner in field
            for stage in self._listed_stages(runner, history.folds if runner in running else 1)
        )
        history.enter(points, number)
        return running

    def _listed_stages(self, runner: _Runner, folds: int) -> list[int]:
        spread = np.linspace(0, runner.last_stage, _STAGES_LISTED).round().astype(int).tolist()
        return sorted({*spread, int(self.history.curve(runner.setting, folds).argmin())})

    def _error(self, runner: _Runner, folds: int) -> float:
        return float(self.history.curve(runner.setting, folds).min())

    def _cost(self, runner: _Runner) -> float:
        return self.history.folds * self.history.work(self.history.point(runner.setting, runner.last_stage))

    def _at(self, position: tuple[float, ...], last_stage: int = 0) -> _Runner:
        return _Runner(position, self.history.split(self.history.space.at(position))[0], last_stage)

    def _stage_for(self, count: float) -> int:
        return min(int(np.searchsorted(self.history.stages, count)), len(self.history.stages) - 1)

    def _starter(self) -> _Runner:
        position = (0.5,) * len(self.history.space.axes)
        for at in self.free_axes:
            cheap, dear = sorted((self._at(_moved(position, at, end)) for end in (0.0, 1.0)), key=self._cost)
            if self._cost(dear) > _COSTLY * self._cost(cheap):
                position = cheap.position
        starter = self._at(position)
        for stage in self._spread_stages():
            if self._cost(replace(starter, last_stage=stage)) <= _FIRST_SHARE * self.budget:
                starter = replace(starter, last_stage=stage)
        return starter

    def _spread_stages(self) -> list[int]:
        return sorted({round(count) - 1 for count in np.geomspace(1, len(self.history.stages), 50)})

    def _longer(self, leader: _Runner) -> list[_Runner]:
        """The leader with twice the trees, if their last third still helped."""
        curve, count = (
            self.history.curve(leader.setting, self.history.folds),
            self.history.stages[leader.last_stage],
        )
        earlier = curve[: min(self._stage_for(count * 2 / 3) + 1, leader.last_stage)].min(initial=np.inf)
        if leader.last_stage + 1 == len(self.history.stages) or curve.min() >= earlier * (1 - _STILL_FALLING):
            return []
        return [replace(leader, last_stage=self._stage_for(2 * count))]

    def _rival(self, leader: _Runner, position: tuple[float, ...]) -> _Runner:
        """It stops early: once, at its own pace, it has gone a little past where the leader levelled off."""
        history, rival = self.history, self._at(position)
        curve = history.curve(leader.setting, history.folds)
        level = history.stages[int(np.argmax(curve <= curve.min() * (1 + _FLAT)))]
        slower = history.pace(history.point(leader.setting, 0)) / history.pace(
            history.point(rival.setting, 0)
        )
        return replace(rival, last_stage=self._stage_for(1.2 * level * slower))

    def _neighbours(self, leader: _Runner, stride: float) -> Iterator[_Runner]:
        for at in self.free_axes:
            notch = 1 / (self.history.space.axes[at].count or np.inf)
            here = leader.position[at]
            for sign in (-1, 1):
                step = max(stride, notch)
                while step > max(notch, _LAST_STRIDE) and self._too_dear(leader, at, here + sign * step):
                    step = max(step / 2, notch)
                yield self._rival(leader, _moved(leader.position, at, here + sign * step * (1 + 1e-9)))

    def _too_dear(self, leader: _Runner, at: int, share: float) -> bool:
        there = self._at(_moved(leader.position, at, share), leader.last_stage)
        return self._cost(there) > _DEARER_AT_MOST * self._cost(leader)

    def _outsiders(self, leader: _Runner) -> list[_Runner]:
        draws = self.rng.random((10 * _OUTSIDERS, len(leader.position))).tolist()
        cheap = (
            self._rival(leader, tuple(position))
            for position in draws
            if self._cost(self._at(tuple(position), leader.last_stage)) <= 1.2 * self._cost(leader)
        )
        return self._new(cheap)[:_OUTSIDERS]

    def _new(self, runners: Iterator[_Runner]) -> list[_Runner]:
        return [runner for runner in runners if runner.setting not in self.entered]

    def _affordable(self, candidates: list[_Runner]) -> list[_Runner]:
        """Cheapest first, as many as could all finish within the budget."""
        field: dict[Setting, _Runner] = {}
        left = self.budget
        for runner in sorted(candidates, key=self._cost):
            if runner.setting not in field and self._cost(runner) <= left:
                field[runner.setting] = runner
                left -= self._cost(runner)
        return list(field.values())


def _moved(position: tuple[float, ...], at: int, share: float) -> tuple[float, ...]:
    return (*position[:at], min(max(share, 0.0), 1.0), *position[at + 1 :])
