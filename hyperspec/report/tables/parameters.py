"""What the searches and the other fits chose."""

from collections.abc import Iterator

import numpy as np

from hyperspec.evaluation.estimates import headline_metrics, inner_metric
from hyperspec.presentation import ChoiceTable
from hyperspec.readers.tables.cells import number as parsed
from hyperspec.report.inner_scales import inner_unit
from hyperspec.report.placeholders import filled_in
from hyperspec.report.results.choices import Choice, summarised, value_text
from hyperspec.report.results.target import TargetResults
from hyperspec.report.tables.table import Column, Table, decimals, filled, numbers, scores, texts


def parameter_tables(results: TargetResults) -> Iterator[Table]:
    target = results.target
    spread = " Where splits differ, the median and the range are given." * (results.split_count > 1)
    steered = " The inner score steered the choice, so it is no estimate of the error on new samples."
    every = [choice for step in results.step_names for choice in results.choices.get(step, ())]
    searches = [
        (at, choice)
        for at, chain in enumerate(results.chains.values())
        for choice in results.choices.get(chain[-1], ())
        if choice.search
    ]
    if searches:
        ranking, tuned = results.ranking.iloc[[at for at, _ in searches]], [choice for _, choice in searches]
        names = dict.fromkeys(name for choice in tuned for name in choice.parameters)
        facts = [choice.search for choice in tuned if choice.search]
        yield Table(
            "tuned_parameters",
            "Tuned parameters",
            f"What each search chose on the training rows.{spread}{steered}",
            filled(
                texts("Cell", ranking["cell"]),
                *(_values(name, [name] * len(tuned), tuned) for name in names),
                _values("Points tried", [one.tried for one in facts], tuned),
                _values("Points in space", [one.size for one in facts], tuned),
                *_inner_scores(results, tuned),
                *(
                    scores(metric, target.unit, ranking[metric], results.verdict.test_name)
                    for metric in headline_metrics(target)
                ),
            ),
        )
    for declared, methods in results.declared(lambda one: [one.choices] if one.choices else []):
        if own := [choice for choice in every if choice.method in methods]:
            yield _own_table(results, declared, own)
    others = [one for one in every if not one.search and not results.run.presentations[one.method].choices]
    if others:
        yield Table(
            "fitted_choices",
            "Choices made while fitting",
            f"Components, penalties and counts, chosen on the training rows.{spread}{steered}",
            filled(
                texts("Fitted in", (results.step_names[choice.step] for choice in others)),
                texts("Branch", (choice.branch for choice in others)),
                texts("Method", (choice.method for choice in others)),
                texts("Chosen", (choice.in_words() for choice in others)),
                *_inner_scores(results, others),
            ),
        )


def _inner_scores(results: TargetResults, choices: list[Choice]) -> list[Column]:
    """Where their units differ, those get a column of their own."""
    target, errors = results.target, [one.error for one in choices]
    units = [inner_unit(results.run, target, one.step, one.branch, one.method) for one in choices]
    units = [unit if error == error else "" for unit, error in zip(units, errors, strict=True)]
    used = {unit for unit, error in zip(units, errors, strict=True) if error == error}
    if len(used) > 1:
        return [scores(inner_metric(target), "", errors), texts("Its unit", units)]
    return [scores(inner_metric(target), next(iter(used), target.unit), errors)]


def _own_table(results: TargetResults, declared: ChoiceTable, choices: list[Choice]) -> Table:
    columns = [
        texts("Fitted in", (results.step_names[choice.step] for choice in choices)),
        texts(declared.branch, (choice.branch for choice in choices)),
    ]
    for name, given in declared.headers.items():
        header, first = filled_in(given, results.target), [one.values.get(name, [""])[0] for one in choices]
        is_number = name in declared.decimals
        columns.append(
            decimals(header, [float(one or "nan") for one in first]) if is_number else texts(header, first)
        )
    title, caption = (filled_in(text, results.target) for text in (declared.title, declared.caption))
    rows = f"the training rows{' of the first split' * (results.split_count > 1)}"
    return Table(declared.name, title, f"{caption} on {rows}.", filled(*columns))


def _values(header: str, parameters: list[str], choices: list[Choice]) -> Column:
    """Numbers where every search has one number, and otherwise text."""
    lists = [
        choice.values.get(parameter, [""]) for parameter, choice in zip(parameters, choices, strict=True)
    ]
    single = [
        parsed(values[0]) if len(set(values)) == 1 and values[0].casefold() != "none" else None
        for values in lists
    ]
    if None in single:
        return texts(header, map(summarised, lists))
    return numbers(header, np.array(single, dtype=float), value_text)
