"""A table of coloured tiles with a number on each."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Colormap, Normalize

from hyperspec.arrays import Floats
from hyperspec.report.figures.style import INK, SMALL


def tiles(panel: Axes, values: Floats, norm: Normalize, ramp: str | Colormap) -> QuadMesh:
    """Each is centred on its column and row."""
    edges = (np.arange(count + 1) - 0.5 for count in values.shape[::-1])
    panel.set_frame_on(False)
    return panel.pcolormesh(*edges, values, norm=norm, cmap=ramp, edgecolor="white", lw=0.5)


def write_on(panel: Axes, row: int, column: int, text: str, tile_colour: Floats) -> None:
    colour = "white" if np.dot(tile_colour[:3], (0.3, 0.6, 0.1)) < 0.5 else INK
    panel.text(
        column, row, text, ha="center", va="center_baseline", size=SMALL, color=colour, in_layout=False
    )
