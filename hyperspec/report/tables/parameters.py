"""What the searches and the other fits chose."""

from collections.abc import Iterator

import numpy as np

from hyperspec.readers.tables.cells import number as parsed
from hyperspec.report.choices import SEARCH_FACTS, Choice, summarised, value_text
from hyperspec.report.estimates import headline_metrics, inner_metric
from hyperspec.report.results import TargetResults
from hyperspec.report.tables.table import Column, Table, decimals, filled, numbers, scores, texts

_PAIR = "pair_index"


def parameter_tables(outcome: TargetResults) -> Iterator[Table]:
    target, inner = outcome.target, inner_metric(outcome.target)
    spread = " Where splits differ, the median and the range are given." * (outcome.split_count > 1)
    steered = " The inner score steered the choice, so it is no estimate of the error on new samples."
    every = [choice for step in outcome.step_names for choice in outcome.choices.get(step, ())]
    searches = [
        (at, choice)
        for at, chain in enumerate(outcome.chains.values())
        for choice in outcome.choices.get(chain[-1], ())
        if choice.method == "tune"
    ]
    if searches:
        ranking, tuned = outcome.ranking.iloc[[at for at, _ in searches]], [choice for _, choice in searches]
        names = dict.fromkeys(name for choice in tuned for name in choice.values if name not in SEARCH_FACTS)
        yield Table(
            "tuned_parameters",
            "Tuned parameters",
            f"What each search chose on the training rows.{spread}{steered}",
            filled(
                texts("Cell", ranking["cell"]),
                *(_values(name, name, tuned) for name in names),
                _values("Points tried", "points_tried", tuned),
                _values("Points in space", "points_in_space", tuned),
                scores(inner, target.unit, [choice.error for choice in tuned]),
                *(
                    scores(metric, target.unit, ranking[metric], "Test")
                    for metric in headline_metrics(target)
                ),
            ),
        )
    pairs = [choice for choice in every if choice.method == _PAIR]
    if pairs:
        first = {
            name: [pair.values.get(name, ["nan"])[0] for pair in pairs]
            for name in ("form", "first", "second", "correlation")
        }
        yield Table(
            "pair_indices",
            "Best band pairs",
            f"The pair of each form that correlates best with {target.name} on the training rows"
            + " of the first split" * (outcome.split_count > 1)
            + ".",
            filled(
                texts("Fitted in", (outcome.step_names[pair.step] for pair in pairs)),
                texts("Index", (pair.branch for pair in pairs)),
                texts("Form", first["form"]),
                texts("Band 1", first["first"]),
                texts("Band 2", first["second"]),
                decimals("η" if target.classes else "r", np.array(first["correlation"], dtype=float)),
            ),
        )
    others = [choice for choice in every if choice.method not in ("tune", _PAIR)]
    if others:
        yield Table(
            "fitted_choices",
            "Choices made while fitting",
            f"Components, penalties and counts, chosen on the training rows.{spread}{steered}",
            filled(
                texts("Fitted in", (outcome.step_names[choice.step] for choice in others)),
                texts("Branch", (choice.branch for choice in others)),
                texts("Method", (choice.method for choice in others)),
                texts("Chosen", (choice.in_words() for choice in others)),
                scores(inner, target.unit, [choice.error for choice in others]),
            ),
        )


def _values(header: str, parameter: str, choices: list[Choice]) -> Column:
    """Numbers where every search has one number, and otherwise text."""
    lists = [choice.values.get(parameter, [""]) for choice in choices]
    single = [
        parsed(values[0]) if len(set(values)) == 1 and values[0].casefold() != "none" else None
        for values in lists
    ]
    if None in single:
        return texts(header, map(summarised, lists))
    return numbers(header, np.array(single, dtype=float), value_text)
