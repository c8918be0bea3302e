"""Polynomial problems whose optimum is known exactly, in awkward numbers."""

import itertools
import math
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import sympy

import cvxmodels as cm
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle.polynomial import Poly, univariate_minimum, variables, witness_bound
from tests.oracle.rational import square_root

(T,) = variables(1)
SECONDS = 0.25  # An instance that stays open would otherwise use the whole default effort.


def decimals(values):
    """Floats as the fractions that their shortest decimals stand for."""
    return [Fraction(repr(value)) for value in np.ravel(values).tolist()]


def dot(weights, polynomials):
    return sum((p * w for w, p in zip(weights, polynomials, strict=True)), Poly({}))


def in_one_variable(coefficients):
    return Poly({(1,) * k: c for k, c in enumerate(decimals(coefficients))})


def common(rng):
    return {
        "unit": float(awkward.unit(rng)),
        "sense": int(rng.choice([1, 1, -1])),
        "tol": rng.choice(["1e-6", "1e-6", "1e-6", "1e-3", "1e-9"]),
        "seed": int(rng.integers(2**31)),
    }


def shift(rng):
    return float(rng.choice([0, 0, 0, 0.3, -10, 1000, -123456]))


def stated(n, f, inequalities, equalities, sense):
    constraints = [f"{g} >= 0" for g in inequalities] + [f"{h} == 0" for h in equalities]
    names = [f"x{i}" for i in range(1, n + 1)]
    return cm.PolynomialProblem(str(sense * f), constraints, names, maximize=sense < 0)


def check(
    claims,
    n,
    f,
    inequalities,
    equalities,
    ends,
    weak,
    *,
    unit,
    sense,
    tol,
    seed,
    box=None,
    discrete=False,
):
    """Solve, and hold every claim against `ends`, which enclose the minimum of f.

    `weak` is at least the objective's weakest variation, whatever its penalties.
    """
    unit = abs(decimals(unit)[0])
    f, ends = f * unit, [end if abs(end) == math.inf else end * unit for end in ends]
    problem, truth = stated(n, f, inequalities, equalities, sense), sorted(sense * e for e in ends)
    solution = claims.solve(problem, tol=float(tol), time_limit=SECONDS)
    near_zero = Fraction(tol) * weak * unit
    claims.optimum(solution, *truth, near_zero=near_zero)
    rng = np.random.default_rng(seed)
    if seed % 4 == 0:
        with tempfile.TemporaryDirectory() as folder:
            solution.save(path := Path(folder, "solution.cvx"))
            loaded = cm.load(path)
        claims.require(solution.status in (loaded.status, "bracketed"), "load disagrees")
        claims.optimum(loaded, *truth, near_zero=near_zero)
    if solution.status != "optimal":
        return
    inequalities, equalities = ([p for p in part if p.terms] for part in (inequalities, equalities))
    tree = "tree_nodes" in solution.dual  # It has no identity, and is replayed below.
    proved = None if tree else witness_bound(f, inequalities, equalities, solution.dual, box)
    if proved is not None and discrete:
        # In two-valued variables, the bound may rise to the next value that f takes.
        values = (f(*corner) for corner in itertools.product(*box))
        proved = min((value for value in values if value >= proved), default=proved)
    forms = (f - f(*[0] * n), *inequalities, *equalities)
    if (
        proved is not None
        and proved > -math.inf
        and all(len({*map(len, p.terms)}) < 2 for p in forms)
    ):
        proved = f(*[0] * n)  # A form that is bounded below on a cone is not negative there.
    # The terms, bounded one by one, may do better than the witness. So may its rounding to an exact
    # identity, in the last digits.
    needs_witness = solution.bound != cm.certify(problem, {"x": solution.x}).bound
    if proved is not None and needs_witness and solution.gap > 1e-13:
        if proved < sense * solution.bound <= proved + abs(proved) / 10**14:
            identity = solution.sos(exact=True)
            side = sense * (sympy.sympify(problem.objective) - identity.bound)
            holds = sympy.expand(side - identity.as_expr()) == 0
            claims.require(holds and all(s.weight > 0 for s in identity.squares), "the identity")
            proved = sense * Fraction(identity.bound.p, identity.bound.q)
        claims.at_most(sense * solution.bound, proved, "the witness")
    again = cm.certify(problem, solution, tol=float(tol))
    claims.require(
        (again.status, again.proved) == ("optimal", solution.proved), "certify disagrees"
    )
    size = 10.0 ** rng.integers(-17, -2)
    dual = dict(solution.dual)
    if "gram" in dual:
        dual["gram"] = tuple(Q * (1 + size * rng.normal(size=Q.shape) - size) for Q in dual["gram"])
    x = solution.x * (1 + min(size, 1e-14) * rng.normal(size=n))
    claims.optimum(cm.certify(problem, {"x": x}, dual), *truth, near_zero=near_zero)


