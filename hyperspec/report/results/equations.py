"""A linear cell's equation, and in words which model it is and what it expects."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from hyperspec.evaluation.labels import LEVEL_TERMS
from hyperspec.report.results.band_lists import covariate_terms
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.quantity import known_quantity
from hyperspec.report.results.target import TargetResults
from hyperspec.report.steps import StoredChain, Wording, stored_chain

_QUANTITIES = {"reflectance": "reflectance as a fraction (0 to 1)", "absorbance": "absorbance"}


@dataclass(frozen=True, eq=False)
class CellEquation:
    """`terms` are rows of `coefficients.csv`, the intercept first. `model` is a sentence."""

    terms: pd.DataFrame
    model: str


def has_one_equation(results: TargetResults, cell: str) -> bool:
    """Whether the splits' features agree, which folders of format 1 do not say."""
    own = of_target(results.run.cells, results.target, cell=cell)
    return bool(own.get("one_equation", pd.Series()).any())


def cell_equation(results: TargetResults, cell: str) -> CellEquation:
    rows, splits = of_target(results.run.coefficients, results.target, cell=cell), results.split_count
    if splits == 1:
        return CellEquation(rows, "It is the model that hyperspec predict applies.")
    if not has_one_equation(results, cell):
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


def expected_input(results: TargetResults, cell: str) -> str:
    run, source = results.run, results.run.manifest.data.source
    divided = f" divided by {source['scale']:g}" if source.get("scale") not in (None, 1) else ""
    scale = " (if reflectance, as a fraction)" if run.quantity == "reflectance" else divided
    prepared = [_QUANTITIES.get(known_quantity(run), f"the values of the study's file{scale}")]
    if source.get("splice"):
        prepared.append("with the steps between detectors corrected")
    if step := source.get("resample"):
        prepared.append(f"resampled to {step:g} nm")
    chain = stored_chain(run, cell)
    wording = Wording(run)
    after = {branch: wording.chain(left) for branch, left in _not_taken_in(wording, chain, ())}
    if len(set(after.values())) > 1:
        each = (f"{branch}: {words or 'as is'}" for branch, words in after.items())
        prepared.append(f"prepared by branch ({'; '.join(each)})")
    elif words := next(iter(after.values())):
        prepared.append(f"after {words}")
    branches = set(of_target(run.coefficients, results.target, cell=cell)["branch"]) - {""}
    # A model may open branches that the study does not spell out, and then names them for what they do.
    if any(
        json.dumps(label) not in json.dumps(chain)
        for one in branches - set(after)
        for label in one.split("/")
    ):
        prepared.append("then prepared as the name of each feature's branch says")
    levels = covariate_terms(run, results.target.name, cell).str.contains("=").any()
    return (
        f"Its input is {', '.join(prepared)}. Any scaling after that is already in the coefficients."
        + LEVEL_TERMS * bool(levels)
    )


def _not_taken_in(
    wording: Wording, chain: StoredChain, labels: tuple[str, ...]
) -> Iterator[tuple[str, StoredChain]]:
    """For each branch, the chain without its model and the steps before it that only pick or rescale."""
    for name, settings in chain[-1].items() if chain else ():
        kind = wording.run.manifest.methods[name].kind
        inner = {} if kind == "selector" else wording.chains_in(settings or {})
        if inner or kind in ("model", "selector") or wording.run.presentations[name].rescales:
            for label, steps in (inner or {"": []}).items():
                yield from _not_taken_in(wording, chain[:-1] + steps, (*labels, label))
            return
    yield "/".join(filter(None, labels)), chain
