"""Every kind of figure, in the order of the report. Each draws nothing for a run that lacks its data."""

from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

from hyperspec.report.figures import (
    band_budget,
    best_features,
    blend,
    confusion,
    grid,
    loadings,
    maps,
    nulls,
    pair_maps,
    predictions,
    ranking,
    scores,
    search,
    selected_bands,
    shrinkage,
    spectra,
    subset_sizes,
)
from hyperspec.report.figures.sheet import CaptionedFigure
from hyperspec.report.results import TargetResults

Section: TypeAlias = Literal["data", "selection", "models", "search", "maps"]
Kind: TypeAlias = Callable[[TargetResults], Iterator[CaptionedFigure]]

KINDS: dict[Section, tuple[Kind, ...]] = {
    "data": (spectra.spectra, spectra.correlations, pair_maps.pair_maps, loadings.pca_loadings),
    "selection": (
        selected_bands.selected_bands,
        selected_bands.selection_frequency,
        shrinkage.cars,
        shrinkage.elastic_net,
        subset_sizes.spa,
        subset_sizes.ipls,
        subset_sizes.rfe,
        scores.feature_scores,
        subset_sizes.aic,
        best_features.feature_correlations,
        band_budget.band_budget,
        best_features.features_by_class,
    ),
    "models": (
        predictions.measured_against_predicted,
        predictions.residuals,
        confusion.confusion,
        ranking.ranking,
        grid.axis_effects,
        ranking.spread,
        grid.heat_map,
        nulls.null_distributions,
        best_features.coefficients,
    ),
    "search": (blend.blend, search.search_figures, subset_sizes.pls_components),
    "maps": (maps.scene_figures,),
}


def plates(outcome: TargetResults) -> Iterator[tuple[Section, CaptionedFigure]]:
    """One at a time, to be used inside `paper_style`."""
    return ((section, plate) for section, kinds in KINDS.items() for kind in kinds for plate in kind(outcome))
