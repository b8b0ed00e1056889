import numpy as np
import pytest
from sklearn.decomposition import PCA

from hyperspec.evaluation.outliers import fit_outliers


def simulated(rows, bands, seed):
    loadings = np.random.default_rng(0).normal(size=(4, bands))
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 4)) * [3, 2, 1, 0.8] @ loadings + rng.normal(0, 0.1, (rows, bands))


@pytest.mark.parametrize(("rows", "bands"), [(60, 100), (200, 30)])
def test_distances_agree_with_scikit_learns_pca(rows, bands):
    train, new = simulated(rows, bands, 1), simulated(20, bands, 2)
    model = fit_outliers(train)
    pca = PCA(len(model.variances), svd_solver="full").fit(train)
    t2, q = model.distances(new)
    np.testing.assert_allclose(t2, (pca.transform(new) ** 2 / pca.explained_variance_).sum(axis=1))
    np.testing.assert_allclose(q, ((new - pca.inverse_transform(pca.transform(new))) ** 2).sum(axis=1))


def test_like_rows_are_rarely_flagged_and_unlike_ones_are():
    model, new = fit_outliers(simulated(200, 100, 1)), simulated(3000, 100, 2)
    assert model.outlying(new).mean() < 0.01
    assert model.outlying(new + 0.3 * np.sin(np.arange(100))).all()
    assert model.outlying(new[:50] * 20).all()


@pytest.mark.parametrize(
    "values", [np.ones((20, 5)), np.linspace(0, 1, 20)[:, None], np.eye(3), np.ones((1, 4))]
)
def test_degenerate_data_flags_none_of_its_own_rows(values):
    assert not fit_outliers(values).outlying(values).any()


@pytest.mark.parametrize("level", [0.0, 30.0, 1e7])
def test_distances_keep_their_digits_far_from_the_origin_and_leave_holes_in_place(level):
    model, new = fit_outliers(level + simulated(60, 40, 1)), level + simulated(20, 40, 2)
    new[3, 5:9] = np.nan
    t2, q = model.distances(new)
    assert np.isnan(new).sum() == 4
    for row, centred in enumerate(new - model.mean):
        known = np.isfinite(centred)
        scores, (residual,), *_ = np.linalg.lstsq(model.loadings[known], centred[known])
        assert (t2[row], q[row]) == pytest.approx(((scores**2 / model.variances).sum(), residual), rel=1e-8)
