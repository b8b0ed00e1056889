"""How well each cell and each control predicts, as tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hyperspec.errors import counted
from hyperspec.evaluation.controls import BASELINE, LEAKY, NULLS, control_name
from hyperspec.evaluation.estimates import headline_metrics
from hyperspec.evaluation.held_out import FEWEST_UNITS, ROUGH_BELOW_UNITS, HeldOut
from hyperspec.evaluation.labels import SETS, p_value
from hyperspec.report.results.controls import control_draws
from hyperspec.report.results.spread import spread_of
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Table, counts, filled, numbers, scores, texts


def accuracy_tables(results: TargetResults) -> Iterator[Table]:
    target, ranking = results.target, results.ranking
    headline, train = headline_metrics(target), results.means("train")
    averaged = f" Scores are means over {results.repeat_count:,} repeats." * (results.repeat_count > 1)
    pooled = " Cross-validation pools the folds' held-out rows; training scores are means over the folds."
    cells, test_name = texts("Cell", results.cells), results.verdict.test_name
    yield Table(
        "accuracy",
        "Accuracy by cell",
        "Best first."
        + " A tie is not distinguishably worse than the best cell." * bool(results.verdict.tied)
        + pooled * (results.split_count > results.repeat_count)
        + averaged,
        filled(
            counts("Rank", ranking["rank"]),
            cells,
            counts("Features", ranking["features"]),
            *(scores(metric, target.unit, train[metric], SETS["train"]) for metric in headline[:2]),
            *(scores(metric, target.unit, ranking[metric], test_name) for metric in headline),
            texts("Remark", map(", ".join, results.remarks)),
        ),
    )
    yield Table(
        "intervals",
        f"{test_name} scores with intervals",
        _interval_caption(results.held, results.test_rows) + averaged,
        [cells, *(scores(metric, target.unit, values) for metric, values in results.test_scores.items())],
    )
    if len(results.external_rows):
        held, means = results.held_external, results.means("external")
        external = results.external_scores
        yield Table(
            "external",
            "External set",
            "These rows chose nothing; the order is the ranking's. "
            + _interval_caption(held, results.external_rows)
            + averaged,
            [
                cells,
                counts("Samples", means["n"]),
                *(scores(metric, target.unit, external[metric], SETS["external"]) for metric in headline),
            ],
        )
    yield _controls(results)


def _interval_caption(held: HeldOut, rows: pd.DataFrame) -> str:
    count = held.unit_count
    units = counted(count, "group" if count < rows["spectrum"].nunique() else "sample")
    if count < FEWEST_UNITS:
        return f"The rows come from {units}, too few for intervals."
    return f"Brackets hold {'rough ' * (count < ROUGH_BELOW_UNITS)}95% intervals, from resampling {units}."


def _controls(results: TargetResults) -> Table:
    verdict, target = results.verdict, results.target
    best = results.ranking.iloc[0]
    rows = {f"Best cell: {verdict.best}": best}
    if verdict.is_corrected:
        corrected = {metric: estimate.value for metric, estimate in verdict.corrected.items()}
        rows["Best cell, corrected for the pick"] = pd.Series(corrected | {"features": best["features"]})
    p_values = {null.control: null.p for null in verdict.nulls}
    for control in (BASELINE, *NULLS, LEAKY):
        draws = control_draws(results.run, target, control)
        if len(draws) and (control != BASELINE or verdict.baseline):
            null = {"draws": len(draws), "p": p_values.get(control, np.nan)} if control in NULLS else {}
            rows[control_name(control, target)] = pd.Series({**draws.median(), **null})
    headline = headline_metrics(target)
    frame = pd.DataFrame(list(rows.values())).reindex(columns=["features", *headline, "draws", "p"])
    explained = " Drawn controls give their median; p is how often a draw matches the corrected best cell."
    return Table(
        "controls",
        "The best cell and its controls",
        f"{verdict.test_name} scores." + explained * bool(p_values),
        filled(
            texts("Experiment", rows),
            counts("Features", frame["features"]),
            *(scores(metric, target.unit, frame[metric]) for metric in headline),
            counts("Draws", frame["draws"]),
            numbers("p", frame["p"], p_value),
        ),
    )


def spread_tables(results: TargetResults) -> Iterator[Table]:
    if (spread := spread_of(results)) is None:
        return
    statistics = {"mean": "Mean", "std": "SD of", "min": "Lowest", "max": "Highest"}
    yield Table(
        "spread",
        f"Spread over {spread.part}s",
        f"The scores of the {spread.scores.shape[1]:,} {spread.part}s. They share training rows, so "
        "their SD is no standard error.",
        [
            texts("Cell", results.cells),
            *(
                scores(spread.metric, results.target.unit, spread.scores.agg(name, axis=1), prefix)
                for name, prefix in statistics.items()
            ),
        ],
    )


def failure_table(failed: pd.DataFrame) -> Table:
    columns = [texts("Cell", failed["cell"]), texts("Reason", failed["reason"])]
    return Table("failed_cells", "Failed cells", "These cells are not in the ranking.", columns)
