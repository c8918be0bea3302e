"""One awkward sensing problem for each seed, checked by a planted point or in exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import cvxmodels as cm

norm = np.linalg.norm
FORMS = [np.asarray] * 3 + [sp.csr_array, aslinearoperator]


def trial(seed):
    rng = np.random.default_rng(seed)
    checks = [planted] * 4 + [optimum_by_design] * 2 + [inconsistent, every_vertex, sparsest]
    return checks[rng.integers(len(checks))](rng)


def solved(problem):
    try:
        solution = cm.solve(problem)
    except cm.NotCertified as error:
        solution = error.solution
    assert solution.lower <= solution.upper and str(solution)
    if solution.status == "optimal":
        assert cm.certify(problem, solution).status == "optimal"
    return solution


def outcome(solution, ill_posed=False):
    return "certified" if solution.status != "bracketed" else "ill-posed" if ill_posed else "open"


def normal(rng, is_complex, *shape):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def graded(A, digits):
    U, s, Vh = np.linalg.svd(A, full_matrices=False)
    return U * np.logspace(0, -digits, len(s)) @ Vh


def matrix(rng):
    """A, and a function that gives a matrix the form in which a user holds it."""
    is_complex, m = rng.random() < 0.25, rng.choice([1, 2, 5, 12, 30, 60])
    n = max(1, int(m * rng.choice([0.4, 1, 1.5, 3, 6])))
    A, rank, copies = (
        normal(rng, is_complex, m, n),
        max(1, min(m, n) * 2 // 3),
        rng.integers(n, size=n),
    )
    kinds = [
        lambda: A * 10 ** rng.uniform(-6, 6, (m, 1)),
        lambda: A,
        lambda: A[:, :rank] @ normal(rng, is_complex, rank, n),
        lambda: A[:, copies] * rng.choice([1, -1, 3], n),
        lambda: A[:, copies] + 10.0 ** rng.integers(-14, -4) * normal(rng, is_complex, m, n),
        lambda: A * 10 ** rng.uniform(-3, 3, n),
        lambda: A * (rng.random((m, n)) < 0.25),
        lambda: (rng.random((m, n)) < 0.3) * 1.0,
        lambda: A + 5,
        lambda: np.exp(-((np.subtract.outer(np.arange(m), np.arange(n) * m / n) / 1.5) ** 2)),
        lambda: graded(A, 6),
    ]
    kind = rng.integers(len(kinds))
    # An operator does not tell the units of its rows.
    form = FORMS[rng.integers(len(FORMS) - (kind == 0))]
    return kinds[kind]() * 10.0 ** rng.choice([0, -9, 9, 3]), form


def signal(rng, A):
    m, n = A.shape
    k = min(n, rng.choice([0, 1, m // 6 + 1, m // 6 + 1, m // 3 + 1, m // 2 + 1, n]))
    x = np.zeros(n, A.dtype)
    sizes = 10 ** rng.uniform(-rng.choice([0, 0, 6]), 0, k) * 10.0 ** rng.choice([0, -9, 9])
    x[rng.choice(n, k, replace=False)] = normal(rng, np.iscomplexobj(A), k) * sizes
    return x


def planted(rng):
    """A known point bounds the optimum from above, and the answer must have its stated value."""
    (A, form), kind, nonneg = matrix(rng), rng.integers(6), bool(rng.random() < 0.3)
    x = np.abs(signal(rng, A)) if nonneg else signal(rng, A)
    b, error = A @ x, normal(rng, np.iscomplexobj(A), len(A))
    error *= norm(b) / norm(error)
    share, sigma = rng.choice([1e-7, 1e-3, 0.05, 0.5, 0.999, 2]), 0.0
    if kind in (3, 4):
        b, sigma = b + rng.choice([0, 0.05]) * error, np.inf
    elif kind == 2:
        b, sigma = b + 0.8 * share * error, share * norm(b)
    peak = np.abs(A.conj().T @ b).max() or 1
    weight = rng.choice([0.5, 1.2, 3, 30, 1e6]) * norm(b) / peak or 1
    if kind < 3:
        problem, value = cm.BasisPursuit(form(A), b, sigma, nonneg), lambda x: norm(x, 1)
    elif kind == 3:
        problem = cm.Lasso(form(A), b, share * peak)
        value = lambda x: norm(A @ x - b) ** 2 / 2 + share * peak * norm(x, 1)  # noqa: E731
    elif kind == 4:
        problem = cm.ExactPenalty(form(A), b, weight)
        value = lambda x: norm(x, 1) + weight * norm(A @ x - b)  # noqa: E731
    else:
        problem, value = cm.LeastNorm(form(A), b), lambda x: norm(x) ** 2
    solution = solved(problem)
    assert solution.lower <= value(x) * (1 + 1e-12)
    if solution.upper < np.inf:
        assert value(solution.x) <= solution.upper * (1 + 1e-7)
        assert norm(A @ solution.x - b) <= sigma + 1e-8 * norm(b)
        assert not (kind < 3 and nonneg) or solution.x.min() >= 0
    return outcome(solution)


def optimum_by_design(rng):
    """The columns are cut to fit a chosen multiplier, some outside the support to a tie."""
    (A, form), kind = matrix(rng), rng.integers(4)
    x, nu = signal(rng, A), normal(rng, np.iscomplexobj(A), len(A))
    nu /= np.abs(A.conj().T @ nu).max() or 1
    g = A.conj().T @ nu
    tight = ((x != 0) | (rng.random(len(x)) < 0.1)) & (np.abs(g) > 0.01)
    A = A / np.where(tight, np.abs(g), 1)
    x = -np.sign(g) * np.abs(x) * tight
    level = rng.choice([1e-4, 0.05, 1]) * (norm(A @ x) or 1) / norm(nu)
    b, best, misfit = A @ x - level * nu, norm(x, 1), level * norm(nu) ** 2
    problem, best = [
        (cm.BasisPursuit(form(A), A @ x), best),
        (cm.BasisPursuit(form(A), b, norm(A @ x - b)), best),
        (cm.Lasso(form(A), b, level), level * (best + misfit / 2)),
        (cm.ExactPenalty(form(A), b, norm(nu)), best + misfit),
    ][kind]
    solution = solved(problem)
    # Forming the data has rounded them, which is worth this much at the multiplier.
    rounding = (
        1e-13 * (norm(nu) * norm(np.abs(A) @ np.abs(x)) + misfit) * (level if kind == 2 else 1)
    )
    assert solution.lower - rounding <= best <= solution.upper + rounding
    return outcome(solution)


def inconsistent(rng):
    (A, form), kind = matrix(rng), rng.integers(4)
    b = A @ signal(rng, A)
    miss = (norm(b) or 1) * rng.choice([1e-6, 1e-2, 1])
    if kind == 0:
        problem = cm.BasisPursuit(form(np.vstack([A, abs(A[0])])), np.r_[b, -miss], nonneg=True)
    else:
        A, b = form(np.vstack([A, 2 * A[0]])), np.r_[b, 2 * b[0] + miss]
        problem = cm.LeastNorm(A, b) if kind == 1 else cm.BasisPursuit(A, b, miss / 4 * (kind == 2))
    solution = solved(problem)
    assert solution.upper == np.inf
    return outcome(solution)


def exact_fit(A, b):
    """The least-squares x and its squared residual in rationals; None for dependent columns."""
    m, k = A.shape
    rows = np.c_[np.c_[A, b].T, np.eye(k + 1, k)].tolist()
    vectors = [np.array([Fraction(v) for v in row]) for row in rows]
    while len(vectors) > 1:
        v = vectors.pop(0)
        if not (square := v[:m] @ v[:m]):
            return None
        vectors = [w - v * (v[:m] @ w[:m] / square) for w in vectors]
    return -vectors[0][m:], vectors[0][:m] @ vectors[0][:m]


def every_vertex(rng):
    """Whatever is called proved must hold for the floats as they are, however ill-conditioned."""
    m, digits = rng.integers(2, 4), rng.uniform(0, 14)
    n = m + rng.integers(3)
    A = graded(rng.normal(size=(m, n)), digits) * 10.0 ** rng.choice([0, -9, 9])
    b = A @ (rng.normal(size=n) * (np.arange(n) <= rng.integers(n)))
    fits = (exact_fit(A[:, S], b) for S in itertools.combinations(range(n), m))
    best = min(np.abs(fit[0]).sum() for fit in fits if fit)
    solution = solved(cm.BasisPursuit(A, b))
    assert solution.lower <= best and (best <= solution.upper or not solution.proved)
    assert solution.proved or digits > 5
    return outcome(solution, ill_posed=digits > 7)


def sparsest(rng):
    m, n = rng.integers(1, 5), rng.integers(1, 8)
    A = rng.integers(-2, 3, (m, n)).astype(float)
    b, sigma = rng.integers(-4, 5, m).astype(float), rng.choice([0, 0, 0.77, 2.31])
    supports = (S for k in range(m + 1) for S in itertools.combinations(range(n), k))
    fitting = (S for S in supports if (fit := exact_fit(A[:, S], b)) and fit[1] <= sigma**2)
    fewest = next(map(len, fitting), np.inf)
    unit, form = 2.0 ** rng.choice([-30, 0, 30]), FORMS[rng.integers(len(FORMS))]
    solution = solved(cm.Sparsest(form(A * 2.0 ** rng.integers(-8, 8, n)), unit * b, unit * sigma))
    assert solution.lower <= fewest <= solution.upper
    return outcome(solution)
