"""Tables of a classification: confusion, scores by class, paired tests and mapped areas."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from hyperspec.errors import counted
from hyperspec.evaluation.class_intervals import class_scores
from hyperspec.evaluation.labels import metric_label, p_value
from hyperspec.evaluation.metrics import confusion_matrix
from hyperspec.evaluation.significance import corrected_t_test, grouped_mcnemar, holm, mcnemar
from hyperspec.report.results.areas import corrected_areas
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Column, Table, counts, decimals, filled, numbers, texts
from hyperspec.runfolder.maps import read_maps

_MOST_CELLS = 12


def class_tables(results: TargetResults) -> Iterator[Table]:
    held, classes, cells = results.held, results.target.classes, results.cells[:_MOST_CELLS]
    which = f" The best {_MOST_CELLS} cells are shown." * (len(results.cells) > _MOST_CELLS)
    pooled = " Repeats are pooled." * (results.repeat_count > 1)
    names = texts("Cell", np.repeat(cells, len(classes)))
    confusion = np.vstack(
        [confusion_matrix(held.measured, row, len(classes)) for row in held.predicted[:_MOST_CELLS]]
    )
    yield Table(
        "confusion",
        "Confusion matrices",
        f"Held-out rows, by measured class in rows and predicted class in columns.{pooled}{which}",
        [names, texts("Measured", classes * len(cells)), *map(counts, classes, confusion.T)],
    )
    recall, precision = np.hstack([class_scores(held, cell) for cell in range(len(cells))])
    yield Table(
        "class_scores",
        "Scores by class",
        f"Recall (producer's accuracy) and precision (user's accuracy), with 95% intervals.{pooled}{which}",
        [
            names,
            texts("Class", classes * len(cells)),
            counts("Samples", confusion.sum(axis=1)),
            decimals("Recall", recall.T),
            decimals("Precision", precision.T),
        ],
    )
    if len(cells) > 1:
        yield from _paired_tests(results, which)
    yield from _areas(results)


def _paired_tests(results: TargetResults, which: str) -> Iterator[Table]:
    held, cells, rows = results.held, results.cells[:_MOST_CELLS], results.best_test_rows
    right = held.predicted[:_MOST_CELLS] == held.measured
    pairs = list(combinations(range(len(cells)), 2))

    def pair_columns(each: int) -> list[Column]:
        first, second = np.repeat(np.array(cells)[pairs], each, axis=0).T
        return [texts("Cell A", first), texts("Cell B", second)]

    once = rows["repeat"].to_numpy() == 1
    only = np.array([[(right[a] & ~right[b])[once].sum() for a, b in (pair, pair[::-1])] for pair in pairs])
    by_row = np.array([mcnemar(*discordant) for discordant in only])
    by_group = np.array([grouped_mcnemar(right[a, once], right[b, once], held.units[once]) for a, b in pairs])
    is_grouped = results.verdict.is_grouped
    yield Table(
        "mcnemar",
        "McNemar's test",
        f"On the held-out rows{' of the first repeat' * (not once.all())}. "
        + "Rows of one group are not independent, so trust the p by group. " * is_grouped
        + f"Holm's p allows for {counted(len(pairs), 'comparison')}.{which}",
        [
            *pair_columns(1),
            counts("Only A right", only[:, 0]),
            counts("Only B right", only[:, 1]),
            numbers("p by row" if is_grouped else "p", by_row, p_value),
            *[numbers("p by group", by_group, p_value)] * is_grouped,
            numbers("Holm's p", holm(by_group if is_grouped else by_row), p_value),
        ],
    )
    if results.split_count < 2:
        return
    splits, sets = rows.groupby(["repeat", "fold"]).ngroup().to_numpy(), results.splits["set"]
    subsets = [np.ones(len(splits), dtype=bool), *(held.measured == code for code in range(held.classes))]
    with np.errstate(invalid="ignore"):
        shares = np.array(
            [[np.bincount(splits, hits & s) / np.bincount(splits, s) for s in subsets] for hits in right]
        )
    differences = np.vstack([shares[a] - shares[b] for a, b in pairs])
    test_to_train = (sets == "test").sum() / (sets == "train").sum()
    t, p = np.array([corrected_t_test(row, test_to_train) for row in differences]).T
    compared = [metric_label("oa"), *(f"Recall of {name}" for name in results.target.classes)]
    yield Table(
        "t_tests",
        "Paired t-tests",
        f"Over {results.split_count:,} splits, corrected for the overlap of their training rows (Nadeau and "
        f"Bengio, 2003). Holm's p allows for {counted(len(pairs), 'comparison')} of each score.{which}",
        filled(
            *pair_columns(len(subsets)),
            texts("Score", compared * len(pairs)),
            decimals("A − B", np.ma.masked_invalid(differences).mean(axis=1).filled(np.nan), 4),
            decimals("t", t, 2),
            numbers("p", p, p_value),
            numbers("Holm's p", np.apply_along_axis(holm, 0, p.reshape(len(pairs), -1)).ravel(), p_value),
        ),
    )


def _areas(results: TargetResults) -> Iterator[Table]:
    maps = read_maps(results.run.path)
    mapped = [cell for cell in maps.cells if cell.target == results.target.name] if maps else []
    if maps is None or not mapped:
        return
    estimated = f" They are estimated from one pixel in {maps.step**2:,}." * (maps.step > 1)
    estimated += " Novel pixels are left out." * any(np.any(cell.novel) for cell in mapped)
    areas = np.array([cell.areas for cell in mapped])
    column = counts if maps.area_unit == "pixels" else numbers
    yield Table(
        "class_areas",
        "Class areas",
        f"The area of each class in the cells' maps of the whole scene, in {maps.area_unit}.{estimated}",
        [texts("Cell", (cell.cell for cell in mapped)), *map(column, results.target.classes, areas.T)],
    )
    found = corrected_areas(results, maps, mapped[0])
    if np.isnan(found.corrected).all():
        return
    yield Table(
        "corrected_areas",
        "Class areas, corrected for errors",
        found.caption,
        [
            texts("Class", results.target.classes),
            counts("Held-out fields", found.fields),
            column(f"As mapped ({maps.area_unit})", mapped[0].areas),
            numbers(f"Corrected ({maps.area_unit})", found.corrected),
        ],
    )
