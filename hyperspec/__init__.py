"""A declarative experiment runner for spectral modelling."""

# Only what `python -m` has loaded already, since the working directory is still on the path here.
import time
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__version__ = "0.2.0"
IMPORTED_AT = time.time()

# Loaded on first use, so that `hyperspec --help` does not wait for the scientific stack.
_PUBLIC = {
    "run": "hyperspec.study.runner",
    "load_run": "hyperspec.runfolder.run",
    "Run": "hyperspec.runfolder.run",
    "write_report": "hyperspec.report.build",
    "predict": "hyperspec.prediction.predict",
    "load_model": "hyperspec.prediction.loading",
    "pick": "hyperspec.maintenance.picking",
    "read_spectra": "hyperspec.readers.formats",
    "InputError": "hyperspec.errors",
}
__all__ = [
    "InputError",
    "Run",
    "load_model",
    "load_run",
    "pick",
    "predict",
    "read_spectra",
    "run",
    "write_report",
]


def __getattr__(name: str) -> "Any":
    if name not in _PUBLIC:
        raise AttributeError(f"module 'hyperspec' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
