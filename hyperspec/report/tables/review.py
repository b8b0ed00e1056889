"""The samples that are worth checking, and those that were omitted."""

from collections.abc import Iterator

from hyperspec.evaluation.labels import with_unit
from hyperspec.report.results.review import located_suspects, omit_reasons
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Table, decimals, numbers, texts


def review_tables(results: TargetResults) -> Iterator[Table]:
    target = results.target
    suspects, _ = located_suspects(results.run, target, results.verdict.best)
    if len(suspects):
        column = texts if target.classes else numbers
        yield Table(
            "suspects",
            "Samples worth checking",
            "The most suspect first. They all count in the scores. Check them against the lab sheet and the "
            f"field notes: a sound sample can be unusual. The predictions are by {results.verdict.best}.",
            [
                texts("Sample", suspects["id"]),
                texts("Reason", suspects["reason"]),
                decimals("Times the limit", suspects["value"], 1),
                column(with_unit("Measured", target.unit), suspects["measured"]),
                column(with_unit("Predicted", target.unit), suspects["predicted"]),
            ],
        )
    reasons = omit_reasons(results.run)
    yield Table(
        "omitted",
        "Omitted samples",
        "The samples and scans that were left out before the split, with the reasons given in the study.",
        [texts("Sample or scan", reasons), texts("Reason", reasons.values())],
    )
