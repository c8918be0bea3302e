"""Branch and bound, integer variables and roots of numbers."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import sympy

import cvxmodels as cm
from cvxmodels.core.job import Job
from cvxmodels.polynomial.certificate.lifting import Lifting
from cvxmodels.polynomial.certificate.region import TREE, Box, tree_bound
from cvxmodels.polynomial.search.branching import Branching
from cvxmodels.polynomial.search.incumbent import LocalSearch
from tests.oracle.polynomial import Poly, univariate_minimum

POOLING = (
    "6*a + 16*b + 10*(c + d) - 9*(x + c) - 15*(y + d)",
    ["a + b == x + y", "p*(x + y) == 3*a + b", "p*x + 2*c <= 2.5*(x + c)", "x + c <= 100"]
    + ["p*y + 2*d <= 1.5*(y + d)", "y + d <= 200", "1 <= p <= 3"]
    + [f"{name} >= 0" for name in "abcdxy"],
)


def random_polynomial(rng, n, terms=6):
    rows = (tuple(sorted(filter(None, row))) for row in rng.integers(0, n + 1, (terms, 3)).tolist())
    return Poly({row: Fraction(int(rng.integers(1, 30) * rng.choice([-1, 1])), 10) for row in rows})


def grown(problem, work=2e10):
    """The tree alone, with no first point."""
    branching = Branching(
        LocalSearch(problem.program, problem.frame, Job()), problem.variation, work
    )
    with np.errstate(all="ignore"):
        branching.grow(work)
    return branching


@pytest.mark.parametrize("seed", range(16))
def test_integer_problems_against_enumeration(seed):
    rng, names = np.random.default_rng(seed), ["x1", "x2", "x3"]
    f, g, sense = random_polynomial(rng, 3), random_polynomial(rng, 3) - 2, (-1) ** seed
    line = seed % 3 == 0
    constraints = [f"{g} >= 0", *(f"-3.5 <= {x} <= 4.2" for x in names)]
    constraints += ["2*x1 - 3*x2 == x3"] * line
    grid = itertools.product(range(-3, 5), repeat=3)
    points = [p for p in grid if g(*p) >= 0 and (not line or 2 * p[0] - 3 * p[1] == p[2])]
    problem = cm.PolynomialProblem(str(sense * f), constraints, names, sense < 0, names)
    solution = cm.solve(problem)
    assert solution.proved
    assert solution.status == ("optimal" if points else "infeasible")
    if points:
        assert solution.lower <= sense * min(f(*p) for p in points) <= solution.upper
        assert tuple(solution.x) in points
        assert cm.certify(problem, solution).status == "optimal"


@pytest.mark.parametrize("seed", range(6))
def test_the_tree_alone_closes_on_an_exact_minimum(seed):
    rng = np.random.default_rng(seed)
    f = Poly({(1,) * k: Fraction(int(c), 7) for k, c in enumerate(rng.integers(1, 9, 7) - 4.5)})
    sides = [Poly({(1,): 1, (): Fraction(17, 10)}), Poly({(1,): -1, (): Fraction(13, 10)})]
    least, most = univariate_minimum(f + 20, sides)
    branching = grown(cm.PolynomialProblem(str(f + 20), [f"{g} >= 0" for g in sides]))
    assert least - abs(least) / 10**6 <= branching.lower <= most
    assert tree_bound(branching.program, branching.dual()) >= branching.lower


@pytest.mark.parametrize("exponents", [range(-2, 3), (-320, -160, -105, 0, 17, 100)])
@pytest.mark.parametrize("seed", range(20))
def test_no_witness_or_branch_loses_a_feasible_point(seed, exponents):
    """Random multipliers and splits, followed towards a point that meets constraints exactly."""
    rng, names = np.random.default_rng(seed), ["x1", "x2", "x3"]
    x = [
        Fraction(int(k), 3) * Fraction(10) ** int(rng.choice(exponents))
        for k in rng.integers(-4, 5, 3)
    ]
    f, g, h = (random_polynomial(rng, 3) for _ in range(3))
    constraints = [f"{g - g(*x)} >= 0", f"{h - h(*x)} == 0"]
    constraints += [f"{n} >= {v - int(rng.integers(2))}" for n, v in zip(names, x, strict=True)]
    constraints += [
        f"{n} <= {v + 1}" for n, v in zip(names[seed % 3 :], x[seed % 3 :], strict=True)
    ]
    lifting = Lifting(cm.PolynomialProblem(str(f), constraints, names).program)
    values = [1, *x, (f(*x) - lifting.offset) / lifting.unit]
    w = [math.prod(values[i] for i in m) for m in lifting.monomials]
    box = Box.around(lifting)
    for _ in range(12):
        count, k = box.forms.owners[-1] + 1, int(rng.integers(1, len(w)))
        a, b = lifting.factors[rng.integers(len(lifting.factors)), 1:]
        rows = [[0, rng.integers(count), 0, rng.random()], [0, count - 1 - k, 0, 1e-9]]
        rows += [[1, count - len(w) + a, count - 2 * len(w) + b, rng.random()]]
        branch = {"tightening": np.array(rows), "split": np.array([[k, float(w[k])]])}
        holding = [
            part
            for part in box.split(branch)[0]
            if all(low <= v <= high for v, (low, high) in zip(w, part.ends.T.tolist(), strict=True))
        ]
        box = holding[rng.integers(len(holding))]
        assert -box.bound({}) <= f(*x)


@pytest.mark.parametrize(
    ("arguments", "minimum"),
    [
        (POOLING, -400),
        (("(x - 1)^2 + (y - 2)^2 + x*y", ["x*y == 0", "0 <= x <= 5", "0 <= y <= 5"]), 1),
    ],
)
def test_forged_trees_prove_nothing_false(arguments, minimum):
    problem, rng = cm.PolynomialProblem(*arguments), np.random.default_rng(0)
    dual = grown(problem).dual()
    assert minimum - 1e-3 < tree_bound(problem.program, dual) <= minimum
    wild = [0, -1, 1, 0.5, 1e300, -1e300, 1e-320, np.nan, np.inf, -np.inf]
    for name in list(dual) * 12:
        forged = dual[name].astype(float)
        spots = rng.integers(forged.size, size=rng.integers(1, 4))
        old = forged.flat[spots]
        forged.flat[spots] = [rng.choice(wild), -old, old + 1, old - 1, old * 9][rng.integers(5)]
        assert problem.prove_again({}, dual | {name: forged}, 1e-6, ray=True).lower <= minimum
    lower = problem.replace(objective=f"{arguments[0]} - 1 - x")
    assert lower.certificate({}, dual).lower <= minimum - 1


def test_further_columns_are_saved_with_the_tree_and_prove_nothing_false(tmp_path):
    """A stream f is split in three. Only the third part's product with the quality q is missing."""
    rows = ["f == a + b + c", "q*f == 3 + q*a/2", "q*b <= 1", "q*a >= 0.5", "0.1 <= q <= 1"]
    problem = cm.PolynomialProblem("c + q*b - f/3", rows + [f"0 <= {v} <= 9" for v in "abcf"])
    solution = cm.solve(problem)
    assert (solution.status, solution.solver) == ("optimal", "branch-and-bound")
    assert solution.dual["tree_cliques"].tolist() == [[5, 3]]
    solution.save(tmp_path / "split.cvx")
    assert cm.load(tmp_path / "split.cvx").status == "optimal"
    for forged in ([[1, 2]], [[0, 0]], [[5, 9]], [[0.5, 1]], [5, 3], [[]], [[1, 2, 3]] * 2):
        dual = {**solution.dual, "tree_cliques": np.array(forged)}
        assert problem.certificate({}, dual).lower <= solution.upper


