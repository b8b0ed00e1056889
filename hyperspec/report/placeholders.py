"""The words that a method's labels and captions leave to the run."""

import re
from collections.abc import Mapping
from typing import Any

from hyperspec.errors import counted
from hyperspec.evaluation.estimates import inner_metric
from hyperspec.evaluation.labels import metric_label, with_unit
from hyperspec.report.results.choices import value_text
from hyperspec.runfolder.manifest import TargetEntry

# Not `str.format`, which would let a run folder reach into objects.
PLACEHOLDER = re.compile(r"\{(\w+)(?::(\w+))?\}")


def inner_error_label(target: TargetEntry) -> str:
    name = metric_label(inner_metric(target))
    return name if target.classes else with_unit(f"{name} of {target.label}", target.unit)


def filled_in(text: str, target: TargetEntry, row: Mapping[str, Any] | None = None) -> str:
    values = {
        **(row or {}),
        "target": target.label,
        "correlation": "η" if target.classes else "r",
        "error": inner_error_label(target),
        "indicator_error": "RMSECV of the class indicators" if target.classes else inner_error_label(target),
        "mse": f"MSE ({target.unit})²" if target.unit else "MSE",
    }

    def words(found: re.Match[str]) -> str:
        value = values.get(found[1], found[0])
        if isinstance(value, str):
            return value
        return counted(int(value), found[2]) if found[2] else value_text(float(value))

    return PLACEHOLDER.sub(words, text)
