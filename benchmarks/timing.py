"""Times two ways of doing one job, in turns, and checks that they agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"

_SECONDS_PER_SIDE = 1.0
_MOST_TURNS = 15


@dataclass(frozen=True)
class Row:
    """One line of the printed table. `met` is None where there is no target."""

    job: str
    input: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool | None
    agreement: str


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest of several calls; a call of over five seconds is made once."""
    first, result = timed(call)
    turns = 0 if first > 5 else min(_MOST_TURNS, max(1, int(_SECONDS_PER_SIDE / first)))
    return min([first, *(timed(call)[0] for _ in range(turns))]), result


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def compare(
    job: str,
    input: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    agreement: Callable[[Any, Any], str],
    target: float | None = None,
    peer_share: float = 1.0,
) -> Row:
    """Ours against the fastest peer. `agreement` gets both results and says how close they are.

    A peer too slow for the whole input does `peer_share` of it, and its time is scaled up.
    """
    ours()
    our_time, our_result = best_time(ours)
    timings = {name: best_time(call) for name, call in peers.items()}
    name = min(timings, key=lambda peer: timings[peer][0])
    peer_time = timings[name][0] / peer_share
    ratio = peer_time / our_time
    scaled = "" if peer_share == 1 else f", scaled from {peer_share:.1%} of the work"
    return Row(
        job,
        input,
        duration(our_time),
        f"{name}: {duration(peer_time)}{scaled}",
        f"{ratio:,.1f}×" if ratio >= 1 else f"{ratio:.2f}×",
        "" if target is None else f"≥ {target:.3g}×",
        None if target is None else ratio >= target,
        agreement(our_result, timings[name][1]),
    )