def test_the_tree_goes_first_and_twin_minimizers_are_still_found():
    rows = ["a + b + c + d == 1", *(f"{v} >= 0" for v in "abcd")]
    solution = cm.solve(cm.PolynomialProblem("a^2 + b^2 + c^2 + d^2", rows, maximize=True))
    assert [attempt.solver for attempt in solution.attempts] == ["branch-and-bound"]
    np.testing.assert_allclose(solution.minimizers, np.eye(4)[::-1], atol=1e-9)
    rows = ["a + 2*b + 3*c + 5*d <= 3", *(f"{v}^2 == {v}" for v in "abcd")]
    packed = cm.solve(cm.PolynomialProblem("a + 2*b + 3*c + a*d", rows, maximize=True))
    assert packed.minimizers.tolist() == [[0, 0, 1, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize("integer", [False, True])
def test_moment_bounds_at_the_nodes_against_enumeration(integer):
    """The objective is linear in each variable, so a corner attains the minimum."""
    rng, names = np.random.default_rng(3), [f"x{i}" for i in range(15)]
    terms = (f"{rng.integers(1, 99) / 7:.3f}*{a}*{b}" for a, b in itertools.combinations(names, 2))
    sides = [f"-1 <= {x} <= {2 - k % 2}" for k, x in enumerate(names)]
    problem = cm.PolynomialProblem("+".join(terms), sides, integer=names[: 5 * integer])
    corners = itertools.product(*((-1, 2 - k % 2) for k in range(15)))
    least = problem.evaluate(np.array(list(corners))).min()
    branching = grown(problem)
    assert branching.moments
    assert branching.tree.nodes > 1
    assert least - 1e-6 * abs(least) <= branching.lower <= least + 1e-12
    assert branching.lower <= problem.certificate({}, branching.dual()).lower <= least + 1e-12


def test_a_bound_beyond_the_floats_is_not_split():
    assert cm.solve(cm.PolynomialProblem("k", ["k >= 1e400"], integer="k")).status == "bracketed"


def test_only_a_square_may_use_a_free_form_and_only_a_zero_product_is_split():
    box = Box.around(Lifting(cm.PolynomialProblem("x*y", ["1 <= x <= 2", "1 <= y <= 2"]).program))
    free, negative = box.forms.owners[-1] + 1, np.array([[0, 0, -1.0]])
    assert not box.tightened(np.array([[0, free, 0, 1.0]]), negative).empty
    assert not box.tightened(np.array([[0, 0, 0, -1.0]]), None).empty
    assert box.split({"zero": np.array([4.0])}) == ((), math.inf)


def test_a_saved_tree_is_replayed_with_no_solver(tmp_path, monkeypatch):
    problem = cm.PolynomialProblem(
        "(a - 8)^2 + (b - 2)^2", ["b >= 0.1*a^2", "a/3 + b <= 4.5", "a >= 0"], integer="a b"
    )
    solution = cm.solve(problem)
    assert (solution.lower, solution.upper, solution.solver) == (16, 16, "branch-and-bound")
    assert solution.dual.keys() <= TREE.shapes.keys()
    assert solution.sos().bound < 16
    solution.save(tmp_path / "tree.cvx")
    monkeypatch.delattr("highspy.Highs")
    loaded = cm.load(tmp_path / "tree.cvx")
    assert (loaded.status, loaded.lower, loaded.problem.integer) == ("optimal", 16, ("a", "b"))
    assert cm.certify(problem, {"x": [4.5, 2.5]}).upper == math.inf
    assert cm.certify(problem.replace(integer=None), {"x": [4.5, 2.5]}).upper == 12.5


@pytest.mark.parametrize(
    ("objective", "constraints", "integer", "minimum"),
    [
        ("(k - 0.4)^2 + (x - k)^2", [], "k", Fraction(4, 25)),
        ("(i - 2.4)^2 + (j + 7.7)^2 + i*j/100", [], "i j", Fraction(9, 100)),
        ("x + k", ["x^2 + k^2 == 7"], "k", -2 - sympy.sqrt(3)),
        ("i + j", ["i*j == 91", "i >= 2", "j >= 2"], "i j", 20),
        (
            "-i - j",
            ["0.1*i + 0.2*j <= 0.29999999999999999", "0 <= i <= 1", "0 <= j <= 1"],
            "i j",
            -1,
        ),
        ("1e8*(i + j - 5)^2 + i*j - 3*i", ["0 <= i <= 9", "0 <= j <= 9"], "i j", -15),
    ],
)
def test_integer_variables(objective, constraints, integer, minimum):
    solution = cm.solve(cm.PolynomialProblem(objective, constraints, integer=integer))
    assert (solution.status, solution.proved) == ("optimal", True)
    assert sympy.Rational(solution.lower) <= minimum <= sympy.Rational(solution.upper)


def test_integer_verdicts():
    for constraints in (["0.2 <= k <= 0.8"], ["k^2 == 2"], ["k^3 - k == 1", "k^2 <= 99"]):
        assert cm.solve(cm.PolynomialProblem("k", constraints, integer="k")).status == "infeasible"
    problem = cm.PolynomialProblem("-x", ["2*k == 1"], ["k", "x"], integer="k")
    ray = {"start": [0.5, 0], "direction": [0, 1], "powers": [1, 1]}
    assert problem.check_ray(ray, {}) is None
    assert problem.replace(integer=None).check_ray(ray, {})
    assert cm.solve(cm.PolynomialProblem("k^3", integer="k")).status == "unbounded"


def test_integers_are_named_or_assumed():
    k = sympy.Symbol("k", integer=True, nonnegative=True)
    assert cm.solve(cm.PolynomialProblem((3 * k - 5) ** 2)).x == [2]
    with pytest.raises(cm.InvalidInput, match="integer names 'j'"):
        cm.PolynomialProblem("k^2", integer=["j"])


x, y = sympy.symbols("x y")
ROOT = sympy.sqrt(2)


@pytest.mark.parametrize(
    ("objective", "constraints", "minimum"),
    [
        (x**4 - ROOT * x**2, [], -sympy.Rational(1, 2)),
        (ROOT * x**4 - x**2, [], -ROOT / 8),
        (x + y, [sympy.Eq(x**2 + y**2, 3 * ROOT)], -sympy.sqrt(6 * ROOT)),
        (
            x / sympy.sqrt(3) + sympy.cbrt(5) * y,
            [x >= ROOT, y >= 1],
            ROOT / 3**sympy.S.Half + sympy.cbrt(5),
        ),
        ("x^2 - 2^(3/2)*x", [], -2),
    ],
)
def test_roots_of_numbers_are_exact_coefficients(objective, constraints, minimum, tmp_path):
    solution = cm.solve(cm.PolynomialProblem(objective, constraints))
    assert (solution.status, solution.proved) == ("optimal", True)
    assert sympy.Rational(solution.lower) <= minimum <= sympy.Rational(solution.upper)
    assert set(solution.variables) <= {"x", "y"}
    assert solution.problem.evaluate(solution.x) == pytest.approx(float(minimum))
    solution.save(tmp_path / "root.cvx")
    assert cm.load(tmp_path / "root.cvx").status == "optimal"


def test_dependent_equalities_are_not_offered_as_a_ray():
    """A transport problem's equalities are dependent, but they do not contradict each other."""
    rows = ["a + b == 3", "c + d == 4", "a + c == 2", "b + d == 5", *(f"{v} >= 0" for v in "abcd")]
    solution = cm.solve(cm.PolynomialProblem("a*d - b^2 - c^2", rows))
    assert solution.lower <= -13 <= solution.upper
    assert not any("no optimum" in attempt.outcome for attempt in solution.attempts)


def test_points_on_a_grid_of_roots_and_a_stiff_quadratic():
    grid = ["*".join(f"({v} - {k})" for k in range(13)) + " == 0" for v in "ab"]
    constraints = ["b >= 0.1*a^2", "a/3 + b <= 4.5", *grid]
    solution = cm.solve(cm.PolynomialProblem("(a - 8)^2 + (b - 2)^2", constraints))
    assert solution.lower == solution.upper == 16
    assert cm.solve(cm.PolynomialProblem("1e7*(x - y)^2 + (x - 1)^2")).value < 1e-6


@pytest.mark.parametrize(
    ("objective", "constraints", "points"),
    [
        ("2*a - 3*a^2 - b^2 + c*d + 2*c + 3*d", ["a + b <= 1"], [[0, 1, 0, 0], [1, 0, 0, 0]]),
        (
            "(a - 1)^2 + (2*b - 1)^2 + (3*c - 1)^2 + (4*d - 2)^2",
            ["a*b == 0"],
            [[0, 1 / 2, 1 / 3, 1 / 2], [1, 0, 1 / 3, 1 / 2]],
        ),
        (
            "(a + 3*b - 1)^2 + (5*c - 1)^2 + (7*d - 1)^2",
            ["a*b == 0"],
            [[0, 1 / 3, 1 / 5, 1 / 7], [1, 0, 1 / 5, 1 / 7]],
        ),
    ],
)
def test_every_minimizer_is_listed_after_branching(objective, constraints, points, tmp_path):
    box = [f"0 <= {v} <= 1" for v in "abcd"]
    solution = cm.solve(cm.PolynomialProblem(objective, constraints + box))
    solution.save(tmp_path / "tree.cvx")
    assert solution.order is None and "may be others" in str(solution)
    for found in (solution, cm.load(tmp_path / "tree.cvx")):
        np.testing.assert_allclose(found.minimizers, points, atol=1e-6)
        assert "2 minimizers" in str(found) and "others" not in str(found)


@pytest.mark.parametrize(
    ("objective", "constraints", "minimum"),
    [
        ("x + y", ["x*y >= 1", "x >= 0"], 2),
        ("x*y", ["x >= 0", "y >= 0"], 0),
        ("x*y*z + x + y", ["x >= 1", "y >= 1", "z >= 1"], 3),
    ],
)
@pytest.mark.parametrize("solver", [None, "moment-ipm"])
def test_an_identity_that_needs_products_of_constraints(objective, constraints, minimum, solver):
    solution = cm.solve(cm.PolynomialProblem(objective, constraints), solver=solver)
    assert (solution.status, solution.proved) == ("optimal", True)
    assert cm.certify(solution.problem, solution).status == "optimal"
    assert float(solution.sos().bound) == pytest.approx(minimum, abs=1e-5)


@pytest.mark.parametrize("number", ["pi", "1/(1 + sqrt(2))", "sqrt(1 + sqrt(2))"])
def test_other_constants_are_refused_with_a_remedy_that_works(number):
    number, x = sympy.sympify(number), sympy.Symbol("x")
    with pytest.raises(cm.InvalidInput, match=r"not a fraction or a root of one.*evalf"):
        cm.PolynomialProblem(x**2 - 2 * number * x)
    rounded = cm.solve(cm.PolynomialProblem((x**2 - 2 * number * x).evalf(30)))
    assert rounded.x == pytest.approx([float(number)])