def variation(q, radius):
    """A bound on the derivative's coefficients in any unit interval within `radius` of 0."""
    return sum(len(a) * abs(c) * (2 * radius) ** len(a) for a, c in q.terms.items())


def region(kind, ends):
    """Constraints on one variable, from two numbers."""
    a, b = sorted(decimals(ends))
    return {
        "free": ([], []),
        "interval": ([T - a, b - T], []),
        "quadratic": ([(T - a) * (b - T)], []),
        "outside": ([(T - a) * (T - b)], []),
        "roots": ([], [T**3 + a * T + b]),
        "double root": ([T - a], [(T * T - abs(b)) ** 2 * (T - 5)]),
    }[kind]


REGIONS = ("free", "interval", "quadratic", "outside", "roots", "double root")


def draw_univariate(rng):
    coefficients = awkward.vector(rng, rng.integers(3, 8))
    coefficients[-1] = abs(coefficients[-1])
    ends, kind = np.round(2 * rng.normal(size=2), 2), rng.choice(REGIONS)
    return {"coefficients": coefficients, "ends": ends, "kind": kind, "at": shift(rng)} | common(
        rng
    )


def univariate(claims, coefficients, ends, kind, at, **options):
    q, (inequalities, equalities) = in_one_variable(coefficients), region(kind, ends)
    truth, y = univariate_minimum(q, inequalities, equalities), T - decimals(at)[0]
    moved = ([Poly.of(p(y)) for p in part] for part in (inequalities, equalities))
    box = [[e + decimals(at)[0] for e in decimals(ends)]] if kind in REGIONS[1:3] else None
    weak = variation(q, 6 + int(abs(ends).max()))
    check(claims, 1, Poly.of(q(y)), *moved, truth, weak, box=box, **options)


def draw_coupled(rng):
    n = rng.integers(2, 4)
    wells = np.c_[np.round(rng.normal(size=(n, 4)), 1), np.ones(n)]
    ratio = rng.choice([1.0, 1.0, 2.0, 10.0, 1e3])
    return {
        "wells": wells,
        "mixing": np.rint(rng.normal(size=(n, n))) * ratio,
        "weights": np.array(
            [1.0, *(awkward.penalty(rng) ** rng.integers(2) for _ in range(n - 1))]
        ),
        "ends": np.round(2 * rng.normal(size=2), 1),
        "kind": rng.choice(REGIONS[:3]),
        "level": float(rng.choice([0, 0, 1, -3, 1e6])),
    } | common(rng)


def coupled(claims, wells, mixing, weights, ends, kind, level, **options):
    """Σ wᵢqᵢ(yᵢ) for y = Lx with a triangular L, with each minimum near 0, plus a level."""
    n, (inequalities, _) = len(wells), region(kind, ends)
    L = np.tril(mixing, -1) + np.eye(n)
    y = [dot(decimals(row), variables(n)) for row in L]
    f, least, most, weights = Poly.of(decimals(level)[0]), 0, 0, decimals(abs(weights))
    for row, weight, each in zip(wells, weights, y, strict=True):
        low, high = univariate_minimum(q := in_one_variable(row), inequalities)
        if low == -math.inf:
            return
        floor = Fraction(round(low * 10**20), 10**20)
        f += (q(each) - floor) * weight
        least, most = least + (low - floor) * weight, most + (high - floor) * weight
    truth = [end + decimals(level)[0] for end in (least, most)]
    weak = weights[0] * variation(in_one_variable(wells[0]), 4 + int(abs(ends).max()))
    inverse = sympy.Matrix([decimals(row) for row in L]).inv().tolist()
    parts = [[sorted(Fraction(a) * end for end in decimals(ends)) for a in row] for row in inverse]
    box = [[*map(sum, zip(*row, strict=True))] for row in parts] if inequalities else None
    limits = [g(each) for each in y for g in inequalities]
    check(claims, n, f, limits, [], truth, weak, box=box, **options)


