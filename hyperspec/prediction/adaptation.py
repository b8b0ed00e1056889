"""A predictor for input on other wavelengths: what interpolation loses is measured, and then made good."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage, sparse

from hyperspec.arrays import Array, Bools, Floats, Ints
from hyperspec.errors import InputError
from hyperspec.evaluation.averaging import joint_prediction
from hyperspec.evaluation.metrics import classification_metrics, confusion_matrix
from hyperspec.evaluation.outliers import fit_outliers
from hyperspec.matrix import Windows
from hyperspec.prediction.bandwidth import Restoration, responses, simulable, spacing
from hyperspec.prediction.conformal import Conformal, Residuals
from hyperspec.prediction.inputs import available, resampling
from hyperspec.prediction.models import Models
from hyperspec.prediction.predictor import Predictor, converted
from hyperspec.spectra import Spectra

_MOST_ROWS = 1000
_FOLDS = 5
# Between bands this much closer than the model's, a straight line loses nothing that the model has seen.
_FINE = 0.51
# R² or kappa between the predictions from the degraded spectra and from the original ones.
_LEAST_AGREEMENT = 0.75
_REMEDY = "Run the study again on spectra with the input's bands, or give --transfer."


@dataclass(frozen=True, eq=False)
class Reference:
    """Spectra like the training spectra, on the training `axis`, with the fold of each.

    Held-out prediction i is of spectrum `tested[i]` by model `testers[i]`, and has row i of `residuals`.
    """

    axis: Floats
    values: Floats
    windows: Windows | None
    folds: Ints
    tested: Ints
    testers: Ints
    residuals: Residuals | None


def adapted(
    predictor: Predictor, models: Models, training: Spectra, path: Path, given: Floats
) -> tuple[Predictor, list[str]]:
    """For the input at `path`, whose wavelengths are `given`. The result may take more bands; and notes."""
    if resampling(given, predictor.wavelengths).weights is None:
        return predictor, []
    return adapted_by(predictor, _reference(models, training, bool(predictor.ensemble.reach)), path, given)


def _reference(models: Models, training: Spectra, textures: bool) -> Reference:
    rng = np.random.default_rng(0)
    held = rng.permutation(np.unique(models.tested))[:_MOST_ROWS]
    others = rng.permutation(np.setdiff1d(models.rows, models.tested))[: _MOST_ROWS - len(held)]
    rows, kept = np.union1d(held, others), np.flatnonzero(np.isin(models.tested, held))
    tested = np.searchsorted(rows, models.tested[kept])
    units = len(rows) + np.arange(len(rows))
    units[tested] = np.unique(models.units[kept], return_inverse=True)[1]
    return Reference(
        training.wavelengths,
        training.values[rows],
        _windows_of(training.windows, rows) if textures else None,
        np.unique(units, return_inverse=True)[1] % _FOLDS,
        tested,
        models.testers[kept],
        models.residuals and models.residuals.take(kept),
    )


def adapted_by(
    predictor: Predictor, reference: Reference, path: Path, given: Floats
) -> tuple[Predictor, list[str]]:
    """The result depends on the input's wavelengths, and on none of its values."""
    axis, needed = reference.axis, predictor.ensemble.bands
    bands = np.searchsorted(axis, predictor.wavelengths)
    coarse = _coarse(axis, given)
    if not coarse[bands].any():
        return predictor, ["The input's finer bands were interpolated to the model's wavelengths."]
    sources, starts = _sources(axis, given, needed) if coarse[needed].any() else (needed, needed)
    if not len(sources):
        raise InputError(f"{path} has too few bands within the training spectra's range. {_REMEDY}")
    bands = np.union1d(bands, np.r_[sources, starts])
    onto = _weights(given, axis[bands])
    simulated = responses(axis, given)
    kinds = [sparse.csr_array(onto @ response) for response in simulated]
    degraded = np.stack([_product(kind, reference.values) for kind in kinds])
    rows = np.arange(len(reference.values))
    outliers = fit_outliers(degraded[rows // _FOLDS % len(kinds), rows])
    # A band simulated between two others averages their noise, which a real one does not.
    noise = float(np.mean(simulated[0].power(2).sum(axis=1)))
    predictor = replace(
        predictor,
        wavelengths=axis[bands],
        used=np.searchsorted(bands, needed),
        outliers=replace(outliers, q_limit=outliers.q_limit / min(noise, 1)),
    )
    if not coarse[needed].any():
        return predictor, []
    original = reference.values.take(needed, axis=1)
    restoration, by_fold = Restoration.fit(
        degraded, original, np.searchsorted(bands, sources), np.searchsorted(bands, starts), reference.folds
    )
    before = _held_out(reference, predictor.ensemble.estimates(original, reference.windows))
    afters = [_held_out(reference, _restored(predictor, reference, kind, by_fold)) for kind in kinds]
    agreement, loss = min(_loss(before, after, len(predictor.target.classes)) for after in afters)
    steps = (np.median(np.diff(nm)) if len(nm) > 1 else 0 for nm in (given, axis))
    grids = "bands about {:.3g} nm apart, and the model other bands {:.3g} nm apart".format(*steps)
    if agreement < _LEAST_AGREEMENT:
        raise InputError(
            f"{path} has {grids}. Too much is lost: on held-out spectra degraded alike, even with a "
            f"correction, {loss}. {_REMEDY}"
        )
    note = (
        f"The input has {grids}, so it was interpolated and corrected. On held-out spectra treated alike, "
        f"{loss}."
    )
    conformal = predictor.conformal
    if conformal and reference.residuals:
        conformal = _widest(reference.residuals, [after - before for after in afters], conformal.level)
        note += " The intervals include that."
    return replace(predictor, restoration=restoration, conformal=conformal), [note]


def _weights(given: Floats, wanted: Floats) -> sparse.csr_array:
    plan = resampling(given, wanted)
    chosen = sparse.eye_array(len(given), format="csr")[plan.positions]
    return chosen if plan.weights is None else sparse.csr_array(plan.weights @ chosen)


def _coarse(axis: Floats, given: Floats) -> Bools:
    """Which bands of the axis lie between input bands that are not much finer."""
    inside = np.flatnonzero(available(given, axis))
    weights = _weights(given, axis[inside])
    spans = np.abs(
        given[weights.indices[weights.indptr[1:] - 1]] - given[weights.indices[weights.indptr[:-1]]]
    )
    coarse = np.zeros(len(axis), dtype=bool)
    coarse[inside] = spans > _FINE * spacing(axis)[inside]
    return coarse


def _sources(axis: Floats, given: Floats, needed: Ints) -> tuple[Ints, Ints]:
    """The bands of the axis that the correction draws on, and that it starts from for each needed band.

    They come from input bands around the needed ones, so that a hole elsewhere costs no prediction. An
    input band that reaches beyond the training spectra cannot be simulated, and its neighbours stand in.
    """
    read = np.isin(np.arange(len(given)), resampling(given, axis[needed]).positions)
    known = simulable(axis, given)
    unread = ~((read | ndimage.binary_dilation(read & ~known, iterations=3)) & known)
    inside = np.flatnonzero(available(given, axis))
    clean = inside[_weights(given, axis[inside]) @ unread.astype(np.float64) == 0]
    if not len(clean):
        return clean, clean

    def nearest(wavelengths: Floats) -> Ints:
        positions = np.interp(wavelengths, axis[clean], np.arange(len(clean)))
        return np.asarray(clean[np.round(positions).astype(np.int64)])

    return np.unique(nearest(given[~unread])), nearest(axis[needed])


def _product(weights: sparse.csr_array, values: Array) -> Floats:
    return np.ascontiguousarray((weights @ values.T).T, dtype=np.float64)


def _windows_of(windows: Windows | None, rows: Ints) -> Windows | None:
    """With a pool of only the pixels that these rows see."""
    if windows is None:
        return None
    around = windows.around[rows]
    seen = np.unique(around[around >= 0])
    return Windows(windows.pool[seen], np.where(around < 0, -1, np.searchsorted(seen, around)))


def _restored(
    predictor: Predictor, reference: Reference, kind: sparse.csr_array, by_fold: list[Restoration]
) -> Floats:
    """The estimates for each degraded spectrum, under a correction that was learnt without it."""
    parts = []
    for fold, restoration in enumerate(by_fold):
        rows = np.flatnonzero(reference.folds == fold)
        seen = converted(
            partial(_product, kind), reference.values[rows], _windows_of(reference.windows, rows)
        )
        parts.append(replace(predictor, restoration=restoration).estimates(*seen))
    return np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(reference.folds, kind="stable"))]


