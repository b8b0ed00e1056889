import numpy as np
import pytest

from hyperspec.methods.numerics.softmax import inverse_temperature

FACTORS = np.geomspace(0.1, 10, 2001)


@pytest.mark.parametrize(("right", "smoothed", "odds"), [(8, False, 4), (8, True, 3), (10, True, 11)])
def test_the_factor_on_a_margin_of_one_is_the_log_odds_of_being_right(right, smoothed, odds):
    # Ten rows. Smoothed labels are 11/12 and 1/12, so eight right of ten is a share of 3/4.
    scores, codes = np.tile([1.0, 0.0], (10, 1)), (np.arange(10) >= right).astype(int)
    assert inverse_temperature(scores, codes, FACTORS, smoothed) == pytest.approx(np.log(odds), rel=2e-3)


def test_a_row_whose_class_is_ruled_out_does_not_count():
    scores = np.tile([1.0, 0.0, -np.inf], (5, 1))
    assert inverse_temperature(scores, np.array([0, 0, 0, 1, 2]), FACTORS) == pytest.approx(
        np.log(3), rel=2e-3
    )
