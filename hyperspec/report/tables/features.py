"""The features that were selected, and the equation of the best linear cell."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from hyperspec.evaluation.labels import number, with_unit
from hyperspec.report.results.band_lists import are_bands, feature_labels
from hyperspec.report.results.equations import cell_equation, expected_input
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Table, counts, decimals, filled, numbers, texts
from hyperspec.runfolder.tables import INTERCEPT

_MOST_FREQUENCY_LISTS = 40


def feature_tables(results: TargetResults) -> Iterator[Table]:
    selections, several = results.selections, results.split_count > 1
    sizes = np.array([selection.mean_count for selection in selections])
    only_bands = [are_bands(selection.features) for selection in selections]
    caption = "The features that the models get; a range holds every band within it."
    if several:
        caption += (
            f" Counts are means over {results.split_count:,} splits, and stability is the mean overlap "
            "(Jaccard index) of two splits' features."
        )
    yield Table(
        "bands",
        "Selected features",
        caption,
        filled(
            texts("Selection", (selection.name for selection in selections)),
            texts("Features", (selection.listed for selection in selections)),
            counts("Count", sizes),
            decimals(
                "Share of bands (%)",
                np.where(only_bands, 100 * sizes / results.run.manifest.data.bands, np.nan),
                1,
            ),
            decimals("Stability", [selection.stability for selection in selections], 2),
        ),
    )
    features = pd.concat([selection.features.assign(selection=selection.name) for selection in selections])
    varying = [selection.name for selection in selections if selection.stability < 1]
    if varying:
        shown = features[features["selection"].isin(varying[:_MOST_FREQUENCY_LISTS])]
        shown = shown.assign(place=pd.factorize(shown["selection"])[0])
        shown = shown.sort_values(["place", "frequency", "wavelength"], ascending=[True, False, True])
        which = f", for the best {_MOST_FREQUENCY_LISTS} selections" * (len(varying) > _MOST_FREQUENCY_LISTS)
        yield Table(
            "selection_frequency",
            "Selection frequency",
            f"The share of the {results.split_count:,} splits that kept each feature{which}.",
            [
                texts("Selection", shown["selection"]),
                texts("Feature", feature_labels(shown)),
                decimals("Frequency", shown["frequency"], 2),
            ],
        )
    formulas = features[features["formula"] != ""].drop_duplicates(["branch", "feature", "formula"])
    is_ambiguous = formulas.duplicated(["branch", "feature"], keep=False)
    if len(formulas):
        yield Table(
            "formulas",
            "Formulas of the features",
            "R800 is the value at 800 nm."
            + " Fitted formulas are those of the first split that kept them." * several,
            filled(
                texts("Feature", feature_labels(formulas)),
                texts("Formula", formulas["formula"]),
                texts("In", formulas["selection"].where(is_ambiguous, "")),
            ),
        )


def equation_tables(results: TargetResults) -> Iterator[Table]:
    linear = set(of_target(results.run.coefficients, results.target)["cell"])
    cell = next((cell for cell in results.cells if cell in linear), None)
    if cell is None:
        return
    equation = cell_equation(results, cell)
    terms = equation.terms.assign(feature=equation.terms["feature"].replace(INTERCEPT, "Intercept"))
    rank = results.cells.index(cell) + 1
    which = "the best cell" if rank == 1 else f"the best linear cell (rank {rank})"
    yield Table(
        "equation",
        "Linear equation",
        f"{cell}, {which}: {with_unit(results.target.label, results.target.unit)} is the intercept plus "
        f"each coefficient times its feature. {equation.model} {expected_input(results, cell)}",
        filled(
            texts("Feature", feature_labels(terms)),
            numbers("Coefficient", terms["coefficient"], partial(number, digits=7)),
            decimals("VIP", terms["vip"]),
        ),
    )
