import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines.fused import FusedColumns
from cvxmodels.kernel.engines.smo_steps import pair_steps
from cvxmodels.kernels import RBF, Polynomial
from cvxmodels.numerics.threads import WorkerPool

X = np.random.default_rng(0).normal(size=(256, 4))
Y, WEIGHTS = X[:, 0] * X[:, 1], np.arange(256) % 3


@pytest.mark.parametrize(
    "model",
    [
        cm.SVM(X, Y > 0, 3, RBF(0.5)),
        cm.SVM(X, Y > 0, 0.1, Polynomial(3, 0.25, 1), WEIGHTS),
        cm.SVR(X, Y, 0.3, 0.1, RBF(0.5), WEIGHTS),
        cm.EnclosingBall(X, 0.05, RBF(0.5)),
    ],
    ids=["svm", "polynomial", "svr", "ball"],
)
def test_a_mild_problem_needs_no_rounds(model):
    fit = cm.solve(model, solver="smo")
    assert fit.value == pytest.approx(cm.solve(model, solver="interior").value, rel=1e-6)
    assert len(fit.history) == 3  # The start, the float32 point and the certificate.


@pytest.mark.parametrize("gradient", [0, np.nan])
def test_no_row_of_the_padding_is_computed_when_nothing_can_rise(gradient):
    """Rounding can put every α of a ball at its bound, if the costs add up to about 1."""
    index = np.arange(64)[:5]  # A read beyond its end finds a row, and does not crash the test.
    columns = FusedColumns(Gram(RBF(0.5), X).panels(np.float32), 1.0, index, WorkerPool())
    K, source = columns.source(np.ones(5), 64)
    table, box = np.zeros((4, 64), np.float32), np.zeros((4, 64))
    box[::2, :5], box[3] = 0.2, gradient
    assert pair_steps(K, table, box, 0.0, 1e-3, 10, source) == 0
    assert (source[1][5:64] < 0).all()
