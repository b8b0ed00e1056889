"""Methods as scikit-learn's users call them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hyperspec import InputError, methods
from hyperspec.methods import PLS, SNV, Bands, Concat, Correlation, Derivative, Indices, SavitzkyGolay, Sensor
from tests.support import simulated_table

TABLE = simulated_table()
X, Y = TABLE.iloc[:, 4:], TABLE["trait"]
NM = X.columns.astype(int)
VARIANTS = {
    "descending": X.iloc[:, ::-1],
    "sorted as text": X.sort_index(axis=1),
    "numbers": X.set_axis(NM, axis=1),
    "prefix": X.add_prefix("X"),
    "unit, descending": X.add_suffix(" nm").iloc[:, ::-1],
    "micrometres": X.set_axis(NM / 1000, axis=1),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_any_spelling_and_order_of_wavelengths_gives_the_derivative_per_nm(variant):
    pipeline = make_pipeline(SavitzkyGolay(3, 2), Derivative()).set_output(transform="pandas")
    expected = np.gradient(X, NM, axis=1, edge_order=2)
    np.testing.assert_allclose(pipeline.fit_transform(VARIANTS[variant]), expected, atol=1e-12)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_selector_points_at_the_columns_as_they_were_given(variant):
    frame = VARIANTS[variant]
    selector = Bands([670]).fit(frame)
    np.testing.assert_array_equal(frame.loc[:, selector.get_support()], X[["670"]])
    assert selector.get_feature_names_out().tolist() == [str(frame.columns[selector.get_support(True)[0]])]


def test_other_numeric_columns_than_those_fitted_are_refused():
    frame = VARIANTS["numbers"]
    model = PLS(2).fit(frame, Y)
    assert model.score(frame.set_axis(NM.astype(float), axis=1), Y) > 0.9
    with pytest.raises(InputError, match="column 1000 where the fitted one had 400"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "step", [Indices("R20 / R30"), Sensor(centres=[30], widths=4), Concat({"A": Indices()})]
)
@pytest.mark.parametrize("table", [X.to_numpy(), pd.DataFrame(X.to_numpy())])
def test_band_numbers_never_pass_for_the_wavelengths_of_an_index_or_a_sensor(step, table):
    with pytest.raises(InputError, match="needs wavelengths"):
        step.fit(table)


def test_percent_is_not_taken_for_a_fraction():
    with pytest.raises(InputError, match="pass fractions"):
        make_pipeline(SavitzkyGolay(), Indices("SAVI")).fit(100 * X)


@pytest.mark.parametrize("first", [0.01, 100])
def test_the_first_row_does_not_settle_the_scale(first):
    odd = X.mul(np.r_[first, np.ones(len(X) - 1)], axis=0)
    assert len(Indices("SAVI").fit_transform(odd)) == len(X)
    with pytest.raises(InputError, match="pass fractions"):
        Indices("SAVI").fit(100 * odd)


def test_branches_keep_their_wavelengths_down_a_pipeline():
    joined = make_pipeline(Concat({"R": [], "D": Derivative()}), Bands([550])).fit_transform(X)
    assert joined.columns.tolist() == ["R:550", "D:550"]


def test_names_survive_a_step_that_passes_on_a_bare_array():
    pipeline = make_pipeline(StandardScaler(), Correlation(top=1)).fit(X, Y)
    assert pipeline.get_feature_names_out().tolist() == [X.corrwith(Y).abs().idxmax()]


def test_a_grid_search_takes_numpys_integers():
    search = GridSearchCV(PLS(), {"components": np.array([1, 3])}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"components": 3}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (SavitzkyGolay(7.0), "'window' should be an int"),
        (Concat({"A": [SavitzkyGolay(-3)]}), "'window' should be greater"),
        (Concat({"A": StandardScaler()}), "holds methods of hyperspec"),
        (SNV(task="classify"), "'task' should be"),
    ],
)
def test_a_wrong_parameter_is_named_at_any_depth(step, message):
    with pytest.raises(InputError, match=message):
        step.fit(X, Y)


def test_a_categorical_target_means_classes():
    assert set(PLS().fit(X, (Y > 30).astype(int).astype("category")).predict(X)) == {0, 1}


def test_the_methods_are_listed_for_completion():
    assert {"PLS", "SavitzkyGolay"} <= set(dir(methods))
