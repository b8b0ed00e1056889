"""Any readable input as one wide table."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd

from hyperspec.arrays import Texts
from hyperspec.config.given_data import files_of
from hyperspec.config.grammar import chain_from_text
from hyperspec.dataset.section import DatasetSection
from hyperspec.dataset.soundness import holes
from hyperspec.errors import InputError, listing
from hyperspec.matrix import Matrix, Training
from hyperspec.methods.numerics.blas import one_thread
from hyperspec.methods.protocol.chain import Chain
from hyperspec.methods.registry import name_of
from hyperspec.readers.formats import require_path
from hyperspec.spectra import Spectra
from hyperspec.starter.chosen import chosen_spectra
from hyperspec.storage.output import Output
from hyperspec.text import escape_formula
from hyperspec.wavelengths import as_ranges

KEYS = tuple(key for key in DatasetSection.model_fields if key not in ("unit", "not_missing"))


def convert(section: DatasetSection, out: Path, preprocess: str | None = None) -> tuple[Spectra, Matrix]:
    """Write the table. Gives the spectra as they were read, and the columns as they were written."""
    output = _output(section, out)
    output.check()
    chain = chain_from_text(preprocess) if preprocess else None
    spectra = chosen_spectra(section, chain.reach() if chain else 0)
    matrix = _preprocessed(spectra, chain) if chain else spectra.matrix()
    with output.draft() as draft:
        _write(draft.folder / out.name, spectra.ids, _attributes(spectra), matrix)
    return spectra, matrix


def _output(section: DatasetSection, out: Path) -> Output:
    require_path(section.path, "path")
    if not out.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(f"--out {out}: name a file that ends in .csv or .csv.gz.")
    sources = files_of(section)
    # A spectral library's attributes lie in a CSV of its own name.
    beside = [section.path.with_suffix(".csv")] if section.path.suffix.lower() in (".sli", ".hdr") else []
    return Output(out, "convert", inputs=[*sources, *beside], sources=sources)


def _preprocessed(spectra: Spectra, chain: Chain) -> Matrix:
    if supervised := [name_of(type(step)) for step in chain.transformers if step.supervised]:
        raise InputError(
            f"--preprocess: {listing(supervised)} learns from a target, so on all rows it would leak. "
            "Put it in a study instead."
        )
    rows, bands = holes(spectra.values)
    if rows.any():
        raise InputError(
            f"--preprocess needs complete spectra, but values are missing at "
            f"{as_ranges(spectra.wavelengths, bands, 6)} nm in {listing(spectra.ids[rows], 5)}. "
            "Leave those bands out with --range or --set dataset.drop_ranges."
        )
    train = Training(spectra.matrix(), np.zeros(len(spectra)))
    try:
        with one_thread():
            chain.preview(train.shape)
            matrix = chain.learn(train).x
            _require_own_rows(chain, train.x, matrix)
            return matrix
    except InputError as error:
        raise InputError(f"--preprocess: {error}") from None


def _require_own_rows(chain: Chain, given: Matrix, result: Matrix) -> None:
    """Bands can be read back as spectra, so they may not depend on the file that they were converted in."""
    if len(given) < 2 or np.isnan(result.columns.wavelengths).any():
        return
    rows = np.arange((len(given) + 1) // 2)
    again = chain.learn(Training(given.take(rows), np.zeros(len(rows)))).x.values
    first = result.values[rows]
    if again.shape != first.shape or not np.allclose(again, first, rtol=1e-9, atol=1e-12, equal_nan=True):
        raise InputError(
            "these steps learn from the other rows, so each file would be converted differently and a "
            "model of one would not fit the next. Put them in the study, which keeps what they learn."
        )


def _attributes(spectra: Spectra) -> pd.DataFrame:
    """The other columns, none of which is called id."""
    attributes = spectra.attributes
    for name in [name for name in attributes if name.casefold() == "id"]:
        same = attributes[name].tolist() == spectra.ids.tolist()
        attributes = (
            attributes.drop(columns=name) if same else attributes.rename(columns={name: f"source {name}"})
        )
    return attributes


def _joined(cells: list[str]) -> str:
    """Without the end of the line, whose characters the writer needs to know so as to quote them."""
    line = io.StringIO()
    csv.writer(line).writerow(escape_formula(str(cell)) for cell in cells)
    return line.getvalue().removesuffix("\r\n")


def _write(path: Path, ids: Texts, attributes: pd.DataFrame, matrix: Matrix) -> None:
    numbers = ",%.15g" * len(matrix.columns) + "\n"
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        titles = ["id", *attributes, *matrix.columns.labels()]
        file.write(_joined(titles) + "\n")
        for id, cells, values in zip(
            ids.tolist(), attributes.to_numpy().tolist(), matrix.values, strict=True
        ):
            file.write(_joined([id, *cells]))
            file.write((numbers % tuple(values.tolist())).replace("nan", ""))
