"""Which of the many fits that left a trace get drawn: those of the best cells."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hyperspec.arrays import Bools, Floats
from hyperspec.presentation import Chart
from hyperspec.report.inner_scales import inner_unit
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults
from hyperspec.runfolder.manifest import TargetEntry

Drawn: TypeAlias = tuple[Figure, str] | None
"""A figure and its caption, if there is anything to draw."""


@dataclass(frozen=True, eq=False)
class Traced:
    """One method's fit to the first split, in the best cell that has its step."""

    results: TargetResults
    step: str
    branch: str
    method: str

    @property
    def name(self) -> str:
        return ": ".join(filter(None, (self.results.step_names[self.step], self.branch)))

    @property
    def target(self) -> TargetEntry:
        """With the unit that this fit's inner errors have."""
        run, target = self.results.run, self.results.target
        return target.model_copy(
            update={"unit": inner_unit(run, target, self.step, self.branch, self.method)}
        )

    def trace(self, name: str) -> pd.DataFrame:
        """Empty if the fit left none of that name."""
        table = self.results.run.traces.get(name)
        return pd.DataFrame() if table is None else self._own(table)

    def kept(self, scores: Floats) -> Bools | None:
        """For a selector that keeps the features of the highest scores."""
        count = self.chosen("kept")
        return np.argsort(np.argsort(-scores, kind="stable")) < int(count) if count else None

    def fitted(self) -> pd.DataFrame:
        """Its rows of `fitted.csv`, the first split's first."""
        return self._own(self.results.run.fitted)

    def chosen(self, parameter: str) -> str:
        rows = self.fitted()
        return str(next(iter(rows.loc[rows["parameter"] == parameter, "value"]), ""))

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return of_target(table, self.results.target, step=self.step, branch=self.branch, method=self.method)


def best_traced(results: TargetResults, chart: Chart, methods: list[str]) -> list[Traced]:
    """These methods' fits in the best steps that have the chart's trace. A step can have many branches."""
    if chart.trace not in results.run.traces:
        return []
    rows = of_target(results.run.traces[chart.trace], results.target)
    fits = rows.loc[rows["method"].isin(methods), ["step", "branch", "method"]].drop_duplicates()
    having = set(fits["step"])
    best = [step for step in results.step_names if step in having][: chart.steps]
    return [Traced(results, *fit) for step in best for fit in fits[fits["step"] == step].to_numpy()]


def selectors_fitted(results: TargetResults) -> pd.DataFrame:
    """The target's rows of `fitted.csv` that a selector wrote, inside another step or not."""
    selectors = [name for name, method in results.run.manifest.methods.items() if method.kind == "selector"]
    fitted = of_target(results.run.fitted, results.target)
    return fitted[fitted["method"].isin(selectors)]


def whose(fits: list[Traced]) -> str:
    """A caption's closing sentence."""
    results = fits[0].results
    names = dict.fromkeys(results.step_names[fit.step] for fit in fits)
    rows = "the first split's training rows" if results.split_count > 1 else "the training rows"
    of_best = "the best cell" if len(names) == 1 else "the best cells"
    rank = f", as in {of_best} with this step" if len(results.cells) > 1 else ""
    return f"Shown for {', '.join(names)} on {rows}{rank}."
