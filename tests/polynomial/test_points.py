"""The upper end: proved points on equalities, data that disagree, and intervals around 0."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy.optimize import linprog

import cvxmodels as cm
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.certificate.contradiction import is_contradictory
from tests.oracle.rational import square_root

CIRCLE = "x^2 + y^2 == 3"


def solve(objective, *constraints, **options):
    return cm.solve(cm.PolynomialProblem(objective, constraints), **options)


@pytest.mark.parametrize(
    ("objective", "constraints", "square"),
    [
        ("x + y", [CIRCLE], 6),
        ("x + y", [CIRCLE, "x^2/3 + y^2/3 == 1", "x^3 + x*y^2 == 3*x"], 6),
        ("x + y", ["x^2 + y^2 >= 3", "x^2 + y^2 <= 3"], 6),
        ("x + y", [CIRCLE, "x >= y", "x <= y", "x^2 + 2*y^2 <= 4.5"], 6),
        ("x + y", ["(x^2 + y^2 - 3)^2 == 0", "x^2 + y^2 <= 3"], 6),
        ("x", [CIRCLE, "y >= 1/3"], Fraction(26, 9)),
        ("x + 2*y", [CIRCLE, "x*y == 0"], 12),
        ("x + y", ["x^2 + y^2 == 2 + b", "b^2 == b"], 6),
        ("x - 1e6 + y", ["(x - 1e6)^2 + y^2 == 3"], 6),
        ("-x - y", ["x^2 + y^2 == 1", "x*y == 12/25", "y^2 - x^2 == 7/25"], Fraction(49, 25)),
    ],
)
def test_a_point_on_equalities_is_proved(objective, constraints, square):
    solution = solve(objective, *constraints)
    below, above = square_root(Fraction(square))
    assert (solution.status, solution.proved) == ("optimal", True)
    assert solution.lower <= -above <= -below <= solution.upper < -above * (1 - 1e-9)
    assert cm.certify(solution.problem, solution).proved


def test_dependent_linear_equalities():
    rows = [f"x{i}1 + x{i}2 + x{i}3 == {i}/3" for i in (1, 2)]
    columns = [f"x1{j} + x2{j} == 1/3" for j in (1, 2, 3)]
    solution = solve("+".join(f"x{i}{j}^2" for i in (1, 2) for j in (1, 2, 3)), *rows, *columns)
    assert (solution.status, solution.proved) == ("optimal", True)
    assert solution.lower <= Fraction(5, 27) <= solution.upper


def test_a_point_beside_no_root_is_not_proved():
    problem = cm.PolynomialProblem("x", ["((x^2 - 2)^2 + 1e-40)*(x - 2) == 0"])
    assert cm.certify(problem, {"x": [2**0.5]}).upper == np.inf
    solution = cm.solve(problem)
    assert solution.lower <= 2 <= solution.upper


@pytest.mark.parametrize(
    ("constraints", "value"),
    [
        (["x == 0.1", "y == 0.2", f"x + y == {0.1 + 0.2}"], 0.05),
        ([f"x >= {0.1 + 0.2}", "x <= 0.3"], 0.09),
        (["x == 0.1", "y == 3", f"x*y == {0.1 * 3}"], 9.01),
        (["x + y == 3.1", "y == 3", f"x*y >= {0.1 * 3}"], 9.01),
    ],
)
@pytest.mark.parametrize("maximize", [False, True])
def test_data_that_disagree_in_their_last_digits(constraints, value, maximize):
    sign = -1 if maximize else 1
    solution = cm.solve(cm.PolynomialProblem(f"{sign}*(x^2 + y^2)", constraints, maximize=maximize))
    assert (solution.status, solution.proved) == ("optimal", False)
    assert solution.value == pytest.approx(sign * value)
    assert f"the {'lower' if maximize else 'upper'} end" in solution.caveats[0]
    assert "e-17" in solution.caveats[0]


@pytest.mark.parametrize(
    ("objective", "constraints", "minimum"),
    [
        ("x", ["((x - 1/3)^2 + 1e-34)*(x - 3) >= 0"], 3),
        ("-x - y", ["x^2 == x", "y^2 == y", "0.1*x + 0.2*y <= 0.29999999999999999"], -1),
        ("x", ["(x^2 - 2)^2*(x - 5) >= 1e-40"], 5),
    ],
)
def test_a_nearly_feasible_point_does_not_stand_in_for_exact_ones(objective, constraints, minimum):
    solution = solve(objective, *constraints)
    assert solution.proved and solution.lower <= minimum <= solution.upper


def test_a_contradiction_in_the_last_digits_does_not_make_every_point_optimal():
    """The exact problem is empty, so a tree proves any bound for it. The moved one is not."""
    constraints = ["x <= 0.3", "x >= 0.300000000000001", "-2 <= y <= 2"]
    problem = cm.PolynomialProblem("y^4 - 2*y^2 + x*y", constraints)
    tree = {"tree_nodes": [[1, 0, 0, 1], [0, 0, 0, 0]], "tree_ceiling": [4.3]}
    checked = cm.certify(problem, {"x": [0.3, 2]}, tree)
    assert checked.lower < -1.3 < 8.5 < checked.upper < 8.7
    solution = cm.solve(problem)
    assert (solution.status, solution.proved) == ("optimal", False)
    assert solution.value == pytest.approx(-1.30542848)


def test_the_search_does_not_stop_at_a_bound_that_the_moved_problem_lacks():
    """Each term is ≥ 0 as typed, but z·x has no bound once x may be below 0."""
    constraints = ["x + 1 >= 1", "x + 1 <= 1 - 1e-15", "z >= 0", "w >= 0"]
    solution = solve("1 + z*x + z*w", *constraints, time_limit=0.3)
    assert solution.x[1] < 0 and solution.lower == -np.inf
    assert all(attempt.gap > solution.tol for attempt in solution.attempts)


@pytest.mark.parametrize(
    "constraints",
    [
        ["0.1*j + 0.2*k == 0.30000000000000004", "0 <= j <= 3", "0 <= k <= 3"],
        ["0.1*j + 0.2*k == 0.30000000000000004", "1 <= j <= 3", "1 <= k <= 3"],
        ["j >= 1.000000000000001", "j*k <= 5", "j + k == 6", "j <= 3"],
    ],
)
def test_rounding_an_integer_does_not_magnify_the_last_digits(constraints):
    problem = cm.PolynomialProblem("j*k", constraints, integer="j k")
    assert problem.check_ray({}, {"tree_nodes": np.zeros((1, 1))}) is None
    assert not any(problem.check_ray({}, {"variable": i}) for i in range(2))
    assert cm.certify(problem, {"x": [9, 9]}).status == "bracketed"


@pytest.mark.parametrize(
    ("constraints", "value", "move"),
    [
        (["(x - 1)^2 <= -1e-17"], 1, "1.0e-17"),
        ([f"x^2 - 0.2*x + {0.1**2} == 0"], 0.1, "2.0e-18"),
        (["(x - 1)^2 + (x*y - 2)^2 <= -1e-17"], 1, "1.0e-17"),
        (["x^2 + y^2 <= 1", "3*x + 4*y >= 5.000000000000001"], 0.6, "e-16"),
        ([f"(x - 0.7)^2 + y^2 <= {0.7**2}", "x <= 0"], 0, "e-17"),
    ],
)
def test_curved_constraints_that_just_miss_are_moved(constraints, value, move):
    solution = solve("x", *constraints)
    for answer in solution, cm.certify(solution.problem, solution):
        assert (answer.status, answer.proved) == ("optimal", False)
        assert answer.value == pytest.approx(value) and move in answer.caveats[0]
    assert cm.certify(solution.problem, {"x": solution.x + 1e-5}).upper == np.inf


@pytest.mark.parametrize(
    "constraints",
    [
        ["x + y == 1", "x + y == 1 + 1e-13"],
        ["0.7*x + y <= 1", "y + 0.123456789*z >= 1", "0.7*x - 0.123456789*z >= 1e-12"],
        ["(x - 1)^2 + (x*y - 2)^2 <= -1e-11"],
    ],
)
def test_a_contradiction_that_no_solver_sees_is_infeasible(constraints, tmp_path):
    solution = solve("x^2 + y^2", *constraints)
    assert (solution.status, solution.proved) == ("infeasible", True)
    solution.save(path := tmp_path / "empty.cvx")
    assert cm.load(path).status == "infeasible"
    identity = solution.sos()
    assert identity.exact and identity.polynomial < 0 and identity.residual() == 0
    assert all(square.weight > 0 for square in identity.squares)


CROSSED = ["x <= 0.3", "x >= 0.30000000000000004"]


@pytest.mark.parametrize(
    ("constraints", "inside", "outside"),
    [
        ([*CROSSED, "y^4 <= 0"], [0.3, 0], [0.3, -3e-4]),
        ([*CROSSED, "y^2*((y - 5)^2 + 1e-16) <= 0"], [0.3, 0], [0.3, 5]),
        (["(x - 1)^2 <= -1e-17", "(y - 100)^6 <= 0"], [1, 100], [1, 99.996]),
        (["(x - 1)^2 <= -1e-17", "(y - 1)^2 <= 0"], [1, 1], [1, 1 - 1e-8]),
        (["(x - 1)^2 <= -1e-17", "(y - 2)^2 <= -1e-16"], [1, 2], [1, 2.001]),
    ],
)
def test_only_the_constraints_of_a_contradiction_are_moved(constraints, inside, outside):
    problem = cm.PolynomialProblem("y", constraints)
    checked = cm.certify(problem, {"x": inside})
    assert checked.upper == pytest.approx(inside[1]) and not checked.proved
    assert cm.certify(problem, {"x": outside}).upper == np.inf


@pytest.mark.parametrize(
    ("constraints", "weights"),
    [
        (["x + y == 1", "x + y == 1 + 1e-15"], [-1, 1]),
        (["x + y == 1", "x + (1 + 1e-30)*y == 1 + 1e-12"], [-1, 1]),
        (["(x - 1)^2 + y^2 <= 1", "(x + 1)^2 + y^2 <= 0.999999999999999"], [1, 1]),
        (["x >= 1", "x >= 0"], [1, -1]),
        (["x^2 - y^2 <= -1"], [1]),
        (["(x^2 - 2)^2 - (x*y)^2 <= -1"], [1]),
        (["(x^2 - 2)^2 >= -1"], [1]),
        (["x >= 1", "x <= 0"], [0, 0]),
        (["x >= 1", "x <= 0"], [1, np.nan]),
    ],
)
def test_a_combination_refutes_only_what_is_empty_beyond_its_last_digits(constraints, weights):
    problem = cm.PolynomialProblem("x", constraints)
    assert problem.check_ray({}, {"combination": np.array(weights, float)}) is None


@pytest.mark.parametrize("offset", ["0", "1e3", "1e9"])
@pytest.mark.parametrize("constraints", [["U^2 <= -1"], ["U^4 + y^4 <= 1", "U*y >= 2"]])
def test_a_larger_contradiction_is_infeasible_at_any_offset(constraints, offset):
    solution = solve("x", *(text.replace("U", f"(x - {offset})") for text in constraints))
    assert (solution.status, solution.proved) == ("infeasible", True)


def test_contradictions_against_a_linear_program():
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows = rng.integers(-3, 4, (6, 4))
        forms = [Polynomial.of([[0], [1], [2], [3]], row.tolist()) for row in rows]
        A, b = -rows[:, 1:], rows[:, 0]
        status = linprog(np.zeros(3), A[1:], b[1:], A[:1], b[:1], bounds=(None, None)).status
        assert is_contradictory(forms[1:], forms[:1]) == (status == 2)


@pytest.mark.parametrize(
    "constraints",
    [
        ["(x - 1e8)^2 + 1 <= 0", "y <= 1e20"],
        ["-1e20 <= (x - 1e8)^2 <= -1"],
        ["x <= 1", "x >= 1 + 1e-12", "y <= 1e20"],
    ],
)
def test_no_other_number_excuses_a_contradiction(constraints):
    solution = solve("x", *constraints)
    for answer in solution, cm.certify(solution.problem, solution):
        assert (answer.status, answer.proved) == ("infeasible", True)


@pytest.mark.parametrize(
    ("constraints", "value"),
    [
        (["x + 0.30000000000000004 <= 0.3", "x >= 0"], 0),
        (["x^2 - 1.4*x + y^2 <= -1e-17", "x <= 0"], 0),
        (["0.9*x + 0.3*y == x", "0.1*x + 0.7000000000000001*y == y", "x + y == 1"], 0.75),
    ],
)
def test_a_constant_near_zero_has_the_last_digits_of_what_cancelled(constraints, value):
    solution = solve("x", *constraints)
    assert solution.status != "infeasible" and not solution.proved
    assert solution.upper == pytest.approx(value, abs=1e-13)


@pytest.mark.parametrize("objective", ["x", "-x"])
@pytest.mark.parametrize(
    "constraints",
    [
        ["x - y <= 0", f"x - y >= {0.1 + 0.2 - 0.3}", "0 <= x <= 1", "0 <= y <= 1"],
        ["x^2 + y^2 == 1", "y == 0", f"y == {np.sin(np.pi)}"],
    ],
)
def test_round_off_in_place_of_zero_is_moved_whatever_the_objective(objective, constraints):
    solution = solve(objective, *constraints)
    assert (solution.status, solution.proved) == ("optimal", False)


@pytest.mark.parametrize("objective", ["(x - 1)^2 + (y - 1)^2", "(x - 1)^4 + (y - 1)^4"])
def test_the_objective_does_not_set_the_scale_of_a_contradiction(objective):
    assert solve(objective, "x^2 + 1e-16 <= 0").status == "infeasible"


def test_discs_that_touch_but_for_the_rounding_of_a_radius_are_not_infeasible():
    a, b, r = 1636.9616873214543, 1269.7867137638702, 646.9800505302878
    discs = f"x^2 + y^2 <= {r}^2", f"(x - {a})^2 + (y - {b})^2 <= {np.hypot(a, b) - r}^2"
    assert solve("x", *discs, time_limit=0.4).status != "infeasible"


def test_a_far_point_does_not_reconcile_parallel_planes():
    problem = cm.PolynomialProblem("x^2", ["x + y == 1", "x + y == 2"])
    assert cm.certify(problem, {"x": [1e20, -1e20]}).upper == np.inf
    assert solve("x", "1e9 <= x <= 1e9 - 0.01").status == "infeasible"


@pytest.mark.parametrize(
    ("objective", "constraints", "x"),
    [
        ("1e7*(x - y)^2 + (x - 1)^2", [], [0.5, 0.5]),
        ("1e20*(x - y)^2 + (x - 1)^2", [], [0.5, 0.5]),
        ("1e12*(x - y)^4 + (x - 1)^4", [], [0.5, 0.5]),
        ("1e12*(y - x^2)^2 + (x - 1)^2", [], [0.5, 0.25]),
        ("(x - 1e6)^2*(x - 1e6 - 1)^2 + (x - 1e6)^2/4", ["0 <= x <= 2e6"], [1e6 + 1]),
        ("x^2 + 1e-20*x^4", [], [0.5]),
        ("1e8*(x^2 - 1)^2 + 1e8*(y^2 - 1)^2 + (x + y)^2", [], [1, 1]),
        ("1e12*(x^2 + y^2 - 1)^2 + 1e12*(x - y - 1)^2 + x^2", [], [1, 0]),
        ("1e12*(x^2 + y^2 - 1)^2 + (x + 2)^2", [], [1, 0]),
        ("1e12*(13*x^2 + 7*y^2 + 2*x + y + 3*x*y - 15)^2 + (x + 2)^2", [], [1 + 1e-7, 0]),
        ("1e24*(x^2 + y^2 - 1)^2 + (x + 2)^2", [], [1 + 1e-10, 0]),
        ("1e16*(13*x^2 + 7*y^2 + 2*x + y + 3*x*y - 15)^2 + (x + 2)^2", [], [1, 0]),
    ],
)
def test_no_penalty_or_offset_makes_a_poor_point_optimal(objective, constraints, x):
    checked = cm.certify(cm.PolynomialProblem(objective, constraints), {"x": x}, {"typed": 1})
    assert checked.lower == 0 < 0.01 < checked.upper
    assert checked.status == "bracketed"


ELLIPSE = "(13*x^2 + 7*y^2 + 2*x + y + 3*x*y - 15)"


@pytest.mark.parametrize(
    ("objective", "x"),
    [
        (f"1e4*{ELLIPSE}^2 + 1e-8*(x + 2)^2", [1, 0]),
        (f"1e-8*(1e12*{ELLIPSE}^2 + (x + 2)^2)", [1 + 1e-9, 0]),
        (f"{ELLIPSE}^2 + (2.3*x - 3.7*y - 2.3)^2 + 1e-9*(x + 2)^2", [1, 0]),
        ("1e31*(x^2 + y^2 - 10000)^2 + (x + 101)^2", [100 + 1e-14, 0]),
        ("1e40*(x^2 + y^2 - 3)^2 + (x + 3^(1/2))^2", [3**0.5, 0]),
    ],
)
def test_each_typed_term_is_held_to_its_own_scale(objective, x):
    checked = cm.certify(cm.PolynomialProblem(objective), {"x": x}, {"typed": 1})
    assert checked.lower == 0 < checked.upper
    assert checked.status == "bracketed"


@pytest.mark.parametrize("error", [0, 1e-12, 1e-9, 1e-6, 1e-4])
@pytest.mark.parametrize("unit", ["1", "1000000", "1/1000"])
@pytest.mark.parametrize(
    ("penalty", "constraints"), [(f"{ELLIPSE}^2", []), (ELLIPSE, [f"{ELLIPSE} >= 0"])]
)
def test_a_multiplied_out_penalty_does_not_hide_its_valley(penalty, constraints, unit, error):
    def in_units(text):
        return text.replace("x", f"({unit}*x)").replace("y", f"({unit}*y)")

    f = sympy.expand(sympy.sympify(in_units(f"{penalty} + (x + 2)^2/10^15")))
    problem = cm.PolynomialProblem(f, [in_units(g) for g in constraints])
    x = np.array([1 + error, 0]) / float(Fraction(unit))
    assert 0 < problem.variation.weakest(x) < 1e-13


@pytest.mark.parametrize("penalty", ["1", "10^5"])
def test_a_multiplied_out_penalty_does_not_hide_a_lower_well(penalty):
    wells = "(x + 7/10)^2*(x - 13/10)^2 + 11/7*(y + 9/10)^2*(y - 6/10)^2"
    f = sympy.expand(sympy.sympify(f"{penalty}*({wells}) + ((x + 7/10)^2 + (y + 9/10)^2)/10^9"))
    solution = solve(f)
    assert solution.status == "optimal" and solution.x == pytest.approx([-0.7, -0.9])
    checked = cm.certify(solution.problem, {"x": [-0.7, 0.6]}, solution.dual, tol=1e-3)
    assert checked.lower <= 0 < checked.upper < 1e-8 and checked.status == "bracketed"
    started = cm.solve(solution.problem, start=checked)
    assert started.status == "optimal" and started.value < 1e-20


@pytest.mark.parametrize(
    ("objective", "constraints", "low", "high"),
    [
        ("(x - 41/10)^2*(10^3*(x - 3/10)^2 + 1/10^8)", [], 4.1, 0.3),
        ("(x - 41/10)^2*(10^3*(x - 3/10)^2 + 1/10^8)", ["-1 <= x <= 9"], 4.1, 0.3),
        ("(x - 34/100)^2*(10^4*(x - 3/10)^2 + 1/10^6)", [], 0.34, 0.3),
    ],
)
def test_a_far_or_a_close_well_is_not_missed(objective, constraints, low, high, tmp_path):
    solution = solve(sympy.expand(sympy.sympify(objective)), *constraints)
    assert solution.status == "optimal" and solution.x == pytest.approx([low])
    checked = cm.certify(solution.problem, {"x": [high]}, solution.dual)
    for answer, status in (solution, "optimal"), (checked, "bracketed"):
        answer.save(path := tmp_path / f"{status}.cvx")
        assert answer.status == cm.load(path).status == status


def test_typed_squares_that_share_a_penalty_do_not_hide_a_lower_well():
    penalty = "30*(x - 4.1)*(x - 0.3)"
    f = f"({penalty} + 1e-4*(x - 4.1))^2 + ({penalty} - 1e-4*(x - 4.1))^2"
    checked = cm.certify(cm.PolynomialProblem(f), {"x": [0.3]})
    assert checked.lower == 0 < checked.upper < 1e-6 and checked.status == "bracketed"


def test_a_relaxation_is_not_optimal_in_the_higher_well():
    f = sympy.expand(sympy.sympify("(x + 7/10)^2*((x - 13/10)^2 + 1/10^10)"))
    model = cm.PolynomialProblem(f).relaxation()
    moments = model.frame.inward(np.array([1.3])) ** model.exponents[:, 0]
    checked = cm.certify(model, {"point": [1.3], "moments": moments}, cm.solve(model).dual)
    assert -1e-7 < checked.lower <= 0 < checked.upper < 1e-9 and checked.status == "bracketed"


@pytest.mark.parametrize("relation", [">= 0", "<= 1e-9"])
def test_a_constraint_on_the_objective_does_not_hide_a_lower_well(relation):
    f = sympy.expand(sympy.sympify("(13/10 - x)*(1234567891/10^9*(x - 3/10) + 1/10^10)"))
    solution = solve(f, "0.3 <= x <= 1.3", f"{f} {relation}")
    assert solution.status == "optimal" and solution.x == pytest.approx([1.3])
    checked = cm.certify(solution.problem, {"x": [0.3 + 1e-16]}, solution.dual)
    assert checked.upper >= 1e-10 and checked.status == "bracketed"


def test_wells_that_tie_are_all_optimal():
    solution = solve("1.234567891*x^4 - 2.469135782*x^2 + 1.234567891 + 0.7654321987*y^2")
    for x in (-1, 1 + 1e-5):
        assert cm.certify(solution.problem, {"x": [x, 0]}, solution.dual).status == "optimal"


@pytest.mark.parametrize("unit", ["1e-8", "1", "1e8"])
@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        ("x^4 + y^4 + 2*x^2*y^2 - 2*x^2 - 2*y^2 + 1", []),
        ("x^4 + y^4 - x^3*y - x*y^3", ["100 <= x <= 200", "100 <= y <= 200"]),
        ("x^2 + y^2 - 2", ["x*y == 1"]),
    ],
)
def test_an_optimum_of_zero_is_reached_in_any_unit(objective, constraints, unit):
    solution = solve(f"{unit}*({objective})", *constraints)
    assert (solution.status, solution.proved) == ("optimal", True)
    assert solution.lower <= 0 <= solution.upper


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("degree", "constraints"),
    [(1, ["-1 <= x <= 2", "0 <= y <= 1"]), (1, ["x^2 + y^2 + z^2 <= 1"]), (2, [])],
)
def test_a_definite_form_with_long_coefficients_is_optimal_at_zero(degree, constraints, seed):
    basis = sympy.Matrix(
        sorted(sympy.itermonomials(sympy.symbols("x y z"), degree, degree), key=str)
    )
    roots = sympy.Matrix(np.random.default_rng(seed).normal(size=(8, len(basis)))) * basis
    solution = solve(sympy.expand(roots.dot(roots)), *constraints)
    assert (solution.status, solution.proved) == ("optimal", True)
    assert solution.lower <= 0 <= solution.upper


SUM = "1.234567891*x + 0.7654321987*y"
ELLIPTIC = "1.234567891*x^2 + 0.7654321987*y^2"


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (f"{SUM} - 1", [f"{SUM} >= 1", "0 <= x <= 1", "0 <= y <= 1"]),
        (f"1 - ({ELLIPTIC})", [f"{ELLIPTIC} <= 1"]),
        ("1.234567891*(x^2 - 2*x*y + y^2) + 0.7654321987*(y^2 - 2*y*z + z^2)", ["1 <= y <= 2"]),
        (f"(({SUM} - z)^2 - 0.3141592653)^2 + (({ELLIPTIC})*w - z - 0.2718281828)^2", []),
    ],
)
def test_a_level_valley_with_long_coefficients_is_optimal_at_zero(objective, constraints):
    solution = solve(objective, *constraints)
    assert (solution.status, solution.proved) == ("optimal", True)
    assert solution.lower <= 0 <= solution.upper


@pytest.mark.parametrize("unit", ["1e-14", "1", "1e14"])
def test_a_contradiction_is_infeasible_in_any_unit(unit):
    assert solve("x", f"x^2 + y^2 <= {unit}", f"x*y >= 0.51*{unit}").status == "infeasible"


def test_only_forms_on_a_cone_have_their_bound_raised():
    form = "x^4 + y^4 - 3*x^2*y^2"
    assert solve(f"{form} + 2", "x*y >= 2*y^2", "y^2 >= 0").lower == 2
    assert solve(form, "x^2 + y^2 <= 2").lower <= -1
    assert solve(f"{form} + 2").status == "unbounded"
    assert cm.certify(cm.PolynomialProblem(form), {"x": [0, 0]}).lower == -np.inf


def test_a_concave_penalty_does_not_make_a_poor_corner_optimal():
    box = ["0 <= x <= 1", "0 <= y <= 1"]
    problem = cm.PolynomialProblem("1e8*x*(1 - x) + 1e8*y*(1 - y) + (x + y - 2)^2", box)
    checked = cm.certify(problem, {"x": [0, 0]}, cm.solve(problem, time_limit=2).dual)
    assert -100 < checked.lower <= 0 and checked.upper == 4 and checked.status == "bracketed"


def test_a_large_integer_is_measured_by_single_steps():
    problem = cm.PolynomialProblem("(k - 1e9 + k*x^2)/1e8", ["1e9 <= k <= 2e9"], integer="k")
    solution = cm.solve(problem)
    assert solution.lower <= 0 == solution.upper
    assert cm.certify(problem, {"x": [1e9 + 50, 0]}, solution.dual).status == "bracketed"


@pytest.mark.parametrize("penalty", ["1e7", "1e10"])
def test_a_stiff_quadratic_is_solved(penalty):
    solution = solve(f"{penalty}*(x - y)^2 + (x - 1)^2")
    assert (solution.status, solution.value) == ("optimal", 0)


def test_an_exact_fit_is_optimal():
    t = np.linspace(0, 1, 6).tolist()
    solution = solve("+".join(f"(a + b*{v!r} - 1/7 - {v!r}/3)^2" for v in t))
    assert solution.status == "optimal"
    assert solution.lower == 0 < solution.upper < 1e-30


@pytest.mark.parametrize("offset", [0, 3, 10**9])
def test_whole_values_must_meet(offset):
    objective = f"1e8*(a + b + c - 1)^2 - 3*a - b - 2*c + {offset}"
    solution = solve(objective, *(f"{v}^2 == {v}" for v in "abc"))
    assert (solution.status, solution.lower, solution.upper) == ("optimal", offset - 3, offset - 3)
    assert cm.certify(solution.problem, {"x": [0, 0, 1]}, solution.dual).status == "bracketed"


def test_a_bound_is_rounded_to_the_values_that_the_objective_takes():
    pairs = itertools.combinations("abc", 2)
    problem = cm.PolynomialProblem(
        "+".join(f"{u}*{v}/10" for u, v in pairs), [f"{v}^2 == 1" for v in "abc"]
    )
    solution = cm.solve(problem)
    assert (solution.status, solution.order) == ("optimal", 1)
    assert solution.lower <= Fraction(-1, 10) <= solution.upper


def test_without_a_relaxation_each_term_is_bounded():
    problem = cm.PolynomialProblem("2 + x*y + z^2 - w", ["x >= 0", "y >= 1", "w <= 3", "w >= -3"])
    assert cm.certify(problem, {"x": [0, 0, 1, 0]}).lower == pytest.approx(-1)
    assert (
        cm.certify(problem.replace(objective="x*z + y + w"), {"x": [0, 0, 1, 0]}).lower == -np.inf
    )


def test_a_nearly_feasible_point_does_not_hide_a_feasible_one():
    solution = solve("x + y", "x^2 == 2", "y^2 == 2", "x + y >= 1e-20")
    assert solution.proved
    assert solution.lower <= 8**0.5 == pytest.approx(solution.upper)


@pytest.mark.parametrize(
    ("objective", "constraints", "minimum"),
    [("x - y", ["x - y >= -1000", "x >= 1e20"], -1000), ("(x - 1e17 - 1/2)^2 - 1/8", [], -1 / 8)],
)
def test_the_spacing_of_floats_far_out_does_not_close_a_gap(objective, constraints, minimum):
    solution = solve(objective, *constraints)
    assert solution.lower <= minimum < 0 <= solution.upper
    assert solution.status == "bracketed"


@pytest.mark.parametrize("end", ["5e-324", "1e-330"])
def test_a_box_narrower_than_the_least_float(end):
    solution = solve("-x", f"0 <= x <= {end}")
    assert solution.lower <= -Fraction(end) <= solution.upper <= 0


@pytest.mark.parametrize("unit", ["1", "1e-12", "1e-160"])
def test_no_unit_lets_a_penalty_hide_a_two_valued_objective(unit):
    objective = f"{unit}*(1e10*((a + b + c - 1)^2 - a^2 + a - b^2 + b - c^2 + c) + a/3 + b/7)"
    problem = cm.PolynomialProblem(objective, [f"{v}^2 == {v}" for v in "abc"])
    dual = cm.solve(problem).dual
    checked = cm.certify(problem, {"x": [1, 0, 0]}, dual, tol=1e-3)
    assert checked.lower <= 0 < checked.upper
    assert checked.status == "bracketed"


@pytest.mark.parametrize("other", ["x <= 0", "(x + 1e-8)^2 + y^2 <= 1e-18"])
def test_small_units_hide_no_contradiction(other):
    found = cm.solve(cm.PolynomialProblem("x", ["(x - 1e-8)^2 + y^2 <= 1e-18", other]))
    assert found.status == "infeasible" and found.proved


@pytest.mark.parametrize("integer", [None, "x"])
def test_an_integer_is_allowed_the_last_digits_that_a_real_variable_is(integer):
    constraints = ["x + 1000.3 <= 1003.2999999999998", "x >= 3"]
    solution = cm.solve(cm.PolynomialProblem("x", constraints, integer=integer))
    assert (solution.status, solution.proved) == ("optimal", False)
    assert solution.value == pytest.approx(3)
