"""Awkward sensing problems, judged by `tests.oracle.sensing`."""

import math
import sys
import tempfile
import zlib
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import cvxmodels as cm
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle import sensing as oracle
from tests.oracle.rational import exact, linear_program, solve

FORMS = [np.asarray] * 4 + [sp.csr_array, aslinearoperator]
UNDERFLOW = np.finfo(float).tiny
norm = np.linalg.norm


def answers(claims, problem):
    """A solve, and then what other tolerances, `certify` and a saved file make of the problem."""
    rng = np.random.default_rng(zlib.crc32(problem.b.tobytes()))
    # The conic solvers that follow a failed engine are slow, so most instances go without.
    engine = "svd" if isinstance(problem, cm.LeastNorm) else "l1"
    yield (best := claims.solve(problem, solver=engine if rng.random() < 0.8 else None))
    outcome, choice = claims.outcome, rng.integers(6)
    str(best)
    if choice == 0:
        yield claims.solve(problem, solver=engine, tol=rng.choice([1e-2, 1e-11]))
    elif choice == 1 and not hasattr(problem.A, "matvec"):
        with tempfile.TemporaryDirectory() as folder:
            best.save(path := Path(folder) / "saved.cvx")
            yield (loaded := cm.load(path))
        claims.require(loaded.status == best.status or best.status == "bracketed", "load differs")
    elif best.status != "infeasible" and best.upper < math.inf:
        size = rng.choice([0, 0, 1e-15, 1e-9, 1e-3, 10])
        primal, dual = (
            {name: v + size * np.abs(v).max() * rng.normal(size=np.shape(v)) for name, v in point}
            for point in (best.primal.items(), best.dual.items())
        )
        yield (checked := cm.certify(problem, primal, dual))
        if not size and best.status == "optimal":
            claims.require(checked.status == "optimal", f"certify gives {checked.gap:.1e}")
    claims.outcome = outcome


def is_moved(solution):
    return any("last digits" in caveat for caveat in solution.caveats)


def judge_answer(claims, solution, A, b, truth, sigma=0, rounding=0):
    """`truth(b)` gives bounds on the optimum for exact measurements b."""
    least, most = truth(exact(b))
    if solution.status == "infeasible":
        claims.require(most == math.inf, "infeasible, though there is a solution")
        r = oracle.least_squares(exact(A), exact(b))[1]
        tiny = r.any() and max(abs(r)) <= 50 * oracle.EPS * Fraction(abs(b).max())
        claims.require(sigma or not tiny, "infeasible in the last digits only")
    elif is_moved(solution):
        # Either nothing is feasible, or rows are dependent but for their last digits.
        M = A / np.maximum(abs(A).max(axis=1, keepdims=True), 1e-300)
        s = np.linalg.svd(M / np.maximum(abs(M).max(axis=0), 1e-300), compute_uv=False)
        claims.require(most == math.inf or len(s) < len(A) or s[-1] <= 2e-14 * s[0], "moved b")
        claims.at_most(solution.lower, most, "lower bound")
        r = exact(A) @ exact(solution.x) - exact(b)
        size = Fraction(abs(A).max() * abs(solution.x).sum() + abs(b).max())
        claims.require(max(abs(r)) <= Fraction(sigma) + 101 * oracle.EPS * size, "moved too far")
        if not sigma:
            claims.optimum(solution, *truth(exact(b) + r), near_zero=rounding)
    else:
        claims.optimum(solution, least, most, near_zero=rounding + UNDERFLOW)


def signs_of(solution):
    if solution.status == "infeasible" or solution.upper == math.inf:
        return 0
    return np.sign(solution.x.real) * np.isin(range(len(solution.x)), solution.support)


def memo(function):
    known = {}
    return lambda b: known.get(key := tuple(b)) or known.setdefault(key, function(b))