REDUNDANCIES = ("none", "multiple", "product", "square", "two sides", "plane", "ball too")


def draw_sphere(rng):
    n = rng.integers(2, 4)
    return {
        "slope": awkward.vector(rng, n),
        "square": float(rng.choice([1, 2, 3, 0.1, 1e-6, 1e9])),
        "at": shift(rng),
        "redundancy": rng.choice(REDUNDANCIES),
    } | common(rng)


def sphere(claims, slope, square, at, redundancy, **options):
    """A linear objective on a sphere, which is stated in several ways."""
    c, (square,), x = decimals(slope), decimals(abs(square)), variables(len(slope))
    y = [each - decimals(at)[0] for each in x]
    h, plane = dot(y, y) - square, y[0] - y[1]
    inequalities, equalities = {
        "none": ([], [h]),
        "multiple": ([], [h, h * Fraction(1, 3)]),
        "product": ([], [h, h * y[0]]),
        "square": ([-1 * h], [h * h]),
        "two sides": ([h, -1 * h], []),
        "plane": ([plane], [h, plane, h + plane]),
        "ball too": ([-1 * h, 4 * square - dot(y, y)], [h]),
    }[redundancy]
    length = sum(v * v for v in c) - (redundancy == "plane") * (c[0] - c[1]) ** 2 / 2
    truth = [-root for root in reversed(square_root(length * square))]
    box = [[decimals(at)[0] + s * square_root(square)[0] for s in (-1, 1)]] * len(x)
    weak = 1 + sum(map(abs, c)) * (1 + square)
    check(claims, len(x), dot(c, y), inequalities, equalities, truth, weak, box=box, **options)


def draw_binary(rng):
    n = rng.integers(3, 7)
    weights = np.round(3 * rng.normal(size=8), rng.choice([0, 0, 2, 15]))
    return {
        "weights": weights,
        "terms": rng.integers(n + 1, size=(8, 3)).tolist(),
        "penalty": float(awkward.penalty(rng)),
        "values": [(0, 1), (0, 1), (-1, 1), (2, 5)][rng.integers(4)],
        "n": int(n),
        "reduced": bool(rng.integers(2)),
    } | common(rng)


def binary(claims, weights, terms, penalty, values, n, reduced, **options):
    """A cubic in two-valued variables, with a penalty unless one of the first three is chosen."""
    (a, b), x = values, variables(n)
    z = [(each - a) * Fraction(1, b - a) for each in x]
    one_of = (z[0] + z[1] + z[2] - 1) ** 2 - reduced * sum(v * v - v for v in z[:3])
    monomials = [math.prod((z[i - 1] for i in row if i), start=Poly.of(1)) for row in terms]
    f = dot(decimals(weights), monomials) + one_of * decimals(penalty)[0]
    room = 2 - z[0] - z[-1] - z[-2]
    least = min(f(*p) for p in itertools.product(values, repeat=n) if room(*p) >= 0)
    equalities, weak = [(each - a) * (each - b) for each in x], 1 + sum(decimals(abs(weights)))
    check(
        claims,
        n,
        f,
        [room],
        equalities,
        (least, least),
        weak,
        box=[values] * n,
        discrete=True,
        **options,
    )


def draw_integer(rng):
    return {
        "weights": np.round(3 * rng.normal(size=(2, 6)), rng.choice([0, 0, 2, 15])),
        "terms": rng.integers(4, size=(2, 6, 3)).tolist(),
        "penalty": float(awkward.penalty(rng) * rng.integers(2)),
        "at": int(shift(rng)),
        "mixed": bool(rng.integers(2)),
    } | common(rng)


