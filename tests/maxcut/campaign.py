"""Awkward graphs, QUBOs and Ising problems, each solved by default and checked by enumeration."""

from fractions import Fraction

import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.graphs import QUBO, Ising


def pattern(rng, n):
    block, node = rng.integers(0, 3, n), np.arange(n)
    twin = rng.integers(0, max(n // 2, 1), n)
    shapes = [
        rng.random((n, n)) < 0.6,
        rng.random((n, n)) < 3 / n,
        np.ones((n, n)),
        block[:, None] == block,
        block[:, None] != block,
        node[:, None] == rng.integers(0, np.maximum(node, 1)),  # a tree
        np.isin(node - node[:, None], (1, n - 1)),  # a cycle
        (rng.random((n, n)) < 0.7)[np.ix_(twin, twin)],  # duplicate nodes
    ]
    return shapes[rng.integers(len(shapes))]


def weights(rng, n):
    """An upper triangle, at any scale and perhaps with outsized entries."""
    points, sizes = rng.normal(size=(n, 2)), rng.integers(1, 4, n)
    kinds = [
        np.ones((n, n)),
        rng.choice([-1, 1], (n, n)),
        rng.integers(-3, 9, (n, n)),
        np.outer(sizes, sizes),
        rng.random((n, n)),
        1e6 + rng.random((n, n)),
        rng.normal(size=(n, n)) - rng.choice([0, 0.5, 1]),
        np.exp(3 * rng.normal(size=(n, n))) * rng.choice([-1, 1, 1], (n, n)),
        np.exp(-rng.choice([1, 100]) * np.square(points[:, None] - points).sum(axis=2)),
    ]
    W = np.triu(1.0 * pattern(rng, n) * kinds[rng.integers(len(kinds))], 1)
    if W.any():
        W /= min(np.abs(W).max(), 1.0)
        if rng.random() < 0.3:
            outsized = rng.choice(np.flatnonzero(W), rng.integers(1, 3))
            W.flat[outsized] = rng.choice([-1, 1]) * 10.0 ** rng.choice([3, 6, 9, 12])
    return W * 10.0 ** rng.choice([-9, -3, 0, 0, 4, 9])


def subsets(n):
    return (np.arange(2**n)[:, None] >> np.arange(n)) & 1


def exact(terms):
    return sum(map(Fraction, terms[terms != 0].tolist()), Fraction(0))


def cut(W, x):
    return exact(W[x[:, None] != x])


def best_cut(W):
    """Exact, among the cuts that come out best in floating point."""
    sides = subsets(len(W) - 1) @ np.eye(len(W) - 1, len(W))
    values = np.einsum("ij,ij->i", sides @ (W + W.T), 1 - sides)
    return max(cut(W, x) for x in sides[np.argsort(values)[-4:]])


def glued(rng, pieces, size):
    """Small graphs in a chain, each sharing one node with the next: their optima add up."""
    n, parts = pieces * (size - 1) + 1, [weights(rng, size) for _ in range(pieces)]
    W, scale = np.zeros((n, n)), 10.0 ** rng.choice([-9, 0, 9])

    parts = [part / (np.abs(part).max() or 1) * scale for part in parts]
    for first, part in zip(range(0, n - 1, size - 1), parts, strict=True):
        W[first : first + size, first : first + size] += part
    return W, sum(map(best_cut, parts))


def solved(problem):
    try:
        found = cm.solve(problem)
    except cm.NotCertified as failure:
        found = failure.solution
    again = problem.certificate(found.primal, found.dual)
    assert again.status(found.tol) == found.status and found.lower <= found.upper
    return found


def cut_trial(W, best):
    found = solved(cm.MaxCut(W + W.T))
    assert Fraction(found.lower) <= cut(W, found.partition) <= Fraction(found.upper)
    assert best <= Fraction(found.upper)
    return found


def relaxation_trial(W, best, **options):
    found = solved(cm.MaxCut(sp.csr_array(W + W.T)).relaxation(**options))
    assert best <= Fraction(found.upper)
    if not options.get("order"):
        V = found.V.astype(np.longdouble)
        V /= np.sqrt(np.square(V).sum(axis=1, keepdims=True))
        i, j = np.nonzero(W)
        assert found.lower <= W[i, j] @ np.square(V[i] - V[j]).sum(axis=1) / 4
    return found


def binary_trial(rng, n):
    W, maximize = weights(rng, n + 1), bool(rng.integers(2))
    A, b, sign = W[1:, 1:], W[0, 1:] * rng.choice([-1, 1], n), 1 if maximize else -1
    if rng.integers(2):
        problem, points = QUBO(A + np.diag(b), maximize), subsets(n)
    else:
        problem, points = Ising(A, b, maximize), 1 - 2 * subsets(n)

    def value(x):
        return sign * (exact(A * np.outer(x, x)) + exact(b * x))

    values = sign * (np.einsum("ij,ij->i", points @ A, points) + points @ b)
    best, found = max(map(value, points[np.argsort(values)[-4:]])), solved(problem)
    reached, bound = sorted(sign * Fraction(end) for end in (found.lower, found.upper))
    assert reached <= value(found.x) and best <= bound
    return found


def trial(seed):
    rng, kind = np.random.default_rng(seed), seed % 20
    if kind < 4:
        found = binary_trial(rng, rng.integers(1, 11))
    elif kind < 6:
        found = cut_trial(*glued(rng, 3, rng.integers(8, 11)))
    elif kind == 6:
        found = relaxation_trial(*glued(rng, 16, 9))
    else:
        W = weights(rng, rng.integers(1, 7 if kind == 7 else 13))
        if kind < 16:
            options = {"order": 2} if kind == 7 else {"triangles": kind < 11}
            found = relaxation_trial(W, best_cut(W), **options)
        else:
            found = cut_trial(W, best_cut(W))
    return "certified" if found.status == "optimal" else "open"
