"""The summary of a run in the terminal."""

from typing import Any

import pandas as pd
from rich.console import Console

from hyperspec.cli.terminal import as_argument, results, show_notes, table
from hyperspec.errors import counted
from hyperspec.report.band_lists import band_list
from hyperspec.report.importance import leading_regions, region_table
from hyperspec.report.verdict import verdict
from hyperspec.runfolder.manifest import TargetEntry
from hyperspec.runfolder.run import Run

_MOST_ROWS = 60
_MOST_FAILURES = 20
_REGRESSION = {"r2": ("R²", ".3f"), "rmse": ("RMSE", "#.4g"), "rpd": ("RPD", ".2f")}
_CLASSIFICATION = {
    "kappa": ("Kappa", ".3f"),
    "oa": ("Accuracy", ".3f"),
    "balanced_accuracy": ("Balanced", ".3f"),
}


def show_run(run: Run) -> None:
    console = results()
    for target in run.manifest.targets:
        _show_target(console, run, target)
    show_notes(run.manifest.notes)
    failed = run.manifest.failed
    for failure in failed[:_MOST_FAILURES]:
        where = f" for {failure.target}" if len(run.manifest.targets) > 1 else ""
        console.print(f"Failed: {failure.cell}{where}. {failure.reason}", style="red", soft_wrap=True)
    if len(failed) > _MOST_FAILURES:
        console.print(
            f"{len(failed) - _MOST_FAILURES:,} more cells failed; cells.csv gives the reasons.", style="red"
        )
    timings = run.manifest.timings
    console.print(
        f"{counted(timings.fitted, 'fit')} made and {timings.cached:,} from the cache, "
        f"in {timings.seconds:.1f} s."
    )
    console.print(f"Wrote {run.path}. Next: hyperspec report {as_argument(run.path)}", soft_wrap=True)


def _show_target(console: Console, run: Run, target: TargetEntry) -> None:
    ranking = run.ranking(target.name)
    if ranking.empty:
        return
    judged = verdict(run, target.name)
    shown = _CLASSIFICATION if target.classes else _REGRESSION
    unit = f" ({target.unit})" if target.unit else ""
    console.print(
        f"{target.name}{unit}: {counted(len(ranking), 'cell')} on {ranking['n'].mean():,.0f} test rows",
        style="bold",
    )
    lines = table("#", "Cell", *(title for title, _ in shown.values()), "Bands", "", numbers_from=2)
    lines.columns[0].justify = "right"
    tied = set(judged.tied)
    for row in ranking.head(_MOST_ROWS).to_dict("records"):
        marks = ("=" if row["cell"] in tied and row["rank"] > 1 else "") + (
            "!" if row["found_nothing"] else ""
        )
        lines.add_row(
            str(row["rank"]),
            row["cell"],
            *_figures(row, shown),
            marks,
            style="bold green" if row["rank"] == 1 else "",
        )
    if len(ranking) > _MOST_ROWS:
        lines.add_row("", f"and {len(ranking) - _MOST_ROWS:,} more in metrics.csv", style="dim")
    controls = run.controls[(run.controls["target"] == target.name) & (run.controls["set"] == "test")]
    for name, rows in controls.groupby("control", sort=False):
        typical = rows.groupby("draw")[[*shown, "features"]].mean().median()
        lines.add_row("", f"{name} (control)", *_figures(typical, shown), style="cyan")
    console.print(lines)
    legend = ["= ties with the best"] if tied else []
    if ranking["found_nothing"].any():
        legend.append("! a selector found nothing and kept its best few")
    console.print("   ".join(legend), style="dim")
    best = ranking["cell"].iloc[0]
    console.print(f"Bands of {best}: {band_list(run, target.name, best)}")
    if len(regions := region_table(run, target)):
        console.print(f"Wavelengths that it relies on most: {leading_regions(regions)}")
    console.print()
    for sentence in judged.sentences():
        console.print(sentence)
    console.print()


def _figures(row: Any, shown: dict[str, tuple[str, str]]) -> list[str]:
    scores = [
        "–" if pd.isna(row[name]) else format(row[name], form).rstrip(".")
        for name, (_, form) in shown.items()
    ]
    return [*scores, f"{row['features']:,.0f}"]
