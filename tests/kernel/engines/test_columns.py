import numpy as np
import pytest
import scipy.sparse as sp

from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines.box_qp import BoxQP
from cvxmodels.kernel.engines.cached import CachedColumns
from cvxmodels.kernel.engines.fused import FusedColumns
from cvxmodels.kernel.engines.violation import violation_of
from cvxmodels.kernels import RBF, Linear, Polynomial
from cvxmodels.numerics.threads import WorkerPool


@pytest.mark.parametrize(
    "kernel", [RBF(0.3), RBF(300.0), Linear(), Polynomial(3, 0.5, 2)], ids=repr
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("memory", "compiled"), [(None, True), (2e4, True), (1e7, True), (2e4, False), (1e7, False)]
)
def test_columns_are_the_kernel_to_float32(kernel, form, memory, compiled):
    rng = np.random.default_rng(0)
    X = form(rng.normal(size=(300, 5)) * (rng.random((300, 5)) < 0.7))
    K, index = kernel(X, X), np.arange(300)
    scale = K.diagonal().max()
    with WorkerPool() as pool:
        gram = Gram(kernel, X)
        panels = gram.panels(np.float32, scale) if compiled else None
        if memory is None:
            columns = FusedColumns(panels, scale, index, pool)
        else:
            columns = CachedColumns(gram, panels, scale, index, np.float32, memory, pool)
        for _ in range(3):
            for _ in range(3):
                chosen, weights = rng.permutation(len(index))[:70], rng.normal(size=70)
                block = K[index][:, index[chosen]]
                columns.square(chosen, square := np.empty((128, 128), np.float32))
                np.testing.assert_allclose(square[:70, :70], block[chosen] / scale, atol=1e-5)
                for rows in slice(None), np.arange(5, len(index)), chosen:
                    product = columns.product(rows, chosen, weights)
                    np.testing.assert_allclose(product, block[rows] @ weights, atol=1e-4 * scale)
            keep = rng.permutation(len(index))[:-70]
            columns, index = columns.restricted(keep), index[keep]


@pytest.mark.parametrize(("memory", "holds_all"), [(0.3, False), (1.0, False), (1.1, True)])
def test_a_cache_holds_every_column_if_it_can_and_keeps_to_its_memory(memory, holds_all):
    gram = Gram(RBF(0.3), np.random.default_rng(0).normal(size=(300, 5)))
    memory *= 4 * 300**2  # in units of the whole matrix
    whole = CachedColumns(gram, None, 1.0, np.arange(300), np.float32, memory, WorkerPool())
    fifth = whole.restricted(np.arange(60))
    assert (len(whole.cache) == 300) == holds_all and len(fifth.cache) == 60
    assert whole.cache.nbytes + fifth.cache.nbytes <= memory


def test_variables_that_have_all_but_reached_a_bound_do_not_move_the_level():
    qp = BoxQP(np.zeros(4), np.zeros(4), np.ones(4), total=1.0)
    state = violation_of(qp, np.array([0.5, 0.5, 1e-12, 1e-12]), np.array([3.0, 3, 8, 9]))
    assert state.level == pytest.approx(3)
    assert state.gap < 1e-10


@pytest.mark.parametrize("seed", range(20))
def test_any_guess_is_made_feasible(seed):
    rng = np.random.default_rng(seed)
    caps, signs = rng.uniform(0.1, 1, 30), rng.choice([-1, 1], 30)
    boxes = [
        (np.minimum(0, signs * caps), np.maximum(0, signs * caps), 0.0),
        (-caps, caps, 0.0),
        (0 * caps, caps, 1.0),
    ]
    for lower, upper, total in boxes:
        guess = rng.normal(size=30) * 10.0 ** rng.integers(-3, 2) * (rng.random(30) < 0.5)
        beta = BoxQP(signs, lower, upper, total=total).feasible(guess)
        assert ((lower <= beta) & (beta <= upper)).all()
        assert beta.sum() == pytest.approx(total, abs=1e-13)
