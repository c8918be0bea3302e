import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import scs
import sympy

import cvxmodels as cm
from benchmarks.polynomial import as_text, ball, dense_quartic, rosenbrock
from cvxmodels.polynomial.algebra.polynomial import Polynomial, total
from tests.oracle.polynomial import Poly


def solve(objective, *constraints, **options):
    return cm.solve(cm.PolynomialProblem(objective, constraints, **options))


@pytest.mark.parametrize(
    ("objective", "constraints", "minimum", "points"),
    [
        ("x^4 + y^4 - 4*x*y", ["x^2 + y^2 <= 4"], -2, [[-1, -1], [1, 1]]),
        ("(x - 1e6)^2*(x - 1e6 - 1)^2", [], 0, [[1e6], [1e6 + 1]]),
        ("100*y^2 - 200*x^2*y + 100*x^4 + x^2 - 2*x", [], -1, [[1, 1]]),
        ("100*(y - x^2)^2 + x^2 - 2*x", ["-1e3 <= x <= 1e3", "-1e3 <= y <= 1e3"], -1, [[1, 1]]),
        ("x^4*y^2 + x^2*y^4 - 3*x^2*y^2", ["x^2 + y^2 <= 1e20", "y >= 0"], -1, [[-1, 1], [1, 1]]),
        ("(x - y)^4 + (x + y)^2 - 4*(x + y)", [], -4, [[1, 1]]),
        ("(x - 1/3)^8 + 1", [], 1, [[1 / 3]]),
        ("x^2 + y^2", ["x*y == 1"], 2, [[-1, -1], [1, 1]]),
        ("x^2", ["(x - 1)*(x - 2)*(x - 3) == 0"], 1, [[1]]),
        ("x", ["x^2 <= 0"], 0, [[0]]),
        ("b*(x - 1) + (x - 0.3)^2", ["b^2 == b"], Fraction(-19, 20), [[1, -0.2]]),
        ("1e12*x^2 + y^4 - y^2/2", ["x^2 <= 1"], Fraction(-1, 16), [[0, -0.5], [0, 0.5]]),
        ("x^4*y^2 + x^2*y^4 - 3*x^2*y^2", ["x >= 0"], -1, [[1, -1], [1, 1]]),
        ("x + y", ["x*y >= 1", "x >= 0"], 2, [[1, 1]]),
        ("x*y + 2*x*z + 2*y*z", ["x*y*z == 32", "x >= 0", "y >= 0", "z >= 0"], 48, [[4, 4, 2]]),
    ],
)
def test_minimum_and_every_minimizer(objective, constraints, minimum, points):
    solution = solve(objective, *constraints)
    assert solution.status == "optimal"
    assert solution.proved
    assert solution.lower <= minimum <= solution.upper
    np.testing.assert_allclose(solution.minimizers, points, atol=1e-6, rtol=0)


def test_a_maximum_at_an_irrational_point_is_proved():
    solution = solve("x + y", "x^2 + y^2 == 1", maximize=True)
    assert solution.status == "optimal"
    assert Fraction(solution.lower) ** 2 < 2 < Fraction(solution.upper) ** 2
    assert solution.value == solution.lower
    assert solution.proved


def test_an_inequality_holds_exactly_at_the_point():
    solution = solve("x + 3*y", "x^2 + y^2 <= 0.1")
    x, y = map(Fraction, solution.x)
    assert x * x + y * y <= Fraction(1, 10)
    assert solution.lower <= -1 <= x + 3 * y <= solution.upper


@pytest.mark.parametrize(
    "constraints",
    [
        ["x^2 + y^2 <= 1", "x*y >= 1"],
        ["x + y == 1", "x + y == 2"],
        ["x*y >= 1", "x*y <= -1"],
        ["1 <= x <= 1 - 1e-12"],
        ["x^2 + x*y + y^2 == -1"],
    ],
)
def test_an_empty_set_is_proved_empty(constraints):
    solution = solve("x + z", *constraints)
    assert (solution.status, solution.value) == ("infeasible", np.inf)
    assert solution.problem.check_ray({}, solution.ray).verdict == "infeasible"
    feasible = solution.problem.replace(constraints=["x^2 <= 9"])
    assert feasible.check_ray({}, solution.ray) is None
    with pytest.raises(cm.NoPoint):
        _ = solution.minimizers


