"""Proofs that no hard margin exists.

Theorem (Gordan's alternative). No function separates the classes exactly if some α ≥ 0, other than
0, has Σ coefᵢ = 0 and Σ coefᵢφ(xᵢ) = 0: for two classes, a point in both convex hulls. Such an α is
shown to exist by two equal rows of different classes, by Krawczyk's test on the equations, or by
solving them in rational numbers. `rays` only proposes α, and nothing about it is taken on trust.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from cvxmodels.kernel import kernels
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import are_equal, centred
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball, Values
from cvxmodels.numerics.verified.krawczyk import enclose_root
from cvxmodels.numerics.verified.rounding import reciprocal_power_of_two

_MOST_EXACT_CELLS = 1e5  # the largest system in fractions that takes no more than seconds


def is_overlap(gram: Gram, codes: Array, allowed: Array, alpha: Array) -> bool | None:
    """Whether such an α lies near `alpha`, which sums to 2; None if that is too costly to decide.

    `codes` are the rows' classes, and `allowed` marks the constraints that have a weight.
    """
    entries = np.flatnonzero(allowed & (alpha > 0))
    (rows, signs), weights = shares(codes, entries, alpha.ndim > 1), alpha.flat[entries] / 2
    if len(rows) < 2:
        return False
    if len(rows) == 2 and not signs.sum(axis=0).any() and are_equal(gram.identities, rows):
        return True
    if (powers := monomial_degrees(gram.kernel)) is None:
        return False
    if not gram.kernel.mercer:  # With Kc = 0 on its support, the dual objective is linear along α.
        K = gram.block(rows, rows)
        return not gram.source.errors.any() and _is_solved(K, powers, signs, weights)
    X = enlarged(coordinates(gram, rows, powers))
    A = equations(Ball(X), powers, signs, Ball.concatenate)
    return _is_enclosed(A, weights) or _is_solved(X, powers, signs, weights)


def shares(codes: Array, entries: Array, joint: bool) -> tuple[Array, Array]:
    """The row of each of these entries of α, and its sign in each class's `coef`.

    The last class is left out, since its equations follow from the others'.
    """
    classes = np.eye(k := int(codes.max()) + 1, dtype=int)
    rows, rivals = np.divmod(entries, k) if joint else (entries, 1 - codes[entries])
    return rows, (classes[codes[rows]] - classes[rivals])[:, :-1]


def monomial_degrees(kernel: kernels.Kernel) -> list[int] | None:
    """The positive degrees of the monomials that span the features, or None if they have no end.

    An RBF factor has infinitely many. Distinct rows then have independent features, or the zero
    row has none, so that only equal rows can conflict. A user's kernel is linear in K's rows.
    """
    degrees = _degrees(kernel) if kernel.mercer else {1}
    return None if math.inf in degrees else sorted(map(int, degrees - {0}))


def _degrees(kernel: kernels.Kernel) -> set[float]:
    match kernel:
        case kernels.Sum():
            return _degrees(kernel.left) | _degrees(kernel.right)
        case kernels.Product():
            return {p + q for p in _degrees(kernel.left) for q in _degrees(kernel.right)}
        case kernels.Polynomial():
            return set(range(0 if kernel.coef0 else kernel.degree, kernel.degree + 1))
        case kernels.Constant():
            return {0} if kernel.value else set()
    return {math.inf if isinstance(kernel, kernels.RBF) else 1}


def coordinates(gram: Gram, rows: Array, powers: Sequence[int]) -> Matrix:
    """These rows without their empty columns."""
    # All polynomials up to a degree are the same functions after any translation.
    X = centred(gram.rows[rows], translate=len(powers) == max(powers, default=0))[0]
    return X[:, X.any(axis=0) if isinstance(X, np.ndarray) else np.unique(X.indices)]


def enlarged(X: Matrix) -> Array:
    """Enlarging a feature by a power of two is exact, and keeps its monomials from underflowing."""
    X = dense(X)
    return X * np.maximum(reciprocal_power_of_two(abs(X).max(axis=0)), 1.0)


def equations(
    X: Values, powers: Sequence[int], signs: Array, joined: Callable[..., Values] = np.hstack
) -> Values:
    """Σ signᵢαᵢm(xᵢ) = 0 for each class and monomial m, as floats, balls or fractions."""
    width, blocks = (X.mid if isinstance(X, Ball) else X).shape[1], [np.ones((len(signs), 1), int)]
    for p in powers if width else ():
        factors = np.array(list(itertools.combinations_with_replacement(range(width), p))).T
        blocks.append(math.prod((X[:, f] for f in factors[1:]), start=X[:, factors[0]]))
    return joined([block * sign[:, None] for sign in signs.T for block in blocks]).T


def _is_enclosed(A: Ball, weights: Array) -> bool:
    """Whether a positive solution of Aα = 0 is proved to lie near `weights`."""
    A = A[A.mid.any(axis=1) | A.radii.any(axis=1)]
    root = enclose_root(weights, A @ weights, lambda _: A, weights)
    return root is not None and bool((root.lower > 0).all())


def _is_solved(X: Array, powers: Sequence[int], signs: Array, weights: Array) -> bool | None:
    """Whether the exact equations have a solution α ≥ 0 near `weights`; None if too large."""
    from cvxmodels.numerics.verified import exact

    monomials = sum(math.comb(X.shape[1] + p - 1, p) for p in powers)
    if monomials * signs.size > _MOST_EXACT_CELLS:
        return None
    A = equations(np.vectorize(Fraction, otypes=[object])(X), powers, signs.astype(object))
    A, b = np.vstack([A, np.ones(len(X), int)]), np.append(np.zeros(len(A)), 1.0)
    return (solution := exact.solve(A, b, near=weights)) is not None and min(solution) >= 0