def draw_system(rng):
    m, n = rng.integers(1, 5), rng.integers(1, 5)
    A, x = awkward.matrix(rng, m, n), awkward.vector(rng, n) * (rng.random(n) < 0.7)
    nonneg = bool(rng.random() < 0.3)
    b = A @ (abs(x) if nonneg else x) if rng.random() < 0.75 else awkward.vector(rng, m)
    if rng.random() < 0.15:  # Some products underflow.
        A = A * np.where(rng.random(A.shape if rng.random() < 0.5 else n) < 0.3, 1e-200, 1)
    units = 10.0 ** rng.choice([0, 0, 0, -9, 9, -80, 80], 2)
    return {
        "A": A * units[0],
        "b": b * units[1],
        "form": rng.integers(len(FORMS)),
        "nonneg": nonneg,
    }


def draw_noise(rng):
    data = draw_system(rng)
    share = rng.choice([1e-16, 1e-13, 1e-7, 1e-2, 0.3, 0.9, 1 - 1e-9, 1 - 1e-14, 1])
    return data | {"sigma": float(share * norm(data["b"]))}


def draw_mixed_magnitudes(rng):
    """Measurements that differ by 1e14 in size, of a matrix that hardly mixes them."""
    n = rng.integers(1, 4)
    A = np.eye(n) + (rng.random((n, n)) < 0.15)
    b = np.r_[1e14, rng.integers(-2, 3, n - 1)]
    sigma = float(rng.choice([0, 0, 1e14 - rng.integers(1, 4)]))
    return {"A": A, "b": b, "form": 0, "nonneg": bool(rng.random() < 0.5), "sigma": sigma}


def judge_l1(claims, A, b, form, nonneg=False, **level):
    if "penalty" in level or "weight" in level:
        model, nonneg = cm.Lasso if "penalty" in level else cm.ExactPenalty, False
        problem = model(FORMS[form](A), b, **level)
    else:
        problem = cm.BasisPursuit(FORMS[form](A), b, nonneg=nonneg, **level)
    truth = None
    for solution in answers(claims, problem):
        hint = signs_of(solution)
        truth = truth or memo(
            lambda b, hint=hint: oracle.L1(exact(A), b, nonneg=nonneg, **level).optimum(hint)
        )
        judge_answer(claims, solution, A, b, truth, level.get("sigma", 0))


def judge_least_norm(claims, A, b, form, nonneg):
    truth = memo(lambda b: (oracle.least_norm(exact(A), b),) * 2)
    for solution in answers(claims, cm.LeastNorm(FORMS[form](A), b)):
        judge_answer(claims, solution, A, b, truth)


def draw_lasso(rng):
    data = draw_system(rng)
    peak = abs(data["A"].T @ data["b"]).max() or 1.0
    return data | {"penalty": float(peak * rng.choice([2, 1, 0.5, 1 / awkward.penalty(rng)]))}


def draw_raw_units(rng):
    """A regression whose columns are in units of their own, and far from 0."""
    m, n = rng.choice([8, 30]), rng.integers(2, 5)
    A = (rng.normal(size=(m, n)) + rng.choice([0, 0, 100], n)) * 10.0 ** rng.integers(-3, 12, n)
    b = A @ (rng.normal(size=n) / abs(A).max(axis=0)) + 0.1 * rng.normal(size=m)
    return {"A": A, "b": b, "form": 0, "penalty": float(10.0 ** rng.integers(-3, 3))}


def draw_exact_penalty(rng):
    data = draw_system(rng)
    return data | {"weight": float(awkward.penalty(rng) / (abs(data["A"]).max() or 1) / 2)}


def draw_recurrence(rng):
    """Modest entries, and a solution that grows, shrinks or stays level by cancellation."""
    ratio = rng.choice([2.0, 2.1, 10.0, 1e3])
    n = int(rng.uniform(12, 18) / np.log10(ratio)) + 1
    A = np.eye(n) - ratio * np.eye(n, k=-1)
    A = A if rng.random() < 0.8 else A.T[::-1, ::-1] * -1.0
    b = A @ np.ones(n) if rng.random() < 0.5 else np.eye(n)[0]
    data = {"A": A, "b": b, "model": rng.integers(3), "form": rng.integers(len(FORMS))}
    return data | {"summed": bool(rng.random() < 0.4)}


