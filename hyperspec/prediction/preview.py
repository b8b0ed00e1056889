"""A picture of a map, with its legend."""

from pathlib import Path

import numpy as np

from hyperspec.arrays import Array
from hyperspec.dataset.dataset import Target
from hyperspec.prediction.outputs import SOFTWARE
from hyperspec.runfolder.maps import NOVEL_COLOUR, NOVEL_NAME, class_colours

_LEGEND_ROWS = 24


def write_preview(path: Path, overview: Array, target: Target, title: str) -> None:
    """`overview` holds the trait or positions in the classes, NaN on nodata, and infinity where novel."""
    from matplotlib import rc_context
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8, 6))
        axes = figure.add_subplot(title=title, xticks=[], yticks=[])
        if (novel := np.isinf(overview)).any():
            axes.imshow(np.where(novel, 1, np.nan), ListedColormap([NOVEL_COLOUR]), interpolation="nearest")
            below = {"bbox_to_anchor": (0, 0), "bbox_transform": axes.transAxes}
            figure.legend([Patch(color=NOVEL_COLOUR)], [NOVEL_NAME], loc="upper left", frameon=False, **below)
        overview = np.where(novel, np.nan, overview)
        if count := len(target.classes):
            colours = class_colours(count)
            axes.imshow(
                overview, ListedColormap(colours), vmin=-0.5, vmax=count - 0.5, interpolation="nearest"
            )
            axes.legend(
                [Patch(color=colour) for colour in colours],
                target.classes,
                loc="upper left",
                bbox_to_anchor=(1.02, 1),
                ncols=-(-count // _LEGEND_ROWS),
                frameon=False,
            )
        else:
            present = overview[~np.isnan(overview)]
            low, high = np.percentile(present, [2, 98]) if len(present) else (0, 1)
            image = axes.imshow(overview, "viridis", vmin=low, vmax=high, interpolation="nearest")
            label = f"{target.name} ({target.unit})" if target.unit else target.name
            if len(present):
                figure.colorbar(image, label=label, extend="both", shrink=0.8)
        figure.savefig(
            path,
            dpi=150,
            bbox_inches="tight",
            metadata={"Software": SOFTWARE},
            pil_kwargs={"compress_level": 1},
        )
