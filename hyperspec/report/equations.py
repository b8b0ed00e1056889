"""A linear cell's equation, and in words which model it is and what it expects."""

import json
from dataclasses import dataclass

import pandas as pd

from hyperspec.report.held_rows import of_target
from hyperspec.report.results import TargetResults
from hyperspec.report.steps import Wording

_QUANTITIES = {"reflectance": "reflectance as a fraction (0 to 1)", "absorbance": "absorbance"}


@dataclass(frozen=True, eq=False)
class CellEquation:
    """`terms` are rows of `coefficients.csv`, the intercept first. `model` is a sentence."""

    terms: pd.DataFrame
    model: str


def cell_equation(outcome: TargetResults, cell: str) -> CellEquation:
    rows, splits = of_target(outcome.run.coefficients, outcome.target, cell=cell), outcome.split_count
    if splits == 1:
        return CellEquation(rows, "It is the model that hyperspec predict applies.")
    # Folders of format 1 do not say whether the splits' features agree.
    if not of_target(outcome.run.cells, outcome.target, cell=cell).get("one_equation", pd.Series()).any():
        return CellEquation(
            rows[(rows["repeat"] == 1) & (rows["fold"] == 1)],
            f"It is the first split's model only. hyperspec predict averages the models of {splits:,} "
            "splits, each with features fitted to its own rows, and no single equation here reproduces that.",
        )
    terms = rows.groupby(["branch", "feature"], sort=False, as_index=False).agg(
        wavelength=("wavelength", "first"), coefficient=("coefficient", "sum"), vip=("vip", "mean")
    )
    terms["coefficient"] /= splits
    branches = pd.factorize(terms["branch"])[0]
    features = terms.assign(order=branches)[1:].sort_values(["order", "wavelength"], kind="stable")
    return CellEquation(
        pd.concat([terms[:1], features.drop(columns="order")]),
        f"It is the mean of the models of {splits:,} splits, which is what hyperspec predict applies.",
    )


def expected_input(outcome: TargetResults, cell: str) -> str:
    run, source = outcome.run, outcome.run.manifest.data.source
    divided = f" divided by {source['scale']:g}" if source.get("scale") not in (None, 1) else ""
    prepared = [_QUANTITIES.get(run.quantity, f"the values of the study's file{divided}")]
    if source.get("splice"):
        prepared.append("with the steps between detectors corrected")
    if step := source.get("resample"):
        prepared.append(f"resampled to {step:g} nm")
    steps = run.steps[run.steps["cell"] == cell].sort_values("position")[:-1]
    chain = [
        {name: json.loads(settings)}
        for name, settings in zip(steps["method"], steps["parameters"], strict=True)
        if run.manifest.methods[name].kind != "selector"
    ]
    if chain:
        prepared.append(f"after {Wording(run.manifest.methods, False).chain(chain)}")
    return f"Its input is {', '.join(prepared)}. Any final scaling is already in the coefficients."
