"""All the figures of a run, as files and as previews for the page."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from matplotlib.text import Text

from hyperspec.errors import listing
from hyperspec.presentation import ReportSection
from hyperspec.report.figures.catalogue import captioned_figures
from hyperspec.report.figures.lettering import lacking_letters
from hyperspec.report.figures.printing import print_figure
from hyperspec.report.figures.sheet import CaptionedFigure
from hyperspec.report.figures.style import COLUMN, paper_style
from hyperspec.report.file_names import file_prefixes
from hyperspec.report.results import TargetResults
from hyperspec.runfolder.run import Run


@dataclass(frozen=True)
class FigureFiles:
    """`stem` names the PDF and the PNG, and `preview` is a WebP. A wide figure needs more than one column."""

    target: str
    section: ReportSection
    stem: str
    title: str
    caption: str
    preview: bytes
    is_wide: bool = False


def write_figures(run: Run, all_results: Mapping[str, TargetResults], folder: Path) -> list[FigureFiles]:
    folder.mkdir(exist_ok=True)
    prefixes = file_prefixes(run.manifest.targets)
    drawn = []
    with paper_style(), _quick_collections():
        for name, results in all_results.items():
            for section, captioned in captioned_figures(results):
                stem, is_wide = prefixes[name] + captioned.name, captioned.figure.get_figwidth() > COLUMN
                preview = print_figure(captioned.figure, folder, stem, captioned.title)
                caption = captioned.caption + _font_remark(captioned)
                drawn.append(FigureFiles(name, section, stem, captioned.title, caption, preview, is_wide))
    return drawn


def _font_remark(captioned: CaptionedFigure) -> str:
    lacking = lacking_letters("".join(text.get_text() for text in captioned.figure.findobj(Text)))
    return f" No installed font has {listing(lacking, 5)}: install one, or rename them." if lacking else ""


@contextmanager
def _quick_collections() -> Iterator[None]:
    """Figures leave many cycles behind, and each sweep for them would also walk every loaded library."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
