"""No penalty widens what is optimal around 0, and ordinary problems with that optimum close."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg

import cvxmodels as cm
from cvxmodels import sos
from tests.campaign.search import FAULTS, results
from tests.conic.catalog import least, most
from tests.conic.test_honesty import attempt

WEIGHTS = [(1.0, 1e-8), (2.0**14, 1.0), (2.0**40, 1.0)]  # of the penalty, and of the rest
A = np.random.default_rng(1).normal(size=(15, 6))
X0 = np.random.default_rng(2).uniform(0.5, 2, 6)


def reopened(solution, folder):
    solution.save(folder / "saved.cvx")
    return cm.load(folder / "saved.cvx")


@pytest.mark.parametrize(("weight", "weak"), WEIGHTS)
@pytest.mark.parametrize("off", [0, 1e-10])
@pytest.mark.parametrize("at", [0.0, 1.0])
@pytest.mark.parametrize("spelling", ["one matrix", "mixed rows"])
def test_a_penalty_merged_with_other_squares(weight, weak, off, at, spelling, tmp_path):
    x, g, along = cp.Variable(2, name="x"), np.array([3.0, -4]), np.array([0.8, 0.6])
    if spelling == "one matrix":
        objective = cp.quad_form(x - at, weight * np.outer(g, g) + weak * np.eye(2))
    else:
        rows = np.array([[1, 1], [1, -1]]) @ [weight**0.5 * g, weak**0.5 * along]
        objective = cp.sum_squares(rows @ (x - at))
    solution = cm.solve(problem := least(objective, x >= -2, x <= 3))
    assert solution.proved and abs(solution.value) <= 1e-5 * weak
    poor = cm.certify(problem, {x: at + along + off}, solution.dual)
    assert poor.status == "bracketed"
    assert not at or reopened(poor, tmp_path).gap > 0.01  # Otherwise the file holds the origin.


@pytest.mark.parametrize(("weight", "weak"), [*WEIGHTS, (2.0**50, 1.0)])
def test_a_penalty_merged_into_the_costs(weight, weak):
    """The last variable is 1 and carries the offset. The optimum is 0, at the first vertex."""
    costs, rows = [weight, weight + weak, -weight], [[1, 1, 0], [0, 0, 1]]
    solution = cm.solve(model := cm.LinearProgram(costs, rows, [1, 1]))
    assert solution.proved and solution.upper - solution.lower <= 1e-6 * weak
    for share in (0.5, 1.0):
        assert cm.certify(model, {"x": [1 - share, share, 1]}, solution.dual).gap > 0.01


@pytest.mark.parametrize("weight", [1e8, 1e12])
def test_a_penalty_on_a_face_of_the_semidefinite_cone(weight):
    X, g = cp.Variable((3, 3), PSD=True, name="X"), np.array([1.0, 2, 3])
    best, poor = np.array([2.0, -1, 0]) / 5**0.5, np.array([3.0, 6, -5]) / 70**0.5
    C = weight * np.outer(g, g) + np.outer([3, 6, -5], [3, 6, -5]) / 64
    solution = attempt(problem := least(cp.trace(C @ X), cp.trace(X) == 1), solver="clarabel")
    assert solution.lower <= 0 <= solution.upper
    assert solution.status == "bracketed" or abs(best @ solution.primal[X] @ best - 1) < 0.1
    inside = np.outer(poor, poor) * (1 - 3e-15) + 1e-15 * np.eye(3)
    assert cm.certify(problem, {X: inside}, solution.dual).status == "bracketed"


@pytest.mark.parametrize("weak", [2.0**-27, 2.0**-33, 2.0**-40])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_weak_term_in_a_cost_matrix(weak, shift):
    X, g, u = cp.Variable((3, 3), PSD=True, name="X"), [1.0, 2, 3], [3.0, 6, -5]
    C = np.outer(g, g) + weak * np.outer(u, u) + shift * np.eye(3)
    solution = attempt(least(cp.trace(C @ X) - shift, cp.trace(X) == 1), solver="clarabel")
    assert solution.lower <= 0 <= solution.upper
    assert solution.status == "bracketed" or solution.upper - solution.lower < 1e-4 * weak


@pytest.mark.parametrize("weight", [1e16, 1e24])
def test_the_rounding_of_a_kink_that_is_0_excuses_nothing_else(weight):
    x = cp.Variable(2, name="x")
    problem = least(weight * cp.abs(x[0] - x[1]) + cp.norm1(x - 1))
    poor = cm.certify(problem, {x: [2.0, 2.0]}, attempt(problem, solver="clarabel").dual)
    assert poor.upper >= 2 and poor.status == "bracketed"


@pytest.mark.parametrize(("weight", "weak"), [(1.0, 1e-8), (1e13, 1.0)])
def test_a_penalty_merged_into_the_costs_of_integers(weight, weak):
    k = cp.Variable(3, integer=True, bounds=[-2, 3], name="k")
    c = weight * np.array([1, 2, 1]) + weak * np.array([0.1, 0.9, 0.35])
    problem = least(c @ k - c @ [3, -2, 3], k[0] + 2 * k[1] + k[2] == 2)
    found = cm.solve(problem, start=cm.certify(problem, {k: [0, 1, 0]}))
    assert list(found.primal[k]) == [3, -2, 3]
    assert found.status == "bracketed" or found.upper - found.lower <= 1e-6 * weak


def ordinary(unit):
    x, X, b = cp.Variable(6), cp.Variable((6, 6), PSD=True), unit * A @ X0
    Q, gamma, f = unit**2 * A.T @ A, cp.Variable(), sos.polynomial("(x - 0.5)^2 + (x + y)^2")
    return {
        "expanded fit": least(cp.quad_form(x, Q) - 2 * unit * (b @ A) @ x + b @ b, x >= 0),
        "divergence": least(unit * cp.sum(cp.kl_div(x, X0))),
        "ball": least(unit * (A[0] @ x + np.linalg.norm(A[0])), cp.norm(x) <= 1),
        "null vector": least(unit * cp.trace(A[:5].T @ A[:5] @ X), cp.trace(X) == 1),
        "sum of squares": most(gamma, *sos.nonnegative(f * min(unit, 1e6) - gamma)),
    }


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4, 1e9])
@pytest.mark.parametrize("name", ordinary(1.0))
def test_an_ordinary_optimum_of_0_is_proved_in_any_units(name, unit, tmp_path):
    solution = cm.solve(ordinary(unit)[name])
    assert solution.proved and reopened(solution, tmp_path).status == "optimal"


def test_a_bound_from_no_multipliers_is_found_again_in_a_file(tmp_path):
    x = cp.Variable(2, name="x")
    problem = least(cp.quad_form(x, np.array([[3.0, 1], [1, 2]])) - 1e-3, x >= -2, x <= 2)
    rough = cm.solve(problem, tol=1e-3)
    checked = cm.certify(problem, {x: [1.0, 0]}, rough.dual, tol=1e-3)
    assert reopened(checked, tmp_path).lower == checked.lower == pytest.approx(-1e-3, rel=1e-12)


def test_a_symmetric_game_with_a_degenerate_vertex_has_the_value_0():
    M, x, t = np.random.default_rng(8).normal(size=(10, 10)), cp.Variable(10), cp.Variable()
    solution = cm.solve(least(t, (M - M.T) @ x <= t, x >= 0, cp.sum(x) == 1))
    assert solution.proved and solution.lower <= 0 <= solution.upper < 1e-9


@pytest.mark.slow
def test_an_exact_fit_whose_optimum_is_proved_to_be_above_0():
    rng, x = np.random.default_rng(0), cp.Variable(100)
    M = rng.normal(size=(200, 100))
    solution = cm.solve(least(cp.norm1(M @ x - M @ rng.normal(size=100))))
    assert solution.proved and solution.upper < 1e-9  # The entries of b add up to 1,600.


@pytest.mark.slow
def test_hundreds_of_variables_are_measured_in_every_direction():
    rng, x = np.random.default_rng(0), cp.Variable(400, name="x")
    c = 1e6 * rng.normal(size=400)
    assert cm.solve(least(c @ x + np.linalg.norm(c), cp.norm(x) <= 1)).proved
    along = np.ones(400) / 20
    Q = np.eye(400) - (1 - 1e-8) * np.outer(along, along)
    solution = cm.solve(problem := least(cp.quad_form(x - 1, Q), x >= -2, x <= 3))
    assert cm.certify(problem, {x: 1 + along}, solution.dual).status == "bracketed"


@pytest.mark.slow
def test_hundreds_of_variables_beside_an_integer_hide_no_weak_direction():
    u, v, k = cp.Variable(2), cp.Variable(600), cp.Variable(integer=True, bounds=[0, 1])
    Q = np.array([[1, -1], [-1, 1]]) + 1e-8 * np.eye(2)
    problem = least(cp.quad_form(u, Q) + cp.sum_squares(v) + k)
    poor = {u: [5.0, 5.0], v: np.zeros(600), k: 0}
    assert cm.certify(problem, poor, cm.solve(problem).dual).status == "bracketed"


def beside_many(name, n):
    """A weak term that is merged with a penalty, beside n other variables, and a poor point."""
    u, v, mix = cp.Variable(2), cp.Variable(n), np.array([[1, 1], [1, -1]])
    form, joined = cp.quad_form(u, np.array([[1, -1], [-1, 1]]) + 1e-8 * np.eye(2)), v + u[0] - u[1]
    costs, simplex = u[0] + (1 + 1e-8) * u[1] - 1, [u >= 0, cp.sum(u) == 1]
    return {
        "form": least(form + cp.sum_squares(v)),
        "form beside heavy squares": least(form + 1e9 * cp.sum_squares(v)),
        "joined form": least(
            form + cp.sum_squares(v) + cp.sum_squares(cp.diff(joined) + joined[0])
        ),
        "joined rows": least(
            cp.sum_squares(cp.hstack([mix @ [[1, -1], [1e-4, 1e-4]] @ u, joined]))
        ),
        "costs": least(costs + cp.sum(v), v >= 0, *simplex),
        "costs beside heavy ones": least(costs + 1e9 * cp.sum(v), v >= 0, *simplex),
        "costs beside a norm": least(costs + cp.norm(v), *simplex),
    }[name], {u: [0.5, 0.5] if "costs" in name else [5.0, 5.0], v: np.zeros(n)}


@pytest.mark.parametrize("n", [pytest.param(3, marks=pytest.mark.slow), 3000])
@pytest.mark.parametrize(
    "name",
    [
        "form",
        "form beside heavy squares",
        "joined form",
        "joined rows",
        "costs",
        "costs beside heavy ones",
        "costs beside a norm",
    ],
)
def test_no_number_of_variables_hides_a_weak_direction(name, n):
    problem, poor = beside_many(name, n)
    solution = cm.solve(problem)
    assert solution.proved and solution.upper - solution.lower < 1e-13
    assert cm.certify(problem, poor, solution.dual).status == "bracketed"


def on_a_curved_face(name, weak):
    """The objective rises by about `weak` along a face, from its optimum of 0 to a poor point."""
    H, x, X = scipy.linalg.hadamard(4) / 2, cp.Variable(3), cp.Variable((4, 4), PSD=True)
    E = H @ np.array([[1, 0, 1, 0], [0, 1, 0, 2], [1, 0, 3, 1], [0, 2, 1, -1]]) @ H
    F = H @ np.array([[2, 0, 0, 1], [0, 2, 1, 0], [0, 1, -1, 0], [1, 0, 0, 5]]) @ H
    if name == "equations":
        cost = cp.trace((H @ np.diag([weak, 0, 1, 2]) @ H + 3 * E + F) @ X) - 5
        problem = least(cost, cp.trace(E @ X) == 1, cp.trace(F @ X) == 2)
        return problem, {X: H @ np.diag([0.5, 0.5, 0, 0]) @ H}
    if name == "matrix inequality":  # Its multipliers are not unique.
        p, q, r = (T := np.array([[1, 1, 0], [1, -1, 1], [0, 1, 1]])) @ x
        S = cp.bmat([[p, 0, q, 0], [0, 1 - p, 0, q], [q, 0, q, 0], [0, q, 0, r]])
        return least(weak * p + q + 2 * r, H @ S @ H >> 0), {x: np.linalg.solve(T, [0.5, 0, 0])}
    t, u, w = x[0] + 1, x[1], x[2]
    cost, cone, poor = {
        "second-order": (5 * t - 3 * u - 4 * w, cp.SOC(t, x[1:]), [0, 0.6, 0.8]),
        "exponential": (w - u - t, cp.ExpCone(u, t, w), [0, 0, 1]),
        "power": (t + 3 * u - 4 * w, cp.PowCone3D(t, u, w, 0.25), [0, 1, 1]),
    }[name]
    return least(cost + weak * t, cone, t <= 3), {x: poor}


FACES = ["equations", "matrix inequality", "second-order", "exponential", "power"]


@pytest.mark.parametrize("name", FACES)
def test_a_weak_cost_along_the_face_of_a_curved_cone_sets_the_scale(name):
    solution = attempt(on_a_curved_face(name, weak := 2.0**-30)[0], solver="clarabel")
    assert solution.lower <= 0 <= solution.upper
    assert solution.status == "bracketed" or solution.upper - solution.lower < 1e-4 * weak


@pytest.mark.slow
@pytest.mark.parametrize("weak", [2.0**-27, 2.0**-33])
@pytest.mark.parametrize("name", FACES)
def test_a_poor_point_on_the_face_of_a_curved_cone(name, weak):
    problem, poor = on_a_curved_face(name, weak)
    problem.solve(solver="CLARABEL")
    duals = {constraint: constraint.dual_value for constraint in problem.constraints}
    assert cm.certify(problem, poor, duals).status == "bracketed"


@pytest.mark.parametrize("seed", [6000237, 6001047])
def test_a_poor_point_is_judged_where_it_is_and_not_where_its_repair_lands(seed):
    found = list(results("conic", [seed], 2, "penalty"))
    assert [(r.kind, r.outcome in FAULTS) for r in found] == [("penalty", False)] * 3
