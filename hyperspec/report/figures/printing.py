"""A figure as a PDF, a PNG and a WebP for the page, from one layout and one rasterisation."""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from hyperspec.report.figures.style import DPI


def rasterised(figure: Figure) -> Image.Image:
    """Lays the figure out, and leaves the layout as it is for the PDF."""
    canvas: Any = FigureCanvasAgg(figure)
    # The layout misjudges the margins of a panel that shrinks to a square, so squaring comes after it.
    shapes = {panel: panel.get_box_aspect() for panel in figure.axes}
    for panel in shapes:
        if panel.get_subplotspec() is not None:
            panel.set_box_aspect(None)
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    for panel, shape in shapes.items():
        panel.set_box_aspect(shape)
    canvas.draw()
    return Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def print_figure(figure: Figure, folder: Path, stem: str, title: str) -> bytes:
    """Returns the WebP."""
    # Pillow compresses without the interpreter's lock, so on a second core while the PDF is written.
    with ThreadPoolExecutor(1) as beside:
        picture = beside.submit(_compress, rasterised(figure), folder / f"{stem}.png")
        # Without a date, a second report of the same run gives the same bytes.
        figure.savefig(folder / f"{stem}.pdf", metadata={"Title": title, "CreationDate": None})
        return picture.result()


def _compress(image: Image.Image, path: Path) -> bytes:
    image.save(path, dpi=(DPI, DPI), compress_level=3)
    picture = BytesIO()
    image.save(picture, "WEBP", lossless=True, quality=0, method=1)
    return picture.getvalue()
