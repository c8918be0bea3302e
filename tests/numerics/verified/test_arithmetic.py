"""Balls and error-free products must contain what rational arithmetic and mpmath give."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp

from cvxmodels.numerics.verified import cones, error_free
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.error_free import accurate_product, two_product, two_sum
from cvxmodels.numerics.verified.rounding import round_down, round_up

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
exact = np.vectorize(Fraction, otypes=[object])
# Ranges of binary exponents: ordinary, mixed, around underflow, and everything.
RANGES = [(-2, 2), (-60, 60), (-560, -500), (-1074, -1000), (-1074, 1023)]


def floats(rng, shape, exponents):
    values = np.ldexp(rng.uniform(-1, 1, shape), rng.integers(*exponents, shape))
    return values * (rng.random(shape) < 0.9)


def ball_and_member(rng, shape, exponents):
    """A ball, and a point on its boundary."""
    mid = floats(rng, shape, exponents)
    rad = abs(mid) * rng.choice([0, 0, 1e-17, 1e-9, 0.5, 2], shape) * rng.integers(2)
    rad = np.where(np.isfinite(rad), rad, 0)
    return Ball(mid, rad), exact(mid) + exact(rad) * rng.choice([-1, 1], shape).astype(object)


def assert_contains(ball, truth):
    for lower, value, upper in zip(*map(np.ravel, (ball.lower, truth, ball.upper)), strict=True):
        assert float(lower) <= value <= float(upper)


def assert_disc_contains(ball, real, imag):
    for mid, rad, a, b in zip(*map(np.ravel, (ball.mid, ball.radii, real, imag)), strict=True):
        if np.isfinite(mid) and np.isfinite(rad):
            assert (Fraction(mid.real) - a) ** 2 + (Fraction(mid.imag) - b) ** 2 <= Fraction(
                rad
            ) ** 2


@pytest.mark.parametrize("left", RANGES)
@pytest.mark.parametrize("right", RANGES)
def test_real_operations_contain_the_exact_result(left, right):
    rng = np.random.default_rng(abs(hash((left, right))))
    for _ in range(6):
        (a, x), (b, y) = ball_and_member(rng, (4, 9), left), ball_and_member(rng, (4, 9), right)
        for operation in (operator.add, operator.sub, operator.mul):
            assert_contains(operation(a, b), operation(x, y))
            assert_contains(operation(a[0, 0], b[0, 0]), operation(x[0, 0], y[0, 0]))
        assert_contains((a / b)[y != 0], x[y != 0] / y[y != 0])
        assert_contains(a @ b.T, x @ y.T)
        assert_contains(a[0] @ b[0], x[0] @ y[0])
        assert_contains(product(sp.csr_array(a.mid), b[0]), exact(a.mid) @ y[0])
        assert_contains(a.sum(axis=1), x.sum(axis=1))
        assert_contains(a.max(), x.max())
        assert_contains(a**3, x**3)
        assert_contains(abs(a), abs(x))
        assert_contains(a.positive_part(), np.maximum(x, 0))
        norm, square = a.norm(), (x * x).sum()
        assert norm.upper == math.inf or square <= Fraction(norm.upper) ** 2
        assert norm.lower <= 0 or Fraction(norm.lower) ** 2 <= square


@pytest.mark.parametrize("left", RANGES)
@pytest.mark.parametrize("right", RANGES)
def test_complex_and_accurate_products_contain_the_exact_result(left, right, monkeypatch):
    monkeypatch.setattr(error_free, "_FEW_ENTRIES", 0)  # Arrays then take the dense path.
    rng = np.random.default_rng(abs(hash((left, right))))
    for _ in range(6):
        A, B, x, y = (
            floats(rng, (5, 7), left),
            floats(rng, (5, 7), left),
            *floats(rng, (2, 7), right),
        )
        eA, eB, ex, ey = map(exact, (A, B, x, y))
        Z, z = A + 1j * B, x + 1j * y
        assert_disc_contains(Ball(Z) * z, eA * ex - eB * ey, eA * ey + eB * ex)
        assert_disc_contains(Ball(Z) + z, eA + ex, eB + ey)
        for found in (Ball(Z) @ z, accurate_product(Z, z), accurate_product(sp.csr_array(Z), z)):
            assert_disc_contains(found, eA @ ex - eB @ ey, eA @ ey + eB @ ex)
        b = np.nan_to_num(A @ x)
        for form in (np.asarray, sp.csr_array):
            assert_contains(accurate_product(form(A), x, b), eA @ ex - exact(b))


def test_a_sum_whose_errors_all_have_one_sign_is_covered():
    terms = np.r_[1.0, np.full(999, 2.0**-53)]
    assert_contains(product(sp.csr_array(terms[None]), np.ones(1000)), [exact(terms).sum()])


def test_radii_are_as_small_as_stated():
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(20, 100)), rng.normal(size=100)
    assert (Ball(A) @ x).rad.max() < 2e-12
    assert accurate_product(A, x, A @ x).rad.max() < 1e-24
    whole, k = np.rint(50 * A), np.rint(50 * x)
    assert cones.is_zero(accurate_product(whole, k, whole @ k)).all()
    assert cones.is_zero(Ball(A) @ np.zeros(100)).all() and cones.is_zero(Ball(x) * 0.0).all()


def test_transformations_are_error_free():
    a, b = floats(np.random.default_rng(0), (2, 500), (-300, 300))
    assert (sum(map(exact, two_sum(a, b))) == exact(a) + exact(b)).all()
    assert (sum(map(exact, two_product(a, b))) == exact(a) * exact(b)).all()


@pytest.mark.parametrize("name", ["exp", "log", "sqrt"])
def test_functions_contain_the_value_to_sixty_digits(name):
    rng = np.random.default_rng(0)
    x = rng.uniform(-760, 720, 300) if name == "exp" else abs(floats(rng, 300, RANGES[-1])) + 5e-324
    x = np.r_[x, 1 + rng.normal(size=50) * 1e-12]
    with mpmath.workdps(60):
        assert_contains(getattr(Ball(x), name)(), [getattr(mpmath, name)(v) for v in x])


def test_an_overflow_bounds_nothing():
    for ball in (Ball(1e200) * 1e200, Ball(1.0) / Ball(1.0, 1.0), Ball(np.array([-1.0])).log()):
        assert (ball.lower, ball.upper) == (-math.inf, math.inf)


def test_directed_rounding():
    for value in (Fraction(1, 3), Fraction(-1, 10), Fraction(1, 10**400), Fraction(10**400)):
        assert (
            round_down(value)
            < value
            < round_up(value)
            == math.nextafter(round_down(value), math.inf)
        )
    assert round_down(Fraction(3, 4)) == round_up(Fraction(3, 4)) == 0.75


def test_cone_membership_turns_at_the_boundary():
    rng = np.random.default_rng(0)
    x, y, unit = (
        rng.normal(size=200),
        rng.uniform(0.1, 2, 200),
        10.0 ** rng.integers(-200, 200, 200),
    )
    pair, alpha = np.c_[abs(x), y], Ball(np.array([0.25, 0.75]))
    with mpmath.workdps(60):
        X, Y = (np.array([mpmath.mpf(v) for v in column]) for column in (x * unit, y * unit))
        exp = np.vectorize(mpmath.exp)
        a, b, both = Ball(x * unit), Ball(y * unit), Ball(pair * unit[:, None])
        edges = [
            ((X**2 + Y**2) ** 0.5, lambda t: cones.in_second_order_cone(t, both), 1),
            (Y * exp(X / Y), lambda t: cones.in_exponential_cone(a, b, t), 1),
            (abs(X) ** 0.25 * Y**0.75, lambda t: cones.in_power_cone(both, t, alpha), -1),
            (
                (4 * abs(X)) ** 0.25 * (4 * Y / 3) ** 0.75,
                lambda t: cones.in_dual_power_cone(both, t, alpha),
                -1,
            ),
        ]
        for edge, inside, inward in edges:
            nearest = edge.astype(float)
            assert not inside(Ball(np.nextafter(nearest, -inward * np.inf))).any()
            assert inside(Ball(nearest * (1 + inward * 1e-10))).all()
            assert not inside(Ball(nearest * (1 + inward * 1e-10), 2e-10 * nearest)).any()
