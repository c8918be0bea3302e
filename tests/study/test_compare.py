"""Duals derived by hand: the right ones are strong, and each misprint is caught."""

import cvxpy as cp
import numpy as np
import pytest

import cvxmodels as cm
from tests.conic.catalog import least, most
from tests.conic.instances import INSTANCES

rng = np.random.default_rng(0)
y = np.repeat([1.0, -1.0], 8)
X = rng.normal(size=(16, 2)) + 0.7 * y[:, None] + 2
K, C = X @ X.T, 2.0
w, b, slack, alpha = cp.Variable(2), cp.Variable(), cp.Variable(16), cp.Variable(16)
margins = cp.multiply(y, X @ w + b)
hinge = [margins >= 1 - slack, slack >= 0]


def kernel_dual(gram, *constraints, half=0.5):
    return most(cp.sum(alpha) - half * cp.quad_form(alpha, np.outer(y, y) * gram), *constraints)


def without_the_half(misprint):
    primal = least(cp.sum_squares(w) / 2 + C * cp.sum(slack), *hinge)
    return primal, kernel_dual(
        K, alpha >= 0, alpha <= C, y @ alpha == 0, half=1 if misprint else 0.5
    )


def regularized_bias(misprint):
    primal = least(cp.sum_squares(w) / 2 + b**2 + C * cp.sum(slack), *hinge)
    return primal, kernel_dual(K + (1 if misprint else 0.5), alpha >= 0, alpha <= C)


def least_squares(misprint):
    primal = least(cp.sum_squares(w) / 2 + C * cp.sum_squares(slack) / 2, margins == 1 - slack)
    return primal, kernel_dual(K + (1 if misprint else np.eye(16)) / C, y @ alpha == 0)


def rivals_bias(misprint):
    classes = np.arange(16) % 3
    own = np.eye(3)[classes]
    points = X + 3 * own[:, :2]
    W, bias, xi, A = cp.Variable((2, 3)), cp.Variable(3), cp.Variable((16, 3)), cp.Variable((16, 3))
    scores = points @ W
    mine = cp.sum(cp.multiply(own, scores + bias[None]), axis=1, keepdims=True)
    lead = mine - scores + (1 if misprint else -1) * bias[None]
    primal = least(cp.sum_squares(W) / 2 + C * cp.sum(xi), (lead + xi)[own == 0] >= 1, xi >= 0)
    beta = cp.multiply(own, cp.sum(A, axis=1, keepdims=True)) - A
    box = [A >= 0, A <= C, A[own == 1] == 0, cp.sum(beta, axis=0) == 0]
    return primal, most(cp.sum(A) - cp.sum_squares(points.T @ beta) / 2, *box)


def reversed_tube(misprint):
    target, beta = X @ [1, -1] + np.linspace(-0.05, 0.05, 16), cp.Variable(16)
    error = target - X @ w - b
    tube = [error >= 0.1, -error >= 0.1] if misprint else [error <= 0.1, -error <= 0.1]
    objective = target @ beta - 0.1 * cp.norm1(beta) - cp.sum_squares(X.T @ beta) / 2
    return least(cp.sum_squares(w) / 2, *tube), most(objective, cp.sum(beta) == 0)


def radius_for_its_square(misprint):
    distance = cp.norm(X - w[None], axis=1)
    primal = least(b, (distance if misprint else distance**2) <= b)
    return primal, most(np.diag(K) @ alpha - cp.quad_form(alpha, K), cp.sum(alpha) == 1, alpha >= 0)


@pytest.mark.parametrize(
    ("pair", "verdict"),
    [
        (without_the_half, "gap"),
        (regularized_bias, "gap"),
        (least_squares, "not dual"),
        (rivals_bias, "not dual"),
        (reversed_tube, "infeasible"),
        (radius_for_its_square, "not dual"),
    ],
)
def test_misprints(pair, verdict):
    right = cm.compare(*pair(False))
    assert right.verdict == "strong" and right.gap <= 1e-6
    assert cm.compare(*pair(True)).verdict == verdict


def test_a_dual_that_is_not_concave_is_refused():
    primal = least(cp.sum_squares(alpha), X.T @ alpha == 1)
    assert cm.compare(primal, most(-cp.sum_squares(X @ w) / 4 - cp.sum(w))).verdict == "strong"
    with pytest.raises(cm.InvalidInput, match=r"^dual is not convex"):
        cm.compare(primal, most(cp.sum_squares(X @ w) / 4 - cp.sum(w)))
    with pytest.raises(cm.InvalidInput, match="Write Minimize"):
        cm.compare(primal, least(cp.sum_squares(X @ w) / 4 + cp.sum(w)))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, "strong"), (1.0001, "gap"), (0.9999, "not dual")]
)
def test_a_maximum_is_bounded_from_above_in_any_unit(unit, factor, verdict):
    assert cm.compare(most(b, b <= unit), least(b, b >= factor * unit)).verdict == verdict


@pytest.mark.parametrize("seed", range(6))
def test_optima_of_zero_agree(seed):
    A = np.random.default_rng(seed).normal(size=(16, 2)) + 0.7 * y[:, None] + 2
    comparison = cm.compare(least(cp.norm(A @ w - A @ [1, 2])))
    assert comparison.verdict == "strong" and comparison.gap <= 1e-6


def test_a_model_is_solved_on_each_side():
    comparison = cm.compare(INSTANCES["linear program"](1))
    assert (comparison.primal.side, comparison.dual.side) == ("primal", "dual")
    assert comparison.verdict == "strong" and "Verdict: strong" in str(comparison)
    assert cm.compare(cm.LinearProgram([1, 1], [[1, 1]], [-1])).verdict == "infeasible"


def test_a_failure_to_certify_is_shown_not_raised():
    assert cm.compare(least(-cp.log(b)), solver="clarabel").verdict in (
        "inconclusive",
        "infeasible",
    )


@pytest.mark.parametrize(("offset", "bound"), [(1e7, 6), (0, 1 + 5e-7), (0, 1 - 5e-7)])
def test_optima_that_agree_only_to_tol_do_not_prove_strong_duality(offset, bound):
    p, d = cp.Variable(), cp.Variable()
    primal = least(p + offset, p >= 1)
    assert cm.compare(primal, most(d + offset, d <= 1)).proved
    wrong = cm.compare(primal, most(d + offset, d <= bound))
    assert not (wrong.verdict == "strong" and wrong.proved)


def test_an_integer_program_is_sent_to_relax():
    k = cp.Variable(integer=True)
    with pytest.raises(cm.InvalidInput, match=r"cm\.relax\(primal, kind\)"):
        cm.compare(least(k, k >= 0.5))
