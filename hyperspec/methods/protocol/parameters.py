"""A method's parameters, read from its typed signature."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from hyperspec.errors import SettingError, suggestion


@dataclass(frozen=True)
class Nested:
    """Marks a parameter that holds other methods: one chain, or labelled chains (an axis)."""

    form: Literal["chain", "axis"]
    ends_in_model: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any
    description: str
    nested: Nested | None

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation, config=ConfigDict(allow_inf_nan=False))

    def validated(self, value: object) -> Any:
        try:
            return self.adapter.validate_json(as_json(value), strict=True)
        except ValidationError as error:
            raise SettingError(f"'{self.name}' {complaint(error.errors(), value)}", self.name) from None


@cache
def parameters_of(method: Any) -> dict[str, Parameter]:
    """The fields that have a description. Others, such as `random_state`, are set by the runner."""
    hints = get_type_hints(method, include_extras=True)
    found = {}
    for field in fields(method):
        hint = hints[field.name]
        marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        description = next((m.description for m in marks if isinstance(m, FieldInfo) and m.description), "")
        if description:
            default = field.default if field.default_factory is MISSING else field.default_factory()
            nested = next((mark for mark in marks if isinstance(mark, Nested)), None)
            found[field.name] = Parameter(field.name, hint, default, description, nested)
    return found


def parameter_named(method: type, name: str, owner: str) -> Parameter:
    known = parameters_of(method)
    if name not in known:
        raise SettingError(f"{owner} has no parameter '{name}'. {suggestion(name, known)}", name)
    return known[name]


def as_json(value: object) -> str:
    """Strict validation reads JSON, where a list is a tuple but neither `true` nor "5" is a number."""
    return json.dumps(_whole_floats_as_ints(value), default=str, ensure_ascii=False)


def _whole_floats_as_ints(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _whole_floats_as_ints(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_whole_floats_as_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def complaint(problems: Sequence[Mapping[str, Any]], value: object) -> str:
    """`should be greater than 0, not -1.`"""
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Input ").removeprefix("Value error, ").replace("valid array", "list")
        for problem in problems
    )
    said = " or ".join(reason[0].lower() + reason[1:] for reason in reasons).replace(" or should be", " or")
    return f"{said if said.startswith('should') else f'is wrong: {said}'}; it is {as_json(value)[:80]}."
