"""A second Python that draws some of the figures on another core. The report is the same without it."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import hyperspec

_PROGRAM = (
    "import gc; gc.disable(); from hyperspec.report.figures import gallery; gc.enable(); gallery.serve()"
)


@dataclass(frozen=True)
class SecondProcess:
    process: "subprocess.Popen[bytes]"
    requests: IO[bytes]
    replies: IO[bytes]

    def answer(self, request: object) -> Any:
        """None if it has ended. The caller then does the work itself, and meets any error there."""
        try:
            self.requests.write(pickle.dumps(request))
            self.requests.flush()
            return pickle.load(self.replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None


@contextmanager
def second_process() -> Iterator[SecondProcess | None]:
    """To be entered before the libraries are imported, so that both processes import them at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # It imports this very package, and with -P nothing from the working directory.
    places = [str(Path(hyperspec.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    process = None
    if cores > 1:
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, places))},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
    if process is None or process.stdin is None or process.stdout is None:
        yield None
        return
    try:
        yield SecondProcess(process, process.stdin, process.stdout)
    finally:
        process.kill()
        process.wait()
        process.stdout.close()
        with suppress(OSError):
            process.stdin.close()
