"""Awkward linear programs, and CVXPY problems with each cone, whose optima the oracle knows."""

import contextlib
import io
import math
import tempfile
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import scipy.linalg

import cvxmodels as cm
from cvxmodels.cli import main
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle import conic as oracle
from tests.oracle.rational import exact, linear_program, square_root

LAST_DIGITS = Fraction(1, 10**12)  # with room for the coefficients that combine dependent rows


def options(rng):
    """Text is never mutated."""
    return {
        "tol": rng.choice(["1e-6", "1e-6", "1e-6", "1e-3", "1e-10"]),
        "seed": int(rng.integers(2**31)),
    }


def judge(claims, problem, least, most=None, *, tol, seed, near_zero=0, moved=None, terms=None):
    """Solve, and certify the answer as it is and disturbed.

    `moved(solution)` says whether an answer with a caveat is right for data moved in their last
    digits. It is then held only to the ends that it calls proved. Near 0, the objective is allowed
    the rounding of its `terms(abs(x))` at the returned point.
    """
    most, rng = least if most is None else most, np.random.default_rng(seed)

    def holds(found):
        if found.proved or moved is None:
            yardstick = near_zero * max(1, Fraction(found.tol) * 10**6) + Fraction(1e-300)
            if terms and found.status == "optimal":
                yardstick += terms(abs(exact(found.primal["x"]))) / 10**15
            return claims.optimum(found, least, most, near_zero=yardstick)
        for end, low, high in (("lower", found.lower, most), ("upper", least, found.upper)):
            if not any(f"{end} end" in c or "both ends" in c for c in found.caveats):
                claims.at_most(low, high, f"the proved {end} bound")
        if found.status == "optimal":
            claims.require(moved(found), f"optimal at {found.value!r} for no nearby data")

    solution = claims.solve(problem, tol=float(tol))
    holds(solution)
    if solution.status == "optimal" and seed % 3 == 0:
        again = cm.certify(problem, solution.primal, solution.dual, tol=float(tol))
        claims.require(again.status == "optimal", f"certify disagrees: {again.kkt.worst}")
        size = 10 ** rng.uniform(-15, 0)
        primal, dual = (
            {name: disturbed(value, rng, size) for name, value in point.items()}
            for point in (solution.primal, solution.dual)
        )
        holds(cm.certify(problem, primal, dual))
    return solution


def disturbed(value, rng, size):
    if isinstance(value, tuple):
        return tuple(disturbed(part, rng, size) for part in value)
    return value * (1 + size * rng.normal(size=np.shape(value)))


def least_terms(*arrays):
    """A yardstick near 0: a millionth of the smallest datum, or rounding in the largest product."""
    sizes = [abs(exact(a))[np.asarray(a) != 0] for a in arrays if np.any(a)] or [exact([0])]
    return max(min(s.min() for s in sizes) / 10**6, math.prod(s.max() for s in sizes) / 10**12)


def closes_gap(found, c, A, b, x, y, near_zero):
    """Whether cᵀx, -bᵀy and the value agree to `tol`, but for the last digits of the data."""
    c, A, b, x, y = map(exact, (c, A, b, x, y))
    values = c @ x, -b @ y, Fraction(found.value)
    terms = abs(c) @ abs(x) + abs(y) @ (abs(A) @ abs(x) + abs(b))
    allowed = 2 * Fraction(found.tol) * max(map(abs, values)) + LAST_DIGITS * terms
    return max(values) - min(values) <= allowed + near_zero * max(1, Fraction(found.tol) * 10**6)


def draw_standard(rng):
    m, n = rng.integers(1, 6), rng.integers(2, 8)
    A, x = awkward.matrix(rng, m, n), abs(awkward.vector(rng, n)) * (rng.random(n) < 0.7)
    c = abs(awkward.vector(rng, n)) - (rng.random() < 0.4) * A.T @ rng.normal(size=m)
    b = A @ x if rng.random() < 0.8 else awkward.vector(rng, m)
    c = c if rng.random() < 0.85 else awkward.vector(rng, n)
    return {"c": c * awkward.unit(rng), "A": A, "b": b * awkward.unit(rng)} | options(rng)


