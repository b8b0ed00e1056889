"""A study from its file to its run folder."""

import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hyperspec.config.grid import Cell
from hyperspec.config.study import Study, read_study
from hyperspec.dataset.stored import store_dataset
from hyperspec.engine.cache import Cache, cache_directory
from hyperspec.engine.executor import Executor, Resources, chain_of
from hyperspec.evaluation.ranking import ranked
from hyperspec.runfolder.claim import claimed, require_free, write_manifest
from hyperspec.runfolder.manifest import Failure, Manifest
from hyperspec.runfolder.run import Run, load_run
from hyperspec.runfolder.tables import write_table
from hyperspec.runfolder.views import write_views
from hyperspec.storage.paths import user_path
from hyperspec.study.controls import Control, plan_baselines, plan_reruns
from hyperspec.study.experiment import Experiment
from hyperspec.study.provenance import STORED_SPECTRA, starting_manifest, stored_config
from hyperspec.study.results import metrics_table, write_tables
from hyperspec.study.validation import Validation
from hyperspec.study.views import view_from, viewpoints

_MOST_MAPS = 12

Rankings = dict[str, list[tuple[Cell, Validation]]]


def run(
    study: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cache_dir: str | PathLike[str] | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Run:
    """Run a study file, or the same as a dict, and give the finished run.

    The keywords are the options of `hyperspec run`; `overrides` maps the dotted keys of `--set` to values.
    Bad input raises `InputError`. A failed cell does not: it is listed in `run.cells`.
    """
    resources = Resources(Cache(cache_directory(cache_dir) if cache else None), jobs, scheduler)
    return run_study(read_study(study, (overrides or {}).items()), Path(out) if out else None, resources)


def run_study(study: Study, out: Path | None, resources: Resources) -> Run:
    start = time.perf_counter()
    if out:
        out = user_path(out)
        require_free(out)
    experiment = Experiment.of(study)
    manifest = starting_manifest(experiment)
    config = stored_config(experiment, manifest)
    with (
        Executor(experiment.dataset.spectra.matrix(), resources) as executor,
        claimed(out, manifest) as output,
        output.draft() as draft,
    ):
        experiment.use_mapped(executor.matrix)
        (draft.folder / "config.yaml").write_bytes(config)
        _fill(draft.folder, experiment, executor, manifest)
        manifest.notes += filter(None, [resources.cache.trouble])
        manifest.timings = executor.timings.model_copy(update={"seconds": time.perf_counter() - start})
        manifest.state = "finished"
        write_manifest(draft.folder, manifest)
    return load_run(output.path.parent)


def _fill(folder: Path, experiment: Experiment, executor: Executor, manifest: Manifest) -> None:
    store_dataset(experiment.dataset, folder / STORED_SPECTRA)
    controls = plan_baselines(experiment)
    executor.execute(experiment.planner.plan, "Fitting")
    metrics = metrics_table(experiment)
    write_table(folder / "metrics.csv", metrics)
    rankings: Rankings = {}
    for target, trials in experiment.trials.items():
        by_name = {cell.name: (cell, trial) for cell, trial in trials.items()}
        rankings[target] = [by_name[name] for name in ranked(metrics[metrics["target"] == target])["cell"]]
        manifest.failed += [
            Failure(target=target, cell=name, reason=trial.failure)
            for name, (_, trial) in by_name.items()
            if trial.failure
        ]
        if rankings[target]:
            reruns, notes = plan_reruns(experiment, *rankings[target][0], executor)
            controls += reruns
            manifest.notes += notes
    executor.execute(experiment.planner.plan, "Controls")
    manifest.notes += _failed_controls(controls)
    write_tables(folder, experiment, controls)
    _write_pictures(folder, experiment, rankings, executor)


def _failed_controls(controls: list[Control]) -> list[str]:
    failed = (f"The control {c.name} failed. {c.trial.failure}" for c in controls if c.trial.failure)
    return list(dict.fromkeys(failed))


def _write_pictures(folder: Path, experiment: Experiment, rankings: Rankings, executor: Executor) -> None:
    """What a report will draw but cannot compute, since it never fits."""
    cells = list(experiment.study.grid.cells)
    points = [point for ranking in rankings.values() for point in viewpoints(ranking, cells)]
    has_scene = experiment.study.dataset.labels is not None
    mapped = {
        (target, cell.name): trial.fits[0]
        for target, ranking in rankings.items()
        for cell, trial in ranking[: _MOST_MAPS if has_scene else 0]
    }
    executor.execute(
        experiment.planner.plan, "Figures", [*filter(None, (p.fit for p in points)), *mapped.values()]
    )
    write_views(folder, [view_from(point, executor.matrix) for point in points])
    if mapped:
        from hyperspec.study.scene import write_scene_maps

        chains = {place: chain_of(fit) for place, fit in mapped.items()}
        best = {target: ranking[0][0].name for target, ranking in rankings.items() if ranking}
        write_scene_maps(folder, experiment.study.dataset, experiment.dataset, chains, best)