def judge_recurrence(claims, A, b, model, form, summed):
    if (x := solve(A, b)) is None or not np.diag(A).all() or np.triu(A, 1).any():
        return  # A mutation has spoiled the triangular form.
    value = [x @ x, sum(abs(x)), sum(x) if min(x) >= 0 else math.inf][model]
    if summed and not (np.r_[A.ravel(), b] % 1).any() and abs(np.c_[A, b]).max() < 1e6:
        A, b = A[::-1].cumsum(axis=0), b[::-1].cumsum()  # These sums of rows are exact.
    M = FORMS[form](A)
    problem = cm.BasisPursuit(M, b, nonneg=bool(model == 2)) if model else cm.LeastNorm(M, b)
    for solution in answers(claims, problem):
        if not (value == math.inf and is_moved(solution)):
            claims.optimum(solution, value)


def draw_chain(rng):
    """Inequalities under which x falls below the last digit of b, and then rises again."""
    ratio = rng.choice([1e3, 1e6])
    k = int(rng.uniform(12, 20) / np.log10(ratio)) + 1
    A = np.diag([1] + [ratio] * k + [1] * k) - np.diag([1] * k + [ratio] * k, -1)
    return {"A": np.c_[A, -np.eye(2 * k + 1)], "b": np.eye(2 * k + 1)[0]}


def judge_chain(claims, A, b):
    truth = memo(lambda b: (linear_program(np.ones(A.shape[1]), A, b),) * 2)
    for solution in answers(claims, cm.BasisPursuit(A, b, nonneg=True)):
        judge_answer(claims, solution, A, b, truth)


def draw_fourier(rng):
    """Real equations for a Fourier transform, whose two sides were computed in different ways."""
    n = rng.choice([3, 4, 4])
    x, F = rng.integers(-2, 3, n), np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n)
    y = np.fft.fft(x)
    return {"A": np.vstack([F.real, F.imag]), "b": np.r_[y.real, y.imag], "form": 0}


def draw_complex(rng):
    data, m, n = draw_noise(rng), rng.integers(1, 4), rng.integers(2, 6)
    parts = {name: awkward.matrix(rng, m, n) for name in ("real", "imag")}
    x = rng.normal(size=n) * (rng.random(n) < 0.6)
    b = (parts["real"] + 1j * parts["imag"]) @ (abs(x) if data["nonneg"] else x)
    level = [{}, {"sigma": 0.1 * norm(b)}, {"penalty": 0.1}, {"weight": 30.0}, None][
        rng.integers(5)
    ]
    return parts | {"b": b, "nonneg": data["nonneg"], "level": level}


def judge_complex(claims, real, imag, b, nonneg, level):
    """The optimum is bracketed by each solution's witnesses, made exactly feasible."""
    A, n = real + 1j * imag, real.shape[1]
    M, target = oracle.real_matrix(A), oracle.real_vector(b)
    if level is None:
        value = oracle.least_norm(M, target)
        for solution in answers(claims, cm.LeastNorm(A, b)):
            claims.at_most(solution.lower, value, "lower bound")
            if not is_moved(solution):
                claims.optimum(solution, value)
        return
    model = {"penalty": cm.Lasso, "weight": cm.ExactPenalty}.get(next(iter(level), None))
    nonneg = nonneg and not model
    problem = model(A, b, **level) if model else cm.BasisPursuit(A, b, nonneg=nonneg, **level)
    groups = None if nonneg else [[j, n + j] for j in range(n)]
    judge = oracle.L1(M[:, :n] if nonneg else M, target, nonneg=nonneg, groups=groups, **level)
    judge_by_witnesses(
        claims, problem, judge, lambda x: exact(x) if nonneg else oracle.real_vector(x)
    )


def judge_by_witnesses(claims, problem, judge, as_real):
    least, most, solutions = 0, math.inf, list(answers(claims, problem))
    for solution in (s for s in solutions if s.status != "infeasible"):
        proof = solution.certificate
        nu = proof.dual["nu"].ravel()
        nu = oracle.real_vector(nu) if np.iscomplexobj(nu) else exact(nu)
        x = as_real(proof.primal["x"].ravel()) if proof.primal else None
        lower, upper = judge.from_witnesses(x, nu)
        least, most = max(least, lower), min(most, upper)
    for solution in solutions:
        claims.at_most(solution.lower, most, "lower bound")
        if not is_moved(solution):
            weights = getattr(problem, "weights", None)
            rounding = 0 if weights is None else cost_of_rounding(solution, problem.A, weights)
            claims.optimum(solution, least, most, near_zero=rounding)


