import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hyperspec.cli.options import (
    CacheDir,
    Cell,
    Jobs,
    ModelPath,
    Refit,
    Settings,
    TargetName,
    TargetScale,
    VectorNorm,
)

if TYPE_CHECKING:
    import pandas as pd


def predict(
    model: ModelPath,
    input: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A table, an instrument file, a cube, or a folder of them."),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="A .csv for a table, a .gpkg for plots, a .tif for a map, or a folder for maps.",
        ),
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The outlines of the plots in the cubes.")
    ] = None,
    cell: Cell = None,
    target: TargetName = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="LEVEL", help="Add intervals at this level, such as 0.9; for classes, probabilities."
        ),
    ] = None,
    refit: Refit = False,
    target_scale: TargetScale = None,
    vector_norm: VectorNorm = None,
    assignments: Settings = None,
    transfer: Annotated[
        Path | None,
        typer.Option(
            metavar="PAIRS",
            help="Correct for another instrument. PAIRS holds a few of the study's samples, under the same "
            "ids, measured on the instrument that measured INPUT.",
        ),
    ] = None,
    transfer_original: Annotated[
        Path | None,
        typer.Option(
            metavar="SPECTRA", help="PAIRS' samples on the study's instrument, if the study lacks them."
        ),
    ] = None,
    jobs: Jobs = None,
    cache_dir: CacheDir = None,
) -> None:
    """Apply a model to new spectra, to plots, or to every pixel of cubes."""
    from hyperspec.cli.progress import progress_display
    from hyperspec.cli.terminal import results, show_notes
    from hyperspec.prediction.predict import predict as apply_cell
    from hyperspec.settings.study_file import parse_assignments

    with progress_display() as observer:
        table = apply_cell(
            model,
            input,
            out,
            labels=labels,
            cell=cell,
            target=target,
            interval=interval,
            refit=refit,
            target_scale=target_scale,
            vector_norm=vector_norm,
            overrides=dict(parse_assignments(assignments or [])),
            transfer=transfer,
            transfer_original=transfer_original,
            jobs=jobs,
            cache_dir=cache_dir,
            observer=observer,
        )
    show_notes(table.attrs["notes"])
    _show(table)
    results().print(f"Wrote {', '.join(map(str, table.attrs['files']))}", soft_wrap=True)


def _show(frame: "pd.DataFrame") -> None:
    from hyperspec.cli.terminal import results, table
    from hyperspec.errors import counted

    console, cell = results(), frame.attrs["cell"]
    if frame.attrs["is_map"]:
        novel = int(frame["novel_pixels"].sum())
        count = int(frame["pixels"].sum()) + novel
        console.print(f"{cell} mapped {counted(count, 'pixel')}.")
        shown = table(*(re.sub("_ha$", " (ha)", name).replace("_", " ") for name in frame))
        for row in frame.itertuples(index=False):
            shown.add_row(*map(_text, row))
        console.print(shown)
    else:
        names = frame.attrs["cells"]
        columns = [f"predicted_{name}" for name in names] if len(names) > 1 else ["predicted"]
        predicted = frame[frame[columns].notna().any(axis=1)]
        count, novel = len(predicted), int(predicted["novel"].sum())
        console.print(f"{cell} predicted {counted(count, 'spectrum', 'spectra')}.")
    if novel:
        console.print(
            f"Flagged as novel: {novel:,} ({novel / count:.1%}). They are unlike the training spectra, so "
            "do not trust their predictions."
            + " They are grey in the preview, and left out of the table."
            * frame.attrs["is_map"],
            style="yellow",
            soft_wrap=True,
        )


def _text(value: str | int | float) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"