def _held_out(reference: Reference, estimates: Floats) -> Floats:
    return joint_prediction(estimates[reference.testers, reference.tested][None])


def _loss(before: Floats, after: Floats, classes: int) -> tuple[float, str]:
    """The agreement, and the loss in words."""
    defined = np.isfinite(before + after)
    if defined.mean() < _LEAST_AGREEMENT:
        return -np.inf, f"{1 - defined.mean():.0%} get no prediction"
    before, after = before[defined], after[defined]
    if classes:
        counts = confusion_matrix(before.astype(np.int64), after.astype(np.int64), classes)
        changed = float(np.mean(before != after))
        kappa = classification_metrics(counts)["kappa"] if changed else 1.0
        return kappa, f"up to {changed:.1%} change their class"
    moved = float(np.mean((after - before) ** 2))
    words = f"predictions move by up to {moved**0.5:.3g} (root mean square; their SD is {before.std():.3g})"
    return 1 - moved / float(before.var()) if before.var() else 1.0, words


def _widest(residuals: Residuals, shifts: list[Floats], level: float) -> Conformal:
    """The intervals of the kind of band that does most harm, since the input may be of that kind."""
    options = []
    for shift in shifts:
        moved = replace(residuals, predicted=residuals.predicted + shift, errors=residuals.errors + shift)
        conformal = Conformal.of(moved.take(np.flatnonzero(np.isfinite(shift))), level)
        lower, upper = conformal.bounds(np.tile(conformal.knots, (len(conformal.starts) - 1, 1)))
        options.append((float(np.mean(upper - lower)), conformal))
    return max(options, key=lambda option: option[0])[1]
