import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, r2_score

from hyperspec.evaluation.held_out import HeldOut
from hyperspec.evaluation.levels import level_guesses, within_levels, worse_levels


def test_skill_within_levels_is_that_of_values_less_their_levels_means():
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 2, 5], 20)
    own = rng.normal(size=(3, 20))
    own = (own - own.mean(axis=1, keepdims=True)).ravel()
    guessed = 0.8 * own + np.tile([0.3, -0.3], 30)
    within, unbiased = within_levels(own + 10 * levels, guessed + 11 * levels, levels, 0)
    assert within == pytest.approx(r2_score(own, guessed + levels))
    assert unbiased == pytest.approx(r2_score(own, guessed))
    assert np.isnan(within_levels(0.1 * levels, guessed, levels, 0)).all()


def test_kappa_within_levels_is_cohens_for_one_level_and_nothing_for_a_guess_by_level():
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 1], 50)
    measured = np.where(rng.random(100) < 0.9, levels, 1 - levels)
    assert within_levels(measured, levels, 0 * levels, 2)[0] == pytest.approx(
        cohen_kappa_score(measured, levels)
    )
    assert within_levels(measured, levels, levels, 2)[0] == pytest.approx(0)


def test_a_level_that_was_not_trained_on_is_guessed_from_all_rows():
    known, levels, asked = np.array([1.0, 1, 0, 2, 2, 2]), np.array([0, 0, 0, 1, 1, -1]), np.array([0, 1, 7])
    assert level_guesses(known, levels, asked, 0) == pytest.approx([2 / 3, 2, 8 / 6])
    assert level_guesses(known, levels, asked, 3).tolist() == [1, 2, 2]


def simulated_errors(design, rng):
    """Errors, levels, units and classes. No level is worse than another."""
    levels = np.repeat(np.arange(12), [5, 5, 8, 8, 10, 10, 15, 15, 20, 20, 40, 80])
    rows = np.arange(len(levels))
    if design == "normal":
        return rng.normal(size=len(rows)), levels, rows, 0
    if design == "heavy tails":
        return rng.standard_t(3, len(rows)), levels, rows, 0
    if design == "classes":
        return (rng.random(len(rows)) < 0.15).astype(int), levels, rows, 2
    if design == "groups within levels":
        units = np.repeat(rows, rng.integers(1, 7, len(rows)))
        return rng.normal(size=len(rows))[units] + rng.normal(size=len(units)), levels[units], units, 0
    plots, dates = np.divmod(np.arange(30 * 8), 8)
    return rng.normal(size=30)[plots] + rng.normal(size=len(plots)), dates, plots, 0


def named_share(design, sets, worse_by=1):
    named = 0
    for seed in range(sets):
        errors, levels, units, classes = simulated_errors(design, np.random.default_rng(seed))
        errors = np.where(levels == 8, worse_by * errors, errors)
        held = HeldOut(0 * errors, errors[None], units, seed, classes)
        found = worse_levels(held, levels, range(len(levels)))
        named += 8 in found if worse_by > 1 else len(found) > 0
    return named / sets


def test_a_level_with_thrice_the_error_is_named_and_equal_levels_seldom():
    assert named_share("normal", 5, worse_by=3) == 1
    assert named_share("groups within levels", 20) <= 0.15


@pytest.mark.reproduction
@pytest.mark.parametrize(
    "design", ["normal", "heavy tails", "classes", "groups within levels", "plots by dates"]
)
def test_the_worst_of_many_equal_levels_is_named_in_one_set_of_twenty(design):
    share = named_share(design, 500)
    print(design, share)
    assert share <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 500)


@pytest.mark.reproduction
def test_a_level_of_twenty_samples_with_twice_the_error_is_mostly_named():
    share = named_share("normal", 200, worse_by=2)
    print("twice the error", share)
    assert share > 0.7