def integer(claims, weights, terms, penalty, at, mixed, unit, sense, tol, seed):
    """A cubic under a cubic constraint, in three integers or in two and a continuous variable."""
    x, unit, names = variables(3), abs(decimals(unit)[0]), ["x1", "x2", "x3"]

    def cubics(y):
        rows = [[math.prod((y[i - 1] for i in m if i), start=Poly.of(1)) for m in t] for t in terms]
        f, g = (dot(decimals(w), row) for w, row in zip(weights, rows, strict=True))
        return (f + Poly.of(y[1] + y[2] - 1) ** 2 * decimals(penalty)[0]) * unit, g + 1

    ends = [(math.inf, math.inf)]
    for point in itertools.product([T] if mixed else range(-2, 4), range(-2, 4), range(-2, 4)):
        f, g = cubics(point)
        if mixed:
            ends.append(univariate_minimum(f, [p for p in (g, T + 2, 3 - T) if p.terms]))
        elif g(0) >= 0:
            ends.append((f(0), f(0)))
    truth = sorted(sense * min(side) for side in zip(*ends, strict=True))
    f, g = cubics(y := [x[0], x[1] - at, x[2]])
    problem = stated(3, f, [g, *(v + 2 for v in y), *(3 - v for v in y)], [], sense)
    problem = problem.replace(integer=names[mixed:])
    near_zero = Fraction(tol) * unit * 1000 * (1 + sum(decimals(abs(weights[0]))))
    solution = claims.solve(problem, tol=float(tol), time_limit=SECONDS, seed=seed)
    claims.optimum(solution, *truth, near_zero=near_zero)
    if solution.status == "optimal":
        again = cm.certify(problem, solution, tol=float(tol))
        claims.require(again.status == "optimal", "certify disagrees")


