"""A study's data and their split, in the words of a manuscript's Methods."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hyperspec.dataset.repeats import FOUND, OVERRULE
from hyperspec.errors import counted
from hyperspec.evaluation.labels import span, with_unit
from hyperspec.report.results import TargetResults
from hyperspec.runfolder.run import Run
from hyperspec.wavelengths import coverage

_MOST_VALUES = 12
_DESIGNS = {
    "kennard_stone": ("Kennard–Stone", "Kennard and Stone (1969), Technometrics 11, 137–148"),
    "spxy": ("SPXY", "Galvão, Araujo, José, Pontes, Silva and Saldanha (2005), Talanta 67, 736–740"),
}


def data_sentences(run: Run) -> Iterator[str]:
    data, source = run.manifest.data, run.manifest.data.source
    resampled = f", resampled to {step:g} nm" if (step := source.get("resample")) else ""
    yield (
        f"The data were {counted(data.rows, 'spectrum', 'spectra')} of {counted(data.bands, 'band')} "
        f"({coverage(run.wavelengths)}{resampled}){' from an image' * data.is_cube}."
    )
    for key, words in (("keep", "Only rows whose {} were used."), ("drop", "Rows whose {} were left out.")):
        for column, values in source.get(key, {}).items():
            yield words.format(f"{column} is {_any_of(values)}")
    if source.get("splice"):
        yield "Steps between detectors were corrected."
    if source.get("replicates") == "mean":
        yield "Replicates of a sample were averaged."
    if source.get("replicates") == "independent":
        yield "Rows with different ids were declared separate samples, and no repeats were looked for."
    for note in run.manifest.notes:
        if note.startswith(FOUND):
            found = note.removeprefix(f"{FOUND}: ").removesuffix(OVERRULE)
            yield f"Repeats of one sample were kept together: {found}"
        elif note.startswith("Left out") and "white reference" in note:
            yield "Scans of the white reference and dark scans were left out."
    names = []
    for target in run.manifest.targets:
        known = np.count_nonzero(~np.isnan(run.measured(target.name)))
        name = with_unit(target.name, f"{len(target.classes)} classes" if target.classes else target.unit)
        names.append(name + f", known for {known:,} spectra" * int(known < data.rows))
    yield f"The {'targets were' if len(names) > 1 else 'target was'} {'; '.join(names)}."
    if external := run.config.get("external"):
        yield (
            f"Rows whose {external['column']} is {_any_of(external['values'])} formed an external set, "
            "which took no part in fitting or ranking."
        )


def _any_of(values: Any) -> str:
    given = values if isinstance(values, list) else [values]
    return " or ".join(map(str, given)) if len(given) <= _MOST_VALUES else f"one of {len(given):,} values"


def split_sentences(results: TargetResults, cite: Callable[[str], str]) -> Iterator[str]:
    run, target = results.run, results.target
    [(name, settings)] = run.config["split"].items()
    splits = results.splits[results.splits["set"] != "external"]
    groups = splits.loc[splits["group"] != "", "group"].drop_duplicates()
    if name in _DESIGNS:
        how = f"by the {_DESIGNS[name][0]} algorithm{cite(_DESIGNS[name][1])}"
    elif name == "column":
        how = f"by the column {settings['name']} (held out: {_any_of(settings['test'])})"
    else:
        is_stratified = bool(target.classes) if settings.get("stratify") is None else settings["stratify"]
        how = "at random" + ", stratified by the target," * is_stratified
    again = f", in each of {results.repeat_count:,} repeats" * (results.repeat_count > 1)
    rows = f"For {target.name}, the rows" if len(run.manifest.targets) > 1 else "The rows"
    if name == "leave_one_out":
        yield f"{rows} were cross-validated by leaving out one {'group' if len(groups) else 'row'} at a time."
    elif name == "crossed":
        yield (
            f"{rows} were cross-validated over the {results.split_count:,} combinations of "
            f"{' and '.join(settings['columns'])}. Each was predicted from the rows that share none of its "
            f"values{', and no group with it' * bool(len(groups))}."
        )
    elif (folds := splits["fold"].nunique()) > 1:
        yield f"{rows} were dealt {how} into {folds:,} folds for cross-validation{again}."
    else:
        sizes = splits.groupby(["set", "repeat"]).size()
        train, test = (span(sizes[side].tolist()) for side in ("train", "test"))
        yield f"{rows} were split {how} into {train} for training and {test} for testing{again}."
    if len(groups) and name != "crossed":
        yield f"Each of the {len(groups):,} {_kind_of(groups, run)} stayed whole in every split."
    yield "Every step that learns, selection and tuning included, saw training rows only."


def _kind_of(groups: pd.Series, run: Run) -> str:
    """A `blocks` split deals whole polygons where there are any, which only the groups' names tell."""
    for start, kind in (
        ("polygon ", "polygons"),
        ("block ", "spatial blocks"),
        ("patch ", "connected patches of labelled pixels"),
    ):
        if run.manifest.data.is_cube and groups.str.startswith(start).all():
            return kind
    return with_unit("groups", run.manifest.data.source.get("group") or "")