@pytest.mark.parametrize(
    "arguments",
    [("x^3",), ("x^2*y^2 + x",), ("-x", "y >= x^2"), ("x*y", "x + y == 1"), ("(y - x^2)^2 - x",)],
)
def test_unbounded_by_a_checked_curve(arguments):
    solution = solve(*arguments)
    assert (solution.status, solution.value) == ("unbounded", -np.inf)
    bounded = solution.problem.replace(constraints=["x^2 <= 1e30"])
    assert bounded.check_ray(solution.ray, {}) is None


def test_an_infimum_that_is_not_attained_has_no_minimizer():
    solution = solve("x^2*y^2 - 2*x*y + x^2")
    assert -1 - 1e-6 < solution.lower <= -1 < solution.upper
    assert solution.minimizers.shape == (0, 2)
    assert solve("x^2", "x*y >= 1").minimizers.shape == (0, 2)
    assert solve("x^2", "x*y == 1").minimizers.shape == (0, 2)
    assert solve("x", "x*y >= 1", "y >= 0").minimizers.shape == (0, 2)
    assert len(solve("(x - 1e-6)^2", "x*y == 1").minimizers) == 1


@pytest.mark.parametrize(
    "residuals",
    [
        ["(a + 10)*c/5 - 2*(b - 1000)*d - (b - 1000)*c/10 - 227/225"],
        ["3.5*c^2 - 0.2*c - 29/90", "4*a*c - 2*b + 1.6"],
    ],
)
def test_a_continuum_of_minimizers_is_sampled(residuals):
    solution = solve("1 + " + " + ".join(f"({r})^2" for r in residuals))
    assert solution.status == "optimal"
    assert len(solution.minimizers)
    assert solution.problem.evaluate(solution.minimizers) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("constraint", ["x{0}^2 == x{0}", "0 <= x{0} <= 1"])
def test_triangle_inequalities_close_quadratic_problems_in_a_box(constraint):
    rng, n = np.random.default_rng(0), 11
    pairs = itertools.combinations(range(n), 2)
    objective = "+".join(f"{rng.integers(1, 9)}*(2*x{i} - 1)*(2*x{j} - 1)" for i, j in pairs)
    solution = solve(objective, *map(constraint.format, range(n)))
    least = solution.problem.evaluate(list(itertools.product((0, 1), repeat=n))).min()
    assert (solution.status, solution.order) == ("optimal", 1)
    assert len(solution.dual["triangles"])
    assert solution.lower <= least <= solution.upper
    assert cm.certify(solution.problem, solution).status == "optimal"
    free = solution.problem.replace(constraints=["x0^2 <= 1"])
    assert free.certificate({}, solution.dual).lower == -np.inf


def test_no_identity_at_the_minimum_leaves_a_gap_that_branching_closes():
    problem = cm.PolynomialProblem("x", ["x^3 >= y^2"])
    assert cm.solve(problem).status == "optimal"
    solution = cm.solve(problem, solver="moment-ipm")
    assert (solution.status, solution.upper) == ("bracketed", 0)
    assert -0.1 < solution.lower < 0
    assert solution.minimizers.tolist() == [[0, 0]]
    assert cm.hierarchy(problem, orders=[3])[0].bound == -np.inf


def test_typed_squares_give_their_constant_exactly():
    solution = solve("3/8 - 2*((x*y - 1.7)^2 + y^2*(x^3 - 2.9*y)^2/3)", maximize=True)
    assert solution.upper == 3 / 8
    assert solution.sos(exact=True).residual() == 0
    assert cm.PolynomialProblem("1e9*(x - 2^(1/2)*y - 1)^2 + (y - 0.01)^2").typed.floor == 0
    for text in ("x^2 - y^2", "x^2*(y^2 - 1)", "x^3", "x^2/-2", "(x^2 + y)"):
        assert cm.PolynomialProblem(text).typed is None


def multiplied_out(text):
    return cm.PolynomialProblem(str(sympy.expand(sympy.sympify(text))))


