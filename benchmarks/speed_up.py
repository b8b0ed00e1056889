"""`python -m benchmarks.speed_up [KEY=VALUE ...]`: an estimate of the 52-cell study on many cores.

The study runs once on one core, and each job's length is measured. The real scheduler then replays the
jobs on a simulated clock, on which the main process spends its measured time on each job, one at a time.
"""

import heapq
import pickle
import sys
import time
from concurrent.futures import Future
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.timing import ROOT
from hyperspec.config.study import read_study
from hyperspec.config.study_file import parse_assignments
from hyperspec.engine import schedule
from hyperspec.engine.cache import Cache
from hyperspec.engine.outcomes import Outcomes
from hyperspec.engine.worker import Attempt, Job, Worker
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.study.experiment import Experiment

# A task's round trip through a Dask scheduler; its documentation gives 200 µs to 1 ms, and this is cautious.
TRIP_SECONDS = 0.005


class Replay:
    def __init__(self, workers: int, worker: Worker, answers: dict, overhead: float) -> None:
        self.workers, self.worker, self.answers, self.overhead = workers, worker, answers, overhead
        self.now, self.ends, self.numbers = 0.0, [], count()

    def capacity(self) -> int:
        return self.workers

    def answer(self, job: Job):
        piece = repr(job.action.piece) if isinstance(job.action, Attempt) else None
        key = job.input_key, repr(job.method), job.method.random_state, piece
        if key not in self.answers:
            (self.answers[key],) = self.worker.perform([job])
        return self.answers[key]

    def submit(self, jobs: list[Job]) -> Future:
        pickle.dumps(jobs)
        future, answers = Future(), [self.answer(job) for job in jobs]
        future.set_result(answers)
        self.now += self.overhead * len(jobs)
        end = self.now + TRIP_SECONDS + sum(answer.seconds for answer in answers)
        heapq.heappush(self.ends, (end, next(self.numbers), future))
        return future

    def wait(self, *_: object) -> SimpleNamespace:
        end, _, future = heapq.heappop(self.ends)
        self.now = max(self.now, end)
        return SimpleNamespace(done=[future])


def main() -> None:
    study, answers = read_study(ROOT / "configs" / "apple_lcc.yaml", parse_assignments(sys.argv[1:])), {}

    def replayed(workers: int, overhead: float) -> tuple[float, float]:
        experiment = Experiment.of(study)
        plan, start = experiment.plan, time.perf_counter()
        backend = Replay(workers, Worker(experiment.dataset.spectra.matrix()), answers, overhead)
        with patch.object(schedule, "wait", backend.wait), one_thread():
            schedule.Schedule(list(plan.fits.values()), Outcomes(), (), Cache(None)).run(
                backend, lambda: None
            )
        return backend.now, time.perf_counter() - start

    replayed(1, 0)
    overhead = replayed(1, 0)[1] / len(answers)
    serial, lengths = replayed(1, overhead)[0], sorted(answer.seconds for answer in answers.values())
    print(
        f"{len(lengths):,} jobs, {serial:.0f} s in all; "
        f"median {lengths[len(lengths) // 2]:.2f} s, longest {lengths[-1]:.1f} s."
    )
    print(f"Overhead {overhead * 1e3:.1f} ms a job. Critical path {replayed(10**6, 0)[0]:.1f} s.")
    print(
        ", ".join(
            f"{cores:,} cores: {serial / replayed(cores, overhead)[0]:.1f}×" for cores in (2, 16, 128, 1000)
        )
    )


if __name__ == "__main__":
    main()
