import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperspec.report.results.band_lists import band_list, listed_bands
from tests.report.studies import TRAIT

AXIS = np.r_[400:1351, 1450:1801].astype(float)


def bands(*folds, branch=""):
    rows = [
        (1, fold, branch, str(feature), np.nan if isinstance(feature, str) else feature, "")
        for fold, features in enumerate(folds, 1)
        for feature in features
    ]
    return pd.DataFrame(rows, columns=["repeat", "fold", "branch", "feature", "wavelength", "formula"])


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ([532, 417, 418, 419, 420], "417–420, 532 nm"),
        ([1349, 1350, 1450, 1451], "1349–1350, 1450–1451 nm"),
        (range(400, 1001, 5), "400–1000 every 5 nm"),
        ([500.5, 501.5], "500.5, 501.5 nm"),
        ([1800, "NDVI"], "1800 nm, NDVI"),
    ],
)
def test_neighbouring_bands_become_ranges_that_never_bridge_a_gap(features, expected):
    assert listed_bands(bands(features), AXIS) == expected


def test_branches_are_listed_apart():
    rows = pd.concat([bands([400, 401], branch="R"), bands([402], branch="FDR")])
    assert listed_bands(rows, AXIS) == "R: 400–401 nm; FDR: 402 nm"


def test_several_splits_give_the_bands_that_most_of_them_kept():
    assert (
        listed_bands(bands([400, 500], [400, 600], [700]), AXIS) == "400 nm (in more than half of 3 splits)"
    )
    assert listed_bands(bands([400, 500], [400, 600]), AXIS) == "400 nm (in more than half of 2 splits)"
    assert "none is in more than 1 split of 3" in listed_bands(bands([400], [500], [600]), AXIS)


@given(st.sets(st.integers(400, 440), min_size=1))
def test_a_list_reads_back_as_exactly_its_bands(kept):
    found = set()
    for first, last, step in re.findall(
        r"(\d+)(?:–(\d+))?(?: every (\d+))?", listed_bands(bands(kept), AXIS)
    ):
        found |= set(range(int(first), int(last or first) + 1, int(step or 1)))
    assert found == kept


def test_a_cells_bands_come_from_its_run(awkward_run):
    assert band_list(awkward_run, TRAIT, "=1+1-OLS") == "650–690, 900 nm"
