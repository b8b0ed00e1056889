"""What a map amounts to, gathered as its tiles pass."""

import numpy as np
import pandas as pd

from hyperspec.arrays import Array
from hyperspec.dataset.dataset import Target
from hyperspec.evaluation.areas import FieldErrors
from hyperspec.prediction.maps.geotiff import map_codes
from hyperspec.readers.images.raster import Box, Raster
from hyperspec.runfolder.maps import area_unit, class_counts

_PREVIEW_SIDE = 1000


class MapSummary:
    """Novel pixels are counted, and otherwise left out. In `overview` they are infinite."""

    def __init__(self, target: Target, raster: Raster, errors: FieldErrors | None = None) -> None:
        self._target, self._raster, self._errors = target, raster, errors
        self.step = -(-max(raster.height, raster.width) // _PREVIEW_SIDE)
        self._pixels, self._novel = np.zeros((2, len(target.classes) or 1))
        self._sum, self._least, self._most = 0.0, np.nan, np.nan
        self.overview = np.full(
            (-(-raster.height // self.step), -(-raster.width // self.step)), np.nan, np.float32
        )
        self.seen = 0

    def add(self, box: Box, predicted: Array, novel: Array) -> None:
        step = self.step
        sampled = np.s_[-box.top % step :: step, -box.left % step :: step]
        sample = np.where((novel[sampled] == 1) & ~np.isnan(predicted[sampled]), np.inf, predicted[sampled])
        top, left = -(-box.top // step), -(-box.left // step)
        self.overview[top : top + sample.shape[0], left : left + sample.shape[1]] = sample
        self.seen += predicted.size
        present = ~np.isnan(predicted)
        values, flagged = predicted[present & (novel != 1)], predicted[present & (novel == 1)]
        if self._target.classes:
            self._pixels += class_counts(values, len(self._pixels))
            self._novel += class_counts(flagged, len(self._pixels))
            return
        self._novel += len(flagged)
        if len(values):
            self._pixels += len(values)
            self._sum += values.sum(dtype=np.float64)
            self._least, self._most = np.fmin(self._least, values.min()), np.fmax(self._most, values.max())

    def table(self) -> pd.DataFrame:
        """One row for each class, or one for the trait."""
        target, total = self._target, self._pixels.sum() or np.nan
        if target.classes:
            table = pd.DataFrame({"class": target.classes, "code": map_codes(target)})
            table["share"] = self._pixels / total
        else:
            table = pd.DataFrame(
                {"target": [target.name], "mean": self._sum / total, "min": self._least, "max": self._most}
            )
        table["pixels"] = self._pixels.astype(np.int64)
        unit, each = area_unit(self._raster.pixel_area())
        if unit != "pixels":
            table[f"area_{unit}"] = self._pixels * each
        table["novel_pixels"] = self._novel.astype(np.int64)
        if self._errors:
            names = [f"{name}_{unit}" for name in ("corrected", "lower", "upper")]
            table[names] = self._errors.corrected(self._pixels * each).T
        return table
