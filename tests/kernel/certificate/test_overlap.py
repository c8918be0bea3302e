"""When a hard margin is called infeasible, and whether that is proved."""

import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.kernel.certificate import rays
from cvxmodels.kernels import RBF, Linear, Polynomial, Precomputed

rng = np.random.default_rng(2)
Y = np.arange(30) % 2
X = rng.normal(size=(30, 2)) + Y[:, None]


@pytest.mark.parametrize("model", [cm.SVM, cm.RegularizedBiasSVM, cm.MulticlassSVM])
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 1, 1), Linear() * Linear() + Linear()])
def test_overlapping_classes_have_a_common_point(model, kernel):
    problem = model(X, Y, np.inf, kernel)
    fit = cm.solve(problem)
    assert (fit.status, fit.proved) == ("infeasible", True)
    coef = problem.program.coef(fit.ray["alpha"][None])
    assert fit.ray["alpha"].min() >= 0
    assert fit.ray["alpha"].sum() == pytest.approx(2)
    np.testing.assert_allclose(np.c_[X, np.ones(30)].T @ coef, 0, atol=1e-13)
    with pytest.raises(cm.NoPoint):
        fit.predict(X)


@pytest.mark.parametrize("gap", [1.0, 1e-6, 1e-11])
def test_no_ray_is_accepted_for_separable_classes(gap):
    rows = np.c_[(2 * Y - 1) * gap, X[:, 1]] @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    for model in (cm.SVM(rows, Y, np.inf), cm.SVM(X, Y, np.inf, RBF(1e-6))):
        assert model.check_ray({}, {"alpha": rng.random(30)}) is None


def test_hulls_that_are_one_float_apart_do_not_meet():
    for inner, proved in ((np.nextafter(1, 2), None), (np.nextafter(1, 0), True)):
        model = cm.SVM([[0], [1], [inner], [2]], [0, 0, 1, 1], np.inf)
        verdict = model.check_ray({}, {"alpha": np.array([1e-16, 1, 1, 0])})
        assert (verdict and not verdict.caveats) is proved


def test_dependent_features_are_decided_exactly():
    one_hot = np.eye(3)[np.arange(30) % 3]
    whole = np.rint(4 * X)
    for rows, kernel in ((np.c_[X, one_hot, X], Linear()), (whole @ whole.T, Precomputed())):
        fit = cm.solve(cm.SVM(rows, Y, np.inf, kernel))
        assert (fit.status, fit.proved) == ("infeasible", True)


def test_many_features_are_decided_by_an_enclosure():
    rows = rng.normal(size=(1200, 330))
    verdict = cm.SVM(rows, np.arange(1200) % 2, np.inf).check_ray({}, {"alpha": np.ones(1200)})
    assert (verdict.verdict, verdict.caveats) == ("infeasible", ())


@pytest.mark.parametrize("seed", range(4))
def test_an_overlap_that_is_not_proved_passes_again_from_a_file(seed, tmp_path):
    rows, labels = np.random.default_rng(seed).normal(size=(60, 2)), np.arange(60) % 3
    for fit in (
        cm.one_vs_rest(rows, labels, np.inf, Polynomial(1, coef0=-1e-30)),
        cm.solve(cm.SVM(np.c_[rows, rows @ [0.1, 0.3]], labels == 0, np.inf)),
        cm.solve(cm.MulticlassSVM(rows @ rows.T, labels, np.inf, Precomputed())),
    ):
        for _ in range(2):
            fit.save(tmp_path / "fit.cvx")
            fit = cm.load(tmp_path / "fit.cvx")
            assert (fit.status, fit.proved) == ("infeasible", False)


def test_features_that_are_dependent_only_up_to_rounding_get_a_caveat():
    for rows, kernel in ((np.c_[X, X @ [0.1, 0.3]], Linear()), (X @ X.T, Precomputed())):
        fit = cm.solve(cm.SVM(rows, Y, np.inf, kernel))
        assert fit.status == "infeasible" and "move by 2e-14" in fit.caveats[0]


def test_a_margin_in_the_last_digits_is_not_called_overlap():
    model = cm.SVM([[1, 1], [1, 1 + 2**-52]], [0, 1], np.inf, Precomputed())
    assert model.check_ray({}, {"alpha": np.ones(2)}) is None


@pytest.mark.parametrize("kernel", [Linear(), Precomputed()])
def test_an_outlier_hides_no_margin(kernel):
    rows = np.r_[np.arange(40.0), 2.0**60][:, None]
    model = cm.SVM(rows if kernel == Linear() else rows @ rows.T, rows[:, 0] > 19, np.inf, kernel)
    assert model.check_ray({}, {"alpha": np.ones(41)}) is None


@pytest.mark.parametrize(("degree", "low", "high"), [(14, 1, 3), (20, 0, 1), (2, 1, 1 + 1e-8)])
def test_nearly_dependent_monomials_do_not_make_distant_rows_overlap(degree, low, high):
    # The labels change sign `degree` times, so a polynomial separates them.
    x = np.r_[-1, np.linspace(low, high, 300)]
    y = np.r_[0, np.arange(300) * (degree + 1) // 300 % 2]
    for first in (0, 1):
        model = cm.SVM(x[first:, None], y[first:], np.inf, Polynomial(degree, 1, 1))
        assert model.check_ray({}, {"alpha": np.ones(model.n)}) is None


def test_monomials_that_are_dependent_up_to_the_rounding_of_the_rows_get_a_caveat():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    fit = cm.solve(cm.SVM(rows, np.arange(200) % 2, np.inf, Polynomial(2, 1, 1)))
    assert fit.status == "infeasible" and "move by 2e-14" in fit.caveats[0]


@pytest.mark.parametrize("alpha", [[1.0, 0, 1, 0], [1.0, 1, 0, 0], [1.0, 0, 0, 1], [0.0, 0, 0, 0]])
@pytest.mark.parametrize("kernel", [Linear(), RBF(1)])
def test_a_ray_that_is_only_proposed_proves_nothing(alpha, kernel, monkeypatch):
    """The rows are distinct, or of one class, or one of them has no weight."""
    monkeypatch.setattr(rays, "equal_rows", lambda *_: rays.Ray(np.array(alpha)))
    model = cm.SVM(np.c_[[0, 0, 1, 0]], [0, 0, 1, 1], np.inf, kernel, [1, 1, 1, 0])
    assert cm.solve(model).status == "optimal"
