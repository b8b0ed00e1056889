"""A published or saved table of scores, as `hyperspec check` reads it."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from hyperspec.errors import InputError, listing
from hyperspec.evaluation.metrics import CLASSIFICATION, REGRESSION
from hyperspec.readers.tables.cells import number
from hyperspec.readers.tables.delimited import Row, Sheet
from hyperspec.readers.tables.workbook import sheets_of

_SCORES = (*REGRESSION, *CLASSIFICATION, "n", "features")
_KEYS = ("cell", "set", "target", "tolerance", "repeat")
_LABELS = ("rank", "preprocess", "select", "model", "remark")
_SYNONYMS = {"rmsep": "rmse", "overall_accuracy": "oa", "accuracy": "oa", "bands": "features"}
_SETS = {"test": "test", "train": "train", "training": "train", "external": "external"}
_CROSS_VALIDATION = r"cross.?validat(ion|ed)"
_SHARES = ("tolerance", "r2", *CLASSIFICATION)


@dataclass(frozen=True)
class Expected:
    """`target` is empty, and `tolerance` None, where the table gives none."""

    target: str
    cell: str
    set: str
    metric: str
    value: float
    tolerance: float | None


@dataclass(frozen=True)
class _Title:
    """`Test R²` names a set as well as a metric."""

    typed: str
    name: str
    set: str

    @classmethod
    def of(cls, typed: str) -> "_Title":
        plain = re.sub(r"[(\[].*[)\]]|\^", "", unicodedata.normalize("NFKC", typed).casefold())
        words = re.findall(r"[^\W_]+", re.sub(_CROSS_VALIDATION, "test", plain))
        set_name = _SETS[words.pop(0)] if len(words) > 1 and words[0] in _SETS else ""
        name = "_".join(words)
        return cls(typed.strip(), _SYNONYMS.get(name, name), set_name)


def read_expected(path: Path) -> tuple[list[Expected], list[str]]:
    """The scores, with repeats averaged, and notes on what in the table is not compared."""
    sheet, start, titles = _header(path)
    repeats: dict[tuple[object, ...], list[Expected]] = {}
    has_repeats, blank = any(title.name == "repeat" for title in titles), []
    for row in sheet.rows(start + 1):
        found = _scores_in(sheet, row, titles)
        if not found:
            blank.append(row.number)
        for one in found:
            key = (one.target, one.cell, one.set, one.metric, one.tolerance, has_repeats or row.number)
            repeats.setdefault(key, []).append(one)
    if not repeats:
        raise InputError(
            f"{path} holds no scores, so there is nothing to check. Give it a row for each cell."
        )
    ignored = [t.typed for t in titles if t.typed and t.name not in (*_KEYS, *_SCORES, *_LABELS)]
    notes = [f"These columns are not compared: {listing(ignored)}."] * bool(ignored)
    notes += [f"These lines hold no score: {listing(blank)}."] * bool(blank)
    means = [
        replace(alike[0], value=sum(one.value for one in alike) / len(alike)) for alike in repeats.values()
    ]
    return means, notes


def _header(path: Path) -> tuple[Sheet, int, list[_Title]]:
    """The first row, in any sheet, that has the title `cell`."""
    for sheet, start, row in ((one, *line) for one in sheets_of(path) for line in enumerate(one.head)):
        titles = [_Title.of(cell) for cell in sheet.cells(row)]
        if not any(title.name == "cell" for title in titles):
            continue
        known = [(title.set, title.name) for title in titles if title.name in (*_KEYS, *_SCORES)]
        for title in titles:
            if known.count((title.set, title.name)) > 1:
                raise sheet.error(row, f"there are two columns for '{title.typed}'. Remove one.")
            # A misspelt column would otherwise pass unchecked.
            near = get_close_matches(title.name[:40], (*_KEYS, *_SCORES), n=1, cutoff=0.74)
            if near and near[0] != title.name and not title.name.endswith(("_low", "_high")):
                raise sheet.error(row, f"there is no column '{title.typed}'. Did you mean '{near[0]}'?")
        if not any(title.name in _SCORES for title in titles):
            raise sheet.error(
                row,
                f"no column is a score, so there is nothing to check. Add one of: {listing(_SCORES, 11)}.",
            )
        return sheet, start, titles
    raise InputError(f"{path} has no column 'cell'. Its first row should be like: cell,r2,rmse")


def _scores_in(sheet: Sheet, row: Row, titles: list[_Title]) -> list[Expected]:
    cells = [cell.strip() for cell in sheet.cells(row)]
    if row.text.startswith("#") and len(cells) != len(titles):
        return []
    if any(cells[len(titles) :]):
        raise sheet.error(
            row, f"it has more cells than the {len(titles)} titles. Quote text that holds the separator."
        )
    typed = {title: cell for title, cell in zip(titles, cells, strict=False) if cell}
    # The report's own CSV files guard a name such as `=a` with an apostrophe.
    keys = {title.name: re.sub("^'(?=[=+@-])", "", cell) for title, cell in typed.items()}
    values = {
        t: _value(sheet, row, t, cell) for t, cell in typed.items() if t.name in (*_SCORES, "tolerance")
    }
    values = {title: value for title, value in values.items() if not math.isnan(value)}
    tolerance = next((values.pop(title) for title in list(values) if title.name == "tolerance"), None)
    if not values:
        return []
    if "cell" not in keys:
        raise sheet.error(row, "it has scores but names no cell.")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise sheet.error(row, f"the tolerance '{keys['tolerance']}' should be a share from 0, such as 0.01.")
    set_name = _SETS.get(re.sub(_CROSS_VALIDATION, "test", keys.get("set", "test").casefold()))
    if set_name is None:
        raise sheet.error(row, f"there is no set '{keys['set']}'. Choose from: train, test, external.")
    return [
        Expected(keys.get("target", ""), keys["cell"], title.set or set_name, title.name, value, tolerance)
        for title, value in values.items()
    ]


def _value(sheet: Sheet, row: Row, title: _Title, cell: str) -> float:
    # Scores are small numbers with decimals, so a lone comma is no thousands separator, except in a count.
    text = cell.removesuffix("%")
    value = number(text.replace(",", "" if title.name == "n" else ".") if "." not in text else text)
    if value is None:
        raise sheet.error(
            row, f"'{cell[:40]}' in column '{title.typed}' is not a number. Correct it, or empty the cell."
        )
    return value / 100 if title.name in _SHARES and "%" in cell + title.typed else value
