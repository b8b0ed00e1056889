"""The text of a study file as plain values that remember their lines."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hyperspec.errors import InputError

Place = tuple[str | int, ...]

MOST_BYTES = 1_000_000
# PyYAML can be built without libyaml, whose parser is quicker and also takes a tab for a space.
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
MOST_DEPTH = 40
MOST_VALUES = 200_000

# YAML 1.2's meanings, and no leading zeros: `no`, `007` and dates stay text, and `1e-3` is a number.
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


@dataclass
class Document:
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)


def read_yaml(path: Path) -> Document:
    with path.open("rb") as file:
        return parse_yaml(file.read(MOST_BYTES + 1), str(path))


def parse_yaml(text: bytes | str, origin: str) -> Document:
    if len(text) > MOST_BYTES:
        raise InputError(f"{origin} is over the limit of 1 MB for a study file. Is it the right file?")
    try:
        return _Builder(yaml.parse(text, _PARSER), origin).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = (
            f" {error.context} that begins on line {error.context_mark.line + 1}"
            if error.context_mark
            else ""
        )
        raise InputError(
            f"{origin}, line {mark.line + 1 if mark else 1}: this is not valid YAML "
            f"({error.problem}{begun}). Indent with spaces and not tabs, close each bracket and quote, "
            "and put a space after each colon. Text such as '%' or 'C:\\data' goes in single quotes."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{origin} is not UTF-8 text. Save it with the encoding UTF-8.") from None


class _Builder:
    """Builds from events rather than nodes, so that every limit holds before the memory is spent."""

    def __init__(self, events: Iterator[Any], origin: str) -> None:
        self._events = events
        self._origin = origin
        self._result = Document()
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def document(self) -> Document:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if value is not None and self._result.value is not None:
                    raise self._error(event, "a study file holds one study. Remove the '---' line.")
                self._result.value = self._result.value if value is None else value
        return self._result

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self._origin}, line {event.start_mark.line + 1}: {message}")

    def _note_line(self, event: Any, place: Place) -> None:
        self._result.lines.setdefault(place, event.start_mark.line + 1)

    def _spend(self, event: Any, values: int) -> None:
        self._count += values
        if self._count > MOST_VALUES:
            raise self._error(
                event, f"the study is over the limit of {MOST_VALUES:,} values, aliases included."
            )

    def _value(self, event: Any, place: Place) -> Any:
        self._note_line(event, place)
        if len(place) > MOST_DEPTH:
            raise self._error(event, f"the study is nested deeper than the limit of {MOST_DEPTH} levels.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    event, f"no anchor '&{event.anchor}' is complete here. Quote text that starts with *."
                )
            value, size = self._anchors[event.anchor]
            self._spend(event, size)
            return self._copy(value, event, len(place))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, "a study file takes no tags. Remove the word that starts with '!'.")
        before = self._count
        self._spend(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            self._spend(event, len(event.value) // 100)
            value = event.value if event.style or event.tag else _plain(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(place)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _copy(self, value: Any, alias: Any, depth: int) -> Any:
        if depth > MOST_DEPTH:
            raise self._error(alias, f"the study is nested deeper than the limit of {MOST_DEPTH} levels.")
        if isinstance(value, dict):
            return {key: self._copy(item, alias, depth + 1) for key, item in value.items()}
        return [self._copy(item, alias, depth + 1) for item in value] if isinstance(value, list) else value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be a plain word. Look for a doubled bracket.")
            if key.value in mapping:
                first = self._result.lines[(*place, key.value)]
                raise self._error(key, f"'{key.value}' is given twice, here and on line {first}. Keep one.")
            self._spend(key, len(key.value) // 100)
            self._note_line(key, (*place, key.value))
            mapping[key.value] = self._value(next(self._events), (*place, key.value))
        merged = mapping.get("<<", [])
        sources = merged if isinstance(merged, list) else [merged]
        if not sources or not all(isinstance(source, dict) for source in sources):
            return mapping
        del mapping["<<"]
        return dict(ChainMap(mapping, *sources))


def _plain(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    style = None if _plain(text) == text else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(value: Any) -> str:
    """Text that `parse_yaml` reads back as the same value."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )
