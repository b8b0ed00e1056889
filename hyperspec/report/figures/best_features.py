"""The features that the best cell's model gets, against the target."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import stdtrit

from hyperspec.arrays import Floats
from hyperspec.evaluation.labels import with_unit
from hyperspec.report.figures.bands import MOST_BARS, profile, with_intervals
from hyperspec.report.figures.sheet import CaptionedFigure, key, rows_height, sheet
from hyperspec.report.figures.spectra import MOST_CLASSES, correlation_label
from hyperspec.report.figures.style import COLUMN, INK, ONE_AND_A_HALF, PAGE
from hyperspec.report.results.band_lists import are_bands, covariate_terms, feature_labels, with_branches
from hyperspec.report.results.equations import cell_equation, has_one_equation
from hyperspec.report.results.held_rows import of_target
from hyperspec.report.results.target import TargetResults
from hyperspec.runfolder.maps import class_colours
from hyperspec.runfolder.tables import INTERCEPT
from hyperspec.runfolder.views import View

_MOST_BOX_PANELS = 12
_FEWEST_SPLITS = 3


def _selected(results: TargetResults) -> tuple[View, pd.DataFrame] | None:
    for view in results.run.views:
        if (view.target, view.role) == (results.target.name, "selected"):
            return view, pd.DataFrame(
                {"branch": view.branches, "feature": view.names, "wavelength": view.wavelengths}
            )
    return None


def _one_profile(
    features: pd.DataFrame, values: Floats, label: str, margins: Floats | None = None
) -> tuple[Figure, str]:
    """With the words for which features it shows."""
    as_bars = not are_bands(features) or len(features) <= MOST_BARS
    height = rows_height(min(len(features), MOST_BARS)) if as_bars else 2.1
    figure, [panel] = sheet([""], height=height, width=COLUMN if as_bars else ONE_AND_A_HALF)
    if margins is None:
        profile(panel, with_branches(features), values, label, as_bars=as_bars)
    else:
        with_intervals(panel, with_branches(features), values, margins, label, as_bars)
        key(figure)
    is_cut = as_bars and len(features) > MOST_BARS
    return (
        figure,
        f"the {MOST_BARS} largest in size of the {len(features):,} features" if is_cut else "each feature",
    )


def feature_correlations(results: TargetResults) -> Iterator[CaptionedFigure]:
    if (found := _selected(results)) is None:
        return
    view, features = found
    if are_bands(features) and len(features) >= len(results.run.wavelengths):
        return
    figure, which = _one_profile(features, view.correlation, correlation_label(results))
    caption = (
        f"The correlation of {results.target.label} with {which} of the best cell, {view.label}, over "
        f"{view.rows:,} training rows."
    )
    yield CaptionedFigure("feature_correlation", "Correlation of the best cell's features", caption, figure)


def coefficients(results: TargetResults) -> Iterator[CaptionedFigure]:
    best, target = results.verdict.best, results.target
    if of_target(results.run.coefficients, target, cell=best).empty:
        return
    terms = cell_equation(results, best).terms
    rows = terms[~terms["feature"].isin([INTERCEPT, *covariate_terms(results.run, target.name, best)])]
    label = with_unit(f"Coefficient for {target.label}", target.unit and f"{target.unit} per unit")
    margins = coefficient_margins(results, best, rows)
    figure, which = _one_profile(rows, rows["coefficient"].to_numpy(), label, margins)
    caption = f"The coefficient of {which} of the best cell, {best}, per unit of that feature"
    if results.split_count > 1:
        caption += (
            ", as a mean over the splits" if has_one_equation(results, best) else ", in the first split"
        )
    if margins is None:
        caption += ". There are no intervals, which take three splits with comparable features."
    else:
        caption += (
            f". The 95% intervals are from a jackknife over the {results.split_count:,} splits, "
            "where a feature that a split left out counts as 0."
        )
    yield CaptionedFigure("coefficients", "Regression coefficients", caption, figure)


def coefficient_margins(results: TargetResults, cell: str, terms: pd.DataFrame) -> Floats | None:
    """Half the 95% intervals, by the jackknife that leaves out as many rows as a split does.

    Features such as principal components mean something else in each split, and get none.
    """
    count = results.split_count
    if count < _FEWEST_SPLITS or not (has_one_equation(results, cell) or are_bands(terms)):
        return None
    by_split = of_target(results.run.coefficients, results.target, cell=cell).pivot_table(
        "coefficient", ["branch", "feature"], ["repeat", "fold"], "sum", fill_value=0
    )
    variance = by_split.var(axis=1, ddof=0).reindex(pd.MultiIndex.from_frame(terms[["branch", "feature"]]))
    inner = results.splits[results.splits["set"] != "external"]
    trained = (inner["set"] == "train").sum() / count
    left_out = inner["spectrum"].nunique() - trained
    return np.asarray(stdtrit(count - 1, 0.975) * np.sqrt(variance.to_numpy() * trained / left_out))


def features_by_class(results: TargetResults) -> Iterator[CaptionedFigure]:
    if not results.target.classes or (found := _selected(results)) is None:
        return
    view, features = found
    shown = np.argsort(-np.nan_to_num(view.correlation), kind="stable")[:_MOST_BOX_PANELS]
    codes = np.unique(view.measured).astype(int)[:MOST_CLASSES]
    colours = np.array(class_colours(len(results.target.classes)))[codes].tolist()
    width = PAGE if len(shown) > 2 else COLUMN
    figure, panels = sheet(feature_labels(features.iloc[shown]), 4, 1.45, width)
    shares = [5, 25, 50, 75, 95]
    spread = np.array(
        [np.percentile(view.values[view.measured == c][:, shown], shares, axis=0) for c in codes]
    )
    places = np.arange(len(codes))
    for panel, (low, lower, median, upper, high) in zip(panels, spread.T, strict=True):
        panel.vlines(places, low, high, INK, lw=0.5, zorder=0)
        boxes = panel.bar(places, upper - lower, 0.7, lower, color=colours, edgecolor=INK, lw=0.4)
        panel.plot(places, median, "o", mfc="white", mec=INK, mew=0.4, ms=min(3, 30 / len(codes)))
        panel.use_sticky_edges = False
        panel.set_xticks([])
    for panel in panels[::4]:
        panel.set_ylabel("Feature value")
    key(figure, zip((results.target.classes[code] for code in codes), boxes, strict=True))
    which = "The features" if len(shown) == len(features) else f"The {len(shown)} most separating features"
    by = "by class" if len(results.target.classes) <= MOST_CLASSES else f"for the first {len(codes)} classes"
    caption = (
        f"{which} of the best cell, {view.label}, {by}, over {len(view.values):,} training rows. Dots are "
        "medians, boxes quartiles, and whiskers the 5th and 95th percentiles."
    )
    yield CaptionedFigure("features_by_class", "Selected features by class", caption, figure)
