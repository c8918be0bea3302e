"""A CVXPY objective keeps its terms apart on its way to a polynomial problem."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.nonconvex.data.polynomials import Polynomials

x, y, v = cp.Variable(name="x"), cp.Variable(name="y"), cp.Variable(2, name="v")
column, row = cp.Variable((2, 1), name="column"), cp.Variable((1, 2), name="row")
W, misfit = np.array([[1.0, 2], [3, 0.1]]), column @ row - np.outer([0.3, 0.7], [1, 2])
FITS = [
    cp.square(x * y - 0.3),
    cp.square(0.3 * x**2 + 0.7 * y**2 - 1.1) * 3,
    cp.sum_squares(misfit) / 2,
    cp.norm(misfit, "fro") ** 2,
    cp.sum(cp.multiply(W, misfit**2)),
    W[0] @ cp.square(v * x - 0.3),
]
OTHERS = [
    cp.sum(v**3 + x * y + 2) - cp.sqrt(2) * x**0,
    cp.sum(cp.multiply(W, column**2)) + cp.sum(cp.multiply(v**2, v) / W[1]),
    cp.sum(cp.sum(misfit**2, axis=0) @ W) - cp.quad_over_lin(v * x, 0.7),
    W[0] @ cp.sum_squares(misfit, axis=1) + cp.sum(cp.abs(v - x) ** 2) + cp.norm(v) ** 4,
    cp.sum(-(cp.square(x * y) * W)) + cp.sum(misfit**2 / 3 + column + row),
    cp.sum(cp.norm(misfit, 2, axis=0) ** 2) + cp.quad_form(v, W + W.T) + 0 * (x**20) ** 20,
    cp.sum(cp.multiply(W[0], cp.sum_squares(v * x))) + cp.sum(cp.square(v) * y) + (v**2) @ v,
]


@pytest.mark.parametrize("sense", [cp.Minimize, cp.Maximize])
@pytest.mark.parametrize("objective", FITS + OTHERS)
def test_the_text_is_the_objective(objective, sense):
    stated = Polynomials.of(cp.Problem(sense(objective)))
    program = stated.as_problem().program
    assert stated.text
    expected = {
        tuple(np.repeat(np.arange(1, program.n + 1), np.array(powers, int))): Fraction(str(c))
        for powers, c in stated.objective.terms()
    }
    assert dict(program.objective.terms()) == expected


@pytest.mark.parametrize("objective", FITS)
def test_an_exact_fit_is_optimal(objective):
    solution = cm.solve(cp.Problem(cp.Minimize(objective)))
    assert (solution.status, solution.proved, solution.lower) == ("optimal", True, 0)
    assert solution.upper < 1e-28


def test_a_penalty_does_not_make_the_wrong_well_optimal():
    wells = cp.square((x - 0.7) * (x + 0.9))
    problem = cp.Problem(cp.Minimize(wells + 1e-9 * cp.square(x + 0.9)))
    solution = cm.solve(problem)
    assert solution.status == "optimal" and solution.primal["x"] == -0.9
    assert cm.certify(problem, {"x": 0.7}, solution.dual).status == "bracketed"


def test_a_long_sum_of_squares_is_multiplied_out():
    A = np.random.default_rng(0).normal(size=(2000, 2))
    assert not Polynomials.of(cp.Problem(cp.Minimize(cp.sum_squares(A @ v - 1) + x * y))).text


def test_a_relaxation_is_tight_beside_an_exact_fit():
    rows = cm.hierarchy(cp.Problem(cp.Minimize((x * y - 1) ** 2 + (x - 1) ** 2))).rows
    assert [(row.name, row.tight) for row in rows] == [("order 2", True), ("search", True)]