def test_a_chain_of_singular_terms_has_its_bound_with_no_solve(tmp_path):
    term = "(x{0} + 10*x{1})^2 + 5*(x{2} - x{3})^2 + (x{1} - 2*x{2})^4 + 10*(x{0} - 10*x{3})^4"
    problem = multiplied_out("+".join(term.format(*range(i, i + 4)) for i in range(0, 20, 2)))
    assert cm.solve(problem, time_limit=0).lower == 0
    solution = cm.solve(problem)
    assert (solution.lower, solution.upper, solution.proved) == (0, 0, True)
    assert solution.sos(exact=True).residual() == 0
    solution.save(tmp_path / "chain.cvx")
    assert cm.load(tmp_path / "chain.cvx").lower == 0


@pytest.mark.parametrize(
    ("text", "floor"),
    [
        ("(x + y - z/3 + 1)^4 + (x - 2*w)^4 + (y - 1)^2 - 7", -7),
        ("(x - 1/3)^8 + (x + y)^6 + x^2*y^4 + 2", 2),
        ("(x + y)^4 + (x - z)^2 + (z + y - 2)^2", 0),
        ("(x + y)^4 - y^4/1000", None),
        ("(x + y)^4 + x^3", None),
        ("(x + y)^4 + x*y", None),
        ("x^3*y + x^4", None),
    ],
)
def test_even_powers_are_found_after_multiplying_out(text, floor):
    typed = multiplied_out(text).typed
    assert (typed and typed.floor) == floor


@pytest.mark.parametrize("seed", range(3))
def test_binary_programs_against_enumeration(seed):
    rng, n = np.random.default_rng(seed), 6
    triples = rng.integers(1, n + 1, (12, 3))
    objective = " ".join(f"{rng.integers(-9, 9):+}*x{i}*x{j}*x{k}" for i, j, k in triples)
    constraints = [f"x{i}^2 == x{i}" for i in range(1, n + 1)] + ["x1 + 2*x2 + 3*x3 + x4 <= 3"]
    problem = cm.PolynomialProblem(objective, constraints)
    points = np.array(list(itertools.product((0, 1), repeat=n)))
    values = np.where(problem.violation(points) == 0, problem.evaluate(points), np.inf)
    solution = cm.solve(problem)
    assert solution.status == "optimal"
    assert solution.lower <= values.min() == solution.upper
    np.testing.assert_array_equal(solution.minimizers, points[values == values.min()])


@pytest.mark.parametrize("seed", range(8))
def test_scaled_and_shifted_problems_keep_their_planted_minimum(seed):
    rng = np.random.default_rng(seed)
    unit, shift, size = rng.choice([-9, 0, 9]), rng.choice([0, 1000]), rng.choice([-9, 0, 9])
    u, v = (f"({name}*1e{unit} - {shift} - 3/7)" for name in "xy")
    residuals = [
        "{}*{u}^2 + {}*{u}*{v} + {}*{v}^2 + {}*{u} + {}*{v}".format(*row, u=u, v=v)
        for row in rng.integers(-5, 6, (3, 5))
    ]
    typed = cm.PolynomialProblem(f"1e{size}*(" + "+".join(f"({r})^2" for r in residuals) + " - 2)")
    solution = solve(str(Poly(dict(typed.program.objective.terms()))))
    assert solution.status == "optimal"
    assert solution.lower <= -2 * Fraction(10) ** int(size) <= solution.upper
    np.testing.assert_allclose(solution.minimizers * 10.0**unit - shift, [[3 / 7] * 2], atol=1e-6)


def test_sympy_symbols_come_back_in_the_identity():
    x, y = sympy.symbols("x y", real=True)
    f = x**4 + y**4 - 4 * x * y
    identity = solve(f, x**2 + y**2 <= 4).sos(exact=True)
    assert sympy.expand(f - identity.bound - identity.as_expr()) == 0


def test_threads_give_the_same_answer():
    problem = cm.PolynomialProblem("x^4 + y^4 - 4*x*y + x/3", ["x^2 + y^2 <= 4"])
    with ThreadPoolExecutor(4) as pool:
        solutions = list(pool.map(cm.solve, [problem] * 4))
    assert len({(s.lower, s.upper, *s.x) for s in solutions}) == 1


def test_no_time_leaves_valid_bounds():
    solution = cm.solve(cm.PolynomialProblem("x^4 - x^2"), time_limit=0)
    assert solution.lower <= -0.25 <= solution.upper


