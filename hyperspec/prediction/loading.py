"""A MODEL argument, of whichever kind, as a model in memory."""

from hyperspec.errors import InputError
from hyperspec.prediction.application import Place
from hyperspec.prediction.model import TrainedModel
from hyperspec.prediction.model_file import read_model
from hyperspec.progress import Observer
from hyperspec.runfolder.run import Run, load_run
from hyperspec.storage.paths import user_path


def load_model(
    model: TrainedModel | Run | Place,
    *,
    cell: str | None = None,
    target: str | None = None,
    refit: bool = False,
    target_scale: str | None = None,
    vector_norm: str | None = None,
    intervals: bool = True,
    described: bool = True,
    jobs: int | None = None,
    cache_dir: Place | None = None,
    observer: Observer | None = None,
) -> TrainedModel:
    """From a run or its folder, a `.hsmodel` file, or a CSV of coefficients. See `Run.model` for a run."""
    if isinstance(model, TrainedModel):
        return model.of_target(target)
    if not isinstance(model, Run) and not (path := user_path(model)).is_dir() and path.suffix:
        if cell or refit:
            raise InputError(f"--cell and --refit need a run folder, and {path} holds a finished model.")
        return TrainedModel(read_model(path), (path,)).of_target(target)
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
