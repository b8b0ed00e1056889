"""Where the best cell fails, what more samples would give, and which wavelengths it relies on."""

from collections.abc import Iterator

from hyperspec.report.results.importance import region_names, region_table, swapping_caption
from hyperspec.report.results.learning import curve_draws, curve_means, in_groups
from hyperspec.report.results.levels import level_table
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Table, counts, decimals, filled, numbers, scores, texts


def level_tables(results: TargetResults) -> Iterator[Table]:
    target, verdict = results.target, results.verdict
    table = level_table(results.run, target, verdict.best)
    if table.empty:
        return
    worst = {(one.column, one.worst.name, "test") for one in verdict.breakdowns if one.worst}
    keys = zip(table["by"], table["level"], table["set"], strict=True)
    table = table.assign(remark=["distinguishably worse" * (key in worst) for key in keys])
    table = table.iloc[table["by"].factorize()[0].argsort(kind="stable")]
    skill = "kappa" if target.classes else "r2"
    metrics = ("oa", "kappa") if target.classes else ("rmse", "bias", "r2")
    yield Table(
        "scores_by",
        "Scores by level",
        f"The held-out scores of the best cell, {verdict.best}, for each level"
        + ", with the repeats pooled." * (results.repeat_count > 1)
        + "." * (results.repeat_count == 1)
        + " Bias is predicted minus measured, and R² measures against the level's own mean."
        * (skill == "r2"),
        filled(
            texts("Column", table["by"]),
            texts("Level", table["level"]),
            texts(
                "Set",
                table["set"].map(verdict.set_names) if table["set"].nunique() > 1 else [""] * len(table),
            ),
            counts("Samples", table["n"]),
            *(scores(metric, target.unit, table[metric]) for metric in metrics),
            texts("Remark", table["remark"]),
        ),
    )
    found = verdict.breakdowns
    name, guess = ("Kappa", "commonest class") if target.classes else ("R²", "mean")
    unbiased = [] if target.classes else [decimals("Without their biases", [one.unbiased for one in found])]
    yield Table(
        "within_levels",
        "Skill within levels",
        f"The {verdict.tested} {name} of {verdict.best} over all rows and within the levels of each column. "
        f"The levels alone predict each level's {guess} in the training rows, and use no spectra.",
        [
            texts("Column", (one.column for one in found)),
            decimals(f"{name} overall", [verdict.scores[skill].value] * len(found)),
            decimals(f"{name} within levels", [one.within for one in found]),
            *unbiased,
            decimals(f"{name} of the levels alone", [one.means_alone for one in found]),
        ],
    )


def learning_tables(results: TargetResults) -> Iterator[Table]:
    target = results.target
    if (draws := curve_draws(results.run, target)).empty:
        return
    means = curve_means(draws)
    metrics = ("kappa", "oa") if target.classes else ("rmse", "r2")
    yield Table(
        "learning_curve",
        "Learning curve",
        f"The {results.verdict.tested} scores of the best cell, {results.verdict.best}, when trained on "
        "random parts of its training rows, as means over the draws. The held-out rows stay the same.",
        [
            *([counts("Training groups", means["units"])] if in_groups(draws) else []),
            counts("Training samples", means["rows"]),
            counts("Draws", draws.groupby("units").size()),
            *(scores(metric, target.unit, means[metric], results.verdict.test_name) for metric in metrics),
        ],
    )


def importance_tables(results: TargetResults) -> Iterator[Table]:
    regions = region_table(results.run, results.target)
    regions = regions[regions["increase"] != 0].sort_values("increase", ascending=False, kind="stable")
    yield Table(
        "wavelength_importance",
        "Importance of wavelengths",
        swapping_caption(results.target, results.verdict.best)
        + " Regions that it does not read are left out.",
        [
            texts("Region (nm)", region_names(regions)),
            counts("Bands", regions["bands"]),
            numbers("Rise", regions["increase"]),
            numbers("Standard error", regions["standard_error"]),
            decimals("Share (%)", 100 * regions["share"], 1),
        ],
    )
