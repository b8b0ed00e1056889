"""A study's steps and their settings, in words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hyperspec.errors import listing
from hyperspec.runfolder.manifest import MethodEntry

_MOST_VALUES = 12
_SEARCHED = object()


@dataclass(frozen=True)
class Wording:
    """`cite` gives the mark to put after the title of a method that has this reference."""

    methods: Mapping[str, MethodEntry]
    classifies: bool
    cite: Callable[[str], str] = lambda _: ""

    def chain(self, chain: list[dict[str, Any]]) -> str:
        """`Savitzky–Golay filtering (window = 15, order = 3), then ...`."""
        steps = (self.step(name, settings or {}) for step in chain for name, settings in step.items())
        return ", then ".join(f"{title} ({settings})" if settings else title for title, settings in steps)

    def step(self, name: str, settings: Mapping[str, Any]) -> tuple[str, str]:
        """Its title, and those of its settings that have an effect."""
        if name == "tune":
            return self._tuned(settings)
        title = self.methods[name].title + self.cite(self.methods[name].reference)
        if name == "concat":
            return title, self._labelled(settings["branches"])
        idle = set(self._idle(name, settings))
        # A setting of null is chosen while fitting, and is reported with what the fit chose.
        return title, ", ".join(
            f"{key} = {self._value(value)}"
            for key, value in settings.items()
            if key not in idle and value not in (None, [], {}, _SEARCHED)
        )

    def _tuned(self, settings: Mapping[str, Any]) -> tuple[str, str]:
        *leading, last = settings["model"]
        space, search = settings["space"], settings["search"]
        model = {name: {**(body or {}), **dict.fromkeys(space, _SEARCHED)} for name, body in last.items()}
        tuned = self.chain([*leading, model])
        by = self.chain([{search: {}} if isinstance(search, str) else search])
        return f"{tuned}, tuned by {by}", self._labelled(space)

    def _idle(self, name: str, settings: Mapping[str, Any]) -> Iterator[str]:
        """Defaults that are filled in but never used, and would suggest something that did not run."""
        if self.classifies:
            yield "scale_target"
        if name == "svm":
            yield "epsilon" if self.classifies else "calibrate"
            yield from {"rbf": ("degree", "coef0"), "linear": ("degree", "coef0", "gamma")}.get(
                settings["kernel"], ()
            )
        if name in ("pls", "vip", "uve") and settings.get("components"):
            yield from ("max_components", "folds")
        if name == "blend" and not settings.get("candidates"):
            yield "folds"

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
            and all(name in self.methods and isinstance(body, dict | None) for name, body in item.items())
        )
