import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

from hyperspec.errors import InputError
from hyperspec.methods import SVM, Tune
from hyperspec.methods.models import svm

SCALERS = {"standardize": StandardScaler, "minmax": MinMaxScaler, "none": FunctionTransformer}
KERNELS = [{"kernel": "rbf"}, {"kernel": "linear"}, {"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 1}]


def overlapping(classes, rows=600):
    x, y = make_classification(rows, 8, n_informative=5, n_classes=classes, random_state=0)
    return x * np.arange(1, 9) / 4 + 1, y


@pytest.mark.parametrize("scale", SCALERS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_regression_is_scikit_learns_on_scaled_features_and_target(kernel, scale):
    x, _ = overlapping(2, 100)
    y = 10 + np.sin(x[:, 0]) + x[:, 1]
    pipeline = make_pipeline(SCALERS[scale](), SVR(C=4, **kernel))
    expected = TransformedTargetRegressor(pipeline, transformer=SCALERS[scale]()).fit(x[:60], y[:60])
    ours = SVM(C=4, scale=scale, scale_target=scale != "none", **kernel).fit(x[:60], y[:60])
    np.testing.assert_allclose(ours.predict(x[60:]), expected.predict(x[60:]), rtol=1e-3)


@pytest.mark.parametrize("precomputed_up_to", [0, 4000])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_likeliest_class_is_libsvms_vote(kernel, classes, precomputed_up_to, monkeypatch):
    monkeypatch.setattr(svm, "_MOST_PRECOMPUTED_ROWS", precomputed_up_to)
    x, y = overlapping(classes)
    expected = make_pipeline(StandardScaler(), SVC(**kernel)).fit(x[:150], y[:150]).predict(x[150:])
    probabilities = SVM(task="classification", **kernel).fit(x[:150], y[:150]).predict_proba(x[150:])
    np.testing.assert_array_equal(probabilities.argmax(axis=1), expected)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@given(arrays(float, (5, 6), elements=st.sampled_from([-2, -0.5, 0, 0.5, 2])))
def test_circles_and_ties_of_pairs_go_to_the_first_class_with_the_most_votes(decisions):
    first, second = svm.class_pairs(4).T
    winners = [np.bincount(np.where(row > 0, first, second), minlength=4).argmax() for row in decisions]
    assert softmax(0.03 * svm.one_vs_one_margins(decisions, 4), axis=1).argmax(axis=1).tolist() == winners


@pytest.mark.parametrize("classes", [2, 4])
def test_confidence_matches_accuracy_on_new_rows(classes):
    x, y = overlapping(classes, 3000)
    fitted = [SVM(calibrate=on, task="classification").fit(x[:500], y[:500]) for on in (True, False)]
    calibrated, plain = (model.predict_proba(x[500:]) for model in fitted)
    assert calibrated.max(axis=1).mean() == pytest.approx(fitted[0].score(x[500:], y[500:]), abs=0.04)
    assert log_loss(y[500:], calibrated) < log_loss(y[500:], plain)
    np.testing.assert_array_equal(calibrated.argmax(axis=1), plain.argmax(axis=1))


def test_a_class_of_one_row_needs_no_inner_fold():
    assert SVM(C=100).fit([[0.0], [0.1], [5.0]], ["a", "a", "b"]).predict([[0.0], [5.0]]).tolist() == [
        "a",
        "b",
    ]


def test_an_overflowing_kernel_is_named():
    with pytest.raises(InputError, match="overflows"):
        SVM("poly", gamma=1e6, degree=10).fit(*overlapping(2, 50))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_search_cuts_a_stalling_point_short_and_fits_its_winner_in_full(monkeypatch):
    x, y = overlapping(2, 60)
    y = np.random.default_rng(0).permutation(y)
    fits, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda *given: fits.append(fit(*given)))
    model = SVM(kernel="poly", degree=1, scale="minmax", calibrate=False, task="classification")

    Tune([model], {"C": [1e9]}, folds=2, task="classification").fit(x, y)

    *trials, final = (solver.n_iter_.item() for solver in fits)
    assert trials == [250_000] * 2
    assert final > 250_000
