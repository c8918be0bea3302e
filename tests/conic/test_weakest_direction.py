"""The weakest direction behind the scale around 0, against known spectra."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.conic.certificate.near_zero import spectrum
from tests.conic.catalog import least
from tests.conic.test_honesty import attempt


def with_singular_values(values, m, n):
    rng = np.random.default_rng(m + n)
    U, V = (np.linalg.qr(rng.normal(size=(k, len(values))))[0] for k in (m, n))
    return U * values @ V.T, V * values @ V.T


@pytest.mark.parametrize("shape", [(30, 12), (12, 30), (40, 40)])
@pytest.mark.parametrize("weak", [1.0, 1e-3, 1e-6])
@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_the_null_space_is_passed_over_and_the_weakest_direction_is_not(shape, weak, kind):
    M, P = with_singular_values([2.0] * 11 + [weak], *shape)
    assert weak / 3 < spectrum.least_singular_value(kind(M)) < 2 * weak
    assert weak / 3 < spectrum.least_eigenvalue(kind(P)) < 2 * weak
    independent = spectrum.least_singular_value(kind(M), of_full_rank=True)
    assert (independent > 0) == (shape[1] == 12)


@pytest.mark.parametrize("weak", [1e-8, 1e-10, 1e-12])
def test_an_ill_conditioned_direction_hides_no_weaker_one(weak):
    M, P = with_singular_values([1.0] * 8 + [1e-6, weak], 30, 20)
    assert spectrum.least_singular_value(M) <= max(weak, 1e-9)
    assert spectrum.least_eigenvalue(P) <= 2 * weak


def test_a_long_path_with_a_full_column():
    n = 5000
    differences = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(n - 1, n)).tocsr()
    assert spectrum.least_singular_value(differences) == pytest.approx(np.pi / n, rel=0.1)
    bordered = sp.hstack([sp.eye_array(n), np.ones((n, 1))], format="csr")
    assert 0.3 < spectrum.least_singular_value(bordered) < 2


def test_a_matrix_that_is_too_costly_to_factor_counts_as_the_weakest_there_could_be(monkeypatch):
    monkeypatch.setattr(spectrum, "_MOST_ORDER", 5)
    M, P = with_singular_values(np.ones(12), 30, 12)
    assert spectrum.least_singular_value(M) < 2e-9 and spectrum.least_eigenvalue(P) < 1e-15


def test_a_huber_fit_is_solved_along_its_weak_direction():
    B, x, exact = np.array([[1, 1], [1, 1 + 1e-5]]), cp.Variable(2), np.array([2.0, -1.0])
    found = cm.solve(least(cp.sum(cp.huber(B @ x - B @ exact)), cp.abs(x) <= 5))
    np.testing.assert_allclose(found.primal[x], exact, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_chebyshev_fit_that_is_far_off_along_its_weak_direction_is_not_optimal(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(6)
    V, U = np.linalg.qr(rng.normal(size=(2, 6, 6)))[0]
    exact, B = rng.normal(size=6), U * np.array([1, 1, 1, 1, 1, 1e-7]) @ V
    problem = least(cp.norm_inf(B @ x - B @ exact), cp.abs(x) <= 5)
    assert cm.certify(problem, {x: exact + V[-1]}).status == "bracketed"


def in_last_digits(name, weak):
    """A problem with the optimum 0, a point that misses it by about `weak`, and multipliers."""
    u, v, t = cp.Variable(2), cp.Variable(), cp.Variable()
    e = np.array([[1, 1], [1, 1 + weak]]) @ (u - 1)
    if name == "fit":
        return least(cp.sum(cp.huber(e))), {u: [6.0, -4.0]}, {}
    if name == "cone":  # Its slope is 16 times as large, and 5 + slope is a float.
        cone, cost = cp.SOC(t, u), (5 + 16 * weak) * t - 3 * u[0] - 4 * u[1]
        poor = {u: [0.6, 0.8], t: 1 + 1e-15, v: 0.0}
        return least(cost + 1e12 * v, cone, t <= 3, v >= 0), poor, {}
    rows, heavy = [cp.sum(u) == 1, u >= 0, v >= 0], {"costs": 1.0, "beside 1e20": 1e20}[name]
    duals = dict(zip(rows, [-1.0, np.zeros(2), heavy], strict=True))
    return least(u[0] + (1 + weak) * u[1] - 1 + heavy * v, *rows), {u: [0.5, 0.5], v: 0.0}, duals


@pytest.mark.parametrize(
    "name", ["costs", "beside 1e20", "cone", pytest.param("fit", marks=pytest.mark.slow)]
)
def test_a_term_in_the_last_digits_of_a_penalty_is_seen(name):
    # The fit's least singular value is a quarter of `weak`, and must exceed 16 eps.
    found = cm.certify(*in_last_digits(name, 2.0**-44 if name == "fit" else 2.0**-46))
    assert found.lower <= 0 <= found.upper and found.status == "bracketed"


@pytest.mark.parametrize("name", ["costs", "beside 1e20"])
def test_without_that_term_the_same_point_is_optimal(name):
    assert cm.certify(*in_last_digits(name, 0.0)).status == "optimal"


def test_a_weak_term_of_a_maximum_counts_with_the_multiplier_0():
    u, t = cp.Variable(2), cp.Variable()
    rows = [u[0] - 1 <= t, 1 - u[0] <= t, 1e-8 * u[1] <= t, -1e-8 * u[1] <= t]
    duals = dict(zip(rows, [0.5, 0.5, 0, 0], strict=True))
    assert cm.certify(least(t, *rows), {u: [1, 5.0], t: 5.001e-8}, duals).status == "bracketed"


def test_a_weak_variable_behind_an_equation_is_solved_for():
    u, y = cp.Variable(2), cp.Variable(2)
    rows = [y[0] == u[0] - 1, y[1] == 1e-8 * u[1], u >= -1, u <= 9]
    found = attempt(least(cp.sum(cp.huber(y)), *rows), solver="clarabel")
    assert found.status == "bracketed" or abs(found.primal[u][1]) < 0.01


def test_a_trajectory_that_can_be_tracked_exactly():
    rng, n, steps = np.random.default_rng(0), 5, 10
    A, B, inputs = rng.normal(size=(n, n)) / 3, rng.normal(size=(n, 2)), rng.random((2, steps)) / 2
    path = [rng.normal(size=n)]
    for each in inputs.T:
        path.append(A @ path[-1] + B @ each)
    X, U = cp.Variable((n, steps + 1)), cp.Variable((2, steps))
    rows = [X[:, 1:] == A @ X[:, :-1] + B @ U, X[:, 0] == path[0], cp.abs(U) <= 1]
    found = cm.solve(least(cp.norm1(X[0] - np.array(path)[:, 0]), *rows))
    assert found.proved and found.lower <= 0 <= found.upper < 1e-7


@pytest.mark.parametrize("name", ["fit", "equations"])
def test_an_exact_fit_with_rows_that_are_dependent_to_rounding(name):
    rng, x = np.random.default_rng(0), cp.Variable(8)
    A, exact = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 8)), rng.random(8)
    if name == "fit":
        found = cm.solve(least(cp.norm(A @ x - A @ exact), cp.norm(x) <= 8))
    else:
        found = cm.solve(least(cp.norm(x[:2] - exact[:2]), A @ x == A @ exact))
    assert found.lower <= 0 <= found.upper < 1e-7


def test_a_weak_variable_behind_a_chain_of_equations_is_solved_for():
    y, v = cp.Variable(), cp.Variable(12)
    rows = [v[0] == 1e-8 * y, v[1:] == v[:-1], y >= 0, y <= 1]
    found = attempt(least(cp.square(v[-1]) + cp.square(cp.Variable() - 0.5), *rows))
    assert found.status == "optimal" and found.primal[y] < 0.01


@pytest.mark.parametrize(("m", "rank", "n"), [(5, 5, 10), (20, 3, 10)])
def test_a_rank_deficient_exact_fit_that_is_multiplied_out_stays_optimal(m, rank, n):
    rng, x = np.random.default_rng(0), cp.Variable(n)
    A = rng.normal(size=(m, rank)) @ rng.normal(size=(rank, n))
    b = A @ rng.random(n)
    found = cm.solve(least(cp.sum_squares(A @ x) - 2 * b @ A @ x + b @ b))
    assert found.status == "optimal" and abs(A @ found.primal[x] - b).max() < 1e-6
