"""Small studies on simulated leaves, and commands that are watched while they run."""

import os
import signal
import subprocess
import sys
import time

import psutil
import yaml

from tests.support import ROOT, simulated_table

PLUGIN = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests" / "plugin")])}
RESULTS = ("metrics", "predictions", "bands", "fitted", "coefficients", "tuning", "splits", "controls")


def small_study(folder, table=None, dataset=None, **sections):
    """A study as a dict, whose table is written to the folder."""
    path = folder / "leaves.csv"
    (simulated_table() if table is None else table).to_csv(path, index=False)
    return {
        "seed": 1,
        "dataset": {"path": str(path), "target": "trait", **(dataset or {})},
        "split": {"random": {"test": 0.3}},
        "grid": {"model": ["pls"]},
        **sections,
    }


def saved(study, folder):
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(study, sort_keys=False), "utf-8")
    return path


def result_lines(folder):
    """Every number of a run, as text and in no order."""
    return {name: sorted((folder / f"{name}.csv").read_text("utf-8").splitlines()) for name in RESULTS}


def started(*arguments, cwd=None, env=None):
    """The command in a process group of its own, as a shell would start it."""
    # Tests that were started in the background ignore Ctrl-C, and would pass that on to the command.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        cwd=cwd,
        env={**os.environ, **PLUGIN, "PYTHONIOENCODING": "utf-8", **(env or {})},
        start_new_session=True,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
