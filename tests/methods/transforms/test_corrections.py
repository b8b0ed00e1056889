import tracemalloc

import numpy as np
import pytest
from scipy.stats import linregress, zscore
from sklearn import preprocessing

from hyperspec.errors import InputError
from hyperspec.methods import MSC, SNV, Absorbance, Detrend, MinMax, Normalize, Standardize
from hyperspec.methods.registry import BUILT_IN, method_named
from tests.support import simulated_table, training

TRAIN, NEW = training(simulated_table()), training(simulated_table(rows=5, seed=1)).x
X, NM = NEW.values, NEW.columns.wavelengths


def on_new_rows(step):
    return step.learn(TRAIN).apply(NEW)


def test_msc_regresses_new_spectra_on_the_training_mean():
    lines = [linregress(TRAIN.x.values.mean(axis=0), row) for row in X]
    expected = [(row - line.intercept) / line.slope for row, line in zip(X, lines, strict=True)]
    np.testing.assert_allclose(on_new_rows(MSC()).values, expected)


@pytest.mark.parametrize(
    ("step", "expected", "quantity"),
    [
        (SNV(), zscore(X, axis=1, ddof=1), "other"),
        (Absorbance(), np.log10(1 / X), "absorbance"),
        (Absorbance(floor=0.3), np.log10(1 / np.maximum(X, 0.3)), "absorbance"),
        (Normalize(), X / X.mean(axis=1)[:, None], "other"),
        (Normalize("area"), X / np.trapezoid(X, NM)[:, None], "other"),
        (Normalize("vector"), preprocessing.normalize(X), "other"),
        (Normalize("max"), preprocessing.normalize(X, "max"), "other"),
        (Normalize("range"), preprocessing.minmax_scale(X, axis=1), "other"),
        (Detrend(), [row - np.polyval(np.polyfit(NM, row, 2), NM) for row in X], "other"),
        (Standardize(), preprocessing.StandardScaler().fit(TRAIN.x.values).transform(X), "other"),
        (MinMax(), preprocessing.MinMaxScaler().fit(TRAIN.x.values).transform(X), "other"),
    ],
)
def test_it_equals_its_definition_and_says_what_it_gives(step, expected, quantity):
    result = on_new_rows(step)
    np.testing.assert_allclose(result.values, expected, atol=1e-12)
    assert result.columns.quantity == quantity


@pytest.mark.parametrize("scaler", [Standardize(), MinMax()])
def test_a_scaler_states_its_rescaling_and_does_not_blow_up_a_constant_band(scaler):
    values = TRAIN.x.values.copy()
    values[:, 3] = 0.1
    result = scaler.learn(training(values, wavelengths=NM)).apply(NEW).values
    rule = scaler.rescaling()
    np.testing.assert_allclose((X[:, rule.positions] - rule.offset) / rule.scale, result)
    assert result[:, 3] == pytest.approx(X[:, 3] - 0.1)


def test_the_area_leaves_gaps_out():
    train = training(np.ones((1, 22)), wavelengths=np.r_[400:411, 600:611])
    assert Normalize("area").learn(train).apply(train.x).values == pytest.approx(1 / 20)


def test_snv_of_a_flat_spectrum_is_zero():
    train = training(np.full((1, 61), 0.1))
    assert not SNV().learn(train).apply(train.x).values.any()


def test_an_empty_scan_stays_flat_or_is_refused_by_band():
    with_empty = training(np.vstack([X, np.zeros(len(NM))]), wavelengths=NM)
    assert not Normalize().learn(with_empty).apply(with_empty.x).values[-1].any()
    assert MSC().learn(with_empty).apply(with_empty.x).values[-1] == pytest.approx(with_empty.x.values.mean())
    with pytest.raises(InputError, match=r"400.* 1 row"):
        Absorbance().learn(with_empty)


def test_msc_takes_no_slope_from_the_rounding_of_a_flat_mean():
    centred = training(zscore(X))
    expected = centred.x.values - centred.x.values.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(MSC().learn(centred).apply(centred.x).values, expected, atol=1e-12)


def test_steps_refuse_input_that_would_make_them_meaningless():
    with pytest.raises(InputError, match="gets absorbance"):
        Absorbance().learn(training(X, quantity="absorbance"))
    with pytest.raises(InputError, match="at least 4 bands"):
        Detrend().learn(training(X[:, :3]))
    with pytest.raises(InputError, match="every spectrum by zero"):
        Normalize().learn(training(zscore(X, axis=1)))


@pytest.mark.parametrize(
    "name", [name for name, entry in BUILT_IN.items() if ".transforms." in entry.module and name != "sensor"]
)
def test_peak_memory_is_one_output_array(name):
    step, train = method_named(name)(), training(np.random.default_rng(0).uniform(0.1, 1, (3000, 300)))
    size = max(train.x.values.nbytes, step.learn(train).apply(train.x).values.nbytes)
    tracemalloc.start()
    step.learn(train).apply(train.x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * size
