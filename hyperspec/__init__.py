"""A declarative experiment runner for spectral modelling."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0.dev0"

# Loaded on first use, so that `hyperspec --help` does not wait for the scientific stack.
_PUBLIC = {
    "run": "hyperspec.study.runner",
    "load_run": "hyperspec.runfolder.run",
    "Run": "hyperspec.runfolder.run",
    "write_report": "hyperspec.report.build",
    "predict": "hyperspec.prediction.predict",
    "read_spectra": "hyperspec.readers.formats",
    "InputError": "hyperspec.errors",
}
__all__ = ["InputError", "Run", "load_run", "predict", "read_spectra", "run", "write_report"]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'hyperspec' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
