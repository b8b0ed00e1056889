"""Overview maps of a cube study, made while its models are at hand."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hyperspec.arrays import Array
from hyperspec.dataset.dataset import Dataset
from hyperspec.dataset.imaging.colours import colour_bands, stretched
from hyperspec.dataset.imaging.tiles import PixelReader
from hyperspec.dataset.section import DatasetSection
from hyperspec.evaluation.averaging import joint_prediction
from hyperspec.evaluation.outliers import fit_outliers
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.methods.protocol.chain import Chain
from hyperspec.methods.protocol.ensemble import Ensemble
from hyperspec.readers.images.cube import is_cube
from hyperspec.runfolder.manifest import FORMAT
from hyperspec.runfolder.maps import CellMap, FeatureMap, SceneMaps, area_unit, class_counts, write_maps
from hyperspec.runfolder.tables import read_table

OVERVIEW_SIDE = 200
_MOST_FEATURES = 12


def write_scene_maps(
    folder: Path,
    section: DatasetSection,
    dataset: Dataset,
    chains: Mapping[tuple[str, str], Chain],
    best: Mapping[str, str],
) -> None:
    """`chains` are by target and cell. A study of stored spectra has no cube, and so gets no maps."""
    if dataset.spectra.pixels is None or not is_cube(section.path):
        return
    ensembles = {key: Ensemble.of([chain], dataset.spectra) for key, chain in chains.items()}
    reach = max((ensemble.reach for ensemble in ensembles.values()), default=0)
    reader = PixelReader.of(section.path, section, reach)
    raster = reader.cube.raster
    step = -(-max(raster.height, raster.width) // OVERVIEW_SIDE)
    grid = np.mgrid[: raster.height : step, : raster.width : step]
    shape, pixels = grid.shape[1:], grid.reshape(2, -1).T
    shown = colour_bands(reader.plan.wavelengths)
    names = {
        target: ensembles[target, cell].members[0][0].columns.labels()[:_MOST_FEATURES]
        for target, cell in best.items()
    }

    def blank(*layers: int) -> Array:
        return np.full((len(pixels), *layers), np.nan, dtype=np.float32)

    colours, predicted = blank(3), {key: blank() for key in chains}
    features = {target: blank(len(labels)) for target, labels in names.items()}
    novel = {key: np.zeros(len(pixels), dtype=bool) for key in chains}
    trained = read_table(folder / "splits.csv", FORMAT).query("set == 'train'")
    rows = {target: np.unique(part) for target, part in trained.groupby("target")["spectrum"]}
    with one_thread():
        outliers = {
            (target, cell): fit_outliers(dataset.spectra.values[np.ix_(rows[target], ensemble.bands)])
            for (target, cell), ensemble in ensembles.items()
        }
        for patch in reader.patches(pixels):
            colours[patch.found] = patch.values[:, shown]
            for (target, cell), ensemble in ensembles.items():
                values = patch.values.take(ensemble.bands, axis=1)
                predicted[target, cell][patch.found] = joint_prediction(
                    ensemble.estimates(values, patch.windows)
                )
                novel[target, cell][patch.found] = outliers[target, cell].outlying(values)
                if cell == best.get(target):
                    features[target][patch.found] = ensemble.features(values, patch.windows).values[
                        :, :_MOST_FEATURES
                    ]

    pixel_area = raster.pixel_area()
    unit, unit_area = area_unit(pixel_area)
    each = unit_area * raster.height * raster.width / len(pixels)
    classes = {target.name: len(target.classes) for target in dataset.targets}
    cells = tuple(
        CellMap(
            target,
            cell,
            values.reshape(shape),
            each * class_counts(values[~novel[target, cell]], classes[target]),
            novel[target, cell].reshape(shape),
        )
        for (target, cell), values in predicted.items()
    )
    feature_maps = tuple(
        FeatureMap(target, name, features[target][:, at].reshape(shape))
        for target, labels in names.items()
        for at, name in enumerate(labels)
    )
    composite = stretched(colours).reshape(*shape, 4)
    wavelengths = reader.plan.wavelengths[shown]
    write_maps(folder, SceneMaps(step, pixel_area**0.5, unit, composite, wavelengths, cells, feature_maps))
