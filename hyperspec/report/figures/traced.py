"""Which of the many fits that left a trace get drawn: those of the best cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperspec.arrays import Bools, Floats
from hyperspec.report.estimates import inner_metric
from hyperspec.report.held_rows import of_target
from hyperspec.report.labels import metric_label
from hyperspec.report.results import TargetResults

_MOST_BRANCHES = 6


@dataclass(frozen=True, eq=False)
class Traced:
    """One method's fit to the first split, in the best cell that has its step."""

    outcome: TargetResults
    step: str
    branch: str
    method: str

    @property
    def name(self) -> str:
        return ": ".join(filter(None, (self.outcome.step_names[self.step], self.branch)))

    def trace(self, name: str) -> pd.DataFrame:
        """Empty if the fit left none of that name."""
        table = self.outcome.run.traces.get(name)
        return pd.DataFrame() if table is None else self._own(table)

    def kept(self, scores: Floats) -> Bools:
        """For a selector that keeps the features of the highest scores."""
        return np.asarray(np.argsort(np.argsort(-scores, kind="stable")) < int(self.chosen("kept")))

    def fitted(self) -> pd.DataFrame:
        """Its rows of `fitted.csv`, the first split's first."""
        return self._own(self.outcome.run.fitted)

    def chosen(self, parameter: str) -> str:
        rows = self.fitted()
        return str(rows.loc[rows["parameter"] == parameter, "value"].iloc[0])

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return of_target(table, self.outcome.target, step=self.step, branch=self.branch, method=self.method)


def best_traced(
    outcome: TargetResults, name: str, steps: int = 1, most: int = _MOST_BRANCHES
) -> list[Traced]:
    """The fits with this trace in the best `steps` steps that have one. A step can have many branches."""
    if name not in outcome.run.traces:
        return []
    fits = of_target(outcome.run.traces[name], outcome.target)[["step", "branch", "method"]].drop_duplicates()
    having = set(fits["step"])
    best = [step for step in outcome.step_names if step in having][:steps]
    return [Traced(outcome, *fit) for step in best for fit in fits[fits["step"] == step].to_numpy()][:most]


def selectors_fitted(outcome: TargetResults) -> pd.DataFrame:
    """The target's rows of `fitted.csv` that a selector wrote, inside another step or not."""
    selectors = [name for name, method in outcome.run.manifest.methods.items() if method.kind == "selector"]
    fitted = of_target(outcome.run.fitted, outcome.target)
    return fitted[fitted["method"].isin(selectors)]


def whose(fits: list[Traced]) -> str:
    """A caption's closing sentence."""
    outcome = fits[0].outcome
    names = dict.fromkeys(outcome.step_names[fit.step] for fit in fits)
    rows = "the first split's training rows" if outcome.split_count > 1 else "the training rows"
    of_best = "the best cell" if len(names) == 1 else "the best cells"
    rank = f", as in {of_best} with this step" if len(outcome.cells) > 1 else ""
    return f"Shown for {', '.join(names)} on {rows}{rank}."


def inner_error_label(outcome: TargetResults, of_indicators: bool = False) -> str:
    """For classes, selectors that regress on class indicators have an RMSECV, and the others a rate."""
    if outcome.target.classes and of_indicators:
        return "RMSECV of the class indicators"
    return metric_label(inner_metric(outcome.target), outcome.target.unit)
