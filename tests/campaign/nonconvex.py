"""CVXPY problems with integers or signs, judged by enumeration in rational arithmetic."""

import itertools
import math
import tempfile
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np

import cvxmodels as cm
from cvxmodels import sos
from cvxmodels.duality import dual_function
from tests.campaign import awkward, conic, polynomial
from tests.campaign.search import Kind

exact = np.vectorize(Fraction, otypes=[object])


def draw(rng):
    """Rows that a point meets with room, or as floats do, which leaves it to their last digits."""
    n, m, most = rng.integers(2, 5), rng.integers(1, 3), int(rng.integers(1, 3))
    A = [awkward.matrix(rng, m, n), rng.integers(-9, 10, (m, n)) / 10][rng.integers(2)]
    A = A * 10.0 ** (rng.integers(-9, 10) * (rng.random() < 0.3))
    room = rng.choice([0, 0, 0.3, -1e-9, -0.3], m) * abs(A).max(axis=1)
    c = awkward.vector(rng, n) * 10.0 ** (rng.integers(-9, 10) * (rng.random() < 0.3))
    c[0] += awkward.penalty(rng) * (rng.random() < 0.3)
    b, Q = A @ rng.integers(0, most + 1, n) + room, awkward.matrix(rng, n, n)
    return {"A": A, "b": b, "c": c, "Q": Q, "most": most, "equal": int(rng.random() < 0.3)}


def stated(A, b, most, equal):
    """The variable, its constraints, and the points that meet them exactly."""
    n = A.shape[1]
    x = (
        cp.Variable(n, boolean=True)
        if most == 1
        else cp.Variable(n, integer=True, bounds=[0, most])
    )
    rules = [A[k] @ x == b[k] if k < equal else A[k] @ x <= b[k] for k in range(len(b))]
    points = np.array(list(itertools.product(range(most + 1), repeat=n)), object)
    slack = exact(b) - points @ exact(A).T
    return x, rules, points[(slack >= 0).all(axis=1) & (slack[:, :equal] == 0).all(axis=1)]


def check(claims, problem, values, terms, **options):
    """`terms` are the sizes of the objective's coefficients, which set the yardstick near 0."""
    found, best = claims.solve(problem, **options), min(values, default=math.inf)
    with tempfile.TemporaryDirectory() as folder:
        found.save(path := Path(folder) / "s.cvx")
        loaded = cm.load(path)
    claims.require((loaded.status, loaded.proved) == (found.status, found.proved), "saved status")
    if best == math.inf and not found.proved:
        return found  # With no exact solution, it may be for data moved in their last digits.
    terms = abs(terms[terms != 0])
    near_zero = 2e-6 * terms.min() + 1e-13 * terms.sum() if len(terms) else 0
    for each in (found, loaded):
        claims.optimum(each, best, near_zero=near_zero)
    return found


def linear(claims, A, b, c, Q, most, equal):
    x, rules, points = stated(A, b, most, equal)
    problem = cp.Problem(cp.Minimize(c @ x), rules)
    check(claims, problem, points @ exact(c), c)
    given = cm.certify(problem, primal={x: np.where(c < 0, most, 0)})
    if len(points) or given.proved:
        best = min(points @ exact(c), default=math.inf)
        claims.optimum(given, best, near_zero=2e-6 * abs(c).min() + 1e-13 * abs(c).sum())


def mixed(claims, A, b, c, Q, most, equal):
    """A continuous variable with no bounds is the largest of some linear functions."""
    (x, rules, points), t = stated(A, b, most, equal), cp.Variable()
    problem = cp.Problem(cp.Minimize(c @ x + t), [*rules, Q @ x <= t])
    values = [p @ exact(c) + max(exact(Q) @ p) for p in points]
    check(claims, problem, values, np.concatenate([c, Q.ravel(), [1.0]]))


def big_m(claims, A, b, c, Q, most, equal):
    """One unit goes to the best of the places that are open. Their capacity is a penalty."""
    (x, rules, points), y = stated(A, b, most, equal), cp.Variable(len(c), nonneg=True)
    rules += [y <= (1 + abs(c[0])) * x, cp.sum(y) <= 1]
    values = [p @ exact(Q[0]) + min([0, *exact(Q[1])[p > 0]]) for p in points]
    check(claims, cp.Problem(cp.Minimize(Q[0] @ x + Q[1] @ y), rules), values, Q[:2])


def ball(claims, A, b, c, Q, most, equal):
    """Its boundary passes near the origin."""
    (x, rules, points), size = stated(A, b, most, equal), Q[0] @ Q[0] * 1.001 + 0.01
    rules.append(cp.sum_squares(x - Q[0]) <= size)
    values = [p @ exact(c) for p in points if sum((p - exact(Q[0])) ** 2) <= Fraction(size)]
    check(claims, cp.Problem(cp.Minimize(c @ x), rules), values, c)


def squares(claims, A, b, c, Q, most, equal):
    x, rules, points = stated(A, b, most, equal)
    values = [sum((exact(Q) @ p - exact(c)) ** 2) for p in points]
    check(claims, cp.Problem(cp.Minimize(cp.sum_squares(Q @ x - c)), rules), values, Q.ravel() ** 2)


