"""A study's steps and their settings, in the words that their methods declare."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from hyperspec.errors import listing
from hyperspec.presentation import Idle
from hyperspec.report.placeholders import PLACEHOLDER
from hyperspec.runfolder.run import Run

StoredChain: TypeAlias = list[dict[str, Any]]

_MOST_VALUES = 12
_SEARCHED = object()


@dataclass(frozen=True)
class Wording:
    """`cite` gives the mark to put after the title of a method that has this reference."""

    run: Run
    cite: Callable[[str], str] = lambda _: ""

    def chain(self, chain: StoredChain) -> str:
        """`Savitzky–Golay filtering (window = 15, order = 3), then ...`."""
        steps = (self.step(name, settings or {}) for step in chain for name, settings in step.items())
        return ", then ".join(f"{title} ({settings})" if settings else title for title, settings in steps)

    def step(self, name: str, settings: Mapping[str, Any]) -> tuple[str, str]:
        """Its title, and those of its settings that have an effect."""
        entry, shown = self.run.manifest.methods[name], self.run.presentations[name]
        if shown.phrase:
            searched = settings[shown.search.space] if shown.search else ()
            title = PLACEHOLDER.sub(lambda found: self._part(settings[found[1]], searched), shown.phrase)
        else:
            title = entry.title + self.cite(entry.reference)
        if shown.listed:
            return title, self._labelled(settings[shown.listed])
        idle = {key for rule in shown.idle if _applies(rule, settings) for key in rule.settings}
        # A setting of null is chosen while fitting, and is reported with what the fit chose.
        return title, ", ".join(
            f"{key} = {self._value(value)}"
            for key, value in settings.items()
            if key not in idle and value not in (None, [], {}, _SEARCHED)
        )

    def chains_in(self, settings: Mapping[str, Any]) -> dict[str, StoredChain]:
        """The chains that a step holds, by label. A lone one has none."""
        for value in settings.values():
            labelled = value if isinstance(value, dict) else {"": value} if value else {}
            if labelled and all(
                isinstance(one, list) and all(map(self._is_step, one)) for one in labelled.values()
            ):
                return labelled
        return {}

    def left_open(self, chain: StoredChain) -> Iterator[tuple[str, str]]:
        """The method and name of each setting of null in a chain's last step, and in those that it holds."""
        for name, settings in chain[-1].items() if chain else ():
            yield from ((name, key) for key, value in (settings or {}).items() if value is None)
            for inner in self.chains_in(settings or {}).values():
                yield from self.left_open(inner)

    def _part(self, value: Any, searched: Iterable[str]) -> str:
        """A setting within a phrase. A chain's last step does not keep its own values of what is searched."""
        if isinstance(value, str) and value in self.run.manifest.methods:
            value = {value: {}}
        if self._is_step(value):
            return self.chain([value])
        if isinstance(value, list) and value and self._is_step(value[-1]):
            [(name, body)] = value[-1].items()
            value = [*value[:-1], {name: {**(body or {}), **dict.fromkeys(searched, _SEARCHED)}}]
        return self._value(value)

    def _labelled(self, entries: Mapping[str, Any]) -> str:
        return "; ".join(
            f"{label}: {'as is' if one == [] else self._value(one)}" for label, one in entries.items()
        )

    def _value(self, value: Any) -> str:
        if isinstance(value, list):
            is_chain = bool(value) and all(map(self._is_step, value))
            return self.chain(value) if is_chain else f"[{listing(map(self._value, value), _MOST_VALUES)}]"
        if not isinstance(value, dict):
            return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
        if {"from", "to"} <= value.keys():
            step = f" in steps of {value['step']}" if "step" in value else ""
            return f"{value['from']} to {value['to']}{step}{' on a log scale' * bool(value.get('log'))}"
        return f"{{{self._labelled(value)}}}"

    def _is_step(self, item: Any) -> bool:
        return (
            isinstance(item, dict)
            and len(item) == 1
            and all(
                name in self.run.manifest.methods and isinstance(body, dict | None)
                for name, body in item.items()
            )
        )


def _applies(rule: Idle, settings: Mapping[str, Any]) -> bool:
    value = settings.get(rule.when)
    if isinstance(rule.state, tuple):
        return value in rule.state
    if rule.state == "number":
        return isinstance(value, int | float)
    return not rule.when or bool(value) == (rule.state == "set")
