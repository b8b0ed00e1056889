"""Where a search for hyperparameters looked, and how soon it found its best."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from hyperspec.arrays import Floats
from hyperspec.report.figures.lettering import all_shortened
from hyperspec.report.figures.sheet import (
    CaptionedFigure,
    colour_bar,
    counting,
    key,
    logarithmic,
    mark_chosen,
    sheet,
)
from hyperspec.report.figures.style import BLUE, GREY, PALE, RAMP
from hyperspec.report.inner_scales import inner_unit
from hyperspec.report.placeholders import inner_error_label
from hyperspec.report.results.choices import value_text
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults
from hyperspec.runfolder.tables import COLUMNS

_MOST_SEARCHES = 3
_MOST_PARAMETERS = 3
_MOST_TICKS = 6
_LEAST_SPAN = 0.25
_DROPPED = "Dropped before the last fold"


@dataclass(frozen=True, eq=False)
class SearchTrace:
    """The points in the order tried. Only `complete` ones, scored on every fold, compare with each other."""

    cell: str
    points: pd.DataFrame
    space: dict[str, object]

    @property
    def complete(self) -> pd.Series:
        return self.points["error"].notna() & (
            self.points["folds_scored"] == self.points["folds_scored"].max()
        )

    @property
    def parameters(self) -> list[str]:
        """Those that varied, the one with the most values first."""
        others = [*COLUMNS["tuning"], "error", "folds_scored", "round", "chosen"]
        counts = self.points.drop(columns=others).replace("", None).nunique()
        return list(counts[counts > 1].sort_values(ascending=False, kind="stable").index)


def best_searches(results: TargetResults) -> list[SearchTrace]:
    """The first split's search in the best cell of each model that has one."""
    tuning = of_target(results.run.tuning, results.target, repeat=1, fold=1)
    tuned = results.ranking[results.ranking["cell"].isin(tuning["cell"])].drop_duplicates("model")
    searches = []
    for cell in tuned["cell"][:_MOST_SEARCHES]:
        rows = tuning[tuning["cell"] == cell]
        # Several searches of one cell follow each other, and each starts its rounds again.
        points = rows[(rows["round"].diff() < 0).cumsum() == 0]
        steps = results.run.steps
        step = steps[steps["step"] == points["step"].iloc[0]].iloc[0]
        facts = results.run.presentations[step["method"]].search
        searches.append(
            SearchTrace(cell, points, json.loads(step["parameters"])[facts.space] if facts else {})
        )
    return [search for search in searches if search.parameters and search.complete.any()]


def _error_label(results: TargetResults, search: SearchTrace) -> str:
    unit = inner_unit(results.run, results.target, results.chains[search.cell][-1], None, None)
    return inner_error_label(results.target.model_copy(update={"unit": unit}))


def search_figures(results: TargetResults) -> Iterator[CaptionedFigure]:
    if not (searches := best_searches(results)):
        return
    split = " in the first split" * (results.split_count > 1)
    labels = [_error_label(results, search) for search in searches]
    for number, (search, label) in enumerate(zip(searches, labels, strict=True), start=1):
        yield _surface(search, label, "search_surface" + f"_{number}" * (number > 1), split)
    figure, panels = sheet([search.cell for search in searches])
    for panel, search, label in zip(panels, searches, labels, strict=True):
        errors, tried = search.points["error"].where(search.complete), np.arange(len(search.points)) + 1
        panel.plot(tried, errors, "o", color=PALE, ms=2, mew=0, label="One point")
        panel.step(tried, errors.cummin().ffill(), where="post", color=BLUE, label="Lowest so far")
        mark_chosen(panel, tried[search.points["chosen"]], errors[search.points["chosen"]])
        panel.set(xlabel="Points tried", ylabel=label)
        counting(panel.xaxis)
        low, top = errors.min(), max(errors.quantile(0.75), errors.dropna().iloc[0])
        if errors.max() - low > 3 * (top - low) > 0:
            panel.set_ylim(low - 0.08 * (top - low), top + 0.3 * (top - low))
    key(figure)
    caption = (
        f"The inner error of the points scored on every fold, in the order tried, for the "
        f"best cell of each tuned model{split}. The worst points may lie above the axis."
    )
    yield CaptionedFigure("search_convergence", "Search convergence", caption, figure)


def _surface(search: SearchTrace, label: str, name: str, split: str) -> CaptionedFigure:
    parameters = search.parameters[:_MOST_PARAMETERS]
    pairs = list(combinations(parameters, 2)) or [(parameters[0], "error")]
    figure, panels = sheet(
        [search.cell if len(pairs) == 1 else ""] * len(pairs), height=2.1 if pairs[1:] else 2.5
    )
    complete, errors = search.complete, search.points["error"]
    low, high = errors[complete].min(), errors[complete].max()
    # The colours span a difference that matters, however alike the points are.
    top = max(min(high, max(2 * low, errors[complete].quantile(0.75))), (1 + _LEAST_SPAN) * low) or high
    colours = ScalarMappable(Normalize(low, top), f"{RAMP}_r")
    for panel, (across, up) in zip(panels, pairs, strict=True):
        places = search.points.assign(x=_axis(panel, "x", search, across))
        places["y"] = errors if up == "error" else _axis(panel, "y", search, up)
        best = places[complete].sort_values("error").drop_duplicates(["x", "y"])[::-1]
        if len(dropped := places[~complete & errors.notna()].drop_duplicates(["x", "y"])):
            panel.plot(dropped["x"], dropped["y"], "x", color=GREY, ms=2.5, label=_DROPPED, zorder=1)
        table = best.pivot(index="y", columns="x", values="error") if best["y"].nunique() < 200 else None
        if up == "error":
            panel.plot(best["x"], best["y"], "o", color=BLUE)
            panel.set_ylabel(label)
        elif table is not None and min(table.shape) > 1 and len(best) >= 0.7 * table.size and complete.all():
            edges = (_edges(table.columns, panel.get_xscale()), _edges(table.index, panel.get_yscale()))
            panel.pcolormesh(
                *edges, table, vmin=low, vmax=top, cmap=colours.cmap, rasterized=table.size > 2000
            )
        else:
            tints = colours.to_rgba(best["error"].to_numpy())
            panel.scatter(
                best["x"], best["y"], 20 if len(best) < 150 else 8, tints, ec=GREY, lw=0.2, zorder=2
            )
        mark_chosen(panel, *places.loc[places["chosen"], ["x", "y"]].to_numpy().T)
    if len(parameters) > 1:
        colour_bar(panels, colours, label, "max" if top < high else "neither")
    key(figure)
    caption = (
        f"The inner error of the {len(errors):,} points that the search of {search.cell} tried{split}."
        + (
            " Each pair of values has its lowest error over the other parameters."
            * (len(search.parameters) > 2)
        )
    )
    caption += " Blank places were not tried." * any(
        np.ma.is_masked(mesh.get_array()) for panel in panels for mesh in panel.collections
    )
    return CaptionedFigure(name, f"Search surface of {search.cell}", caption, figure)


def _axis(panel: Axes, name: Literal["x", "y"], search: SearchTrace, parameter: str) -> pd.Series:
    """Sets the axis up, and gives each point's place on it. Texts and short lists are evenly spaced."""
    values, axis = search.points[parameter], panel.xaxis if name == "x" else panel.yaxis
    axis.set_label_text(parameter)
    numbers = pd.to_numeric(values, errors="coerce")
    entry = search.space.get(parameter)
    is_text = numbers.isna().any() or numbers.dtype == bool
    if is_text or (isinstance(entry, list) and numbers.nunique() <= _MOST_TICKS):
        places, levels = pd.factorize(values.astype(str) if is_text else numbers.astype(float), sort=True)
        stride = -(-len(levels) // _MOST_TICKS)
        labels = (levels if is_text else levels.map(value_text))[::stride]
        axis.set_ticks(
            range(0, len(levels), stride), all_shortened(labels, 1.7 / len(labels) if name == "x" else 0.7)
        )
        panel.set(**{f"{name}lim": (-0.5, len(levels) - 0.5)})
        return pd.Series(places, values.index)
    if (numbers % 1 == 0).all():
        counting(axis)
    if not isinstance(entry, dict) or entry.get("log"):
        logarithmic(panel, name, numbers)
    return numbers


def _edges(centres: pd.Index, scale: str) -> Floats:
    places = np.log(centres.to_numpy(float)) if scale == "log" else centres.to_numpy(float)
    padded = np.pad(places, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.asarray(np.exp(edges) if scale == "log" else edges)