def products(claims, A, b, c, Q, most, equal):
    """With thirds, so that the coefficients of the relaxations are rounded."""
    A, c, Q = A[:, :3], c[:3], Q[:3, :3]
    x, rules, points = stated(A, b, 1, equal)
    rules = [rule.set_label(f"r{k}") for k, rule in enumerate(rules)]
    problem = cp.Problem(cp.Minimize(x @ (Q @ x) / 3 + c @ x), rules)
    values = [p @ exact(Q) @ p / 3 + p @ exact(c) for p in points]
    check(claims, problem, values, np.append(c, Q))
    best = min(values, default=math.inf)
    for row in cm.hierarchy(problem, relaxations=["mccormick", "lagrangian", "shor"]):
        claims.at_most(row.bound, best, row.name)
        if row.name == "shor" and row.solution.status == "optimal":
            claims.at_most(dual_function(problem)(row.solution.dual), best, "the dual function")


def integer_products(claims, A, b, c, Q, most, equal):
    """General integers in a nonconvex objective, where a row may fail only in its last digits."""
    A, c, Q = A[:, :3], c[:3], Q[:3, :3]
    x, rules, points = stated(A, b, most + 1, equal)
    problem = cp.Problem(cp.Minimize(x @ (Q @ x) + c @ x), rules)
    values = [p @ exact(Q) @ p + p @ exact(c) for p in points]
    found = check(claims, problem, values, np.append(c, Q), time_limit=polynomial.SECONDS)
    for p in itertools.product(range(most + 2), repeat=len(c)):
        slack, digits = exact(b) - exact(A) @ p, 1e-15 * abs(np.c_[A, b]).max(axis=1)
        if (slack >= -digits).all() and (slack <= digits)[:equal].all():
            claims.require(found.status != "infeasible", "the last digits")


def sum_of_squares(claims, A, b, c, Q, most, equal):
    """The least value of a linear function of signs. Its constant comes in parts that cancel."""
    a, gamma, large = cp.Variable(), cp.Variable(), 1e12 * abs(c).max()
    one = [a, 2 * a - 1, cp.Parameter(value=1.0)][most - 1 + equal]
    p = sum(sos.polynomial(part) * one for part in (large, *c, -large)) - gamma
    p += sum(sos.polynomial(f"x{k}") * slope for k, slope in enumerate(Q[0]))
    rules = sos.nonnegative(p, [f"x{k}^2 == 1" for k in range(len(c))])
    found = claims.solve(cp.Problem(cp.Maximize(gamma), [a == 1, *rules]))
    terms = [Fraction(repr(term)) for term in np.append(c, -abs(Q[0])).tolist()]
    claims.optimum(found, sum(terms), near_zero=2e-6 * max(map(abs, terms)))


def judge_penalty(claims, G, t, weight, weak, form, floor, tol, seed, **_):
    """Whole points on a plane through t, which a penalty selects and a weak objective orders."""
    n, rng = min(len(t), 3), np.random.default_rng(seed)
    x, t = cp.Variable(n, integer=True, bounds=[-1, 2], name="x"), np.rint(t[:n]) % 2
    a, h = rng.integers(1, 3, n) * (G[0, 0] or 1.0), weak * rng.normal(size=n)
    points = np.array(list(itertools.product(range(-1, 3), repeat=n)), object)
    rules, excess = [], points @ exact(a) - Fraction(a @ t)
    if form in ("form", "scaled squares", "squares", "matrix"):
        Q, c = weight * np.outer(a, a) + weak * np.eye(n), h - 2 * weight * (a @ t) * a
        objective = cp.quad_form(x, Q, assume_PSD=True) + c @ x
        values = ((points @ exact(Q)) * points).sum(axis=1) + points @ exact(c)
    elif form in ("active", "pos", "epigraph"):
        a = np.rint(a / abs(a).min())
        c, equal = weight * a + h, form == "active"
        objective, rules = c @ x, [a @ x == a @ t if equal else a @ x >= a @ t]
        points = points[points @ a == a @ t if equal else points @ a >= a @ t]
        values = points @ exact(c)
    else:
        objective = weight * cp.abs(a @ x - a @ t) + h @ x
        values = Fraction(weight) * abs(excess) + points @ exact(h)
    offset = weak * float(floor) - float(least := min(values))
    problem, least = cp.Problem(cp.Minimize(objective + offset), rules), least + Fraction(offset)
    start = cm.certify(problem, {"x": t})
    found = claims.solve(problem, tol=float(tol), start=start, time_limit=polynomial.SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        found.save(path := Path(folder) / "s.cvx")
        holds = conic.near_optimum(claims, least, weak, lambda x: Fraction(weight) / 10**26)
        holds(found, "solve")
        holds(cm.load(path), "load")


JUDGES = (linear, mixed, big_m, ball, squares, products, integer_products, sum_of_squares)
KINDS = {judge.__name__: Kind(draw, judge) for judge in JUDGES}
KINDS["penalty"] = Kind(conic.draw_penalty, judge_penalty)
