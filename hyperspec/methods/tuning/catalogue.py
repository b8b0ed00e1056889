"""The searches by the names of a study file: `rime`, or `{rime: {agents: 30}}`."""

from collections.abc import Mapping
from typing import Any

from hyperspec.errors import SettingError, suggestion
from hyperspec.methods.protocol.parameters import as_json, parameter_named, parameters_of
from hyperspec.methods.tuning.grid import GridSearch
from hyperspec.methods.tuning.race import Race
from hyperspec.methods.tuning.random import Random
from hyperspec.methods.tuning.rime import Rime
from hyperspec.methods.tuning.search import Search
from hyperspec.methods.tuning.sparrow import Sparrow

SEARCHES: dict[str, type[Search]] = {
    "grid": GridSearch,
    "random": Random,
    "race": Race,
    "rime": Rime,
    "sparrow": Sparrow,
}


def parse_search(given: Any) -> Search:
    spelled = {given: None} if isinstance(given, str) else given
    if not isinstance(spelled, Mapping) or len(spelled) != 1:
        raise SettingError(
            f"'search' should be a name or {{name: {{settings}}}}; it is {as_json(given)[:80]}.", "search"
        )
    [(name, settings)] = spelled.items()
    if name not in SEARCHES:
        raise SettingError(f"There is no search '{name}'. {suggestion(name, SEARCHES)}", "search")
    search: type = SEARCHES[name]
    if not isinstance(settings, Mapping | None):
        example = f"{{{name}: {{{next(iter(parameters_of(search)))}: ...}}}}"
        raise SettingError(f"{name} does not take {as_json(settings)[:80]}. Write {example}.", "search", name)
    try:
        checked = {
            key: parameter_named(search, key, name).validated(value)
            for key, value in (settings or {}).items()
        }
    except SettingError as error:
        raise SettingError(str(error), "search", name, *error.place) from None
    return SEARCHES[name](**checked)


def _settings_schema(search: type) -> dict[str, Any]:
    properties = {
        name: {**parameter.adapter.json_schema(), "default": parameter.default}
        for name, parameter in parameters_of(search).items()
    }
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


class SearchSchema:
    """Annotates the parameter, and builds its JSON Schema only when that is asked for."""

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        spelled_out = {
            "type": "object",
            "properties": {name: _settings_schema(search) for name, search in SEARCHES.items()},
            "minProperties": 1,
            "maxProperties": 1,
            "additionalProperties": False,
        }
        return {"anyOf": [{"enum": list(SEARCHES)}, spelled_out]}
