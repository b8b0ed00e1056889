"""A MODEL argument, of whichever kind, as a model in memory."""

from os import PathLike

from hyperspec.errors import InputError
from hyperspec.prediction.model.coefficients import read_equation
from hyperspec.prediction.model.file import SUFFIX, read_model
from hyperspec.prediction.model.trained import TrainedModel
from hyperspec.progress import Observer
from hyperspec.readers.formats import require_path
from hyperspec.runfolder.run import Run, load_run
from hyperspec.storage.paths import PathName, user_path

_SUFFIXES = (SUFFIX, ".csv")


def load_model(
    model: TrainedModel | Run | PathName,
    *,
    cell: str | None = None,
    target: str | None = None,
    refit: bool = False,
    target_scale: str | None = None,
    vector_norm: str | None = None,
    intervals: bool = True,
    described: bool = True,
    jobs: int | None = None,
    cache_dir: PathName | None = None,
    observer: Observer | None = None,
) -> TrainedModel:
    """From a run or its folder, a `.hsmodel` file, or a CSV of coefficients. See `Run.model` for a run."""
    path = user_path(model) if isinstance(model, str | PathLike) else None
    is_file = path is not None and (
        path.is_file() or (not path.is_dir() and path.suffix.lower() in _SUFFIXES)
    )
    is_equation = is_file and path is not None and path.suffix.lower() == ".csv"
    if (target_scale or vector_norm) and not is_equation:
        raise InputError("--target-scale and --vector-norm apply only to a published table of coefficients.")
    if (cell or refit) and (is_file or isinstance(model, TrainedModel)):
        raise InputError(f"--cell and --refit need a run folder, and {model} is a finished model.")
    if isinstance(model, TrainedModel):
        return model.of_target(target)
    if path and is_file:
        require_path(path)
        calibrations = (read_equation(path, target_scale, vector_norm),) if is_equation else read_model(path)
        return TrainedModel(calibrations, (path,)).of_target(target)
    run = model if isinstance(model, Run) else load_run(model)
    found: TrainedModel = run.model(
        cell=cell,
        target=target,
        refit=refit,
        intervals=intervals,
        described=described,
        jobs=jobs,
        cache_dir=cache_dir,
        observer=observer,
    )
    return found
