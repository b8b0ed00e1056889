import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hyperspec.methods.numerics.products import in_one_pass


@given(st.integers(1, 10), st.integers(0, 7), st.integers(1, 70))
def test_one_pass_gives_the_matrix_product_and_the_squared_lengths(count, height, width):
    rng = np.random.default_rng([count, height, width])
    axes, rows = rng.normal(size=(count, width)), rng.normal(size=(height, width))

    products, lengths = in_one_pass(axes, rows)

    np.testing.assert_allclose(products, (axes[:, None] * rows).sum(axis=2), atol=1e-12)
    np.testing.assert_allclose(lengths, (rows**2).sum(axis=1))
