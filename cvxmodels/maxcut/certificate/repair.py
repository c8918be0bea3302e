"""Heuristics that choose and mend witnesses. No bound depends on their being right."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.maxcut.data.graph import Graph
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.lanczos import least_eigenvalue
from cvxmodels.numerics.spectra import eigh
from cvxmodels.numerics.verified.rounding import EPS, gamma


def factor(X: Array) -> Array:
    """V with VVᵀ the positive part of X. X is usually singular, so Cholesky would not do."""
    if not (np.isfinite(X).all() and X.any()):
        return np.ones((len(X), 1))
    size = np.abs(X).max()
    values, vectors = eigh(X / size / 2 + X.T / size / 2)
    keep = values > EPS * len(X)
    return (vectors[:, keep] * (np.sqrt(values[keep]) * np.sqrt(size)))[:, ::-1]


def given_vectors(primal: Point, n: int) -> Array:
    """The V of a point, as it is. Without one, every node is on the same side."""
    if "V" in primal:
        return np.asarray(primal["V"], dtype=float)
    if "X" not in primal or not n:
        return np.ones((n, 1))
    X = np.asarray(primal["X"], dtype=float)
    # Equal rows of X have equal vectors, which the rounding errors of a factor would part.
    _, firsts, kinds = np.unique(X, axis=0, return_index=True, return_inverse=True)
    return factor(X)[firsts[kinds.ravel()]]


def unit_rows(V: Array) -> Array:
    """V with each row scaled to length 1. A row with no direction is given one."""
    if not V.shape[1]:
        return np.ones((len(V), 1))
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.einsum("ij,ij->i", V, V)
    if (np.abs(squares - 1) <= 4 * EPS).all():
        return V.copy()
    usable = (squares > 1e-200) & (squares < 1e200)
    V = V / np.sqrt(np.where(usable, squares, 1.0))[:, None]
    V[~usable] = np.eye(1, V.shape[1])
    return V


def shifts(S: Matrix, sizes: Array) -> Iterator[float]:
    """Ever larger guesses at what the diagonal of S lacks. `sizes` are those of its terms."""
    size = sizes.mean() or 1.0
    if isinstance(S, np.ndarray):
        deficit = max(0.0, -np.linalg.eigvalsh(S)[0])
        step = 4 * EPS * (size + deficit)
    else:  # The estimate is rough, and each further factorization is costly.
        deficit = max(0.0, -1.02 * least_eigenvalue(S, 200).cautious)
        step = max(4e-7 * (size + deficit), deficit / 50)
    while True:
        yield deficit + step
        step *= 4


def lanczos_steps(A: Matrix) -> int:
    """As many steps as visit 2e9 entries, within the range that is of use."""
    return int(np.clip(2e9 / (A.size + 1), 200, 1000))


def stiff_limit(graph: Graph, w: Array) -> float:
    """The size beyond which a negative weight, such as a penalty, only adds rounding error.

    If the positive weights at a node add to at most p, an edge of weight -K gives way by about
    p²/K, and costs about nεK in rounding. This limit balances the two.
    """
    positive = float(graph.at_nodes(np.maximum(w, 0)).max(initial=0.0))
    return positive / math.sqrt(8 * gamma(graph.n)) or math.inf


def stiff_limit_under_triangles(graph: Graph, w: Array) -> float:
    """A far lower limit, which leaves the optimum under triangle inequalities as it is.

    These make 1 - Xᵢⱼ a distance, so joining the ends of an edge changes no other by more than its
    length. That pays if the edge outweighs all the others at its ends.
    """
    i, j, _ = graph.edges
    positive = graph.at_nodes(np.maximum(w, 0)).max(initial=0.0)
    stiff = w < -2 * positive
    while positive and stiff.any():
        touched = graph.at_nodes(stiff * 1.0) > 0
        limit = max(
            2 * positive, 2 * abs(w) @ (~stiff & (touched[i] | touched[j])), -w[~stiff].min()
        )
        if (w[stiff] < -limit).all():
            return float(limit)
        stiff &= w < -limit
    return math.inf


def representatives(graph: Graph, joined: Array) -> Array:
    """For each node, the first one that the `joined` edges connect it to."""
    if not joined.any():
        return np.arange(graph.n)
    from scipy.sparse.csgraph import connected_components

    cluster = connected_components(graph.matrix(1.0 * joined), directed=False)[1]
    return np.unique(cluster, return_index=True)[1][cluster]


def common_step(weights: Array) -> float:
    """A number of which all weights are nearly multiples, such as 0.1 for decimals, or else 0."""
    sizes = np.abs(weights)
    if not len(sizes):
        return 0.0
    if (1024 * sizes % 1 == 0).all():  # Whole numbers, halves, quarters and so on.
        whole = 1024 * sizes
        exact = whole.astype(np.int64).tolist() if whole.max() < 2**62 else map(int, whole)
        return math.gcd(*exact) / 1024
    step = float(sizes.min())
    for _ in range(6):
        if step < 1e-12 * sizes.max():
            break
        multiples = sizes / step
        distance = np.abs(multiples - np.rint(multiples)) / multiples
        if distance.max() <= 1e-13:
            return step
        step /= Fraction(multiples[distance.argmax()]).limit_denominator(1000).denominator
    return 0.0


def is_coarse(step: Fraction, slack: Fraction, value: Fraction, slope: int) -> bool:
    """Whether a lattice's values near this one are floats, and whole numbers, halves or so on."""
    coarse = step > 0 and not slack and 1024 * step % 1 == 0
    return coarse and all(Fraction(float(v)) == v for v in (value, value + slope * step))


def may_be_rounding(graph: Graph, gap: Fraction | float) -> bool:
    """Whether a gap may be only the error of a tight relaxation, which `cuts.is_best` closes."""
    return 0 < gap <= 1e-4 * graph.magnitude
