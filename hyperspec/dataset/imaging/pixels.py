"""The labelled part of a cube as spectra: single pixels, or the means of plots."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from hyperspec.arrays import Ints
from hyperspec.dataset.bands import plan_bands
from hyperspec.dataset.imaging.labels import Labelling, labelling_of
from hyperspec.dataset.imaging.tiles import Patch, PixelReader
from hyperspec.dataset.section import DatasetSection
from hyperspec.errors import SettingError, counted
from hyperspec.matrix import Windows
from hyperspec.readers.images.cube import open_cube
from hyperspec.readers.tables.cells import id_column
from hyperspec.spectra import Spectra

MOST_VALUES = 250_000_000


def labelled_spectra(section: DatasetSection, reach: int) -> tuple[Spectra, str, str | None]:
    """The spectra, the attribute that is the default target, and the one that names polygons, if any.

    Their scale, `range`, `drop_ranges` and `resample` are already applied, also in the windows.
    """
    if section.splice:
        raise SettingError("Splice correction is for point spectrometers, not for cubes.", "splice")
    cube = open_cube(section.path, section.quantity, section.scale, section.read_options)
    reader = PixelReader(cube, plan_bands(cube.wavelengths, section), reach)
    most = MOST_VALUES // len(reader.plan.wavelengths)
    labelling = labelling_of(section, cube.raster, most)
    if labelling.are_polygons and not labelling.are_classes:
        return _plot_means(replace(reader, reach=0), labelling, section.id), labelling.column, None
    if len(labelling.pixels) > most:
        raise SettingError(
            f"The labels mark over {most:,} pixels, the limit at {len(reader.plan.wavelengths):,} bands. "
            "Label smaller areas, or use fewer bands with range or resample.",
            "labels",
        )
    group = None
    if labelling.are_polygons:
        group = "polygon" + "_" * sum(name.rstrip("_") == "polygon" for name in labelling.attributes)
        names = {group: [f"polygon {at + 1}" for at in range(len(labelling.attributes))]}
        labelling = replace(labelling, attributes=labelling.attributes.assign(**names).astype(object))
    if labelling.are_classes:
        labelling = _without_overlaps(labelling)
    return _single_pixels(reader, labelling), labelling.column, group


def _without_overlaps(labelling: Labelling) -> Labelling:
    """A pixel under several features counts once if they agree on its class, and else not at all."""
    marks = pd.DataFrame(labelling.pixels, columns=["row", "column"])
    marks["label"] = labelling.attributes[labelling.column].to_numpy()[labelling.features]
    marks = marks[marks["label"] != ""].drop_duplicates()
    disputed = marks.duplicated(["row", "column"], keep=False)
    kept, notes = marks.index[~disputed].to_numpy(), labelling.notes
    if disputed.any():
        count = len(marks[disputed].drop_duplicates(["row", "column"]))
        notes += (f"Left out as labelled with more than one class: {counted(count, 'pixel')}.",)
    if not len(kept):
        raise SettingError(f"No pixel has exactly one value of '{labelling.column}'.", "labels")
    return replace(labelling, pixels=labelling.pixels[kept], features=labelling.features[kept], notes=notes)


def _single_pixels(reader: PixelReader, labelling: Labelling) -> Spectra:
    patches = list(reader.patches(labelling.pixels))
    lit = [patch.values.any(axis=1) for patch in patches]
    notes = _notes(reader, labelling, sum(int(part.sum()) for part in lit))
    found = np.concatenate([patch.found for patch in patches])
    # A spectrum of zeros has no shape to learn from, and would break every ratio.
    order = np.argsort(found)
    order = order[np.concatenate(lit)[order]]
    pixels = labelling.pixels[found[order]]
    return Spectra(
        np.vstack([patch.values for patch in patches])[order],
        reader.plan.wavelengths,
        np.array([f"r{row}c{column}" for row, column in pixels.tolist()]),
        labelling.attributes.iloc[labelling.features[found[order]]].reset_index(drop=True),
        reader.cube.quantity,
        notes,
        pixels,
        _joined_windows(patches).take(order) if reader.reach else None,
    )


def _joined_windows(patches: list[Patch]) -> Windows:
    """One pool, in which a pixel that several patches share stands once."""
    everywhere = np.unique(np.concatenate([patch.pool_pixels for patch in patches]))
    pool = np.empty((len(everywhere), patches[0].values.shape[1]))
    squares: list[Ints] = []
    for patch in patches:
        if patch.windows is not None and patch.pool_pixels is not None:
            places = np.searchsorted(everywhere, patch.pool_pixels)
            pool[places] = patch.windows.pool
            squares.append(np.append(places, -1)[patch.windows.around])
    return Windows(pool, np.concatenate(squares))


def _plot_means(reader: PixelReader, labelling: Labelling, id: str | None) -> Spectra:
    plots, bands = len(labelling.attributes), len(reader.plan.wavelengths)
    sums, places, sizes = np.zeros((plots, bands)), np.zeros((plots, 2)), np.zeros(plots)
    for patch in reader.patches(labelling.pixels):
        touched, plot = np.unique(labelling.features[patch.found], return_inverse=True)
        members = sparse.csr_array((np.ones(len(plot)), (plot, np.arange(len(plot)))))
        sums[touched] += members @ patch.values
        places[touched] += members @ labelling.pixels[patch.found]
        sizes[touched] += np.bincount(plot)
    notes = _notes(reader, labelling, int(sizes.sum()))
    kept = np.flatnonzero(sizes)
    attributes = labelling.attributes.iloc[kept].reset_index(drop=True)
    named = attributes.get(id or id_column(list(attributes)), [""] * len(kept))
    note = (
        f"'{labelling.column}' holds numbers, so each of {counted(len(kept), 'polygon')} gives its mean "
        "spectrum. If they are class codes, set task: classification."
    )
    return Spectra(
        sums[kept] / sizes[kept, None],
        reader.plan.wavelengths,
        np.array([name or f"polygon {plot + 1}" for name, plot in zip(named, kept.tolist(), strict=True)]),
        attributes,
        reader.cube.quantity,
        (*notes, note),
        np.round(places[kept] / sizes[kept, None]).astype(np.int64),
    )


def _notes(reader: PixelReader, labelling: Labelling, found: int) -> tuple[str, ...]:
    if not found:
        raise SettingError(
            f"Every labelled pixel of {reader.cube.raster.path.name} has nodata in a band. "
            "Check where the labels lie, or leave patchy bands out with drop_ranges.",
            "labels",
        )
    lost = len(labelling.pixels) - found
    notes = reader.cube.notes + labelling.notes
    return (
        (*notes, f"Left out for nodata or all zeros: {counted(lost, 'labelled pixel')}.") if lost else notes
    )
