"""The `split`, `external` and `controls` sections, and how any section is checked."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StrictBool, StrictInt, ValidationError, model_validator

from hyperspec.config.grammar import name_and_body
from hyperspec.config.study_file import within
from hyperspec.dataset.section import Section, Value
from hyperspec.errors import InputError, SettingError, listing, suggestion
from hyperspec.methods.protocol.parameters import as_json, complaint

Parsed = TypeVar("Parsed", bound=BaseModel)

Repeats = Annotated[StrictInt, Field(ge=1, le=1000)]
Folds = Annotated[StrictInt, Field(ge=2, le=10_000)]


class HoldOut(Section):
    test: Annotated[float, Field(gt=0, strict=True)] = 0.3
    """The test rows, as a share below 1 or as a count."""

    @model_validator(mode="after")
    def _share_or_count(self) -> "HoldOut":
        if self.test >= 1 and (self.test == 1 or self.test % 1):
            raise ValueError("should have a 'test' that is a share below 1 or a whole count from 2")
        return self


class RandomSplit(HoldOut):
    """Hold out random rows, or whole groups."""

    stratify: StrictBool | None = None
    """Spread the test rows over the target's range. By default only classes are stratified."""
    repeats: Repeats = 1


class KennardStoneSplit(HoldOut):
    """Train on the spectra that lie farthest apart."""


class SpxySplit(HoldOut):
    """Train on the samples that lie farthest apart in spectrum and target."""


class KFoldSplit(Section):
    """Hold out each of several folds in turn."""

    folds: Folds = 5
    stratify: StrictBool | None = None
    """Give each fold the target's whole range. By default only classes are stratified."""
    repeats: Repeats = 1


class LeaveOneOutSplit(Section):
    """Hold out each row, or each group, in turn."""


class ColumnSplit(Section):
    """Hold out the rows that have certain values in a column."""

    name: str
    test: Value | list[Value]


class CrossedSplit(Section):
    """Test each combination of the columns' values in turn, and train on the rows that share none of them."""

    columns: Annotated[list[str], Field(min_length=2, max_length=5, examples=[["date", "block"]])]
    """Name two columns, as in `crossed: [date, block]`."""

    @model_validator(mode="after")
    def _distinct(self) -> "CrossedSplit":
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("should name different columns")
        return self


class BlocksSplit(HoldOut):
    """Hold out whole polygons, patches of labelled pixels or square blocks of a cube."""

    size: Annotated[StrictInt, Field(ge=2)] | None = None
    """The side of a block in pixels. By default polygons or patches are the blocks, or else squares."""
    folds: Folds | None = None
    """Cross-validate over this many folds instead of holding out `test`."""
    repeats: Repeats = 1


class External(Section):
    """Rows that take no part in fitting or ranking, and are scored as their own set."""

    column: str
    values: Value | list[Value]


class Once(Section):
    pass


class NullControl(Section):
    draws: Annotated[StrictInt, Field(ge=1, le=10_000)] = 99
    """How often the best cell is run again."""


class LearningCurveControl(Section):
    """Train the best cell on parts of its training rows, to see whether more samples would help."""

    draws: Annotated[StrictInt, Field(ge=1, le=100)] = 3
    """How many random parts of each size are tried."""


SPLITS: dict[str, type[Section]] = {
    "random": RandomSplit,
    "kennard_stone": KennardStoneSplit,
    "spxy": SpxySplit,
    "kfold": KFoldSplit,
    "leave_one_out": LeaveOneOutSplit,
    "column": ColumnSplit,
    "crossed": CrossedSplit,
    "blocks": BlocksSplit,
}
CONTROLS: dict[str, type[Section]] = {
    "plsr_baseline": Once,
    "random_bands": NullControl,
    "shuffled_target": NullControl,
    "leaky_selection": Once,
    "learning_curve": LearningCurveControl,
}


def require_known_keys(value: Any, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        example = f", such as '{next(iter(known))}: ...'" if known else ""
        raise InputError(f"Expected keys with values{example}, not {as_json(value)[:60]}.")
    for key in value:
        if key not in known:
            raise SettingError(f"Unknown key '{key}'. {suggestion(key, known)}", key)
    return value


def parse_section(section: type[Parsed], value: Any) -> Parsed:
    given = require_known_keys({} if value is None else value, section.model_fields)
    try:
        return section.model_validate({key: item for key, item in given.items() if item is not None})
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise InputError(f"This {complaint(error.errors(), given)}") from None
        key = str(first["loc"][0])
        if given.get(key) is None:
            raise InputError(
                f"'{key}' is missing. {section.model_fields[key].description or ''}".strip()
            ) from None
        if examples := section.model_fields[key].examples:
            forms = " or ".join(as_json(example).replace('"', "") for example in examples)
            message = f"'{key}' should be written like {forms}; it is {as_json(given[key])[:80]}."
            raise SettingError(message, key) from None
        problems = [problem for problem in error.errors() if problem["loc"][:1] == (key,)]
        raise SettingError(f"'{key}' {complaint(problems, given[key])}", key) from None


def parse_named(choices: Mapping[str, type[Section]], value: Any, what: str) -> tuple[str, Section]:
    if isinstance(value, dict) and len(value) > 1 and value.keys() <= choices.keys():
        remedy = "Make a list of them" if choices is CONTROLS else "Keep one, or --set the whole of it"
        raise InputError(f"This names several {what}s: {listing(value)}. {remedy}.")
    name, body = name_and_body(value, what)
    if name not in choices:
        raise InputError(f"There is no {what} '{name}'. {suggestion(name, choices)}")
    if choices[name] is CrossedSplit and isinstance(body, list | str):
        body = {"columns": body}
    with within(name):
        return name, parse_section(choices[name], body)
