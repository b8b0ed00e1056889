"""`first_release/` was written by release 0.1.0, from simulated spectra, and must never be made again.

Its cells use the methods and names whose meaning has changed since. Its traces and views are left out.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import hyperspec

FIXTURE = Path(__file__).with_name("first_release")
STORED = pd.read_csv(FIXTURE / "predictions.csv").sort_values("spectrum")


@pytest.mark.parametrize("cell", sorted(set(STORED["cell"])))
def test_it_predicts_with_the_model_that_it_validated(tmp_path, cell):
    folder = Path(shutil.copytree(FIXTURE, tmp_path / "run"))
    table = hyperspec.predict(folder, folder / "spectra.npz", cell=cell, cache_dir=tmp_path / "empty", jobs=1)
    expected = STORED.loc[STORED["cell"] == cell, "predicted"].to_numpy()
    assert table["predicted"].to_numpy() == pytest.approx(expected, rel=1e-4)
