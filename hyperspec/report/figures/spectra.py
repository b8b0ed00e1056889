"""The training spectra under each preprocessing, and how each band goes with the target."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from scipy.special import betaincinv

from hyperspec.report.figures.bands import curves, is_spectrum
from hyperspec.report.figures.lettering import trait_label
from hyperspec.report.figures.sheet import CaptionedFigure, colour_bar, key, level_line, sheet
from hyperspec.report.figures.style import BLUE, ONE_AND_A_HALF, RAMP
from hyperspec.report.figures.traced import selectors_fitted
from hyperspec.report.results.quantity import known_quantity
from hyperspec.report.results.target import TargetResults
from hyperspec.runfolder.maps import class_colours
from hyperspec.runfolder.views import View

MOST_CLASSES = 20
_MOST_PANELS = 15
_MOST_CURVES = 60
_SIGNIFICANCE = 0.01


def spectral_views(results: TargetResults) -> list[View]:
    """Each distinct spectrum among the views, whose joined branches are taken apart.

    A branch that has been through a selector is no longer one.
    """
    found: dict[bytes, View] = {}
    selected = selectors_fitted(results).query("branch != ''").drop_duplicates(["cell", "branch"])
    for view in results.run.views:
        if view.target != results.target.name or view.role == "selected":
            continue
        thinned = set(selected["branch"][selected["cell"].str.startswith(f"{view.label}-")])
        for branch in dict.fromkeys(view.branches.tolist()):
            here = view.branches == branch
            if branch not in thinned and is_spectrum(view.wavelengths[here]):
                part = replace(
                    view,
                    label="Raw" if view.role == "raw" else ": ".join(filter(None, (view.label, branch))),
                    wavelengths=view.wavelengths[here],
                    values=view.values[:, here],
                    correlation=view.correlation[here],
                    class_means=view.class_means[:, here],
                )
                found.setdefault(part.values.tobytes(), part)
    return list(found.values())[:_MOST_PANELS]


def spectra(results: TargetResults) -> Iterator[CaptionedFigure]:
    if not (views := spectral_views(results)):
        return
    target, axis = results.target, results.run.wavelengths
    figure, panels = sheet(
        [view.label for view in views], height=1.9, width=ONE_AND_A_HALF * (len(views) == 1)
    )
    quantity = known_quantity(results.run).capitalize()
    for panel, view in zip(panels, views, strict=True):
        panel.set_ylabel((quantity or "Value") if view.role == "raw" else "Transformed value")
    is_cut = results.ranking["preprocess"].nunique() > len(views)
    under = f", raw and after {'the preprocessing of the best cells' if is_cut else 'each preprocessing'}" * (
        len(views) > 1
    )
    if target.classes:
        shown = target.classes[:MOST_CLASSES]
        colours = class_colours(len(shown))
        for panel, view in zip(panels, views, strict=True):
            curves(panel, view.wavelengths, axis, view.class_means[: len(shown)], np.array(colours))
        key(figure, zip(shown, (Line2D([], [], color=colour) for colour in colours), strict=True))
        which = "each class" if shown == target.classes else f"the first {len(shown)} classes"
        yield CaptionedFigure(
            "spectra", "Class-mean spectra", f"The mean training spectrum of {which}{under}.", figure
        )
        return
    measured = views[0].measured
    rows = np.linspace(0, len(measured) - 1, min(len(measured), _MOST_CURVES)).round().astype(int)
    # In the order of the trait, one end of its range would cover the other.
    rows = np.random.default_rng(0).permutation(rows)
    ramp = ScalarMappable(Normalize(measured.min(), measured.max()), RAMP)
    for panel, view in zip(panels, views, strict=True):
        curves(panel, view.wavelengths, axis, view.values[rows], ramp.to_rgba(measured[rows]), 0.4)
    colour_bar(panels, ramp, trait_label(target))
    caption = (
        f"{len(rows)} training spectra spread over the range of {target.label} and coloured by it{under}."
    )
    yield CaptionedFigure("spectra", "Spectra", caption, figure)


def critical_correlation(rows: int, classes: int) -> float:
    """The |r|, or for classes the η, that one band of noise passes with a probability of 0.01."""
    groups = classes or 2
    return float(np.sqrt(betaincinv((groups - 1) / 2, (rows - groups) / 2, 1 - _SIGNIFICANCE)))


def correlation_label(results: TargetResults) -> str:
    return "Correlation ratio η" if results.target.classes else f"Correlation with {results.target.label}"


def correlations(results: TargetResults) -> Iterator[CaptionedFigure]:
    if not (views := spectral_views(results)):
        return
    target = results.target
    figure, panels = sheet([view.label for view in views], height=1.7)
    present = int(pd.notna(views[0].class_means[:, :1]).sum())
    critical = critical_correlation(views[0].rows, present)
    for panel, view in zip(panels, views, strict=True):
        curves(panel, view.wavelengths, results.run.wavelengths, view.correlation[None], BLUE, 0.7)
        panel.set(ylabel=correlation_label(results), ylim=(0 if target.classes else -1.02, 1.02))
        for sign in (1,) if target.classes else (1, -1):
            level_line(panel, sign * critical, f"p = {_SIGNIFICANCE}")
    key(figure)
    caption = (
        f"The correlation of each band with {target.label} over {views[0].rows:,} training rows. "
        f"Dashed lines mark p = {_SIGNIFICANCE} for a single band, with the rows taken as independent."
    )
    yield CaptionedFigure("correlation", "Correlation by band", caption, figure)
