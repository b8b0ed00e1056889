"""What each further band buys, from cells that differ only in `max_bands`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hyperspec.evaluation.estimates import ranking_metric
from hyperspec.evaluation.labels import AXES
from hyperspec.report.figures.ranking import baseline_line, score_label
from hyperspec.report.figures.sheet import CaptionedFigure, counting, key, logarithmic, sheet
from hyperspec.report.figures.style import MARKERS, SERIES
from hyperspec.report.results.target import TargetResults


def budget_series(results: TargetResults) -> list[list[int]]:
    """The ranks, from 0, of cells that are alike but for their budgets. The best series comes first."""

    def without_budget(settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name != "max_bands"}

    steps = results.run.steps.drop_duplicates("step")
    unbudgeted = {
        step: f"{method} {json.loads(parameters, object_hook=without_budget)}"
        for step, method, parameters in steps[["step", "method", "parameters"]].to_numpy()
    }
    alike: dict[tuple[str, ...], dict[tuple[str, ...], int]] = defaultdict(dict)
    for rank, chain in enumerate(results.chains.values()):
        alike[tuple(unbudgeted[step] for step in chain)].setdefault(chain, rank)
    return [list(ranks.values()) for ranks in alike.values() if len(ranks) > 1]


def band_budget(results: TargetResults) -> Iterator[CaptionedFigure]:
    if not (series := budget_series(results)):
        return
    figure, [panel] = sheet([""], height=2.4)
    scores, sizes = (
        results.test_scores[ranking_metric(results.target)],
        results.ranking["features"].to_numpy(),
    )
    shown = series[: len(SERIES)]
    names = [_name(results.ranking.iloc[ranks]) for ranks in shown]
    for ranks, name, colour, marker in zip(shown, names, SERIES, MARKERS, strict=False):
        order = np.array(ranks)[np.argsort(sizes[ranks], kind="stable")]
        score, low, high = scores[:, order]
        label = name if names.count(name) == 1 else f"Like {results.cells[ranks[0]]}"
        # matplotlib leaves a label that starts with an underscore out of the legend.
        panel.plot(sizes[order], score, marker=marker, color=colour, label=f" {label}")
        if ranks is shown[0]:
            panel.fill_between(sizes[order], low, high, color=colour, alpha=0.15, lw=0)
    baseline_line(panel, results, upright=False)
    panel.set(xlabel="Number of bands", ylabel=score_label(results))
    counting(panel.xaxis)
    logarithmic(panel, "x", sizes[np.concatenate(shown)])
    key(figure)
    caption = (
        "The score against the number of bands kept, for cells that differ only in max_bands"
        + f" (the best {len(shown)} of {len(series):,} series)" * (len(series) > len(shown))
        + ("; the best series has its 95% interval." if results.verdict.has_intervals else ".")
        + " A transform such as a derivative or SNV needs further bands measured."
        * bool((results.run.steps["axis"] == "preprocess").any())
    )
    yield CaptionedFigure("band_budget", "Error against the number of bands", caption, figure)


def _name(cells: pd.DataFrame) -> str:
    """What the cells' labels have in common: `SD-SPA-PLSR` for `SD-SPA5-PLSR` and `SD-SPA10-PLSR`."""
    shared = []
    for axis in AXES:
        labels = set(cells[axis])
        stems = {re.sub(r"[\W_]*(max_bands\W*)?\d+\W*$", "", label) for label in labels}
        shared.append(min(labels) if len(labels) == 1 else min(stems) if len(stems) == 1 else "…")
    return "-".join(filter(None, shared))
