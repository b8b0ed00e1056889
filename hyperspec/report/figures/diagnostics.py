"""The learning curve, and the importance of wavelengths."""

from collections.abc import Iterator

import numpy as np

from hyperspec.evaluation.learning import extrapolated
from hyperspec.report.figures.bands import curves, wavelength_axis
from hyperspec.report.figures.ranking import score_label
from hyperspec.report.figures.sheet import CaptionedFigure, counting, key, sheet
from hyperspec.report.figures.style import BLUE, GREY, INK, ONE_AND_A_HALF, PALE, RED
from hyperspec.report.results.importance import region_table, swapping_caption
from hyperspec.report.results.learning import curve_draws, curve_means, in_groups
from hyperspec.report.results.target import TargetResults

_NARROWEST_BAR = 0.008


def learning_curve(results: TargetResults) -> Iterator[CaptionedFigure]:
    target, verdict = results.target, results.verdict
    if (draws := curve_draws(results.run, target)).empty or draws["units"].nunique() < 2:
        return
    means, metric = curve_means(draws), "kappa" if target.classes else "rmse"
    figure, (panel,) = sheet([verdict.best])
    panel.plot(draws["units"], draws[metric], "o", color=PALE, mew=0, label="Draws")
    panel.plot(means["units"], means[metric], "o-", color=BLUE, label="Mean")
    if verdict.outlook:
        at = np.linspace(1, 2, 20) * verdict.outlook.units
        errors = extrapolated(means["units"].to_numpy(float), means["error"].to_numpy(float), at)
        panel.plot(at, 1 - errors if target.classes else errors, color=RED, ls=(0, (4, 2)), label="Expected")
    unit = "groups" if in_groups(draws) else "samples"
    panel.set(xlabel=f"Training {unit}", ylabel=score_label(results), xlim=(0, None))
    counting(panel.xaxis)
    key(figure)
    caption = f"The {verdict.tested} score of {verdict.best} on random parts of its training {unit}."
    caption += " The dashed line extends the curve to twice as many." * bool(verdict.outlook)
    yield CaptionedFigure("learning_curve", "Learning curve", caption, figure)


def importance(results: TargetResults) -> Iterator[CaptionedFigure]:
    regions, axis = region_table(results.run, results.target), results.run.wavelengths
    total = regions["increase"].clip(lower=0).sum()
    if not total > 0:
        return
    figure, (panel,) = sheet([results.verdict.best], width=ONE_AND_A_HALF)
    for is_clear, rows in regions.groupby("clear"):
        panel.bar(
            (rows["from"] + rows["to"]) / 2,
            100 * rows["share"],
            np.maximum(0.92 * (rows["to"] - rows["from"]), _NARROWEST_BAR * (np.ptp(axis) or 20)),
            yerr=(100 * rows["standard_error"] / total).where(rows["share"] > 0),
            color=BLUE if is_clear else PALE,
            error_kw={"lw": 0.5, "ecolor": INK},
            label="Above two standard errors" if is_clear else "Not above",
        )
    top = panel.get_ylim()[1]
    raw = results.raw_view
    mean = raw.values.mean(axis=0, dtype=float)
    curves(
        panel, raw.wavelengths, axis, 0.95 * top * (mean[None] - mean.min()) / (np.ptp(mean) or 1), GREY, 0.5
    )
    panel.plot([], [], color=GREY, lw=0.5, label="Mean spectrum, scaled")
    panel.set(ylabel="Share of importance (%)", ylim=(0, top))
    wavelength_axis(panel, axis)
    key(figure)
    caption = swapping_caption(results.target, results.verdict.best) + " Whiskers are one standard error."
    yield CaptionedFigure("wavelength_importance", "Importance of wavelengths", caption, figure)
