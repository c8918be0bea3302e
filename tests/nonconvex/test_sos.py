"""Sum-of-squares programs, against values that are known in closed form."""

import cvxpy as cp
import numpy as np
import pytest
import sympy

import cvxmodels as cm
from cvxmodels import sos

x, y = sympy.symbols("x y")
MOTZKIN = "x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1"


def solved(objective, constraints):
    return cm.solve(cp.Problem(objective, constraints))


@pytest.mark.parametrize(
    ("f", "on", "options", "least"),
    [
        ("x^4 - 3*x^2", (), {}, -2.25),
        (x**4 - 3 * x**2, ["1 - x^2 >= 0"], {}, -2),
        ("x/3 + y/3", [sympy.Eq(x**2 + y**2, 2)], {}, -2 / 3),
        ("x*y + y*z + z*x + x^2", ["x^2 == 1", "y^2 == 1", "z^2 == 1"], {"order": 2}, 0),
        ("x", "0.1 <= x <= 2", {}, 0.1),
        ("x", [sos.polynomial("1/4 - x^2")], {}, -0.5),
        ("7", (), {}, 7),
        ("+".join(f"x{i}^4 - 2*x{i}^2" for i in range(20)), (), {}, -20),
        ("x^4 + y^4 - 4*x*y", (), {"sparsity": "term"}, -2),
    ],
)
def test_the_greatest_lower_bound(f, on, options, least):
    gamma = cp.Variable()
    found = solved(
        cp.Maximize(gamma + 100), sos.nonnegative(sos.polynomial(f) - gamma, on, **options)
    )
    assert found.status == "optimal" and found.proved
    assert found.lower - 1e-13 <= least + 100 <= found.upper + 1e-13


@pytest.mark.parametrize("p", [MOTZKIN, "x", "-1"])
def test_what_is_no_sum_of_squares_is_infeasible(p):
    assert solved(cp.Minimize(0), sos.nonnegative(p)).status == "infeasible"


def test_arithmetic_agrees_with_sympy():
    a, price = cp.Variable(), cp.Parameter(value=3.0)
    a.value = 2.0
    p = (sos.polynomial("x + y") ** 2 * a * price - 1 + np.float64(0.5) * sos.polynomial(x)) / 4
    expected = (6 * (x + y) ** 2 - 1 + x / 2) / 4
    assert sympy.expand(p.at() - expected) == 0 == sympy.expand(p.diff("x", 2).at() - 3)
    assert p(x=[1, 2], y=3).value == pytest.approx(
        [float(expected.subs({x: k, y: 3})) for k in (1, 2)]
    )
    assert p.coefficients["x*y"].value == 3 and p.diff("z").at() == 0
    assert sos.polynomial(str(sos.polynomial("-x/3 - x*y^2 + 2"))).at() == 2 - x / 3 - x * y**2


def test_a_cvxpy_scalar_may_stand_on_the_left():
    gamma, f = cp.Variable(), sos.polynomial("2*x - x^2")
    assert solved(cp.Minimize(gamma), sos.nonnegative(gamma - f)).value == pytest.approx(1)
    assert solved(cp.Maximize(gamma), sos.nonnegative(1 - gamma * f)).value == pytest.approx(1)


def test_a_lyapunov_function():
    V, size = sos.unknown(["x", "y"], degree=4, least_degree=2), sos.polynomial("x^2 + y^2")
    change = V.diff("x") * "-x + y - x^3" + V.diff("y") * "-x - y^3"
    found = solved(cp.Minimize(0), sos.nonnegative(V - size) + sos.nonnegative(-change))
    assert found.status == "optimal" and found.proved
    points = np.random.default_rng(0).standard_normal((2, 200))
    assert (sympy.lambdify((x, y), V.at(found))(*points) >= (points**2).sum(axis=0) - 1e-9).all()
    assert (sympy.lambdify((x, y), change.at(found))(*points) <= 1e-9).all()


def test_a_region_of_attraction():
    V, rho = sos.polynomial("1.5*x^2 - x*y + y^2"), cp.Variable()
    change = V.diff("x") * "-y" + V.diff("y") * "x + (x^2 - 1)*y"
    outside = sos.nonnegative((V - rho) * "x^2 + y^2", [f"{change} == 0"], order=3)
    found = solved(cp.Maximize(rho), outside)
    # Along the direction (c, s), the rate of change is r²(r²c²s(2s - c) - 1).
    c, s = np.cos(angles := np.linspace(0, np.pi, 100_001)), np.sin(angles)
    best = 1 / (c**2 * s * (2 * s - c) / (1.5 * c**2 - c * s + s**2)).max()
    assert found.proved and found.value == pytest.approx(best, rel=1e-6)


def test_a_monotone_fit_of_falling_data_is_their_mean():
    p, t = sos.unknown("t", 3), np.linspace(-1, 1, 9)
    found = solved(
        cp.Minimize(cp.sum_squares(p(t=t) - (2 - t))), sos.nonnegative(p.diff("t"), "t^2 <= 1")
    )
    assert found.proved and found.value == pytest.approx(t @ t, rel=1e-6)


