"""A method's parameters, read from its typed signature."""

from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from hyperspec.errors import SettingError, suggestion
from hyperspec.settings.checking import as_json, complaint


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
