"""Ordinary CVXPY problems on which a check by tolerances gives a wrong or no answer."""

import cvxpy as cp
import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.conic.certificate.feasibility import feasible_point
from cvxmodels.conic.data.program import Witness
from cvxmodels.conic.user_problem import UserProblem
from tests.conic.catalog import least
from tests.conic.test_honesty import attempt


def _filter(N=6, n=4):
    w = np.linspace(0, np.pi, N)
    A, b = np.exp(-1j * np.outer(w, np.arange(n))), np.exp(-1j * w) * (w < 2)
    return cp.Problem(cp.Minimize(cp.max(cp.abs(A @ cp.Variable(n) - b)))), A, b


def _holds(solution, right, rel=2e-6):
    assert solution.status == "optimal", solution.status
    assert abs(solution.value - right) <= rel * abs(right), (solution.lower, solution.upper, right)


def test_filter_is_dual_to_its_own_dual():
    verdict = cm.compare(_filter()[0]).verdict
    assert verdict == "strong", verdict


def test_optimal_point_is_feasible():
    p = _filter()[0]
    d = cm.dualize(p)
    s = cm.solve(d)
    for v in d.variables():
        v.value = s.primal[v]
    worst = max(np.max(c.violation()) for c in d.constraints)
    assert worst < 1e-6, (s.status, s.value, "true", p.solve(), "violation", worst)


def test_hand_written_filter_dual_is_solved():
    _, A, b = _filter(20, 5)
    u = cp.Variable(20, complex=True)
    d = cp.Problem(
        cp.Maximize(cp.real(b.conj() @ u)), [cp.real(A.conj().T @ u) == 0, cp.norm1(u) <= 1]
    )
    assert abs(cm.solve(d).value - 0.41175124) < 1e-6


def test_fourier_samples_are_feasible():
    x0, x = np.array([0, 0, 1.0, 0, 0, -2, 0, 0]), cp.Variable(8)
    F = np.exp(-2j * np.pi * np.outer(range(8), range(8)) / 8)
    s = cm.solve(cp.Problem(cp.Minimize(cp.norm1(x)), [F @ x == np.fft.fft(x0)]))
    assert s.status == "optimal" and abs(s.value - 3) < 1e-5, (s.status, s.proved)


def test_entropic_transport_is_certified():
    t, P = np.linspace(0, 1, 12), cp.Variable((12, 12), nonneg=True)
    a, b = np.exp(-((t - 0.3) ** 2) / 0.01), np.exp(-((t - 0.7) ** 2) / 0.02)
    cost = cp.sum(cp.multiply((t[:, None] - t) ** 2, P)) - 0.1 * cp.sum(cp.entr(P))
    p = cp.Problem(cp.Minimize(cost), [cp.sum(P, 1) == a / a.sum(), cp.sum(P, 0) == b / b.sum()])
    assert cm.solve(p).status == "optimal"


def test_small_duality_gap_is_not_optimal_at_the_wrong_value():
    x, t, Q = cp.Variable(2), cp.Variable(), np.array([[1.0, 1, 0], [0, 1, 1], [1, 0, 1]])
    M = cp.bmat([[0, x[0], 0], [x[0], x[1], 0], [0, 0, x[0] + 1e-4]])
    s = attempt(cp.Problem(cp.Minimize(x[0] + t), [Q @ M @ Q.T >> 0, t >= 1]))
    assert s.lower <= 1 <= s.upper + 1e-6, (s.status, s.lower, s.upper)


def test_contradiction_in_millisecond_timestamps():
    t = cp.Variable()
    s = attempt(cp.Problem(cp.Minimize(t), [t >= 1.7e12 + 1, t <= 1.7e12]))
    assert s.status != "optimal", s.value


def test_certify_rejects_a_bad_fit_of_timestamps():
    t = cp.Variable()
    t.value = 1.7e12 + 10  # Objective 34; the optimum is 4.
    s = cm.certify(cp.Problem(cp.Minimize(cp.norm1(t - (1.7e12 + np.arange(4))))))
    assert s.status != "optimal", (s.lower, s.upper)


def test_optimal_least_squares_has_a_narrow_interval():
    t = cp.Variable()
    s = attempt(cp.Problem(cp.Minimize(cp.sum_squares(t - (1.7e12 + np.arange(4))))))
    assert s.status != "optimal" or s.lower > 4.9, (s.lower, s.upper)  # The optimum is 5.


