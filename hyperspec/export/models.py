"""A run folder as a model in memory."""

from dataclasses import replace

from hyperspec.dataset.section import files_of
from hyperspec.engine.cache import Cache, cache_directory
from hyperspec.engine.executor import Resources
from hyperspec.export.calibration import calibration_of
from hyperspec.export.refit import StoredStudy
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.prediction.model.trained import TrainedModel
from hyperspec.progress import Observer
from hyperspec.runfolder.run import Run
from hyperspec.storage.paths import PathName
from hyperspec.study.remembered import source_of


def model_of(
    run: Run,
    *,
    cell: str | None = None,
    target: str | None = None,
    refit: bool = False,
    intervals: bool = True,
    described: bool = True,
    jobs: int | None = None,
    cache_dir: PathName | None = None,
    observer: Observer | None = None,
) -> TrainedModel:
    """Without `intervals` it may need fewer fits, and unless it is `described` its card lacks the verdict."""
    resources = Resources(Cache(cache_directory(cache_dir)), jobs, None, observer)
    names = [one.name for one in run.manifest.targets] if target is None else [target]
    first, calibrations = StoredStudy.open(run, names[0], resources), []
    for name in names:
        with one_thread():
            found = calibration_of(first.of_target(name), cell or run.best(name), refit, intervals)
        if described:
            caveats = (*found.card.caveats, *_verdict(run, name, found.card.cell))
            found = replace(found, card=replace(found.card, caveats=caveats))
        calibrations.append(found)
    return TrainedModel(tuple(calibrations), tuple(files_of(source_of(run.path, run.manifest))))


def _verdict(run: Run, target: str, cell: str) -> list[str]:
    # A prediction need not wait for the report's modules.
    from hyperspec.report.verdict import verdict

    if run.ranking(target).empty:
        return []
    # A model file is passed on, and so names no sample.
    sentences = replace(verdict(run, target), suspects=()).sentences()
    return sentences if cell == run.best(target) else ["This is not the run's best cell.", *sentences]
