import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.neural_network import MLPClassifier, MLPRegressor

from hyperspec import errors
from hyperspec.errors import InputError
from hyperspec.methods import LSTM, MLP
from tests.support import training

X = np.random.default_rng(0).normal(size=(80, 6))
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 4]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu"])
def test_from_the_same_weights_the_mlp_trains_as_scikit_learns_does(activation, classes):
    y = np.digitize(Y, [-0.5, 0.5]) if classes else Y
    ours = MLP((5, 4), activation, 40, batch_size=80, weight_decay=0.01, scale="none", scale_target=False)
    ours.set_params(task="classification" if classes else "regression")
    start = ours.set_params(learning_rate=1e-300).fit(X, y).layers_

    class SameStart(MLPClassifier if classes else MLPRegressor):
        def _init_coef(self, fan_in, fan_out, dtype):
            return start[len(self.coefs_)][0].copy(), np.zeros(fan_out)

    expected = SameStart(hidden_layer_sizes=(5, 4), activation=activation, alpha=0.01 * 80, batch_size=80)
    expected.set_params(learning_rate_init=0.02, max_iter=40, n_iter_no_change=40).fit(X, y)
    ours.set_params(learning_rate=0.02).fit(X, y)
    estimate = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(ours, estimate)(X), getattr(expected, estimate)(X), atol=1e-8)


def test_the_mlp_stops_at_its_goal():
    model = MLP(epochs=5000, learning_rate=0.01, goal=0.05).fit(X, Y)
    assert model.record().chosen["epochs"] < 1000
    assert model.score(X, Y) == pytest.approx(0.95, abs=0.02)


def test_a_huge_network_is_refused():
    with pytest.raises(InputError, match="limit"):
        MLP((10_000, 10_000)).fit(X, Y)


def test_a_missing_jax_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install .*\[deep\]"):
        LSTM().preview(training(X).shape)


@pytest.fixture(scope="module")
def lstm():
    pytest.importorskip("jax")
    return LSTM(epochs=400).learn(training(X, Y))


def test_the_lstm_computes_the_textbook_equations(lstm):
    inputs, recurrent, biases, head, offset = lstm.weights_
    expected = []
    for sequence in (X - X.mean(axis=0)) / X.std(axis=0):
        hidden = cell = np.zeros(lstm.hidden)
        for value in sequence:
            i, f, g, o = (inputs * value + recurrent @ hidden + biases).reshape(4, -1)
            cell = expit(f) * cell + expit(i) * np.tanh(g)
            hidden = expit(o) * np.tanh(cell)
        expected.append((head @ hidden + offset) * Y.std() + Y.mean())
    np.testing.assert_allclose(lstm.estimate(training(X).x), expected, atol=1e-4)


def test_the_lstm_learns_a_product_of_distant_steps(lstm):
    assert np.mean((lstm.estimate(training(X).x) - Y) ** 2) < 0.05 * Y.var()


def test_the_lstm_reads_bands_in_wavelength_order_and_repeats_exactly(lstm):
    order = np.array([3, 0, 5, 1, 4, 2])
    train = training(X, Y)
    shuffled = replace(train, x=train.x.keep(order))
    np.testing.assert_array_equal(
        LSTM(epochs=400).learn(shuffled).estimate(shuffled.x), lstm.estimate(train.x)
    )


def test_the_rate_drops_after_its_period(lstm):
    train = training(X, Y)
    frozen = LSTM(epochs=450, drop_period=400, drop_factor=1e-30).learn(train)
    np.testing.assert_array_equal(frozen.estimate(train.x), lstm.estimate(train.x))


def test_a_fitted_lstm_holds_nothing_of_jax(lstm):
    assert b"jax" not in pickle.dumps(lstm)
