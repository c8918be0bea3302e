"""Sum-of-squares programs whose optima are known by construction, or from exact linear algebra.

Polynomials are written as text, in which a decimal stands for itself.
"""

import math
import tempfile
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np

import cvxmodels as cm
from cvxmodels import sos
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle.rational import is_semidefinite, solve

decimal = np.vectorize(lambda value: Fraction(repr(float(value))), otypes=[object])


def text(value):
    return f"({float(value)!r})"


def linear(row, centre):
    """It vanishes at the centre."""
    terms = (
        f"{text(a)}*(x{k} - {text(t)})" for k, (a, t) in enumerate(zip(row, centre, strict=True))
    )
    return f"({' + '.join(terms)})"


def check(claims, problem, optimum, weak, tol, rounding=0):
    """An optimal interval around 0 must be within `tol` of the `weak` terms, or of `rounding`."""
    found = claims.solve(problem, tol=float(tol), solver="clarabel", side="primal")
    with tempfile.TemporaryDirectory() as folder:
        found.save(path := Path(folder) / "s.cvx")
        loaded = cm.load(path)
    near_zero = 100 * Fraction(tol) * Fraction(weak) + Fraction(rounding)
    claims.require(found.status in (loaded.status, "bracketed"), "load disagrees")
    for each in (found, loaded):
        claims.optimum(each, optimum, near_zero=near_zero)
        if each.status == "optimal":
            allowed = near_zero + 2 * Fraction(tol) * abs(optimum)
            claims.require(each.upper - each.lower <= allowed, f"optimal up to {each.upper!r}")
    return found


def draw(rng):
    """Squares that all vanish at `centre`. The first has the `weight` of a penalty."""
    n, whole = int(rng.choice([1, 1, 2])), rng.random() < 0.7
    rows = rng.integers(-2, 3, (n + 1, n)) + 3.0 * np.eye(n + 1, n)
    centre = rng.integers(-2, 3, n) / 4 if whole else rng.uniform(-0.6, 0.6, n)
    return {
        "rows": rows if whole else rows + rng.normal(size=rows.shape) / 4,
        "centre": centre,
        "weight": float(rng.choice([1, 1, 1, awkward.penalty(rng)])),
        "floor": float(rng.choice([0, 1, -0.1, 1e-9, rng.normal(), 1e6])),
        "unit": float(rng.choice([1, 1, 1e-8, 1e6])),
        "tol": rng.choice(["1e-6", "1e-6", "1e-3"]),
    }


def squares(rows, centre, weight):
    """With a term of degree 4, and no other zero that a weak term would have to exclude."""
    first, *rest = (linear(row, centre) for row in rows)
    quartic = " + ".join(f"(x{k} - {text(t)})^4" for k, t in enumerate(centre))
    return f"{text(abs(weight))}*{first}^2 + {' + '.join(f'{q}^2' for q in rest)} + {quartic}"


def greatest_bound(claims, f, on, n, weight, floor, unit, tol):
    """The polynomial f has the least value 0 on the set, with an identity of the least order."""
    gamma, p = cp.Variable(), sos.polynomial(f"{text(abs(unit))}*({f} + {text(floor)})")
    problem = cp.Problem(cp.Maximize(gamma), sos.nonnegative(p - gamma, on))
    optimum = decimal(abs(unit))[()] * decimal(floor)[()]
    weak = abs(unit) * (max(abs(weight), 1) if n == 1 else 1)  # A line leaves a penalty no valley.
    check(claims, problem, optimum, weak, tol, 1e-12 * abs(weight * unit))


def unconstrained(claims, rows, centre, weight, **rest):
    greatest_bound(claims, squares(rows, centre, weight), [], len(centre), weight, **rest)


def on_a_set(claims, rows, centre, weight, **rest):
    """The zero is on the boundary of a half-space, inside a ball, and on a surface."""
    side, ball = linear(rows[-1], centre), " - ".join(f"x{k}^2" for k in range(len(centre)))
    f, on = f"{squares(rows, centre, 1)} + {text(abs(weight))}*{side}", [f"{side} >= 0"]
    on.append(f"{text(1 + 2 * centre @ centre)} - {ball} >= 0")
    if len(centre) > 1:
        surface = f"(x0 - {text(centre[0])} - (x1 - {text(centre[1])})^2)"
        f, on = f"{f} - 3*x1*{surface}", [*on, f"{surface} == 0"]
    greatest_bound(claims, f, on, len(centre), weight, **rest)


def feasibility(claims, rows, centre, weight, floor, unit, tol):
    """A polynomial that is negative anywhere has no identity, and a sum of squares has one."""
    p = sos.polynomial(f"{text(abs(unit))}*({squares(rows, centre, weight)} - {text(floor)})")
    problem = cp.Problem(cp.Minimize(0), sos.nonnegative(p))
    if 0 < floor < 1e-12 * max(abs(weight), 1) * abs(rows).max() ** 2:
        # It is negative only in its last digits, so an identity with a caveat is right too.
        found = claims.solve(problem, solver="clarabel", side="primal")
        claims.require(found.status != "optimal" or not found.proved, "an identity is proved")
    else:
        check(claims, problem, math.inf if floor > 0 else 0, 0, tol)


def majorant(claims, rows, centre, weight, floor, unit, tol):
    """The least value at a point of an unknown polynomial above a known one. It has no greatest."""
    names, at = [f"x{k}" for k in range(len(centre))], np.rint(4 * rows[-1].clip(-1, 1)) / 4
    f = f"{text(floor)} - {text(weight)}*{linear(rows[0], centre)}^2"
    value = decimal(rows[0]) @ (decimal(at) - decimal(centre))
    value = decimal(floor)[()] - decimal(weight)[()] * value**2
    p = sos.unknown(names, degree=2)
    height, rules = p(**dict(zip(names, at, strict=True))), sos.nonnegative(p - f)
    check(claims, cp.Problem(cp.Minimize(height), rules), value, 1, tol, 1e-12 * abs(weight))
    if unit > 1:
        check(claims, cp.Problem(cp.Maximize(height), rules), math.inf, 0, tol)


def draw_quadratic(rng):
    """Forms that are definite, ill-conditioned, singular, or indefinite in their last digits."""
    n = int(rng.integers(1, 4))
    F = awkward.matrix(rng, n + rng.integers(-1, 2) or 1, n)
    Q = F.T @ F - (rng.random() < 0.15) * np.eye(n)
    return {"Q": Q, "c": awkward.vector(rng, n), "tol": rng.choice(["1e-6", "1e-3"])}


def quadratic(claims, Q, c, tol):
    """A quadratic that is nowhere negative is a sum of squares, so the bound is its minimum."""
    n, gamma = len(c), cp.Variable()
    terms = [f"{text(Q[i, j])}*x{i}*x{j}" for i in range(n) for j in range(n)]
    f = " + ".join([*terms, *(f"{text(c[i])}*x{i}" for i in range(n))])
    Q, c = decimal(Q) + decimal(Q).T, decimal(c)
    x = solve(Q, -c) if is_semidefinite(Q) else None
    problem = cp.Problem(cp.Maximize(gamma), sos.nonnegative(sos.polynomial(f) - gamma))
    check(claims, problem, -math.inf if x is None else c @ x / 2, abs(Q).max() or 1, tol)


KINDS = {
    judge.__name__: Kind(draw, judge) for judge in (unconstrained, on_a_set, feasibility, majorant)
}
KINDS["quadratic"] = Kind(draw_quadratic, quadratic)
