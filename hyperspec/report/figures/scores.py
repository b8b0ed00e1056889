"""Selectors that give each feature a score, and keep the highest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hyperspec.report.band_lists import are_bands
from hyperspec.report.figures.bands import MOST_BARS, profile
from hyperspec.report.figures.sheet import CaptionedFigure, key, rows_height, sheet
from hyperspec.report.figures.style import ONE_AND_A_HALF
from hyperspec.report.figures.traced import best_traced, whose
from hyperspec.report.results import TargetResults


@dataclass(frozen=True)
class FeatureScore:
    """A trace's column. With `by_size` a score counts whatever its sign."""

    trace: str
    column: str
    label: str
    title: str
    meaning: str
    by_size: bool = False
    steps: int = 1


SCORES = (
    FeatureScore(
        "random_frog",
        "probability",
        "Selection probability",
        "Random frog",
        "The share of random frog's iterations in which each feature was in the subset",
    ),
    FeatureScore("vip", "vip", "VIP", "VIP", "Each feature's variable importance in projection (VIP)"),
    FeatureScore(
        "correlation",
        "correlation",
        "Correlation",
        "Screening by correlation",
        "The correlation with the target by which each feature was screened",
        by_size=True,
    ),
    FeatureScore(
        "uve",
        "reliability",
        "Reliability",
        "Uninformative variable elimination",
        "Each feature's mean PLS coefficient over its standard deviation, with the cutoff set by added noise",
        by_size=True,
    ),
    FeatureScore(
        "pca_loadings",
        "score",
        "Size of the loadings",
        "Selection by PCA loadings",
        "The size of each feature's loadings on the leading principal components",
    ),
    FeatureScore(
        "forest_importance",
        "importance",
        "Permutation importance",
        "Random-forest importance",
        "The rise in a random forest's error when each feature is permuted",
    ),
    FeatureScore(
        "rfe_importance",
        "importance",
        "Share of the importance",
        "Importance after recursive elimination",
        "The importance of each feature that recursive feature elimination kept",
        steps=3,
    ),
)


def feature_scores(outcome: TargetResults) -> Iterator[CaptionedFigure]:
    for score in SCORES:
        if not (fits := best_traced(outcome, score.trace, score.steps)):
            continue
        traces = [fit.trace(score.trace).drop_duplicates("feature") for fit in fits]
        if score.trace == "rfe_importance":
            # The others' importances come from larger models, and do not compare.
            traces = [trace[trace["kept"]].drop(columns="kept") for trace in traces]
        bars = [not are_bands(trace) or len(trace) <= MOST_BARS for trace in traces]
        longest = max(len(trace) * as_bars for trace, as_bars in zip(traces, bars, strict=True))
        height = max(rows_height(min(longest, MOST_BARS)), 0 if all(bars) else 2.0)
        width = ONE_AND_A_HALF * (bars == [False])
        figure, panels = sheet(
            [fit.name for fit in fits], height=height, width=width, margin=1.2 if any(bars) else 0.5
        )
        for panel, fit, trace, as_bars in zip(panels, fits, traces, bars, strict=True):
            values = trace[score.column].to_numpy(float)
            kept = fit.kept(np.abs(values) if score.by_size else values)
            threshold = trace["threshold"].iloc[0] if "threshold" in trace else 0.0
            profile(panel, trace, values, score.label, kept, threshold, as_bars)
        key(figure)
        cut = f"; bars show the {MOST_BARS} highest" * (longest > MOST_BARS)
        yield CaptionedFigure(
            f"{score.trace}_scores", score.title, f"{score.meaning}{cut}. {whose(fits)}", figure
        )
