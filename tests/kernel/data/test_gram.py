import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from cvxmodels.kernel.data import gram as gram_module
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.kernels import RBF, Custom, Linear, Polynomial, Precomputed
from cvxmodels.numerics.threads import WorkerPool


def gaussian(X, Z, gamma=0.3):
    return np.exp(-gamma * ((X[:, None] - Z) ** 2).sum(axis=-1))


def rows(n):
    return np.random.default_rng(n).normal(size=(n, 3))


@pytest.mark.parametrize("kernel", [RBF(0.3), Polynomial(2), Linear(), Custom(gaussian)])
def test_tiles_and_threads_give_the_plain_product(kernel):
    X, new = rows(700), rows(900)
    coef = np.random.default_rng(1).normal(size=700)
    gram = pickle.loads(pickle.dumps(Gram(kernel, X)))
    np.testing.assert_allclose(gram.apply(new, coef), kernel(new, X) @ coef, atol=1e-9)
    np.testing.assert_allclose(gram.block(slice(None), slice(None)), kernel(X, X), atol=1e-11)
    assert not gram.product(0 * coef).any()


@pytest.mark.parametrize("kernel", [RBF(0.3), Polynomial(2)])
@pytest.mark.parametrize("outlier", [1, 1e9])
def test_compiled_loops_take_new_rows_in_bands(kernel, outlier, monkeypatch):
    monkeypatch.setattr(gram_module, "_BAND", 1)
    X, new = rows(300), rows(900)
    new[7] *= outlier
    coef = np.random.default_rng(1).normal(size=(300, 2)) * (np.arange(300) % 5 > 0)[:, None]
    expected = (gaussian(new, X) if type(kernel) is RBF else kernel(new, X)) @ coef
    found = Gram(kernel, X, is_loaded=True).apply(new, coef)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-10)


def test_new_rows_are_no_part_of_the_test_of_a_kernel():
    X, new, kernel = rows(300), rows(900), Polynomial(2, 1.0, -1.0)
    found = Gram(kernel, X, is_loaded=True).apply(new, np.ones(300))
    np.testing.assert_allclose(found, kernel(new, X).sum(axis=1))


def test_several_columns_of_coefficients_that_are_mostly_zero():
    X, rng = rows(1500), np.random.default_rng(1)
    coef = rng.normal(size=(1500, 6)) * (rng.random((1500, 6)) < 0.2)
    ball, expected = Gram(RBF(0.3), X, is_loaded=True).enclosure(coef), gaussian(X, X) @ coef
    assert (abs(ball.mid - expected) <= ball.rad).all() and ball.rad.max() < 1e-9


@pytest.mark.parametrize("kernel", [RBF(0.3), Polynomial(2), Linear()])
@pytest.mark.parametrize("columns", [20, 200, 3000])
def test_sparse_rows_give_what_dense_ones_do(kernel, columns):
    X = sp.random_array(
        (300, columns), density=4 / columns, format="csr", random_state=np.random.default_rng(0)
    )
    coef = np.random.default_rng(2).normal(size=300)
    expected = kernel(X.toarray(), X.toarray()) @ coef
    for new in (X, X.toarray()):
        np.testing.assert_allclose(Gram(kernel, X).apply(new, coef), expected, atol=1e-10)


@pytest.mark.parametrize("sparse", [False, True])
def test_symmetric_product_on_any_rows(sparse):
    rng = np.random.default_rng(3)
    X = (
        sp.random_array(
            (1500, 2000), density=2e-3, format="csr", random_state=np.random.default_rng(0)
        )
        if sparse
        else rows(1500)
    )
    coef = rng.normal(size=(1500, 2)) * (rng.random((1500, 1)) < 0.9)
    gram, expected = Gram(RBF(0.3), X), RBF(0.3)(X, X) @ coef
    for picked in (np.arange(1500), rng.integers(1500, size=900), np.flatnonzero(coef[:, 0] == 0)):
        wanted = expected[picked]
        np.testing.assert_allclose(
            gram.tiled_product(coef, picked, WorkerPool()), wanted, atol=1e-10
        )


def test_precomputed():
    K = gaussian(rows(20), rows(20))
    gram, picked = Gram(Precomputed(), K), np.array([3, 1])
    assert (gram.block(picked, slice(2, 9)) == K[picked, 2:9]).all()
    np.testing.assert_allclose(gram.product(K[0]), K @ K[0])
