"""Every command and its Python twin, on simulated inputs of several shapes.

The figure is CPU time with one worker. All share a process, so imports count only where they first occur.
"""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

import hyperspec
from benchmarks.leaves import many_leaves
from benchmarks.timing import Row, duration
from hyperspec.cli.app import app

SCANS_PER_LEAF = 4
OWN_CACHE = "--jobs 1 --cache-dir cache"


def _leaves(season: int, count: int, bands: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lab's columns and the spectra, for several scans of each leaf."""
    spectra, trait = many_leaves(count // SCANS_PER_LEAF, bands, season)
    leaf = np.repeat(np.arange(len(trait)), SCANS_PER_LEAF)
    noise = np.random.default_rng(season).normal(0, 0.002, (count, bands))
    lab = {
        "id": [f"leaf{season}_{number}" for number in leaf],
        "site": [f"Upper field {number % 10}" for number in leaf],
        "date": [f"{season}-06-{number % 28 + 1:02}" for number in leaf],
        "remark": [f"tree {number // 5}, shaded" for number in leaf],
        "trait": trait[leaf].round(2),
    }
    return pd.DataFrame(lab), (spectra.iloc[leaf].reset_index(drop=True) + noise).round(5)


def _table(season: int, count: int, bands: int) -> dict[str, str]:
    pd.concat(_leaves(season, count, bands), axis=1).to_csv(f"{season}.csv", index=False)
    return {"path": f"{season}.csv"}


def _long_table(season: int, count: int, bands: int) -> dict[str, str]:
    lab, spectra = _leaves(season, count, bands)
    wide = pd.concat([lab.assign(id=[f"scan{season}_{row}" for row in range(count)]), spectra], axis=1)
    wide.melt(list(lab), var_name="wavelength", value_name="reflectance").to_csv(f"{season}.csv", index=False)
    return {"path": f"{season}.csv"}


def _folder(season: int, count: int, bands: int, shift: float = 0) -> dict[str, str]:
    lab, spectra = _leaves(season, count, bands)
    lab["id"] = [f"scan{season}_{row}" for row in range(count)]
    lab.to_csv(f"lab{season}.csv", index=False)
    Path(str(season)).mkdir()
    for row, values in enumerate(spectra.to_numpy()):
        pairs = np.c_[spectra.columns.astype(float) + shift * row / count, values]
        lines = "%.4f,%.5f\n" * bands % tuple(pairs.ravel())
        Path(f"{season}/{lab['id'][row]}.csv").write_text(f"wavelength,reflectance\n{lines}")
    return {"path": str(season), "traits": f"lab{season}.csv"}


PARTS: dict[str, tuple[str, Callable[[int], dict[str, str]]]] = {
    "small": ("120 × 151, with text and rescans", partial(_table, count=120, bands=151)),
    "rescans": ("20,000 × 151, with text and rescans", partial(_table, count=20_000, bands=151)),
    "long": ("a long table of 1,000 × 301", partial(_long_table, count=1000, bands=301)),
    "folder": ("500 text files of 301 bands", partial(_folder, count=500, bands=301)),
    "axes": (
        "20 text files, each with its own 301 bands",
        partial(_folder, count=20, bands=301, shift=1.5),
    ),
}


def _command(line: str) -> Callable[[], object]:
    def call() -> None:
        if status := app(line.split(), standalone_mode=False):
            raise RuntimeError(f"hyperspec {line} ended with status {status}.")

    return call


def _jobs(write: Callable[[int], dict[str, str]]) -> Iterator[tuple[str, Callable[[], object]]]:
    """A model is found on one season's leaves, and taken to the next."""
    dataset, later = write(2024), write(2025)
    with_lab, later_with_lab = (" --traits ".join(files.values()) for files in (dataset, later))
    path = later.pop("path")
    grid = {"preprocess": ["snv", "savgol"], "model": "pls"}
    study = {"dataset": dataset | {"target": "trait"}, "split": "kfold", "grid": grid}
    Path("study.yaml").write_text(yaml.safe_dump(study), "utf-8")
    for line in (
        f"inspect {with_lab}",
        f"init {with_lab} --target trait --out first.yaml",
        f"convert {with_lab} --out wide.csv",
        f"run study.yaml --out run {OWN_CACHE}",
        "report run",
        f"export run --out leaf.hsmodel {OWN_CACHE}",
        f"predict leaf.hsmodel {path} --out predicted.csv --interval 0.8",
        f"validate leaf.hsmodel {later_with_lab} --by site --out scores.csv",
        f"pick {path} --count 15 --out picked.csv --model leaf.hsmodel",
        f"update leaf.hsmodel {later_with_lab} --out new.hsmodel",
        "methods",
        "cache info --cache-dir cache",
    ):
        yield line.split()[0], _command(line)
    hyperspec.load_run("run").ranking()[["cell", "rmse"]].to_csv("expected.csv", index=False)
    yield "check", _command("check run expected.csv")
    model = hyperspec.load_model("leaf.hsmodel")
    yield "read_spectra()", lambda: hyperspec.read_spectra(path)
    yield "run(), cached", lambda: hyperspec.run("study.yaml", out="again", jobs=1, cache_dir="cache")
    yield "load_run().ranking()", lambda: hyperspec.load_run("run").ranking()
    yield "predict() from a run", lambda: hyperspec.predict("run", path, jobs=1, cache_dir="cache")
    yield "pick() without a model", lambda: hyperspec.pick(path, 15)
    yield "model.validate()", lambda: model.validate(path, **later)
    yield "model.update()", lambda: model.update(path, **later)


def rows(*parts: str) -> Iterator[Row]:
    for name, write in (PARTS[part] for part in parts or PARTS):
        with TemporaryDirectory() as scratch, chdir(scratch):
            for job, call in _jobs(write):
                start = time.process_time()
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                    call()
                yield Row(job, name, duration(time.process_time() - start), "", "", "", None, "")