def draw_transform(rng):
    n = rng.integers(2, 6)
    rows = rng.choice(n, rng.integers(1, n + 1), replace=False)
    b = awkward.vector(rng, len(rows))
    level = [{}, {}, {"sigma": 0.1 * norm(b)}, {"penalty": 0.1}, {"weight": 1e9}][rng.integers(5)]
    return {"n": int(n), "rows": rows, "b": b, "level": level, "nonneg": bool(rng.random() < 0.3)}


def judge_transform(claims, n, rows, b, level, nonneg):
    A = cm.sensing.cosine_rows(n, rows)
    model = {"penalty": cm.Lasso, "weight": cm.ExactPenalty}.get(next(iter(level), None))
    nonneg = nonneg and not model
    problem = model(A, b, **level) if model else cm.BasisPursuit(A, b, nonneg=nonneg, **level)
    solutions = list(answers(claims, problem))
    judge = oracle.L1(oracle.cosine_matrix(n)[rows], exact(b), nonneg=nonneg, **level)
    least, most = judge.optimum(signs_of(solutions[0]))
    for solution in solutions:
        # With 60-digit entries, a b on the edge of the cone is feasible only with a huge x.
        if (solution.proved and solution.status != "infeasible") or most < 1e30:
            claims.optimum(solution, least, most, near_zero=UNDERFLOW)


