"""Problems that CVXPY compiles wrongly, and data that a proof must not lose."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from cvxpy.transforms.suppfunc import SuppFunc

import cvxmodels as cm
from cvxmodels.numerics.verified import exact
from tests.conic.catalog import least

x, y, t, s = cp.Variable(3), cp.Variable(3), cp.Variable(), cp.Variable()
tiny, negative = cp.Parameter(value=1e-9), cp.Parameter(value=-2.0)


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (least(cp.sum(x**0) + cp.sum_squares(x)), 3),
        (least(cp.sum(cp.power(x, 0, approx=False))), 3),
        (least(cp.sqrt(t) ** 0 + t, t >= -1), 1),
        (least(t, 1j * ((1e-7 + 1j) * t) <= 1, t >= 1), 1),
        (least(cp.abs(t - 1) + indicator([shared := t <= 0]), shared), 1),
        (least(cp.abs(t - 1) + indicator([tiny >= 0]), t <= 0), 1),
        (least(SuppFunc(y, [cp.abs(y) <= 1])(cp.Constant([1.0, 2, 3]))), 6),
        (least(negative**3 * cp.square(t), t >= -1, t <= 1), -8),
    ],
)
def test_the_program_is_the_problem_as_stated(problem, optimum):
    found = cm.solve(problem)
    assert found.proved and found.lower <= optimum <= found.upper


@pytest.mark.parametrize(
    "term",
    [
        indicator([cp.Constant(1e-5) <= 0]),
        indicator([tiny == 0]),
        indicator([cp.SOC(5 - tiny, cp.Constant([3.0, 4]))]),
        partial_optimize(least(tiny, tiny <= 0), []),
        partial_optimize(least(cp.abs(s), tiny <= 0), [s]),
    ],
)
def test_a_constraint_on_constants_has_no_tolerance(term):
    found = cm.solve(least(cp.abs(t) + term))
    assert found.proved and found.status == "infeasible"


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        (cp.inv_pos(negative), "domain"),
        (cp.quad_over_lin(t, negative), "domain"),
        (cp.matrix_frac(np.ones(2), negative * np.eye(2)), "domain"),
        (cp.lambda_max(np.ones((2, 2)) + 1e-6 * np.tri(2)), "domain"),
        (cp.Variable(bounds=[cp.inv_pos(negative), 1]), "domain"),
        (t**4 - t**2 + cp.inv_pos(negative), "domain"),
        (cp.ceil(1 + tiny), "rounding"),
        (t**4 - t**2 + indicator([tiny <= 0]), "tolerance"),
        (cp.perspective(t**2 + indicator([tiny <= 0]), cp.Variable(nonneg=True)), "tolerance"),
    ],
)
def test_a_constant_that_cvxpy_would_misread_is_refused(term, reason):
    with pytest.raises(cm.InvalidInput, match=reason):
        cm.solve(least(term, t >= 0, t <= 1))


@pytest.mark.parametrize(
    "term",
    [
        indicator([cp.FiniteSet(t, [1, 2])]),
        indicator([cp.constraints.RSOC(t, s, x)]),
        indicator([cp.PowConeND(x, t, np.ones(3) / 3)]),
        partial_optimize(least(cp.abs(s - t), cp.FiniteSet(s, [0, 2])), [s]),
        cp.suppfunc(y, [cp.sum(y) <= cp.sum(y**0), y >= 0])(x),
    ],
)
def test_what_cvxpy_would_drop_or_miscount_is_refused(term):
    with pytest.raises(cm.InvalidInput, match=r"holds a constraint of the kind|miscounts"):
        cm.solve(least(cp.abs(t - 1.4) + term, x == 1))


@pytest.mark.parametrize("tiny", [1e-100, 1e-300])
def test_a_multiplier_that_rounds_to_zero_is_proved_again_from_its_file(tiny, tmp_path):
    cm.solve(least(cp.sum_squares(x - 0.3), x[0] + tiny * x[1] <= 0)).save(tmp_path / "a.cvx")
    assert cm.load(tmp_path / "a.cvx").status == "optimal"


def test_a_wide_exact_fit_needs_no_elimination_in_fractions(monkeypatch):
    monkeypatch.delattr(exact, "null_vector")
    A = np.random.default_rng(0).normal(size=(20, 61))
    found = cm.solve(least(cp.sum_squares(A[:, 1:] @ cp.Variable(60) - A[:, 0])))
    assert found.proved and found.lower == 0


def test_rounded_equations_on_large_values_are_not_infeasible():
    rng = np.random.default_rng(1)
    W = np.triu(rng.integers(1, 6, (8, 8)), 1)
    L, pressures, v = np.diag((W + W.T).sum(1)) - W - W.T, 1e5 + rng.normal(size=8), cp.Variable(8)
    assert cm.solve(least(cp.norm(v - 1e5), L @ v == L @ pressures)).status == "optimal"


def test_a_zeroth_power_does_not_lose_the_domain_of_a_base_that_is_not_dcp():
    with pytest.raises(cm.InvalidInput, match="limits its variables"):
        cm.solve(least((cp.sqrt(t) + cp.square(t)) ** 0 + t, t >= -1))


def test_constants_that_leave_a_domain_only_by_rounding_have_their_true_values():
    rows = np.random.default_rng(0).normal(size=(60, 20)) @ np.tri(20)
    covariance, one_ulp = np.cov(rows.T), 1e9 * np.array([[2, 1], [1 + 2**-52, 2]])
    for constant, value in [
        (cp.von_neumann_entr(np.ones((4, 4)) / 4), 0),
        (1e9 * cp.tr_inv(one_ulp), 4 / 3),
        (cp.tr_inv(np.array([[2, 1j], [-1j, 2]])), 4 / 3),
        (cp.lambda_max(np.linalg.inv(covariance)), 1 / np.linalg.eigvalsh(covariance)[0]),
        (cp.floor(cp.Parameter(value=0.3) / 0.1), 3),
    ]:
        t = cp.Variable()
        solution = cm.solve(cp.Problem(cp.Minimize(t + 1), [t >= constant]))
        assert solution.proved and solution.value == pytest.approx(value + 1)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("atom", [cp.tr_inv, cp.log_det, lambda P: cp.matrix_frac(np.ones(3), P)])
def test_a_constant_matrix_that_is_singular_to_rounding_is_not_inverted(atom, seed):
    B = np.random.default_rng(seed).normal(size=(2, 3))
    with pytest.raises(cm.InvalidInput, match="singular"):
        cm.solve(least(t, t >= atom(cp.Parameter((3, 3), value=B.T @ B))))


def test_matrix_frac_of_an_asymmetric_constant_is_refused():
    with pytest.raises(cm.InvalidInput, match="domain"):
        cm.solve(least(t, t >= cp.matrix_frac(np.ones(2), cp.Constant(np.tri(2) + np.eye(2)))))


def test_the_units_of_a_constant_matrix_do_not_make_it_singular():
    found = cm.solve(least(t, t >= 1e-17 * cp.tr_inv(np.diag([1, 1e-17]))))
    assert found.proved and found.value == pytest.approx(1)


def test_a_nested_constant_has_the_same_value_in_every_place():
    one = 1e9 * (cp.lambda_max(np.array([[1, 1 + 2**-28], [1 - 2**-28, 1]])) - 2) + 1
    for problem in least(t, t >= one), least(cp.Variable(bounds=[one, 10])):
        assert cm.solve(problem).value == pytest.approx(1, rel=1e-5)
    scale = cp.Variable(nonneg=True)
    with pytest.raises(cm.InvalidInput, match="inaccurately"):
        cm.solve(least(cp.perspective(cp.square(t) + one, scale), scale == 1))
