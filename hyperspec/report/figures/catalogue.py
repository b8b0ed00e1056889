"""Every kind of figure, in the order of the report. Each draws nothing for a run that lacks its data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from hyperspec.presentation import ReportSection
from hyperspec.report.figures import (
    band_budget,
    best_features,
    confusion,
    diagnostics,
    grid,
    maps,
    nulls,
    predictions,
    ranking,
    search,
    selected_bands,
    spectra,
    suspects,
)
from hyperspec.report.figures.declared import declared_figures
from hyperspec.report.figures.sheet import CaptionedFigure
from hyperspec.report.results.target import TargetResults

Kind: TypeAlias = Callable[[TargetResults], Iterator[CaptionedFigure]]

KINDS: dict[ReportSection, tuple[Kind, ...]] = {
    "data": (spectra.spectra, spectra.correlations, partial(declared_figures, "data")),
    "selection": (
        selected_bands.selected_bands,
        selected_bands.selection_frequency,
        partial(declared_figures, "selection"),
        best_features.feature_correlations,
        band_budget.band_budget,
        best_features.features_by_class,
    ),
    "models": (
        maps.best_map,
        predictions.measured_against_predicted,
        predictions.by_level,
        predictions.residuals,
        confusion.confusion,
        suspects.suspects,
        ranking.ranking,
        grid.axis_effects,
        ranking.spread,
        grid.heat_map,
        nulls.null_distributions,
        diagnostics.learning_curve,
        diagnostics.importance,
        best_features.coefficients,
        partial(declared_figures, "models"),
    ),
    "search": (search.search_figures, partial(declared_figures, "search")),
    "maps": (maps.scene_figures, partial(declared_figures, "maps")),
}