def test_hierarchy_rows():
    objective = "-(x - 1)^2 - (x - y)^2 - (y - 3)^2"
    problem = cm.PolynomialProblem(
        objective, ["(x - 1)^2 <= 1", "(x - y)^2 <= 1", "(y - 3)^2 <= 1"]
    )
    rows = cm.hierarchy(problem)
    assert [row.bound for row in rows] == pytest.approx([-3, -2])
    assert [(row.tight, row.details["flat"]) for row in rows] == [(False, False), (True, True)]
    assert (rows[1].details["blocks"], rows[1].details["ranks"]) == ("6, 3x3", (1, 3, 3))
    assert [row.name for row in cm.hierarchy(problem, orders=[3])] == ["order 3"]


def test_a_small_solve_imports_neither_sympy_nor_cvxpy():
    script = (
        "import sys, cvxmodels as cm; cm.solve(cm.PolynomialProblem('x^4 - x', ['x <= 2']));"
        "assert not {'sympy', 'cvxpy', 'numba'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_dense_quartic_in_ten_variables():
    solution = solve(as_text(*dense_quartic(10)), ball(1, 10))
    assert (solution.status, solution.solver, solution.proved) == ("optimal", "moment-scs", True)


def test_linear_bounds_give_a_bound_at_the_least_order():
    rows, coefficients = dense_quartic(7)
    solution = solve(as_text(rows, coefficients), *(f"-1 <= x{i} <= 1" for i in range(1, 8)))
    corners = np.array(list(itertools.product((-1, 1), repeat=7)))
    assert (solution.status, solution.order) == ("optimal", 2)
    assert solution.lower <= solution.upper <= solution.problem.evaluate(corners).min() + 1e-9
    assert cm.certify(solution.problem, solution).status == "optimal"


def test_one_constraint_on_all_variables_keeps_the_blocks_small():
    solution = solve(rosenbrock(160)[0], ball(1, 160))
    assert (solution.status, len(solution.minimizers)) == ("optimal", 2)
    assert max(map(len, solution.dual["gram"])) <= 6


def test_what_cannot_fit_is_bracketed_with_the_reason():
    solution = solve("*".join(f"x{i}" for i in range(1, 17)), ball(1, 16))
    assert solution.status == "bracketed"
    assert -1.001 < solution.lower <= -(16.0**-8)
    assert "735,471 rows" in str(solution)


def test_a_long_product_is_not_multiplied_out_by_centring():
    names = [f"x{i}" for i in range(40)]
    solution = solve("*".join(names), *(f"1 <= {x} <= 1.5" for x in names))
    assert solution.lower <= 1 <= solution.upper < 1.001


@pytest.mark.slow
def test_a_thousand_variables():
    solution = cm.solve(cm.PolynomialProblem(*rosenbrock(1000)))
    assert solution.proved
    assert solution.status == "optimal"


@pytest.mark.parametrize("solver", ["moment-ipm", "moment-scs"])
def test_ctrl_c_is_not_taken_for_the_failure_of_a_route(solver, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    # SCS catches the signal, and reports it as a status.
    caught = SimpleNamespace(solve=lambda **_: {"info": {"status_val": scs.SIGINT}})
    monkeypatch.setattr(scs, "SCS", lambda *arguments, **options: caught)
    if solver == "moment-ipm":
        monkeypatch.setattr(np.linalg, "cholesky", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cm.solve(cm.PolynomialProblem("x^2 + y^2", ["(x - 1)^3 == y^2"]), solver=solver)


@pytest.mark.slow
@pytest.mark.parametrize("n", [140, 1500])
def test_a_convex_chain_with_long_coefficients_is_optimal_at_zero(n):
    """The quadratic part is diagonally dominant, so the minimum is 0, at the origin."""
    rng = np.random.default_rng(0)
    terms = [f"{d}*v{i}^2 + v{i}^4" for i, d in enumerate(rng.uniform(2, 3, n))]
    terms += [f"({e})*v{i}*v{i + 1}" for i, e in enumerate(rng.uniform(-0.9, 0.9, n - 1))]
    solution = cm.solve(cm.PolynomialProblem(" + ".join(terms)))
    assert solution.status == "optimal" and solution.lower <= 0 <= solution.upper < 1e-20


def test_a_sum_with_long_denominators_is_exact():
    steps = [Polynomial.constant(Fraction(1, 3**400 + k)) for k in range(100)]
    parts = [a - b for a, b in itertools.pairwise(steps)]
    assert total(parts).offset == Fraction(1, 3**400) - Fraction(1, 3**400 + 99)
