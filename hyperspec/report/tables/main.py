"""The few short tables of a manuscript."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hyperspec.dataset.levels import FEWEST_TO_SCORE
from hyperspec.evaluation.class_intervals import class_scores
from hyperspec.evaluation.controls import BASELINE, control_name
from hyperspec.evaluation.estimates import headline_metrics
from hyperspec.evaluation.labels import capitalised, with_unit
from hyperspec.report.results.levels import level_table
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.samples import sample_tables
from hyperspec.report.tables.table import Table, counts, decimals, filled, scores, texts

_MOST_PIPELINES = 10
_MOST_LEVELS = 15
_INTERVALS = " Parentheses hold 95% confidence intervals."


def main_tables(results: TargetResults) -> Iterator[Table]:
    yield from _samples(results)
    yield _ranking(results)
    yield from _levels(results)
    if results.target.classes:
        yield _recall(results)


def _samples(results: TargetResults) -> Iterator[Table]:
    """Of one set alone, the text has said it all."""
    for table in sample_tables(results):
        if (len(table.columns) - 1 if results.target.classes else len(table)) > 1:
            yield replace(table, title=table.caption.removesuffix("."), caption="")


def _scored_on(results: TargetResults) -> str:
    return "in cross-validation" if results.verdict.is_cross_validated else "on the test set"


def _ranking(results: TargetResults) -> Table:
    verdict, target = results.verdict, results.target
    shown = results.cells[:_MOST_PIPELINES]
    names = [cell + " *" * (cell in verdict.tied) for cell in shown]
    features = results.ranking["features"][: len(shown)].round().tolist()
    values = {metric: results.test_scores[metric][:, : len(shown)] for metric in headline_metrics(target)}
    if verdict.is_corrected:
        names.append(f"{verdict.best}, corrected")
        features.append(features[0])
        for metric, one in ((metric, verdict.corrected[metric]) for metric in values):
            values[metric] = np.column_stack([values[metric], [one.value, one.low, one.high]])
    if baseline := verdict.baseline:
        names.append(control_name(BASELINE, target))
        features.append(baseline.scores["features"])
        for metric in values:
            values[metric] = np.column_stack([values[metric], [baseline.scores[metric], np.nan, np.nan]])
    which = f"the best {len(shown)} of {verdict.cells:,}" if len(shown) < verdict.cells else "the"
    return Table(
        "ranking",
        f"Accuracy of {which} pipeline{'s' * (verdict.cells > 1)} for {target.label} {_scored_on(results)}",
        (
            _INTERVALS * verdict.has_intervals
            + " An asterisk marks those that are not distinguishably worse than the best."
            * bool(verdict.tied)
            + " The corrected scores allow for the selection of the best." * verdict.is_corrected
            + " The last row is the baseline." * bool(baseline)
        ).strip(),
        [
            texts("Pipeline", names),
            counts("Features", features),
            *(
                scores(metric, target.unit, one[0] if metric == "rpd" else one)
                for metric, one in values.items()
            ),
        ],
    )


def _levels(results: TargetResults) -> Iterator[Table]:
    target, best = results.target, results.verdict.best
    if not results.verdict.breakdowns:
        return
    every = level_table(results.run, target, best).query("set == 'test'")
    table = every[every.groupby("by")["n"].rank(method="first", ascending=False) <= _MOST_LEVELS]
    table = table.iloc[table["by"].factorize()[0].argsort(kind="stable")]
    metrics = ("oa", "kappa") if target.classes else ("rmse", "bias", "r2")
    is_small = table["n"] < FEWEST_TO_SCORE
    table = table.assign(**{metrics[-1]: table[metrics[-1]].mask(is_small)})
    name = "Kappa" if target.classes else "R²"
    yield Table(
        "levels",
        f"Accuracy of {best} for {target.label} {_scored_on(results)}, by level",
        (
            "Bias is predicted minus measured, and R² refers to the level’s own mean." * (not target.classes)
            + f" {name} is not given for fewer than {FEWEST_TO_SCORE} samples." * bool(is_small.any())
            + " The repetitions are pooled." * (results.repeat_count > 1)
            + f" Of each factor, at most the {_MOST_LEVELS} largest levels are shown."
            * (len(table) < len(every))
        ).strip(),
        filled(
            texts("Factor", table["by"].mask(table["by"].duplicated(), "")),
            texts("Level", table["level"]),
            counts("n", table["n"]),
            *(scores(metric, target.unit, table[metric]) for metric in metrics),
        ),
    )


def _recall(results: TargetResults) -> Table:
    held, target = results.held, results.target
    recall, precision = class_scores(held, 0)
    return Table(
        "recall",
        f"Accuracy of {results.verdict.best} for {target.label} {_scored_on(results)}, by class",
        "Recall is the producer’s accuracy and precision the user’s."
        + _INTERVALS
        + " The repetitions are pooled." * (results.repeat_count > 1),
        [
            texts("Class", target.classes),
            counts("n", np.bincount(held.measured.astype(int), minlength=len(target.classes))),
            decimals("Recall", recall.T),
            decimals("Precision", precision.T),
        ],
    )


def response_table(all_results: Sequence[TargetResults]) -> Table:
    verdicts = [results.verdict for results in all_results]
    columns = []
    for metric in headline_metrics(verdicts[0].target):
        found = np.array(
            [[one.value, one.low, one.high] for one in (v.corrected[metric] for v in verdicts)]
        ).T
        columns.append(scores(metric, "", found[0] if metric == "rpd" else found))
    is_corrected = any(one.is_corrected for one in verdicts)
    return Table(
        "responses",
        f"Accuracy for each response {_scored_on(all_results[0])}",
        (
            "Scores with an interval are corrected for the selection of the best pipeline." * is_corrected
            + _INTERVALS * any(one.has_intervals for one in verdicts)
        ).strip(),
        [
            texts(
                "Response", (with_unit(capitalised(one.target.label), one.target.unit) for one in verdicts)
            ),
            texts("Pipeline", (one.best for one in verdicts)),
            counts("n", [one.rows for one in verdicts]),
            *columns,
        ],
    )