def draw_planted(rng):
    """Larger systems, with the structures that defeat first-order methods."""
    m = rng.choice([5, 12, 30])
    n = max(1, int(m * rng.choice([0.4, 1, 1.5, 3, 6])))
    A, rank, copies = rng.normal(size=(m, n)), max(1, min(m, n) * 2 // 3), rng.integers(n, size=n)
    A = [
        A,
        A * 10 ** rng.uniform(-6, 6, (m, 1)),
        A * 10 ** rng.uniform(-3, 3, n),
        A[:, :rank] @ rng.normal(size=(rank, n)),
        A[:, copies] * rng.choice([1, -1, 3], n),
        A[rng.integers(m, size=m)],
        A * (rng.random((m, n)) < 0.25),
        (rng.random((m, n)) < 0.3) * 1.0,
        A + 5,
        np.exp(-((np.subtract.outer(np.arange(m), np.arange(n) * m / n) / 1.5) ** 2)),
    ][rng.integers(10)]
    x = rng.normal(size=n) * (rng.random(n) < rng.choice([0.15, 0.4, 2]) * m / n)
    nonneg, noise = bool(rng.random() < 0.3), rng.choice([0, 0, 1e-7, 1e-3, 0.05, 0.5])
    x, error = abs(x) if nonneg else x, rng.normal(size=m)
    b = A @ x + error * (0.8 * noise * norm(A @ x) / norm(error))
    peak = abs(A.T @ b).max() or 1.0
    level = [
        *[{"sigma": noise * norm(A @ x)}] * 3,
        {"penalty": peak * (noise or 0.01)},
        {"weight": rng.choice([1.2, 3, 30, 1e6]) * (norm(b) or 1) / peak},
    ][rng.integers(5)]
    return {"A": A, "b": b, "x": x, "nonneg": nonneg, "level": level}


def judge_planted(claims, A, b, x, nonneg, level):
    """A known point bounds the optimum from above, and a witness bounds it from below."""
    model = {"penalty": cm.Lasso, "weight": cm.ExactPenalty}.get(next(iter(level)))
    problem = model(A, b, **level) if model else cm.BasisPursuit(A, b, nonneg=nonneg, **level)
    judge = oracle.L1(exact(A), exact(b), nonneg=nonneg and not model, **level)
    planted = judge.upper(exact(x))
    for solution in answers(claims, problem):
        claims.at_most(solution.lower, planted, "lower bound")
        if solution.status != "infeasible" and not is_moved(solution):
            witnessed = judge.lower(exact(solution.certificate.dual["nu"]))
            claims.at_most(witnessed, solution.upper, "upper bound")


def draw_large(rng):
    """A matrix on which a proof takes about as long as the solve."""
    m = rng.integers(120, 200)
    A, x = rng.integers(-9, 10, (m, 3 * m)) * 1.0, rng.integers(1, 9, 3 * m) * 1.0
    return {"A": A, "x": x * (rng.random(3 * m) < 0.02), "is_sparse": bool(rng.random() < 0.3)}


def judge_large(claims, A, x, is_sparse):
    """Reading `proved` computes nothing. For whole numbers, x bounds the optimum from above."""
    solution = cm.solve(cm.BasisPursuit(sp.csr_array(A) if is_sparse else A, A @ x))
    called = numerical_calls(lambda: solution.proved)
    claims.require(not called, f"reading `proved` makes {len(called)} calls to NumPy or SciPy")
    claims.outcome = "proved" if solution.proved else "unproved"
    if not (np.r_[A.ravel(), x] % 1).any():
        claims.at_most(solution.lower, abs(x).sum(), "lower bound")


def numerical_calls(action):
    """The functions of NumPy and SciPy that an action runs."""
    called, before = [], sys.getprofile()

    def note(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith(("numpy", "scipy")):
            called.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(before)
    return called


def cost_of_rounding(solution, A, weights):
    """Where free columns fit b, the rounding of that fit is all that may be left."""
    if solution.lower > 0 or solution.upper == math.inf:
        return 0
    error = 1e-13 * (norm(abs(A) @ abs(solution.x)) + norm(solution.problem.b))
    cheapest = min((weights / (norm(A, axis=0) + 1e-150))[weights > 0], default=0)
    return error**2 if isinstance(solution.problem, cm.Lasso) else error * cheapest


def draw_weights(rng):
    """Weights of 0, weights that differ by up to 1e12, and free columns that depend on others."""
    data = draw_system(rng) if rng.random() < 0.6 else draw_raw_units(rng) | {"nonneg": False}
    data.pop("penalty", None)
    A, b = data["A"], data["b"]
    weights = rng.choice([0, 1, 0.3, awkward.penalty(rng)], A.shape[1])
    peak = abs(A.T @ b).max() or 1.0
    level = [{}, {"sigma": 0.3 * norm(b)}, {"penalty": peak / awkward.penalty(rng)}][
        rng.integers(3)
    ]
    return data | {"weights": weights, "level": level}


def judge_weights(claims, A, b, form, nonneg, weights, level):
    nonneg = nonneg and "penalty" not in level
    model = cm.Lasso if "penalty" in level else partial(cm.BasisPursuit, nonneg=nonneg)
    solutions = list(answers(claims, model(FORMS[form](A), b, weights=weights, **level)))
    hint = signs_of(solutions[0])
    truth = memo(
        lambda b: oracle.L1(exact(A), b, nonneg=nonneg, costs=weights, **level).optimum(hint)
    )
    for solution in solutions:
        rounding = cost_of_rounding(solution, A, weights)
        judge_answer(claims, solution, A, b, truth, level.get("sigma", 0), rounding)


def draw_groups(rng):
    m, n, copies = rng.integers(1, 5), rng.integers(2, 7), rng.choice([1, 1, 2, 3])
    A, groups = awkward.matrix(rng, m, n), rng.integers(n, size=n)
    nonneg = bool(rng.random() < 0.2)
    x = rng.normal(size=(n, copies)) * (rng.random(n) < 0.6)[groups, None]
    b = A @ (abs(x) if nonneg else x)
    level = [{}, {"sigma": 0.3 * norm(b)}, {"penalty": 0.1}][rng.integers(3)]
    costs = rng.choice([0, 1, 1, 0.3, 1e3], n) if rng.random() < 0.6 else np.ones(n)
    return {"A": A, "b": b, "groups": groups, "costs": costs, "nonneg": nonneg, "level": level}


def judge_groups(claims, A, b, groups, costs, nonneg, level):
    nonneg, copies = nonneg and "penalty" not in level, b.shape[1]
    model = cm.Lasso if "penalty" in level else partial(cm.BasisPursuit, nonneg=nonneg)
    labels, entries = np.unique(groups), np.repeat(groups, copies)
    judge = oracle.L1(
        exact(np.kron(A, np.eye(copies))),
        exact(b.ravel()),
        nonneg=nonneg,
        groups=[list(np.flatnonzero(entries == label)) for label in labels],
        costs=costs[labels],
        **level,
    )
    problem = model(A, b, weights=costs[groups], groups=groups, **level)
    judge_by_witnesses(claims, problem, judge, exact)


def draw_whole_noise(rng):
    """A σ that is `steps` rounding errors below ‖b‖, for each form of A."""
    n = rng.integers(2, 5)
    rows = rng.choice(n, rng.integers(1, n + 1), replace=False)
    A = awkward.matrix(rng, len(rows), n) * 10.0 ** rng.choice([0, -4, 9])
    b = awkward.vector(rng, len(rows)) * rng.choice([1, 1, 5e14], len(rows))
    steps = rng.choice([-1, 0, 0, 1, 2, 3, 12, 10**3, 10**6])
    data = {"A": A, "b": b, "rows": rows, "steps": steps, "form": rng.integers(5)}
    weights = rng.choice([0, 1, 1, 0.3, 1e6], n) if rng.random() < 0.3 else np.ones(n)
    if rng.random() < 0.2:  # An intercept, which can do next to nothing for a centred b.
        A[:, 0], weights[0], b[:] = 1, 0, b - b.mean() * (1 - rng.choice([0, 1e-9, 1e-7]))
    return data | {"weights": weights, "nonneg": bool(rng.random() < 0.3)}


def judge_whole_noise(claims, A, b, rows, steps, form, weights, nonneg):
    n, sigma = A.shape[1], float(norm(b) * (1 - steps * 2.0**-53))
    entries = oracle.cosine_matrix(n)[rows] if form == 3 else exact(A)
    # Columns of zeros make an operator too large to be written out.
    wide = aslinearoperator(sp.hstack([sp.csr_array(A), sp.csr_array((len(A), 2**16))], "csr"))
    M = [A, sp.csr_array(A), aslinearoperator(A), cm.sensing.cosine_rows(n, rows), wide][form]
    problem = cm.BasisPursuit(M, b, sigma, nonneg, np.r_[weights, np.ones(M.shape[1] - n)])
    judge = oracle.L1(entries, exact(b), sigma, nonneg=nonneg, costs=weights)
    least, most = (0, 0) if judge.upper(exact(np.zeros(n))) == 0 else judge.optimum(0)
    wrong = problem.system.adjoint(b) / (abs(A).max() ** 2 or 1) * 1e-15
    checked = cm.certify(problem, {"x": wrong})
    if checked.status == "optimal" and not is_moved(checked):
        cost = exact(weights) @ abs(exact(wrong[:n]))
        claims.at_most(cost, most * Fraction(1.01) + Fraction(UNDERFLOW), "a costly x is optimal")
    for solution in (
        checked,
        claims.solve(problem, solver="l1", time_limit=1 if form == 4 else None),
    ):
        if most < 1e30 or not (is_moved(solution) or form == 3):
            claims.optimum(solution, least, most, near_zero=UNDERFLOW)


def draw_offset(rng):
    """A small signal beside a large offset, which an unpenalized column takes up in some rows."""
    m, n = rng.integers(2, 5), rng.integers(1, 4)
    A = np.c_[np.r_[1, rng.random(m - 1) < rng.choice([0, 0.5, 1])], rng.normal(size=(m, n))]
    x = np.r_[10.0 ** rng.integers(8, 17), rng.normal(size=n) * rng.choice([0, 1, 1])]
    level = [{}, {"sigma": 0.1}, {"penalty": 0.01}][rng.integers(3)]
    return {"A": A, "b": A @ x, "form": rng.integers(len(FORMS)), "level": level}


def judge_offset(claims, A, b, form, level):
    weights, model = np.arange(A.shape[1]) > 0, cm.Lasso if "penalty" in level else cm.BasisPursuit
    problem = model(FORMS[form](A), b, weights=1.0 * weights, **level)
    truth = memo(lambda b: oracle.L1(exact(A), b, costs=1.0 * weights, **level).optimum(0))
    offset_alone = cm.certify(problem, {"x": b[0] / A[0, 0] * ~weights})
    for solution in (offset_alone, *answers(claims, problem)):
        rounding = cost_of_rounding(solution, A, weights)
        if rounding:  # It is allowed only if no row misses by more than its share of the offset.
            r = abs(exact(A) @ exact(solution.x) - exact(b))
            rounding *= all(r <= 32 * oracle.EPS * exact(abs(A[:, 0] * solution.x[0])))
        judge_answer(claims, solution, A, b, truth, level.get("sigma", 0), rounding)


def draw_hidden(rng):
    """A small signal beside a large term that costs little or nothing, in rows of its own or not.

    The term is large by its entry of x, by its column, by its row, or as a second column of b.
    """
    n, large = rng.integers(2, 5), 2.0 ** rng.integers(16, 54)
    A, x = np.eye(n) + (rng.random((n, n)) < 0.3) * rng.integers(1, 3), rng.integers(1, 4, n) / 4
    A[1:, 0] *= large < 2**36
    weights, kind = rng.choice([0, 1, 1, 1e3], n), rng.choice(["entry", "column", "row", "copy"])
    weights[0] = rng.choice([0, 1 / large]) * (kind == "entry") + (kind in ("column", "row"))
    if kind == "entry":
        x[0] *= large
    elif kind != "copy":
        A[np.s_[:, 0] if kind == "column" else 0] *= large
    b = A @ x
    levels = [{}, {}, {"sigma": 0.1}, {"sigma": norm(b) * (1 - 1e-13)}, {"weight": 1e3}]
    level = [*levels, {"penalty": 0.01}, {"penalty": 1 / large}][rng.integers(7)]
    form = rng.choice(["matrix", "matrix", "redundant", "operator"])
    data = {"A": A, "b": b, "weights": weights, "level": level, "form": form}
    return data | {"copy": large * (kind == "copy"), "shares": rng.choice([0, 0.5, 0.99, 1.01], 2)}


def judge_hidden(claims, A, b, weights, level, form, copy, shares):
    """`certify` gets the answer with its small entries spoiled, with and without the good dual."""
    n, options = A.shape[1], level if "weight" in level else level | {"weights": weights}
    model = {"penalty": cm.Lasso, "weight": cm.ExactPenalty}.get(next(iter(level), None))
    model, weights = model or cm.BasisPursuit, options.get("weights", np.ones(n))
    judge = oracle.L1(exact(A), exact(b), costs=weights, **level)
    least, most = judge.optimum(1)
    # A second column of b that an unpenalized column fits exactly leaves the optimum as it is.
    is_copied = copy > 1 and math.frexp(copy)[0] == 0.5 and not weights[0]
    B = np.c_[b, copy * A[:, 0]] if is_copied else b
    solutions = list(answers(claims, problem := model(A, B, **options)))
    if (best := solutions[0]).upper == math.inf:
        return
    nu, padding = best.dual["nu"], np.zeros((0, *B.shape[1:]))
    if form == "redundant" and not level and np.linalg.cond(A[1:]) < 100:
        mix = np.r_[0, 0.1, 0.3, 0.7][:n]
        problem = model(np.vstack([A, mix @ A]), np.r_[B, [mix @ B]], **options)
        nu = np.r_[nu, 0 * nu[:1]]
    elif form == "operator" and "weights" in options and np.linalg.cond(A) < 100:
        padding = np.zeros((2**15, *B.shape[1:]))  # It is then too large to be written out.
        M = aslinearoperator(sp.hstack([sp.csr_array(A), sp.csr_array((n, 2**15))], "csr"))
        problem = model(M, B, weights=np.r_[weights, np.ones(2**15)], **level)
    for share, dual in zip(shares, ({"nu": nu}, None), strict=True):
        x = (best.x.T * np.r_[1, np.full(n - 1, share)]).T
        checked = cm.certify(problem, {"x": np.r_[x, padding]}, dual)
        if checked.status == "optimal":
            solutions += [checked] if is_moved(checked) or problem.A.shape == A.shape else []
            judge_point(claims, checked, x, judge, least, most)
    for solution in (s for s in solutions if s.status == "optimal" or s.proved):
        rounding = judge_point(claims, solution, solution.x[:n], judge, least, most)
        claims.optimum(solution, least, most, near_zero=rounding)


def judge_point(claims, solution, x, judge, least, most):
    """An optimal x has the optimal value itself. Return the width that its rounding explains."""
    x = exact(x if x.ndim == 1 else x[:, 0])
    r, cost = judge.A @ x - judge.b, judge.costs @ abs(x)
    value = judge.upper(x) if judge.penalty else cost
    if solution.status != "optimal" or judge.sigma > oracle.length(judge.b)[0] * (1 - 1e-15):
        return 0
    if not cost and all(abs(r) <= 32 * oracle.EPS * oracle.fitted_terms(judge.A, x)):
        return solution.upper
    if not judge.weight or abs(value - most) > judge.weight * oracle.length(r)[1]:
        is_close = least * (1 - 4 * solution.tol) <= value <= most * (1 + 4 * solution.tol)
        claims.require(is_close, f"x is optimal at {float(value)!r}, not at {float(least)!r}")
    elif norm(r[1:].astype(float)) > 1e-3:  # A point that is repaired may pay less than x does.
        claims.at_most(judge.upper(x), most * (1 + 4 * solution.tol), "a costly x is optimal")
    excess = oracle.length(r[1:])[0] - judge.sigma
    claims.require(judge.penalty or judge.weight or cost or excess < 1e-3, "x is not feasible")
    return 0


def draw_sparsest(rng):
    data = draw_mixed_magnitudes(rng) if rng.random() < 0.4 else draw_system(rng)
    if rng.random() < 0.3:
        m, n = rng.integers(2, 5), rng.integers(2, 7)
        A = rng.integers(-2, 3, (m, n)) * rng.choice([1, 0.1, 1 / 3], n)
        data = {"A": A, "b": A @ (awkward.vector(rng, n) * (rng.random(n) < 0.5))}
    sigma = float(rng.choice([0, 0, 0, 1e-12, 0.3, 1]) * norm(data["b"]))
    return {"A": data["A"], "b": data["b"], "sigma": sigma, "form": rng.choice([0, 4])}


def judge_sparsest(claims, A, b, sigma, form):
    statement = oracle.Sparsest(A, b, sigma)
    for solution in answers(claims, cm.Sparsest(FORMS[form](A), b, sigma)):
        if is_moved(solution) or solution.status == "infeasible":
            claims.require(not statement.has_solution_with(A.shape[1]), "there is a solution")
            continue
        fewer = solution.lower and statement.has_solution_with(int(solution.lower) - 1)
        claims.require(not fewer, f"there is a solution with fewer than {solution.lower}")
        if solution.upper < math.inf:
            support = tuple(np.flatnonzero(solution.x))
            solves = statement.holds(exact(solution.x)) or statement.has_solution(support)
            claims.require(solves and len(support) == solution.upper, "x is no solution")


KINDS = {
    "equations": Kind(draw_system, judge_l1),
    "least norm": Kind(draw_system, judge_least_norm),
    "noise": Kind(draw_noise, judge_l1),
    "lasso": Kind(draw_lasso, judge_l1),
    "raw units": Kind(draw_raw_units, judge_l1),
    "exact penalty": Kind(draw_exact_penalty, judge_l1),
    "mixed magnitudes": Kind(draw_mixed_magnitudes, judge_l1),
    "recurrence": Kind(draw_recurrence, judge_recurrence),
    "chain": Kind(draw_chain, judge_chain),
    "Fourier": Kind(draw_fourier, judge_l1),
    "complex": Kind(draw_complex, judge_complex),
    "transform": Kind(draw_transform, judge_transform),
    "planted": Kind(draw_planted, judge_planted),
    "large": Kind(draw_large, judge_large),
    "weights": Kind(draw_weights, judge_weights),
    "groups": Kind(draw_groups, judge_groups),
    "whole noise": Kind(draw_whole_noise, judge_whole_noise),
    "offset": Kind(draw_offset, judge_offset),
    "hidden": Kind(draw_hidden, judge_hidden),
    "sparsest": Kind(draw_sparsest, judge_sparsest),
}