def draw_squares(rng):
    n = rng.integers(1, 4)
    return {
        "rows": np.rint(3 * rng.normal(size=(n + 1, (n + 1) * (n + 2) // 2))),
        "point": np.round(rng.normal(size=n), 1) + shift(rng),
        "penalty": float(awkward.penalty(rng) ** rng.integers(2)),
        "level": float(rng.choice([0, 0, 1, -3, 0.01])),
        "degree": int(rng.integers(1, 3)),
    } | common(rng)


def squares(claims, rows, point, penalty, level, degree, **options):
    """A level plus squares that vanish at one point, multiplied out. The first is a penalty."""
    n, level = len(point), decimals(level)[0]
    y = [each - value for each, value in zip(variables(n), decimals(point), strict=True)]
    basis = [*y, *(a * b for a, b in itertools.combinations_with_replacement(y, 2) if degree > 1)]
    parts = [dot(decimals(row[: len(basis)]), basis) ** 2 for row in rows]
    f = dot([abs(decimals(penalty)[0])] + [1] * n, parts) + level
    weak = 10 * sum(v * v for v in decimals(rows)) * (1 if n > 1 else 1 + abs(decimals(penalty)[0]))
    check(claims, n, f, [], [], (level, level), weak * 10**degree, **options)


ULPS = Fraction(8, 2**52)
PENALTIES = ("curve", "two points", "wells", "corners", "constraint", "complementary", "knapsack")


def draw_penalty(rng):
    digits = rng.choice([0, 0, 1, 15])
    return {
        "shape": rng.choice(PENALTIES),
        "weights": np.round(rng.uniform(1, 14, 6), digits),
        "points": np.round(rng.uniform(1, 2, (2, 2)), max(digits, 1)) * [[1], [-1]],
        "penalty": float(10.0 ** rng.integers(2, 40)),
        "small": float(rng.choice([1, 1, 1e-4, 1e-8, 1e-12, 1e8])),
        "length": str(rng.choice(["1", "1", "1", "1e-6", "1e3", "3e-4"])),
        "error": float(rng.choice([0, 1]) * 10.0 ** rng.integers(-14, -3)),
        "typed": bool(rng.random() < 0.6),
        "tol": rng.choice(["1e-6", "1e-6", "1e-3"]),
    }


def penalty(claims, shape, weights, points, penalty, small, length, error, typed, tol):
    """P·g + h with g ≥ 0. Both g and h vanish at one point, and g alone at a second, poor one."""
    w, length, small = decimals(abs(weights)), Fraction(length), abs(decimals(small)[0])
    best, poor = (decimals(point) for point in points)
    if any(abs(a - b) < 1 for a, b in zip(best, poor, strict=True)):
        return
    # In u and v, the best point is (0, 0) and the poor one is (1, 1).
    u, v = (
        (x * (1 / length) - a) * (1 / (b - a))
        for x, a, b in zip(variables(2), best, poor, strict=True)
    )
    a, b = u * (1 - u), v * (1 - v)
    curve = dot(w[:4], [a, b, u * v - u, u - v]) + (u - v) ** 2 * w[2]
    squares, others, inequalities, equalities = {
        "curve": ([curve], [], [], []),
        "two points": ([curve, (u - v) * w[4]], [], [], []),
        "wells": ([a * w[0], b * w[1]], [], [], []),
        "corners": ([], [a * w[0], b * w[1]], [u, 1 - u, v, 1 - v], []),
        "constraint": ([], [dot(w[:2], [a, b])], [dot(w[:2], [a, b])], []),
        "complementary": ([], [u * (1 - v) * w[0]], [u, 1 - u, v, 1 - v], []),
        "knapsack": ([(u - v) * w[0] + a * w[1]], [], [], [a, b]),
    }[shape]
    weight = small * abs(decimals(penalty)[0])
    terms = [(weight, g, 2) for g in squares] + [(weight, g, 1) for g in others]
    terms += [(small, u, 2), (small * w[5] / 10, v, 2)]
    text = " + ".join(f"({c})*({g})^{power}" for c, g, power in terms)
    f = sum((g**power * c for c, g, power in terms), Poly({}))
    problem = stated(2, f, inequalities, equalities, 1)
    problem = problem.replace(objective=text) if typed else problem
    weak = 10 * small * (1 + w[5])
    solution = claims.solve(problem, tol=float(tol), time_limit=SECONDS)
    x = [float(value * length) * (1 - error) for value in poor]
    checked = cm.certify(problem, {"x": x}, solution.dual, tol=float(tol))
    # The penalty may cost what rounding the best point does, but it excuses nothing in h.
    corners = itertools.product(*([c * length * (1 + k * ULPS) for k in (-1, 1)] for c in best))
    allowed, rounding = Fraction(tol) * weak, max(abs(f(*corner)) for corner in corners)
    for answer in (solution, checked):
        claims.optimum(answer, 0, near_zero=allowed + rounding)
        if answer.status == "optimal":
            at = [Fraction(value) for value in answer.x]
            claims.at_most(sum(c * g(*at) ** 2 for c, g, _ in terms[-2:]), allowed, "a poor point")


def draw_contradiction(rng):
    return {
        "side": float(np.round(rng.uniform(0.1, 9), rng.integers(1, 16))),
        "overlap": float(rng.choice([-1, -1, 1]) * 10.0 ** rng.choice([-17, -16, -12, -8, -3, -1])),
        "shape": rng.choice(["bounds", "planes", "hyperbola", "tangent", "origin", "bystander"]),
    } | common(rng)


def contradiction(claims, side, overlap, shape, **options):
    """Two constraints that overlap by a little, or miss each other by a little."""
    (x, y), (s,), (overlap,) = variables(2), decimals(abs(side)), decimals(overlap)
    more, f, least = s * (1 + overlap), x * x + y * y, math.inf
    if shape == "bounds":
        inequalities, equalities, value = [x - s, more - x], [], s * s
    elif shape == "planes":
        inequalities, equalities, value = [], [x + y - s, (x + y - more) * 3], s * s / 2
    elif shape == "origin":  # two discs that touch there
        f, overlap = (x - s) ** 2 + y * y, -abs(overlap)
        other = s * s * (1 + overlap) - (x + s) ** 2 - y * y
        inequalities, equalities, value = [s * s - f, other], [], s * s
    elif shape == "bystander":  # A move of its constant would let y reach 5.
        f, alone = x * x - y, y * y * ((y - 5) ** 2 + Fraction(1, 10**16)) * -1
        inequalities, equalities, value = [x - s, more - x, alone], [], s * s
    elif shape == "tangent":
        inequalities, equalities, value = [x + y - 2 * s, 2 * s * more - f], [], 2 * s * s
    else:
        inequalities, equalities, value = [x * y - s, 2 * more - f], [], 2 * s
    if overlap == 0 or (overlap > 0 and shape != "planes"):
        least = value
    if least == math.inf and abs(overlap) < 1e-13:
        solution = claims.solve(stated(2, f, inequalities, equalities, 1), time_limit=SECONDS)
        claims.require(solution.status != "infeasible" or abs(overlap) > 1e-15, "the last digits")
        if solution.upper < math.inf:
            claims.require(not solution.proved, "a point is proved in an empty set")
            claims.require(abs(solution.upper / value - 1) < 1e-6, "the moved problem's value")
    else:
        check(claims, 2, f, inequalities, equalities, (least, least), 4, **options)


def draw_assumption(rng):
    fact = rng.choice(["nonnegative", "nonpositive", "positive", "integer", "real"])
    return {"target": float(np.round(2 * rng.normal(), 1)), "fact": str(fact)}


def assumption(claims, target, fact):
    """The distance to a target, in a SymPy symbol with an assumption. It may be refused."""
    x, (t,) = sympy.Symbol("x", **{fact: True}), decimals(target)
    nearest = {"nonpositive": min(t, 0), "integer": round(t), "real": t}.get(fact, max(t, 0))
    solution = claims.solve(cm.PolynomialProblem((x - sympy.Rational(t)) ** 2 + 1))
    claims.optimum(solution, (nearest - t) ** 2 + 1)


def draw_relaxation(rng):
    coefficients = np.append(awkward.vector(rng, 2 * rng.integers(1, 4)), 1.0)
    return {
        "coefficients": coefficients,
        "ends": np.round(2 * rng.normal(size=2), 2),
        "kind": rng.choice(["free", "quadratic", "triangle"]),
        "solver": rng.choice(["moment-ipm", "moment-ipm", "moment-scs"]),
    } | common(rng)


def relaxation(claims, coefficients, ends, kind, solver, unit, sense, tol, seed):
    """Relaxations of known value: exact ones in one variable, and a triangle's, which is not."""
    unit = abs(decimals(unit)[0])
    if kind == "triangle":
        x, (weight,) = variables(3), decimals(abs(coefficients[0]))
        f = (x[0] * x[1] + x[1] * x[2] + x[2] * x[0]) * weight + decimals(ends)[0]
        problem = stated(3, f * unit, [], [each * each - 1 for each in x], sense)
        truth, weak = [decimals(ends)[0] - 3 * weight / 2] * 2, 1 + 4 * weight
    else:
        f, (inequalities, _) = in_one_variable(coefficients), region(kind, ends)
        problem, truth = (
            stated(1, f * unit, inequalities, [], sense),
            univariate_minimum(f, inequalities),
        )
        weak = variation(f, 6 + int(abs(ends).max()))
    model, near_zero = problem.relaxation(sparsity="dense"), Fraction(tol) * weak * unit
    truth = sorted(sense * (end if abs(end) == math.inf else end * unit) for end in truth)
    solution = claims.solve(model, solver=str(solver), tol=float(tol), time_limit=SECONDS)
    claims.optimum(solution, *truth, near_zero=near_zero)
    if solution.status == "optimal":
        rng, y = np.random.default_rng(seed), solution.primal["moments"]
        y = y + 10.0 ** rng.integers(-16, -4) * rng.normal(size=len(y))
        claims.optimum(
            cm.certify(model, {"moments": y}, solution.dual), *truth, near_zero=near_zero
        )


KINDS = {
    "univariate": Kind(draw_univariate, univariate),
    "sphere": Kind(draw_sphere, sphere),
    "coupled": Kind(draw_coupled, coupled),
    "binary": Kind(draw_binary, binary),
    "integer": Kind(draw_integer, integer),
    "squares": Kind(draw_squares, squares),
    "penalty": Kind(draw_penalty, penalty),
    "contradiction": Kind(draw_contradiction, contradiction),
    "assumption": Kind(draw_assumption, assumption),
    "relaxation": Kind(draw_relaxation, relaxation),
}
