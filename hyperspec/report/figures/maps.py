"""A cube's scene: the cells' maps, the areas of their classes, and the best cell's features."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hyperspec.arrays import Array
from hyperspec.evaluation.labels import number
from hyperspec.report.figures.lettering import trait_label
from hyperspec.report.figures.sheet import CaptionedFigure, colour_bar, key, name_rows, rows_height, sheet
from hyperspec.report.figures.spectra import MOST_CLASSES
from hyperspec.report.figures.style import ONE_AND_A_HALF, PAGE, RAMP
from hyperspec.report.results import TargetResults
from hyperspec.runfolder.maps import NOVEL_COLOUR, NOVEL_NAME, CellMap, SceneMaps, class_colours, read_maps
from hyperspec.wavelengths import band_name

_STRETCH = [2, 98]


def scene_figures(results: TargetResults) -> Iterator[CaptionedFigure]:
    if (scene := read_maps(results.run.path)) is None:
        return
    if cells := [one for one in scene.cells if one.target == results.target.name]:
        yield _cell_maps(results, scene, cells)
        if results.target.classes:
            yield _class_areas(results, scene, cells)
    if features := [one for one in scene.features if one.target == results.target.name]:
        figure, panels = _atlas([_feature_title(one.feature) for one in features], scene)
        colours = ScalarMappable(Normalize(0, 1), RAMP)
        for panel, one in zip(panels, features, strict=True):
            _show(panel, colours.to_rgba(_stretch(one.values)(np.ma.masked_invalid(one.values)), bytes=True))
        colour_bar(panels, colours, "Relative value")
        caption = (
            f"Features of the best cell, {results.verdict.best}, each stretched from its 2nd "
            f"percentile (0) to its 98th (1). {_extent(scene)}"
        )
        yield CaptionedFigure("feature_maps", "Maps of the selected features", caption, figure)


def _cell_maps(results: TargetResults, scene: SceneMaps, cells: list[CellMap]) -> CaptionedFigure:
    classes = results.target.classes
    figure, (first, *panels) = _atlas(["Scene", *(one.cell for one in cells)], scene)
    _show(first, scene.composite)
    has_novel = any(np.any(one.novel) for one in cells)
    if classes:
        colours = ScalarMappable(
            Normalize(-0.5, len(classes) - 0.5), ListedColormap(class_colours(len(classes)))
        )
    else:
        colours = ScalarMappable(
            _stretch(np.array([np.where(one.novel, np.nan, one.values) for one in cells])), RAMP
        )
        colour_bar([first, *panels], colours, trait_label(results.target), "both")
    if classes or has_novel:
        _class_key(figure, classes, has_novel)
    for panel, one in zip(panels, cells, strict=True):
        image = colours.to_rgba(np.ma.masked_invalid(one.values), bytes=True)
        image[np.isfinite(one.values) & one.novel] = np.round(255 * to_rgba_array(NOVEL_COLOUR))
        _show(panel, image)
    bands = ", ".join(map(band_name, scene.composite_wavelengths.round()))
    which = "each cell" if len(cells) == len(results.cells) else f"the best {len(cells)} cells"
    caption = f"The scene at {bands} nm, and the map of {which}, best first. {_extent(scene)}"
    return CaptionedFigure("maps", "Maps", caption, figure)


def _class_areas(results: TargetResults, scene: SceneMaps, cells: list[CellMap]) -> CaptionedFigure:
    classes, areas = results.target.classes, np.array([one.areas for one in cells])
    figure, [panel] = sheet([""], height=rows_height(len(cells)) + 0.04 * len(cells), width=ONE_AND_A_HALF)
    starts = areas.cumsum(axis=1) - areas
    for area, start, colour in zip(areas.T, starts.T, class_colours(len(classes)), strict=True):
        panel.barh(range(len(cells)), area, 0.7, start, color=colour)
    name_rows(panel, [one.cell for one in cells])
    panel.set(xlabel=f"Area ({scene.area_unit})", xlim=(0, areas.sum(axis=1).max() or 1))
    _class_key(figure, classes)
    sampled = f", estimated from one pixel in {scene.step**2:,}" * (scene.step > 1)
    rest = " Novel pixels are left out." * any(np.any(one.novel) for one in cells)
    return CaptionedFigure(
        "class_areas", "Class areas", f"The area of each class in each cell's map{sampled}.{rest}", figure
    )


def _atlas(titles: list[str], scene: SceneMaps) -> tuple[Figure, list[Axes]]:
    """Panels of the scene's own shape, in as few rows as keep them legible."""
    height, width = scene.composite.shape[:2]
    rows = -(-len(titles) // (2 if width > 2.5 * height else 4))
    columns = -(-len(titles) // rows)
    page = min(PAGE, max(3.5, 2.7 * columns))
    return sheet(
        titles, columns, float(np.clip((page - 0.4) / columns * height / width, 0.8, 2.8)) + 0.22, page, 0.2
    )


def _feature_title(feature: str) -> str:
    """`CR: 434.11 nm` for `CR:434.11`."""
    is_band = feature.rpartition(":")[2].replace(".", "", 1).isdigit()
    return feature.replace(":", ": ", 1) + " nm" * is_band


def _show(panel: Axes, image: Array) -> None:
    # Without interpolation the PDF holds the pixels themselves.
    panel.imshow(image, interpolation="none")
    panel.set(xticks=[], yticks=[], frame_on=False)


def _stretch(values: Array) -> Normalize:
    present = values[np.isfinite(values)]
    return Normalize(*(np.percentile(present, _STRETCH) if len(present) else (0, 1)))


def _class_key(figure: Figure, classes: list[str], has_novel: bool = False) -> None:
    shown = classes[: 2 * MOST_CLASSES]
    entries = [*zip(shown, class_colours(len(shown)), strict=True), *[(NOVEL_NAME, NOVEL_COLOUR)] * has_novel]
    key(figure, ((name, Patch(color=colour)) for name, colour in entries))


def _extent(scene: SceneMaps) -> str:
    across = scene.composite.shape[1] * scene.step
    wide = f"{across:,} pixels" if np.isnan(scene.pixel_size) else f"{number(across * scene.pixel_size)} m"
    return f"Each panel is {'about ' * (scene.step > 1)}{wide} wide."
