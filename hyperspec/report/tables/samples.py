"""What was measured, by set."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hyperspec.evaluation.labels import SETS, with_unit
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Table, counts, decimals, filled, numbers, texts

_STATISTICS = {"min": "Minimum", "max": "Maximum", "median": "Median", "mean": "Mean", "std": "SD"}


def sample_tables(results: TargetResults) -> Iterator[Table]:
    target, splits = results.target, results.splits
    rows = splits.assign(value=results.run.measured(target.name)[splits["spectrum"]])
    sets = {"All": rows.drop_duplicates("spectrum")}
    has_folds = splits["fold"].nunique() > 1
    if has_folds and (rows["set"] == "external").any():
        sets["Cross-validation"] = sets["All"][sets["All"]["set"] != "external"]
    first = rows[(rows["repeat"] == 1) & (rows["fold"] == 1)]
    for name in ["external"] if has_folds else SETS:
        if (first["set"] == name).any():
            sets[SETS[name]] = first[first["set"] == name]
    which = " The sets are those of the first repeat." if results.split_count > 1 and not has_folds else ""
    if target.classes:
        columns = [texts("Class", [*target.classes, "Total"])]
        for name, members in sets.items():
            sizes = np.bincount(members["value"].astype(int), minlength=len(target.classes))
            columns.append(counts(name, [*sizes, len(members)]))
        yield Table("samples", "Samples", f"The number of samples in each class.{which}", columns)
        return
    summary = pd.DataFrame([members["value"].agg(list(_STATISTICS)) for members in sets.values()])
    groups = [members["group"][members["group"] != ""].nunique() or np.nan for members in sets.values()]
    yield Table(
        "samples",
        "Sample statistics",
        f"Measured {with_unit(target.label, target.unit)}.{which}",
        filled(
            texts("Set", sets),
            counts("Samples", [len(members) for members in sets.values()]),
            counts("Groups", groups),
            *(numbers(header, summary[statistic]) for statistic, header in _STATISTICS.items()),
            decimals("CV (%)", (100 * summary["std"] / summary["mean"]).where(summary["min"] >= 0), 1),
        ),
    )
