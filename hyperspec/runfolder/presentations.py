"""How the methods of a run want to be shown."""

from collections.abc import Iterable

from hyperspec.presentation import Presentation
from hyperspec.runfolder.manifest import Manifest


def read_presentations(manifest: Manifest, fitted: Iterable[str]) -> dict[str, Presentation]:
    """For the study's methods, and for those `fitted` inside them unasked."""
    stored = {name: entry.presentation for name, entry in manifest.methods.items()}
    classifies = bool(manifest.targets[0].classes)
    return {
        name: stored.get(name) or _built_in(name, classifies) for name in dict.fromkeys([*stored, *fitted])
    }


def _built_in(name: str, classifies: bool) -> Presentation:
    """For a method whose own the folder lacks. No plug-in is loaded: opening a run runs no foreign code."""
    from hyperspec.methods.registry import BUILT_IN, method_named

    return method_named(name).presentation(classifies) if name in BUILT_IN else Presentation()
