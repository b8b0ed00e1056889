"""The models with which a cell predicts, and the held-out errors that its intervals rest on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperspec.arrays import Array, Floats, Ints
from hyperspec.errors import InputError
from hyperspec.evaluation.averaging import joint_prediction
from hyperspec.evaluation.metrics import classification_metrics, confusion_matrix, regression_metrics
from hyperspec.evaluation.splits import Split, Units, dealt_folds
from hyperspec.methods.protocol.chain import Chain
from hyperspec.prediction.conformal import Conformal, Residuals, limits_of, require_support
from hyperspec.study.refit import StoredStudy

_DESIGNED_SPLITS = {"kennard_stone", "spxy"}
_FOLDS = 5
_SAME = 1e-6
_AMPLE_UNITS = 30


@dataclass(frozen=True, eq=False)
class Models:
    """`rows` are those of the dataset that any of the chains learned from.

    `tested` has a row of the dataset for each held-out prediction, `testers` the chain that stands for
    the model which made it, and `units` its sample or group. With intervals, `residuals` are their errors.
    """

    chains: list[Chain]
    rows: Ints
    tested: Ints
    testers: Ints
    units: Array
    residuals: Residuals | None
    conformal: Conformal | None
    notes: tuple[str, ...]


def models_of(study: StoredStudy, cell: str, refit: bool, level: float | None) -> Models:
    splits, notes = list(study.splits), []
    designed = study.study.split_name in _DESIGNED_SPLITS
    # The test rows of a designed split lie inside the training rows, so new samples would miss by more.
    held_out = _folds_of(splits[0], study.target.values) if designed else splits
    tested, units = np.concatenate([split.test for split in held_out]), _units(held_out)
    testers = np.repeat(np.arange(len(held_out)), [len(split.test) for split in held_out])
    if refit or designed:
        testers = np.zeros_like(testers)
    if level is not None:
        count = len(np.unique(units))
        require_support(level, count)
        if count < _AMPLE_UNITS:
            notes.append(
                f"The intervals rest on only {count} held-out samples or groups, so they tend to be wide."
            )
    chains, estimates = [], []
    if not refit or (level is not None and not designed):
        chains = study.validated(cell)
        estimates = _held_out(study, chains, splits)
        notes += _drift(study, cell, np.concatenate(estimates))
    if designed and level is not None:
        estimates = _held_out(study, study.fitted_on(cell, held_out), held_out)
        notes.append(f"The intervals rest on a {len(held_out)}-fold cross-validation of the training rows.")
    residuals = conformal = None
    if level is not None:
        values, predicted = study.target.values, np.concatenate(estimates)
        limits = limits_of(values[study.target.measured])
        residuals = Residuals(predicted, predicted - values[tested], testers, units, limits)
        conformal = Conformal.of(residuals, level)
    if refit:
        splits = [_all_rows(study)]
        chains = study.fitted_on(cell, splits)
        basis = " Its intervals rest on the errors of the validated models, which had fewer rows."
        notes.append(
            f"The model was fitted on all {len(splits[0].train):,} rows, so none tested it."
            + basis * bool(level)
        )
    rows = np.unique(np.concatenate([split.train for split in splits]))
    return Models(chains, rows, tested, testers, units, residuals, conformal, tuple(notes))


def _all_rows(study: StoredStudy) -> Split:
    nothing = np.empty(0, dtype=np.int64)
    return Split(1, 1, study.target.measured, nothing, nothing, study.splits[0].groups)


def _folds_of(split: Split, y: Floats) -> list[Split]:
    rows = split.train
    units = Units.of(y[rows], None if split.groups is None else split.groups[rows], False)
    count = min(_FOLDS, len(units))
    fold = dealt_folds(units, count, False, np.random.default_rng(0))[units.of_row]
    return [
        Split(1, at + 1, rows[fold != at], rows[fold == at], rows[:0], split.groups) for at in range(count)
    ]


def _units(splits: Sequence[Split]) -> Array:
    return np.concatenate(
        [split.test if split.groups is None else split.groups[split.test] for split in splits]
    )


def _held_out(study: StoredStudy, chains: Sequence[Chain], splits: Sequence[Split]) -> list[Floats]:
    x = study.dataset.spectra.matrix()
    return [
        joint_prediction(chain.estimate(x.take(split.test))[None])
        for chain, split in zip(chains, splits, strict=True)
    ]


def _drift(study: StoredStudy, cell: str, now: Floats) -> list[str]:
    """A note with both scores, if the models no longer give the run's own predictions."""
    run, target, table = study.run, study.target, study.test_predictions(cell)
    keys = pd.MultiIndex.from_tuples(
        [(split.repeat, split.fold, row) for split in study.splits for row in split.test.tolist()]
    )
    stored = table.set_index(["repeat", "fold", "spectrum"])["predicted"].reindex(keys)
    if stored.isna().any():
        raise InputError(
            f"{run.path / 'predictions.csv'} lacks test rows of '{cell}'. Copy the run folder again."
        )
    if target.classes:
        stored = stored.map({name: code for code, name in enumerate(target.classes)})
    then = stored.to_numpy(dtype=np.float64)
    measured, repeats = target.values[keys.get_level_values(2)], keys.get_level_values(0)
    if np.abs(now - then).max() <= _SAME * np.abs(measured).max():
        return []

    def score(predicted: Floats) -> float:
        parts = [(measured[repeats == repeat], predicted[repeats == repeat]) for repeat in set(repeats)]
        if not target.classes:
            return float(np.mean([regression_metrics(*part)["rmse"] for part in parts]))
        counts = [
            confusion_matrix(y.astype(int), guess.astype(int), len(target.classes)) for y, guess in parts
        ]
        return float(np.mean([classification_metrics(confusion)["kappa"] for confusion in counts]))

    return [
        "Fitted again here, the model differs from the one in the run, as can happen after an upgrade. "
        f"Its test {'kappa' if target.classes else 'RMSE'} is now {score(now):.4g}, against "
        f"{score(then):.4g} in the run. Any intervals use the new errors."
    ]
