"""How well each cell and each control predicts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hyperspec.errors import counted
from hyperspec.evaluation.held_out import FEWEST_UNITS, ROUGH_BELOW_UNITS, HeldOut
from hyperspec.report.controls import BASELINE, LEAKY, NULLS, control_draws, control_name
from hyperspec.report.estimates import headline_metrics, scores_with_limits
from hyperspec.report.labels import SETS, p_value
from hyperspec.report.results import TargetResults
from hyperspec.report.spread import spread_of
from hyperspec.report.tables.table import Table, counts, filled, numbers, scores, texts


def accuracy_tables(outcome: TargetResults) -> Iterator[Table]:
    target, ranking = outcome.target, outcome.ranking
    headline, train = headline_metrics(target), outcome.means("train")
    averaged = f" Scores are means over {outcome.repeat_count:,} repeats." * (outcome.repeat_count > 1)
    pooled = " Test scores pool the folds' held-out rows, and training scores are means over the folds."
    cells = texts("Cell", outcome.cells)
    yield Table(
        "accuracy",
        "Accuracy by cell",
        "Best first."
        + " A tie is not distinguishably worse than the best cell." * bool(outcome.verdict.tied)
        + pooled * (outcome.split_count > outcome.repeat_count)
        + averaged,
        filled(
            counts("Rank", ranking["rank"]),
            cells,
            counts("Features", ranking["features"]),
            *(scores(metric, target.unit, train[metric], SETS["train"]) for metric in headline[:2]),
            *(scores(metric, target.unit, ranking[metric], SETS["test"]) for metric in headline),
            texts("Remark", map(", ".join, outcome.remarks)),
        ),
    )
    yield Table(
        "intervals",
        "Test scores with intervals",
        _interval_caption(outcome.held, outcome.test_rows) + averaged,
        [cells, *(scores(metric, target.unit, values) for metric, values in outcome.test_scores.items())],
    )
    if len(outcome.external_rows):
        held, means = outcome.held_external, outcome.means("external")
        external = scores_with_limits(held, target, means)
        yield Table(
            "external",
            "External set",
            "These rows chose nothing; the order is the test set's. "
            + _interval_caption(held, outcome.external_rows)
            + averaged,
            [
                cells,
                counts("Samples", means["n"]),
                *(scores(metric, target.unit, external[metric], SETS["external"]) for metric in headline),
            ],
        )
    yield _controls(outcome)


def _interval_caption(held: HeldOut, rows: pd.DataFrame) -> str:
    count = held.unit_count
    units = counted(count, "group" if count < rows["spectrum"].nunique() else "sample")
    if count < FEWEST_UNITS:
        return f"The rows come from {units}, too few for intervals."
    return f"Brackets hold {'rough ' * (count < ROUGH_BELOW_UNITS)}95% intervals, from resampling {units}."


def _controls(outcome: TargetResults) -> Table:
    verdict, target = outcome.verdict, outcome.target
    best = outcome.ranking.iloc[0]
    rows = {f"Best cell: {verdict.best}": best}
    if verdict.is_corrected:
        corrected = {metric: estimate.value for metric, estimate in verdict.corrected.items()}
        rows["Best cell, corrected for the pick"] = pd.Series(corrected | {"features": best["features"]})
    p_values = {null.control: null.p for null in verdict.nulls}
    for control in (BASELINE, *NULLS, LEAKY):
        draws = control_draws(outcome.run, target, control)
        if len(draws):
            null = {"draws": len(draws), "p": p_values.get(control, np.nan)} if control in NULLS else {}
            rows[control_name(control, target)] = pd.Series({**draws.median(), **null})
    headline = headline_metrics(target)
    frame = pd.DataFrame(list(rows.values())).reindex(columns=["features", *headline, "draws", "p"])
    explained = " Drawn controls give their median; p is how often a draw matches the corrected best cell."
    return Table(
        "controls",
        "The best cell and its controls",
        "Test scores." + explained * bool(p_values),
        filled(
            texts("Experiment", rows),
            counts("Features", frame["features"]),
            *(scores(metric, target.unit, frame[metric]) for metric in headline),
            counts("Draws", frame["draws"]),
            numbers("p", frame["p"], p_value),
        ),
    )


def spread_tables(outcome: TargetResults) -> Iterator[Table]:
    if (spread := spread_of(outcome)) is None:
        return
    statistics = {"mean": "Mean", "std": "SD of", "min": "Lowest", "max": "Highest"}
    yield Table(
        "spread",
        f"Spread over {spread.part}s",
        f"The test scores of the {spread.scores.shape[1]:,} {spread.part}s. They share training rows, so "
        "their SD is no standard error.",
        [
            texts("Cell", outcome.cells),
            *(
                scores(spread.metric, outcome.target.unit, spread.scores.agg(name, axis=1), prefix)
                for name, prefix in statistics.items()
            ),
        ],
    )


def failure_table(failed: pd.DataFrame) -> Table:
    columns = [texts("Cell", failed["cell"]), texts("Reason", failed["reason"])]
    return Table("failed_cells", "Failed cells", "These cells are not in the ranking.", columns)
