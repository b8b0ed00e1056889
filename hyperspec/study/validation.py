"""One chain over all the splits of one target, and how it scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from hyperspec.arrays import Floats, Ints
from hyperspec.dataset.dataset import Target
from hyperspec.engine.plan import Fit
from hyperspec.evaluation.metrics import classification_metrics, confusion_matrix, regression_metrics
from hyperspec.evaluation.splits import Split
from hyperspec.matrix import Columns
from hyperspec.methods.protocol.record import Record


@dataclass(frozen=True, eq=False)
class Scored:
    """The estimates of one fit for one set of rows."""

    set: str
    rows: Ints
    estimates: Floats


@dataclass(frozen=True)
class Score:
    repeat: int
    set: str
    n: float
    features: float
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False)
class Validation:
    """`fits` holds the model's fit on each split. `source` describes the dataset's own columns."""

    target: Target
    splits: Sequence[Split]
    fits: Sequence[Fit]
    source: Columns

    @property
    def failure(self) -> str | None:
        return next((fit.failure for fit in self.fits if fit.failure), None)

    @property
    def has_folds(self) -> bool:
        return self.splits[-1].fold > 1

    @property
    def found_nothing(self) -> bool:
        records = (step.result.record for fit in self.fits for step in fit.lineage())
        return any(part.found_nothing for record in records for _, _, part in flattened(record))

    def inputs(self, fit: Fit) -> Columns:
        """The features that this fit gets."""
        columns = fit.parent.result.columns if fit.parent else None
        return self.source if columns is None else columns

    def scores(self) -> Iterator[Score]:
        for repeat, pairs in groupby(zip(self.splits, self.fits, strict=True), lambda pair: pair[0].repeat):
            splits, fits = zip(*pairs, strict=True)
            features = _mean([len(self.inputs(fit)) for fit in fits])
            train, test, *external = zip(*map(scored_sets, splits, fits), strict=True)
            per_fold = [self._metrics(part.rows, part.estimates) for part in train]
            means = {name: sum(metrics[name] for metrics in per_fold) / len(fits) for name in per_fold[0]}
            yield Score(repeat, "train", _mean([len(part.rows) for part in train]), features, means)
            rows = np.concatenate([part.rows for part in test])
            pooled = self._metrics(rows, np.concatenate([part.estimates for part in test]))
            yield Score(repeat, "test", len(rows), features, pooled)
            for parts in external:
                averaged = self._metrics(parts[0].rows, np.mean([part.estimates for part in parts], axis=0))
                yield Score(repeat, "external", len(parts[0].rows), features, averaged)

    def _metrics(self, rows: Ints, estimates: Floats) -> dict[str, float]:
        measured = self.target.values[rows]
        if not self.target.classes:
            return regression_metrics(measured, estimates)
        codes = measured.astype(np.int64)
        return classification_metrics(
            confusion_matrix(codes, estimates.argmax(axis=1), len(self.target.classes))
        )


def scored_sets(split: Split, fit: Fit) -> list[Scored]:
    """The training rows, the test rows and, if there are any, the external ones."""
    train, held = np.asarray(fit.result.train_estimates), np.asarray(fit.result.held_estimates)
    sets = [
        Scored("train", split.train, train),
        Scored("test", split.test, held[: len(split.test)]),
        Scored("external", split.external, held[len(split.test) :]),
    ]
    return [part for part in sets if len(part.rows)]


def flattened(record: Record, method: str = "", branch: str = "") -> Iterator[tuple[str, str, Record]]:
    """A record and all those inside it, each with its branch and method."""
    yield branch, method, record
    for inner_branch, inner_method, part in record.parts:
        yield from flattened(part, inner_method, "/".join(filter(None, (branch, inner_branch))))


def _mean(counts: list[int]) -> float:
    mean = sum(counts) / len(counts)
    return int(mean) if mean.is_integer() else mean
