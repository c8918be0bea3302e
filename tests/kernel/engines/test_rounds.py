import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.core.job import Job
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines import newton_rounds, smo
from cvxmodels.kernel.engines.active_set import polished
from cvxmodels.kernel.engines.box_qp import BoxQP
from cvxmodels.kernel.engines.fused import FusedColumns
from cvxmodels.kernel.engines.rounds import LARGEST_SET
from cvxmodels.kernel.engines.subproblem import Subproblem
from cvxmodels.kernels import RBF
from cvxmodels.numerics.threads import WorkerPool


def labelled(n, d):
    X = np.random.default_rng(0).normal(size=(n, d))
    return X, np.sign(X[:, 0] + X[:, 1] * X[:, 2])


def program(y, C):
    return BoxQP(y, np.minimum(C * y, 0), np.maximum(C * y, 0))


def test_a_round_holds_thousands_of_free_variables(monkeypatch):
    sizes, plan = [], smo.next_round

    def recorded(*arguments):
        sizes.append(len((planned := plan(*arguments)).chosen))
        return planned

    monkeypatch.setattr(smo, "next_round", recorded)
    fit = cm.solve(cm.SVM(*labelled(3000, 30), 10, RBF(0.08)))
    assert fit.proved and fit.solver == "smo" and len(fit.support) > LARGEST_SET
    assert max(sizes) >= len(fit.support) and len(sizes) < 15


@pytest.mark.parametrize("size", [1e-5, 1e-2, 1.0])
def test_an_entry_of_the_gradient_stays_old_only_where_its_variable_stays_at_zero(size):
    (X, y), kernel, rng = labelled(400, 3), RBF(0.5), np.random.default_rng(1)
    K, beta = kernel(X, X), cm.solve(cm.SVM(X, y, 10, kernel)).primal["coef"].copy()
    qp, index = program(y, 10), np.arange(400)
    columns = FusedColumns(Gram(kernel, X).panels(np.float32), 1.0, index, WorkerPool())
    part = Subproblem(qp, columns, index, beta.copy(), K @ beta - y)
    before = part.violation()
    chosen = np.argsort(abs(part.gradient - before.level))[:100]
    beta[chosen] += size * rng.normal(size=100)
    exact = K @ beta - y
    inner = part.restricted(chosen)._replace(beta=beta[chosen], gradient=exact[chosen])
    part.adopt(chosen, inner.beta, inner.gradient, part.within_reach(chosen, inner, before))
    old = abs(part.gradient - exact) > 1e-5 * size
    assert old.any() == (size < 1) and not beta[old].any()
    assert (y[old] * (exact[old] - before.level) > 0).all()


def test_a_polish_reaches_the_optimum_from_nearby_and_leaves_its_start_alone():
    (X, y), kernel = labelled(150, 3), RBF(0.5)
    near, best = (cm.solve(cm.SVM(X, y, C, kernel), tol=1e-9).primal["coef"] for C in (1.01e3, 1e3))
    qp = program(y, 1e3)
    given = (start := qp.feasible(near * (1 + 1e-3 * np.sin(np.arange(150))))).copy()
    np.testing.assert_allclose(polished(qp, kernel(X, X), start, 6, Job(1e-6)), best, atol=1e-6)
    assert np.array_equal(start, given)


def test_a_polish_ends_a_slow_descent(monkeypatch):
    found = []

    def recorded(*arguments):
        found.append(polished(*arguments))
        return found[-1]

    monkeypatch.setattr(newton_rounds, "polished", recorded)
    X, y = labelled(2500, 4)
    assert cm.solve(cm.SVM(X, y * np.sign(np.arange(2500) % 9 - 0.5), 30, RBF(0.5))).proved
    assert found and found[-1] is not None


def test_the_tube_of_a_regression_does_not_round_the_gradient_of_its_free_variables():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1800, 30))
    model = cm.SVR(X, X[:, 0] + rng.normal(size=1800), 100, 0.1, RBF(0.1))
    assert cm.solve(model, solver="smo").proved
