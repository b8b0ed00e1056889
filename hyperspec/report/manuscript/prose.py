"""Running text that may point at tables and figures, and cite references."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_MOST_NAMED = 12


class Pointer(NamedTuple):
    """A table or figure of a target, by its name. One of all targets has an empty `target`."""

    kind: Literal["Table", "Figure"]
    target: str
    name: str


class Sentence(NamedTuple):
    """A manuscript cites those of `shows` that it has, before the full stop."""

    text: str
    shows: tuple[Pointer, ...] = ()


@dataclass(frozen=True)
class Passage:
    heading: str
    paragraphs: list[list[Sentence]]

    def texts(self) -> list[str]:
        return [" ".join(sentence.text for sentence in paragraph) for paragraph in self.paragraphs]


def passage(heading: str, *paragraphs: Iterable[str | Sentence]) -> Passage:
    made = ([Sentence(one) if isinstance(one, str) else one for one in each] for each in paragraphs)
    return Passage(heading, list(filter(None, made)))


@dataclass(frozen=True)
class Bibliography:
    listed: list[str] = field(default_factory=list)

    def cite(self, reference: str) -> str:
        """` [3]`, numbered in the order of first mention."""
        if reference and reference not in self.listed:
            self.listed.append(reference)
        return f" [{self.listed.index(reference) + 1}]" if reference else ""

    def numbered(self) -> Iterator[str]:
        return (f"[{number}] {text}." for number, text in enumerate(self.listed, 1))


def series(items: Iterable[object], last: str = "and", most: int = _MOST_NAMED) -> str:
    """`a, b and c`, or `a, b and 5 others`."""
    names = [str(item) for item in items]
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} others"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