def draw_chain(rng):
    """Each variable is bounded by a multiple of the one before, or two rows are nearly parallel."""
    n, ratio, sign = rng.integers(2, 18), rng.choice([2.0, 10.0, 1e3, 1e6]), rng.choice([-1.0, 1.0])
    n = min(n, int(40 / np.log10(ratio)))
    A = np.eye(n) - ratio * np.eye(n, k=-1)
    if rng.random() < 0.3:  # It falls for half of the way, and then rises again.
        A[1 : n // 2 + 1] = (ratio * np.eye(n) - np.eye(n, k=-1))[1 : n // 2 + 1]
    c, A, b = np.r_[sign * np.ones(n), np.zeros(n)], np.c_[A, -sign * np.eye(n)], np.eye(n)[0]
    if rng.random() < 0.2:
        size, row = np.rint(10 ** rng.uniform(4, 12)), rng.integers(1, 4, 2) * [1.0, -1.0]
        c, A, b = rng.integers(1, 4, 2) * 1.0, np.array([row, size * row - [0, 1]]), np.eye(2)[0]
    return {"c": c, "A": A, "b": b} | options(rng)


def draw_whole(rng):
    """Degenerate on both sides, in binary units and far from 0. Rows may depend on others."""
    m, n = rng.integers(1, 5), rng.integers(5, 9)
    A = rng.integers(-4, 5, (m, n)).astype(float)
    A = np.vstack([A, A[: rng.integers(2)]])
    role, shift = rng.integers(3, size=n), rng.choice([0, 0, 1e3, 1e6, 1e9])
    x, lam = (rng.integers(1, 5, n) + shift) * (role == 0), rng.integers(1, 5, n) * (role == 1)
    c, b, outcome = lam - A.T @ rng.integers(-3, 4, len(A)), A @ x, rng.random()
    if outcome < 0.15:
        A, b = np.vstack([A, A[0]]), np.append(b, b[0] + 1)
    elif outcome < 0.3:
        A, c = np.column_stack([A, -A[:, 0]]), np.append(c, -c[0] - 1)
    bits = rng.choice([0, 10, 30])
    rows, columns = (2.0 ** rng.integers(-bits, bits + 1, size) for size in A.shape)
    return {"c": c * columns, "A": rows[:, None] * A * columns, "b": rows * b} | options(rng)


def judge_standard(claims, c, A, b, **how):
    def moved(found):
        x, nu, lam = found.x, found.dual["nu"], found.dual["lam"]
        dual = oracle.backward_error(np.c_[A.T, -np.eye(len(c))], np.r_[nu, lam], -c)
        if oracle.backward_error(A, x, b) > LAST_DIGITS:
            # The move may be spread over the rows, if x and its cost stay within `tol`.
            sizes = np.maximum(abs(A) @ x + abs(b), 1e-300)
            step = np.linalg.lstsq(A * x / sizes[:, None], (b - A @ x) / sizes)[0]
            allowed = found.tol * abs(c @ x) + float(LAST_DIGITS) * (abs(c) @ x)
            if abs(step).max() <= found.tol and abs(c @ (x * step)) <= allowed:
                x = x * (1 + step)
        feasible = max(oracle.backward_error(A, x, b), dual) <= LAST_DIGITS and min(*x, *lam) >= 0
        return feasible and closes_gap(found, c, A, b, x, nu, near_zero)

    problem, near_zero = (
        cm.LinearProgram(c, A, b),
        least_terms(c, b) / (least_terms(A) * 10**6 or 1),
    )
    near_zero, how["terms"] = max(near_zero, least_terms(c, b)), lambda x: abs(exact(c)) @ x
    solution = judge(
        claims, problem, linear_program(c, A, b), near_zero=near_zero, moved=moved, **how
    )
    if solution.status == "optimal" and solution.proved:
        lower, upper, terms = oracle.witnessed(c, A, b, solution.x, solution.dual["nu"])
        claims.require(
            upper <= Fraction(solution.upper) + terms * LAST_DIGITS, "cᵀx is above upper"
        )
        claims.require(
            abs(upper - lower)
            <= 2 * Fraction(solution.tol) * abs(upper) + terms / 10**6 + near_zero,
            "the witnesses disagree",
        )
    with tempfile.TemporaryDirectory() as folder:
        solution.save(path := Path(folder) / "saved.npz")
        opened = cm.load(path)
    claims.require(solution.status in (opened.status, "bracketed"), "load disagrees")


def judge_saved(claims, c, A, b, tol, seed):
    """Only what a file proves is judged, so a false claim shows that `load` or `verify` took it."""
    with tempfile.TemporaryDirectory() as folder:
        claims.solve(cm.LinearProgram(c, A, b), tol=float(tol)).save(path := Path(folder) / "s.cvx")
        with contextlib.redirect_stdout(io.StringIO()):
            code = main(["verify", str(path)])
        opened = cm.load(path)
    if opened.proved:
        least, said = linear_program(c, A, b), f"load gives {opened.status}, verify exits {code}"
        claims.at_most(opened.lower, least, said)
        claims.at_most(least, opened.upper, said)


def draw_inequalities(rng):
    m, n = rng.integers(2, 7), rng.integers(1, 4)
    A, x = awkward.matrix(rng, m, n), awkward.vector(rng, n)
    b = A @ x + rng.choice([0, 1, 1, 1, 1e9, -1], m)
    c = -A.T @ (rng.integers(0, 3, m) * awkward.penalty(rng) ** (rng.random(m) < 0.2))
    return {"c": c, "A": A, "b": b} | options(rng)


def judge_inequalities(claims, c, A, b, **how):
    x = cp.Variable(len(c), name="x")
    problem = cp.Problem(cp.Minimize(c @ x), [(A @ x <= b).set_label("y")])

    def moved(found):
        x, y = found.primal["x"], found.dual["y"]
        errors = oracle.backward_error(A, x, b, equal=False), oracle.backward_error(A.T, y, -c)
        return max(errors) <= LAST_DIGITS and closes_gap(found, c, A, b, x, y, near_zero)

    near_zero = max(least_terms(c, b), least_terms(c, b) / (least_terms(A) * 10**6 or 1))
    judge(claims, problem, oracle.inequality_form(c, A, b), near_zero=near_zero, moved=moved, **how)


def draw_box(rng):
    """Quadratic forms that are definite, exactly singular, or singular but for rounding."""
    n = rng.integers(1, 4)
    F, centre = awkward.matrix(rng, rng.integers(1, 4), n), awkward.vector(rng, n)
    width = 10.0 ** rng.integers(-1, 7, n)
    return {"F": F, "c": awkward.vector(rng, n), "centre": centre, "width": width} | options(rng)


def judge_box(claims, F, c, centre, width, **how):
    x, P = cp.Variable(len(c), name="x"), F.T @ F
    ends = centre - abs(width), centre + abs(width)
    objective = cp.quad_form(x, P / 2, assume_PSD=True) + c @ x
    problem = cp.Problem(cp.Minimize(objective), [x >= ends[0], x <= ends[1]])
    near_zero = max(least_terms(c, centre), least_terms(P, centre, centre))
    how["terms"] = lambda x: x @ abs(exact(P)) @ x
    judge(claims, problem, oracle.box_quadratic(P, c, *ends), near_zero=near_zero, **how)


def draw_fit(rng):
    m, n = rng.integers(1, 7), rng.integers(1, 6)
    A = awkward.matrix(rng, m, n)
    b = A @ awkward.vector(rng, n) if rng.random() < 0.5 else awkward.vector(rng, m)
    form = rng.choice(["squares", "norm", "epigraph", "least norm", "least squares norm"])
    return {"A": A, "b": b * awkward.unit(rng), "form": form} | options(rng)


def judge_fit(claims, A, b, form, **how):
    x, t = cp.Variable(A.shape[1], name="x"), cp.Variable()
    objective, constraints = {
        "squares": (cp.sum_squares(A @ x - b), []),
        "norm": (cp.norm(A @ x - b), []),
        "epigraph": (t, [cp.sum_squares(A @ x - b) <= t]),
        "least norm": (cp.norm(x), [A @ x == b]),
        "least squares norm": (cp.sum_squares(x), [A @ x == b]),
    }[form]
    square = (oracle.least_norm if "least" in form else oracle.least_squares)(A, b)
    root = form in ("norm", "least norm")
    ends = square_root(square) if root and square < math.inf else (square, square)

    def moved(found):
        """Only rows or columns that are dependent to their last digits allow a caveat."""
        scaled = (
            A / np.maximum(abs(A).max(axis=1, keepdims=True), 1e-300),
            A / np.maximum(abs(A).max(axis=0), 1e-300),
        )
        singular = min(np.linalg.svd(B)[1].min() for B in scaled) < 1e-12
        if "least" in form:
            return (singular or square == math.inf) and oracle.backward_error(
                A, found.primal["x"], b
            ) <= LAST_DIGITS
        return singular

    top = abs(exact(b)).max()
    near_zero = top / 10**6 if root else top**2 / 10**6
    problem = cp.Problem(cp.Minimize(objective), constraints)
    judge(claims, problem, *ends, near_zero=near_zero, moved=moved, **how)


def draw_ellipsoid(rng):
    n = rng.integers(1, 6)
    F = awkward.matrix(rng, n + rng.integers(2), n) * 10.0 ** rng.integers(-6, 7)
    return {"F": F, "c": awkward.vector(rng, n)} | options(rng)


def judge_ellipsoid(claims, F, c, **how):
    x, Q = cp.Variable(len(c)), F.T @ F
    problem = cp.Problem(cp.Maximize(c @ x), [cp.quad_form(x, Q, assume_PSD=True) <= 1])
    size = np.sqrt(np.maximum(Q.diagonal(), 1e-300))
    singular = np.linalg.eigvalsh(Q / size / size[:, None])[0] < 1e-6
    judge(
        claims,
        problem,
        *oracle.over_ellipsoid(Q, c),
        moved=(lambda _: True) if singular else None,
        **how,
    )


def draw_eigenvalue(rng):
    n = rng.integers(1, 5)
    imaginary = awkward.matrix(rng, n, n) * (rng.random() < 0.25)
    unit, form = awkward.unit(rng), rng.choice(["atom", "trace"])
    return {"R": unit * awkward.matrix(rng, n, n), "I": unit * imaginary, "form": form} | options(
        rng
    )


def judge_eigenvalue(claims, R, I, form, tol, seed):
    n, A = len(R), (R + R.T) + 1j * (I - I.T) if (I - I.T).any() else R + R.T
    if form == "atom":
        t = cp.Variable()
        problem = cp.Problem(cp.Minimize(t), [t * np.eye(n) - A >> 0])
    else:
        X = cp.Variable((n, n), **{"hermitian" if np.iscomplexobj(A) else "symmetric": True})
        real = cp.real if np.iscomplexobj(A) else lambda value: value
        problem = cp.Problem(cp.Maximize(real(cp.trace(A @ X))), [real(cp.trace(X)) == 1, X >> 0])
    found = claims.solve(problem, tol=float(tol))
    claims.require(found.status in ("optimal", "bracketed"), found.status)
    claims.require(oracle.holds_largest_eigenvalue(A + 0j, found.lower, found.upper), "not held")


def draw_entropy(rng):
    total = float(10.0 ** rng.integers(-9, 10))
    return {"gains": awkward.vector(rng, rng.integers(1, 6)), "total": total} | options(rng)


def judge_entropy(claims, gains, total, **how):
    p = cp.Variable(len(gains))
    problem = cp.Problem(cp.Maximize(gains @ p + cp.sum(cp.entr(p))), [cp.sum(p) == total])
    judge(claims, problem, *oracle.entropy(gains, total), near_zero=Fraction(total) / 10**5, **how)


def draw_power(rng):
    alpha = float(rng.choice([0.5, rng.uniform(0.05, 0.9), 1e-3]))
    prices, budget = 10 ** rng.uniform(-6, 6, 2), float(10 ** rng.uniform(-6, 6))
    return {"alpha": alpha, "prices": prices, "budget": budget} | options(rng)


def judge_power(claims, alpha, prices, budget, **how):
    v, z, alpha = cp.Variable(2), cp.Variable(), min(alpha, 0.99)
    problem = cp.Problem(cp.Maximize(z), [cp.PowCone3D(v[0], v[1], z, alpha), prices @ v <= budget])
    judge(claims, problem, *oracle.weighted_mean(alpha, prices, budget), **how)


def draw_gap(rng):
    """A duality gap of any size beside a regular part, in a basis of whole numbers."""
    Q = np.eye(3) + np.triu(rng.integers(-2, 3, (3, 3)), 1) * (rng.random() < 0.7)
    return (
        {"Q": Q[rng.permutation(3)].astype(int), "bits": int(rng.integers(41))}
        | options(rng)
        | {"floor": float(rng.choice([0, 1, 1e3]))}
    )


def judge_gap(claims, Q, bits, floor, **how):
    x, t = cp.Variable(2), cp.Variable()
    M = cp.bmat([[0, x[0], 0], [x[0], x[1], 0], [0, 0, x[0] + 2.0**-bits]])
    problem = cp.Problem(cp.Minimize(x[0] + t), [Q @ M @ Q.T >> 0, t >= floor])
    judge(claims, problem, Fraction(floor), near_zero=Fraction(1, 10**6), **how)
    if how["seed"] % 4 == 0:  # The dual alone cannot be certified, so this takes long.
        claims.require(cm.compare(problem, solver="clarabel").verdict != "strong", "strong")


def draw_penalty(rng):
    """A penalty on Gx = Gt, which holds on a subspace or at t alone, beside a weak objective.

    `weight` is that of the penalty, `weak` that of the objective, and `unit` that of x. The poor
    point lies a unit from t along the subspace, and `off` it.
    """
    n = int(rng.integers(2, 5))
    m, whole = rng.integers(1, n), rng.random() < 0.5
    G = rng.integers(-4, 5, (m, n)) + 9.0 * np.eye(m, n) if whole else rng.normal(size=(m, n))
    t = (rng.integers(1, 4, n) * 1.0 if whole else rng.uniform(1, 3, n)) * (rng.random() < 0.7)
    weight, weak = (10.0 ** rng.integers(0, 25), 1.0) if rng.random() < 0.7 else (1.0, 1e-8)
    return {
        "G": G,
        "t": t,
        "weight": weight * rng.choice([1, rng.uniform(1, 2)]),
        "weak": weak,
        "unit": str(rng.choice([1, 1, 2.0**-20, 2.0**20])),
        "off": rng.choice([0, 10 ** rng.uniform(-10, -5)]),
        "form": str(rng.choice(list(PENALTIES))),
        "goal": str(rng.choice(list(GOALS))),
        "floor": str(rng.choice([0, 0, 1e-3, -1e-3])),
    } | options(rng)


# Each gives a penalty on the residual r, and constraints, for a weight w.
PENALTIES = {
    "squares": lambda w, r, t: (w * cp.sum_squares(r), []),
    "scaled squares": lambda w, r, t: (cp.sum_squares(w**0.5 * r), []),
    "form": lambda w, r, t: (cp.quad_form(r, w * (np.eye(r.size) + 1)), []),
    "epigraph": lambda w, r, t: (w * t, [cp.sum_squares(r) <= t]),
    "norm": lambda w, r, t: (w * cp.norm(r), []),
    "abs": lambda w, r, t: (w * cp.norm1(r), []),
    "scaled abs": lambda w, r, t: (cp.norm_inf(w * r), []),
    "pos": lambda w, r, t: (w * cp.sum(cp.pos(r)), []),
    "active": lambda w, r, t: (w * t, [r <= t, t >= 0]),
    "matrix": lambda w, r, t: (w * t, [cp.bmat([[t, r[0]], [r[0], t]]) >> 0]),
}
GOALS = {"squares": cp.sum_squares, "abs": cp.norm1, "norm": cp.norm, "largest": cp.norm_inf}


def poor_points(G, t, off, rng):
    """Along the null space of G from t, at a unit and at a hundredth of one."""
    along = np.linalg.svd(G)[2][-1]
    return [t + size * along + off * rng.normal(size=len(t)) for size in (1, 1e-2)]


def judge_poor_points(claims, problem, points, holds, tol):
    """Solve, certify each point with the best multipliers, and open each result from a file."""
    found = [("solve", solution := claims.solve(problem, tol=tol), None)]
    if solution.status in ("optimal", "bracketed") and solution.lower > -math.inf:
        found += [("certify", cm.certify(problem, p, solution.dual, tol=tol), p) for p in points]
    with tempfile.TemporaryDirectory() as folder:
        for way, each, given in found:
            holds(each, way, given)
            each.save(path := Path(folder) / "saved.npz")
            holds(cm.load(path), f"{way}, load")


def judge_penalty(claims, G, t, weight, weak, unit, off, form, goal, floor, tol, seed):
    """Where the answer is optimal, the weak objective must be too, whatever the penalty is."""
    x, unit, atom = cp.Variable(len(t), name="x"), float(unit), GOALS[goal]
    bound, residual = cp.Variable(name="bound"), lambda x: G @ (x / unit) - G @ t
    penalty, rules = PENALTIES[form](weight, residual(x), bound)
    objective = penalty + weak * atom(x / unit - t) + (floor := weak * float(floor))
    allowed = weak * (100 * float(tol) + 1e-12)

    def holds(found, way, given=None):
        claims.require(found.status in ("optimal", "bracketed"), f"{way}: {found.status}")
        claims.at_most(
            found.lower, floor + (weak * 1e-11 if found.proved else allowed), f"{way}: lower bound"
        )
        claims.at_most(floor, found.upper, f"{way}: upper bound")
        if found.status == "optimal":
            loss = weak * atom((given or found.primal)["x"] / unit - t).value
            # A kink that rounding keeps above 0 may excuse as much again.
            kink = min(found.upper - floor - loss, weight * 1e-14 * (abs(G) @ abs(t)).sum())
            claims.require(loss <= allowed + 2 * max(kink, 0), f"{way}: a loss of {loss:.1e}")

    points = [{"x": unit * p} for p in poor_points(G, t, off, np.random.default_rng(seed))]
    for point in points if rules else ():
        point["bound"] = np.linalg.norm(residual(point["x"])) ** (1 + (form == "epigraph"))
    judge_poor_points(claims, cp.Problem(cp.Minimize(objective), rules), points, holds, float(tol))


def judge_merged_squares(claims, G, t, weight, weak, unit, off, floor, tol, seed, **_):
    """One matrix holds both the penalty and the objective, and a constant brings them near 0."""
    x, unit, n = cp.Variable(len(t), name="x"), float(unit), len(t)
    Q = 2 * (weight * G.T @ G + weak * np.eye(n))
    Q, c, ends = (Q + Q.T) / 2 / unit**2, -Q @ t / unit, (unit * (t - 2), unit * (t + 2))
    least = oracle.box_quadratic(Q, c, *ends)
    offset = weak * float(floor) - float(least)
    objective = cp.quad_form(x, Q / 2, assume_PSD=True) + c @ x + offset
    problem = cp.Problem(cp.Minimize(objective), [x >= ends[0], x <= ends[1]])
    points = [{"x": unit * p} for p in poor_points(G, t, off, np.random.default_rng(seed))]

    def rounding(x):
        """If the last digits of Q hide the objective, the data are rounding around 0 too."""
        moves = abs(x) / 10**15
        if weak < 1e-14 * abs(Q).max() * unit**2:
            return 10 * abs(x) @ abs(exact(Q)) @ moves
        return abs(exact(Q) @ x + exact(c)) @ moves + moves @ abs(exact(Q)) @ moves

    def value(x):
        return x @ exact(Q) @ x / 2 + exact(c) @ x + Fraction(offset)

    holds = near_optimum(claims, least + Fraction(offset), weak, rounding, value)
    judge_poor_points(claims, problem, points, holds, float(tol))


def judge_merged_costs(claims, G, t, weight, weak, unit, off, form, floor, tol, seed, **_):
    """One vector holds both the objective and a penalty on a constraint that is active."""
    unit, n, a, rng = float(unit), len(t), G[0], np.random.default_rng(seed)
    t = abs(t) + 1  # With t at a vertex, the penalty would leave the objective nothing to decide.
    # The unknowns are x ≥ 0, the slacks of x ≤ t + 2, one for aᵀx ≥ aᵀt, and the number 1.
    A = np.zeros((n + 2, 2 * n + 2))
    A[:n, : 2 * n], A[n, :n], A[n, -2], A[-1, -1] = np.tile(np.eye(n), 2), a, -(seed % 2), 1
    b, c = unit * np.r_[t + 2, a @ t, 1], np.zeros(2 * n + 2)
    c[:n] = (weight * a + weak * rng.integers(-3, 4, n)) / unit
    c[-1] = (weak * float(floor) - float(linear_program(c, A, b))) / unit
    if seed % 4 < 2:
        problem = cm.LinearProgram(c, A, b)
    else:
        x = cp.Variable(len(c), name="x")
        problem = cp.Problem(cp.Minimize(c @ x), [A @ x == b, x >= 0])
    points = [t, *poor_points(G, t, off, rng)[1:]]
    points = [{"x": unit * np.r_[p, t + 2 - p, 0, 1]} for p in points]
    holds = near_optimum(claims, linear_program(c, A, b), weak, lambda x: Fraction(weight) / 10**26)
    judge_poor_points(claims, problem, points, holds, float(tol))


def draw_merged_matrix(rng):
    weight, weak = 2.0 ** int(rng.choice([0, 0, 10, 20])), 2.0 ** -int(rng.integers(10, 37))
    return {"weight": str(weight), "weak": np.array([weak])} | options(rng)


def judge_merged_matrix(claims, weight, weak, tol, seed):
    """A cost matrix holds a penalty on several equations, which all hold along an edge of the cone.

    In the basis H, that edge runs from e₁e₁ᵀ, which costs `weak`, to e₂e₂ᵀ, which costs 0.
    """
    H, rng = scipy.linalg.hadamard(4) / 2, np.random.default_rng(seed)
    # With whole numbers and powers of two, merging the constraints into the cost is exact.
    weight, weak = float(weight), 2.0 ** min(max(math.frexp(weak[0])[1] - 1, -36), 0)
    rows = rng.integers(-3, 4, (rng.integers(1, 4), 4, 4))
    rows = np.array([np.eye(4), *(rows + rows.mT)])
    rows[:, 1, 1] = rows[:, 0, 0]
    prices, b = rng.integers(-4, 5, len(rows)), rows[:, 0, 0]
    C = weight * (np.diag([weak, 0, 1, 2]) + np.tensordot(prices, rows, 1))
    X = cp.Variable((4, 4), PSD=True, name="X")
    objective = cp.Minimize(cp.trace(H @ C @ H @ X) - weight * (prices @ b))
    equations = [cp.trace(H @ A @ H @ X) == value for A, value in zip(rows, b, strict=True)]
    holds = near_optimum(claims, 0, weight * weak, lambda _: Fraction(weight) / 10**12, name="X")
    # One solver is enough, since few of these gaps can be closed, and each would try in vain.
    holds(
        claims.solve(cp.Problem(objective, equations), tol=float(tol), solver="clarabel"), "solve"
    )


def near_optimum(claims, least, weak, rounding, value=None, name="x"):
    """A check that allows an optimal value `tol` of the weak objective, and `rounding(x)`.

    A point that is given to `certify` is held to the same by its own `value(x)`.
    """

    def holds(found, way, given=None):
        near_zero = 100 * Fraction(found.tol) * Fraction(weak)
        if found.status == "optimal":
            near_zero += rounding(exact(found.primal[name]))
            width = Fraction(found.upper) - Fraction(found.lower)
            allowed = near_zero + 2 * Fraction(found.tol) * abs(least)
            claims.require(width <= allowed, f"{way}: optimal in [{found.lower}, {found.upper}]")
            if given and value:
                claims.require(value(exact(given["x"])) <= least + allowed, f"{way}: a poor point")
        if found.proved:
            claims.optimum(found, least, near_zero=near_zero)

    return holds


KINDS = {
    "linear program": Kind(draw_standard, judge_standard),
    "linear program, chain": Kind(draw_chain, judge_standard),
    "linear program, whole": Kind(draw_whole, judge_standard),
    "linear program, saved": Kind(draw_chain, judge_saved),
    "inequalities": Kind(draw_inequalities, judge_inequalities),
    "quadratic on a box": Kind(draw_box, judge_box),
    "fit": Kind(draw_fit, judge_fit),
    "ellipsoid": Kind(draw_ellipsoid, judge_ellipsoid),
    "eigenvalue": Kind(draw_eigenvalue, judge_eigenvalue),
    "entropy": Kind(draw_entropy, judge_entropy),
    "power": Kind(draw_power, judge_power),
    "duality gap": Kind(draw_gap, judge_gap),
    "penalty": Kind(draw_penalty, judge_penalty),
    "penalty, merged squares": Kind(draw_penalty, judge_merged_squares),
    "penalty, merged costs": Kind(draw_penalty, judge_merged_costs),
    "merged cost matrix": Kind(draw_merged_matrix, judge_merged_matrix),
}