def test_refusals():
    V = sos.unknown("x", 2)
    for wrong, message in (
        (lambda: V * V, "Both factors"),
        (lambda: V + cp.Variable(2), "scalar"),
        (lambda: V >= 0, "sos.nonnegative"),
        (lambda: cm.solve(cp.Problem(cp.Minimize(cp.Variable() - V))), "sos.nonnegative"),
        (lambda: V.at(), "no values"),
        (lambda: V(y=1), "value for x"),
        (lambda: sos.unknown("x", 1, 2), "least_degree"),
        (lambda: sos.nonnegative(V * V.diff("x", 3) + "x^4", order=1), "least order"),
    ):
        with pytest.raises(cm.InvalidInput, match=message):
            wrong()


@pytest.mark.parametrize("text", ["(x - 1)^2 - 1e-30", "(x - y)^2 - 1e-20*y^2"])
def test_a_polynomial_that_only_rounds_to_a_square_is_not_proved_to_be_one(text):
    try:
        found = cm.solve(cp.Problem(cp.Minimize(0), sos.nonnegative(text)))
    except cm.NotCertified as error:
        found = error.solution
    assert not (found.status == "optimal" and found.proved)


def test_coefficients_that_meet_where_squares_are_1_are_not_rounded():
    """The constant is 1 - 2⁻⁶⁰ there, so the polynomial is negative at z = 1."""
    constraints = sos.nonnegative("x^2 - y^2/2^60 - z", ["x^2 == 1", "y^2 == 1", "z^2 == 1"])
    try:
        found = cm.solve(cp.Problem(cp.Minimize(0), constraints))
    except cm.NotCertified as error:
        found = error.solution
    assert not (found.status == "optimal" and found.proved)


def test_an_unknown_that_cancels_where_squares_are_1_still_has_a_value():
    p = sos.polynomial("x^2 - 1") * sos.unknown("x", 0) + "2 + x"
    found = solved(cp.Minimize(0), sos.nonnegative(p, "x^2 == 1"))
    assert p.at(found).subs("x", 1) == pytest.approx(3)


@pytest.mark.parametrize("text", ["x^2 - 1e-400*x^4", "1e400*x^2"])
def test_a_coefficient_beyond_floats_is_refused(text):
    with pytest.raises(cm.InvalidInput, match="range of floats"):
        sos.nonnegative(text)


def test_the_set_is_not_rounded():
    """Rounded, it is the point 1, at which the polynomial is 0."""
    constraints = sos.nonnegative("-(y - 1)^2", on="(y - 1)^2 <= 1e-30")
    try:
        found = cm.solve(cp.Problem(cp.Minimize(0), constraints))
    except cm.NotCertified as error:
        found = error.solution
    assert not (found.status == "optimal" and found.proved)


@pytest.mark.parametrize("fact", ["nonnegative", "integer", "positive"])
def test_a_symbols_assumption_is_not_dropped(fact):
    """For a nonnegative q, SymPy turns q >= 0 into True before we see it."""
    q = sympy.Symbol("q", **{fact: True})
    for build in (
        sos.polynomial,
        lambda q: sos.unknown(q, 2),
        lambda q: sos.nonnegative(1, q <= 1),
    ):
        with pytest.raises(cm.InvalidInput, match="assumption"):
            build(q)
        build(sympy.Symbol("q", real=True))


@pytest.mark.parametrize(
    "one",
    [
        lambda a, tiny: a * sos.polynomial(1) - a * tiny,
        lambda a, tiny: sos.polynomial(a[0]) - tiny * a[0],
        lambda a, tiny: 1 - tiny * cp.Parameter(value=1.0),
        lambda a, tiny: 1 - tiny * cp.Constant(1.0),
        lambda a, tiny: sos.polynomial(1 / 3 * a) * 3,
        lambda a, tiny: a * sos.polynomial("0.9") + 0.1 - tiny,
    ],
)
def test_coefficients_that_cvxpy_would_add_or_multiply_are_not_rounded(one):
    """Each is just below 1 where a = 1, so the polynomial is negative at x = 1."""
    a = cp.Variable(1)
    p = sos.polynomial(one(a, sos.polynomial("1/2^60"))) - "x"
    try:
        found = solved(cp.Minimize(0), [a == 1, *sos.nonnegative(p, "x^2 == 1")])
    except cm.NotCertified as error:
        found = error.solution
    assert not (found.status == "optimal" and found.proved)


def test_coefficients_may_be_any_affine_expressions():
    a, price, f = cp.Variable(2), cp.Parameter(value=4.0), sos.polynomial("x")
    p = f**2 * price + f * a[0] + f * (a[0] + a[1]) + 1
    found = solved(cp.Maximize(a[0]), [a[1] == 1, *sos.nonnegative(p)])
    assert found.status == "optimal" and found.proved and found.lower <= 1.5 <= found.upper


def test_a_decimal_means_the_same_on_either_side_of_a_variable():
    a, f = cp.Variable(), sos.polynomial("x")
    assert str(sos.polynomial(a * f * 0.1 - 0.3 - (f * a / 10 - 0.3))) == "0"
    assert str(sos.polynomial(a * f / 2**60 - f * a / 2**60)) == "0"


def test_the_ray_of_an_identity_with_long_coefficients_is_proved_again(tmp_path):
    a, b = "(x + 0.22359337123456781)", "(y + 0.15723792123456787)"
    p = f"(2.1234567891234567*{a} + {b})^2 + (0.9876543219876543*{b})^2 + {a}^4 + {b}^4 - 1.5"
    found = cm.solve(cp.Problem(cp.Minimize(0), sos.nonnegative(p)))
    found.save(tmp_path / "ray.cvx")
    assert found.status == cm.load(tmp_path / "ray.cvx").status == "infeasible"
