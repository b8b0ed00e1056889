"""The `dataset` section of a study file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from hyperspec.readers.options import ReadOptions, TextEncoding, Wavelengths, WavelengthUnit

Value = str | int | float | bool
Range = tuple[float, float]


class Section(BaseModel):
    """A part of the study file: unknown keys are refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class FileSection(Section):
    """A file, with keys on how to use it."""

    path: Path


class Labels(FileSection):
    path: Path
    """A label raster, a CSV of points, or polygons."""
    column: str | None = None
    """The attribute that holds the class or the trait."""


class DatasetSection(Section):
    path: Path = Field(examples=["leaves.csv", "scans/"])
    """A table, an instrument file, a folder of them, or a cube. Relative to the study file."""
    target: str | Annotated[list[str], Field(min_length=1)] | None = None
    """The column to predict, or several. A cube's labels supply it."""
    task: Literal["regression", "classification"] | None = None
    """By default text, or whole numbers under a title such as `class`, mean classes."""
    unit: str | dict[str, str] | None = None
    """The target's unit for tables and axes; a mapping for several targets."""
    id: str | None = None
    """The sample column. By default one called `id`, else file names or row numbers."""
    group: str | None = None
    """A column whose groups never straddle a split, inner folds included."""
    by: str | list[str] = Field(default=[], examples=[["site", "species"]])
    """Columns to break scores down by. `group` counts too, where its groups are large enough to score."""
    wavelengths: Wavelengths | None = Field(default=None, examples=[{"from": 400, "to": 1000}, "bands.txt"])
    """For numbered or untitled bands: `{from, to}`, `{from, step}`, a list, or a file of them."""
    wavelength_unit: WavelengthUnit | None = None
    """The unit of the wavelengths, where the file does not say."""
    part: str | None = None
    """The sheet, matrix, block or series to read."""
    encoding: TextEncoding | None = Field(default=None, examples=["cp1252", "gbk", "utf-16"])
    """The encoding of text files that are not UTF-8."""
    range: Range | None = Field(default=None, examples=[[400, 1000]])
    """The wavelengths to use, in nm."""
    drop_ranges: list[Range] = Field(default=[], examples=[[[1350, 1450], [1800, 1950]]])
    """Noisy regions to leave out, in nm."""
    resample: Annotated[float, Field(ge=0.01, strict=True)] | None = None
    """Interpolate to this step, in nm."""
    keep: dict[str, Value | list[Value]] = Field(default={}, examples=[{"year": [2008, 2009]}])
    """Use only rows with these column values."""
    drop: dict[str, Value | list[Value]] = Field(default={}, examples=[{"id": ["s12", "s40"]}])
    """Leave out rows with these column values."""
    quantity: Literal["reflectance", "absorbance", "other"] | None = None
    """What the values are. Reflectance, unless the file says otherwise."""
    scale: Annotated[float, Field(gt=0, strict=True)] | None = None
    """What the stored values are divided by. By default stated by the file, or inferred."""
    traits: Path | None = Field(default=None, examples=["lab.xlsx"])
    """A table of lab values to join by sample id."""
    id_pattern: Annotated[str, Field(max_length=200)] | None = None
    """A pattern that finds the sample id in a file name."""
    replicates: Literal["group", "mean", "independent"] = "group"
    """Keep a sample's rows together; also average those of one id; or never look for repeats."""
    not_missing: list[float] = Field(default=[], examples=[[-1]])
    """Target values that look like a code for a missing one, but are measurements."""
    splice: bool = False
    """Correct the steps between detectors."""
    labels: Path | Labels | None = Field(
        default=None, examples=["areas.geojson", {"path": "areas.geojson", "column": "species"}]
    )
    """A cube's training areas."""

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.wavelengths, self.wavelength_unit, self.part, self.encoding)

    @property
    def gives_pixels(self) -> bool:
        """Whether the rows may be the labelled pixels of one scene, as opposed to plots or objects."""
        return self.labels is not None

    def with_paths(self, resolve: Callable[[Path, tuple[str, ...]], Path]) -> Self:
        """`resolve` gets each path and the keys that lead to it."""
        paths: dict[str, Any] = {}
        for key, value in self:
            if isinstance(value, Path):
                paths[key] = resolve(value, (key,))
            elif isinstance(value, FileSection):
                paths[key] = value.model_copy(update={"path": resolve(value.path, (key, "path"))})
        return self.model_copy(update=paths)