def test_complex_typed_objective_gives_no_raw_error():
    z = cp.Variable(imag=True)
    p = cp.Problem(cp.Minimize(1j * z), [cp.imag(z) <= 1])
    assert abs(cm.solve(p).value + 1) < 1e-6


def test_a_distant_feasible_set_is_not_infeasible():
    x = cp.Variable(2)  # feasible at (2e12 + 1, 2e12)
    fit = attempt(cp.Problem(cp.Minimize(x[0]), [x[0] - x[1] >= 1, (1 + 1e-12) * x[1] >= x[0]]))
    assert fit.status != "infeasible"


def test_geo_mean_keeps_its_weights():
    """CVXPY rounds these weights, which moves the optimum by 0.27%."""
    x = cp.Variable(3)
    mean = cp.geo_mean(x, p=[0.3141, 0.2718, 0.4141])
    _holds(cm.solve(cp.Problem(cp.Maximize(mean), [x <= [1, 1e3, 1e6]])), 1e3**0.2718 * 1e6**0.4141)


def test_log_det_design_degree_four():
    """A D-optimal design for a quartic on [0, 1]."""
    best = (np.array([-1, -np.sqrt(3 / 7), 0, np.sqrt(3 / 7), 1]) + 1) / 2
    V = np.vander(np.r_[best, np.linspace(0.02, 0.98, 25)], 5)
    w = cp.Variable(len(V), nonneg=True)
    problem = cp.Problem(cp.Maximize(cp.log_det(V.T @ cp.diag(w) @ V)), [cp.sum(w) == 1])
    _holds(cm.solve(problem), 2 * np.linalg.slogdet(np.vander(best, 5))[1] - 5 * np.log(5))


def test_sdp_hardy_zero_probabilities():
    """A 9 by 9 moment matrix whose equalities leave it no interior (Hardy's paradox)."""
    index = {}

    def moment(a, b):
        a, b = ("".join(c for i, c in enumerate(w) if w[i - 1 : i] != c) for w in (a, b))
        return index.setdefault(min((a, b), (a[::-1], b[::-1])), len(index))

    words = [(a, b) for a in ("", "0", "1") for b in ("", "0", "1")]
    cells = [moment(a + c, b + d) for a, b in words for c, d in words]
    y = cp.Variable(len(index))
    constraints = [
        cp.reshape(y[cells], (9, 9), order="C") >> 0,
        y[moment("", "")] == 1,
        y[moment("0", "0")] == 0,
        y[moment("1", "")] == y[moment("1", "0")],
        y[moment("", "1")] == y[moment("0", "1")],
    ]
    _holds(
        cm.solve(cp.Problem(cp.Maximize(y[moment("1", "1")]), constraints)), (5 * 5**0.5 - 11) / 2
    )


@pytest.mark.parametrize("name", ["differences", pytest.param("maximum", marks=pytest.mark.slow)])
def test_one_full_row_or_column_leaves_a_large_proof_sparse(name):
    x, c = cp.Variable(6000), np.arange(6000.0) % 5
    cost = cp.sum_squares(cp.diff(x)) if name == "differences" else cp.norm_inf(x - c)
    found = cm.solve(least(cost, cp.sum(x) == c.sum()), time_limit=10)
    assert found.status == "optimal" and found.proved and found.lower <= 0 <= found.upper


def test_no_step_of_a_proof_begins_after_its_deadline():
    x = cp.Variable(2)
    program = UserProblem.compiled(least(x[0], cp.sum(x) == 1)).form.program
    assert feasible_point(program, point := Witness(np.zeros(2)))
    assert feasible_point(program, point, deadline=-np.inf) is None


@pytest.mark.slow
def test_an_unstable_recurrence_beside_a_full_column_is_proved():
    shares, debt, payment = np.linspace(0.5, 1.5, 3000), cp.Variable(3001), cp.Variable()
    rows = debt[1:] == 1.007 * debt[:-1] - shares * payment, debt[0] == 1, debt[-1] <= 0
    found = cm.solve(least(payment, *rows), time_limit=10)
    assert found.status == "optimal" and found.proved
    assert found.value == pytest.approx(1 / (shares @ 1.007 ** -np.arange(1.0, 3001)))
