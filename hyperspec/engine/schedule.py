"""Runs the fits of a plan on a back end: each after its parent, and the longest paths first."""

import heapq
import pickle
import time
from collections.abc import Callable, Collection, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from hyperspec.config.digest import digest
from hyperspec.engine.backends.backend import Answers, Backend
from hyperspec.engine.cache import Cache
from hyperspec.engine.plan import Fit, Plan
from hyperspec.engine.worker import Attempt, Conclude, Done, Failed, Job, Learn
from hyperspec.errors import InputError
from hyperspec.methods.protocol.divisible import DivisibleModel

_BATCH_WORK = 0.05
_BATCH_JOBS = 64
_POLL_SECONDS = 0.2
WORKER_DIED = "The worker process died twice on this fit, from a crash in a library or for lack of memory."


def pickle_key(fit: Fit) -> str:
    return f"{fit.key}-step"


@dataclass(eq=False)
class _Search:
    """A divisible fit between two of its rounds."""

    method: DivisibleModel
    rounds: Generator[list[Any], list[Any], Any]
    results: list[Any] = field(default_factory=list)
    missing: int = 0


@dataclass(eq=False)
class _Task:
    fit: Fit
    action: Learn | Attempt | Conclude
    work: float
    slot: int = 0
    deaths: int = 0


class Schedule:
    def __init__(self, plan: Plan, pending: list[Fit], kept: Collection[Fit], cache: Cache) -> None:
        self._plan, self._kept, self._cache = plan, kept, cache
        self._work_left = {fit: fit.work for fit in pending}
        self._path_work: dict[Fit, float] = {}
        for fit in reversed(pending):
            self._path_work[fit] = fit.work + max(
                (self._path_work.get(c, 0.0) for c in fit.children), default=0.0
            )
        self._ready: list[tuple[float, int, _Task]] = []
        self._arrival = count()
        self._searches: dict[Fit, _Search] = {}
        self._running: dict[Future[Answers], list[_Task]] = {}
        self.work_done = 0.0
        self.fit_seconds = 0.0
        self.most_at_once = 0
        for fit in [fit for fit in pending if fit.parent not in self._work_left]:
            self._begin(fit)

    @property
    def unfinished(self) -> int:
        return len(self._work_left)

    def running(self) -> list[Fit]:
        return [tasks[0].fit for tasks in self._running.values()]

    def run(self, backend: Backend, on_change: Callable[[], None]) -> None:
        self._feed(backend)
        while self._ready or self._running:
            on_change()
            if not self._running:
                time.sleep(_POLL_SECONDS)
            finished = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
            for future in finished:
                self._collect(future, self._running.pop(future))
            self._feed(backend)

    def _feed(self, backend: Backend) -> None:
        while self._ready and len(self._running) < backend.capacity():
            if batch := self._next_batch():
                self._running[backend.submit([self._job(task) for task in batch])] = batch
                self.most_at_once = max(self.most_at_once, len(self._running))

    def _next_batch(self) -> list[_Task]:
        """Small jobs travel together. One that may have killed a worker travels alone."""
        batch: list[_Task] = []
        work = 0.0
        while self._ready and len(batch) < _BATCH_JOBS:
            task = self._ready[0][2]
            if batch and (work + task.work > _BATCH_WORK or task.deaths or batch[0].deaths):
                break
            heapq.heappop(self._ready)
            if task.fit.failure is None:
                batch.append(task)
                work += task.work
        return batch

    def _job(self, task: _Task) -> Job:
        fit = task.fit
        before = tuple(earlier.pickled for earlier in fit.lineage()[:-1] if earlier.pickled)
        input_key = fit.parent.key if fit.parent else fit.problem.key
        return Job(fit.problem, before, input_key, fit.step.build(fit.problem.seed), task.action, fit.code)

    def _queue(self, task: _Task) -> None:
        # A search's own rounds wait for each other, so what is left of it counts, not the one piece.
        urgency = self._path_work[task.fit] - task.fit.work + self._work_left[task.fit]
        heapq.heappush(self._ready, (-urgency, next(self._arrival), task))

    def _begin(self, fit: Fit) -> None:
        if fit.choice is None and issubclass(fit.step.method, DivisibleModel):
            method, shape = fit.step.build(fit.problem.seed), self._plan.input_shape(fit)
            if isinstance(method, DivisibleModel) and method.worth_dividing(shape):
                self._searches[fit] = _Search(method, method.rounds(shape))
                self._next_round(fit, None)
                return
        self._queue(_Task(fit, Learn(fit.choice), fit.work))

    def _next_round(self, fit: Fit, results: Any) -> None:
        search, shape = self._searches[fit], self._plan.input_shape(fit)
        while not search.missing:
            try:
                pieces = search.rounds.send(results)
            except StopIteration as finished:
                del self._searches[fit]
                self._queue(_Task(fit, Conclude(finished.value), _BATCH_WORK))
                return
            except InputError as error:
                self._fail(fit, f"{fit.step.name}: {error}")
                return
            search.results = results = [None] * len(pieces)
            for slot, piece in enumerate(pieces):
                if (stored := self._cache.read(digest(fit.key, piece))) is not None:
                    results[slot] = pickle.loads(stored)
                else:
                    search.missing += 1
                    self._queue(_Task(fit, Attempt(piece), search.method.piece_work(shape, piece), slot))

    def _collect(self, future: Future[Answers], batch: list[_Task]) -> None:
        try:
            answers = future.result()
        except BrokenExecutor:
            for task in (task for task in batch if task.fit.failure is None):
                task.deaths += 1
                if task.deaths == 1:
                    self._queue(task)
                else:
                    self._fail(task.fit, f"{task.fit.step.name}: {WORKER_DIED}")
            return
        for task, answer in zip(batch, answers, strict=True):
            if isinstance(answer, Failed):
                self._fail(task.fit, f"{task.fit.step.name}: {answer.reason}")
            elif task.fit.failure is None:
                self.fit_seconds += answer.seconds
                if isinstance(task.action, Attempt):
                    self._finish_piece(task, task.action.piece, answer)
                else:
                    self._finish(task.fit, answer)

    def _finish_piece(self, task: _Task, piece: Any, answer: Done) -> None:
        self._cache.write(digest(task.fit.key, piece), answer.result)
        counted = min(task.work, self._work_left[task.fit])
        self._work_left[task.fit] -= counted
        self.work_done += counted
        search = self._searches[task.fit]
        search.results[task.slot] = pickle.loads(answer.result)
        search.missing -= 1
        if not search.missing:
            self._next_round(task.fit, search.results)

    def _finish(self, fit: Fit, answer: Done) -> None:
        self._cache.write(pickle_key(fit), answer.pickled or b"")
        self._cache.write(fit.key, answer.result)
        fit.outcome = pickle.loads(answer.result)
        if not fit.is_model or fit in self._kept:
            fit.pickled = answer.pickled
        self.work_done += self._work_left.pop(fit)
        for child in fit.children:
            if child in self._work_left:
                self._begin(child)

    def _fail(self, fit: Fit, reason: str) -> None:
        fit.failure, fit.outcome = fit.failure or reason, None
        self.work_done += self._work_left.pop(fit, 0.0)
        for child in fit.children:
            self._fail(child, reason)
