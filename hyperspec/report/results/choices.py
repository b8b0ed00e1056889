"""What the fits chose, such as components, penalties and tuned values, gathered over the splits."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low

import pandas as pd

from hyperspec.evaluation.labels import fixed, number, span
from hyperspec.presentation import Presentation, SearchFacts
from hyperspec.readers.tables.cells import number as parsed

_MOST_IN_WORDS, _FIRST_FEW = 6, 2


@dataclass(frozen=True)
class Choice:
    """One method of a step: each parameter's value in each split, and the mean inner score."""

    step: str
    branch: str
    method: str
    values: dict[str, list[str]]
    error: float
    search: SearchFacts | None

    @property
    def parameters(self) -> list[str]:
        """Without what only tells the extent of a search."""
        facts = (self.search.tried, self.search.size, self.search.scorer) if self.search else ()
        return [name for name in self.values if name not in facts]

    def in_words(self) -> str:
        splits = max(map(len, self.values.values()), default=0)
        # A long list, such as a weight for each member, is for the figures and for fitted.csv.
        shown = self.parameters if len(self.parameters) <= _MOST_IN_WORDS else self.parameters[:_FIRST_FEW]
        words = ", ".join(
            f"{name} = {summarised(values)}"
            + f" in {len(values)} of {splits} splits" * (len(values) < splits)
            for name, values in self.values.items()
            if name in shown
        )
        rest = len(self.parameters) - len(shown)
        return words + f", and {rest} more in fitted.csv" * bool(rest)


def choices_by_step(
    fitted: pd.DataFrame, presentations: Mapping[str, Presentation]
) -> dict[str, list[Choice]]:
    """From one target's rows of `fitted.csv`."""
    # Cells that share a step each repeat its rows.
    rows = fitted[fitted["cell"] == fitted.groupby("step")["cell"].transform("first")]
    rows = rows.assign(
        error=rows["rmsecv"].fillna(rows["cv_error_rate"]).astype(float),
        turn=rows.groupby(["step", "repeat", "fold", "branch", "method", "parameter"]).cumcount(),
    )
    gathered: dict[tuple[str, str, str, int], tuple[dict[str, list[str]], list[float]]] = {}
    for row in rows.itertuples():
        values, errors = gathered.setdefault((row.step, row.branch, row.method, row.turn), ({}, []))
        errors.append(row.error)
        if row.parameter:
            values.setdefault(row.parameter, []).append(row.value)
    choices: dict[str, list[Choice]] = {}
    for (step, branch, method, _), (values, errors) in gathered.items():
        choices.setdefault(step, []).append(
            Choice(step, branch, method, values, fmean(errors), presentations[method].search)
        )
    return choices


def search_extent(searches: Sequence[Choice], noun: str = "points") -> str:
    """`377 of 5,820 points, scored by 5-fold cross-validation`."""
    told = [(one.values, one.search) for one in searches if one.search]
    tried = [int(value) for values, facts in told for value in values[facts.tried]]
    size = next((int(values[facts.size][0]) for values, facts in told if facts.size in values), 0)
    count = span(tried) + f" of {size:,}" * bool(size)
    scorers = " or ".join(dict.fromkeys(value for values, facts in told for value in values[facts.scorer]))
    return f"{f'all {size:,}' if min(tried) == size else count} {noun}, scored by {scorers}"


def summarised(values: list[str]) -> str:
    """The value or, where splits differ, the median and range, or the commonest text."""
    numbers = [found for found in map(parsed, values) if found is not None and not math.isnan(found)]
    if len(numbers) < len(values):
        text, count = Counter(values).most_common(1)[0]
        return text if count == len(values) else f"{text} (in {count} of {len(values)} splits)"
    middle, low, high = (value_text(pick(numbers)) for pick in (median_low, min, max))
    return middle if low == high else f"{middle} ({low} to {high})"


def value_text(value: float) -> str:
    """`400`, `0.01` or `0.1235`."""
    text = fixed(value, 0) if value.is_integer() and abs(value) < 1e7 else number(value, 4)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
