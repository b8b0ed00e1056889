"""How a method declares its fitted state, which is what a model file keeps of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

KERNEL_DISCLOSURE = (
    "transformed training spectra, without ids or their order, and weights from which each one's lab value "
    "can be worked out (exactly, unless a blend had over 2,000 rows)"
)


class State(dict[str, Any]):
    """The attributes that prediction needs, with their types: `State(slopes_=Floats, bias_=float)`.

    These names, and the fields of the dataclasses among the types, are part of the model file's format.
    """


@dataclass(frozen=True)
class Foreign:
    """Marks, in `Annotated`, an object that is kept in its own library's lasting format."""

    suffix: str
    packed: Callable[[Any], bytes]
    unpacked: Callable[[bytes], Any]


def declared_state(method: type) -> dict[str, Any]:
    """The attributes in the `fitted_state` of a class and of its bases, with their types."""
    return {
        name: hint
        for base in reversed(method.__mro__)
        for name, hint in vars(base).get("fitted_state", {}).items()
    }


def require(holds: object, expectation: str) -> None:
    """For `check_state`, and for what guards a kernel, which itself checks no index."""
    if not holds:
        raise ValueError(f"expected {expectation}")
