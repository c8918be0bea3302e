"""The search for an α that shows that no hard margin exists, which `overlap` then proves.

One that it cannot prove is kept, with a caveat, if the classes overlap deeply up to rounding.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Caveat
from cvxmodels.kernel.certificate import overlap
from cvxmodels.kernel.data.features import Eigenfactor
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import are_equal
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

# The largest systems that take no more than seconds: in floats, and by eigenvalues.
_MOST_CELLS, _MOST_MATRIX_ROWS = 2e7, 4000
# An overlap that is not proved needs this many times the rows of its witness. Rounding errors act
# as further features, and d features rarely separate over 2d rows (Cover, 1965).
_SPARE_ROWS = 4
_MARKER = 1e-100  # A ray marks those further rows by weights below this share of its largest.
_CLEAR = 1e-6  # Its square is well above `LAST_DIGITS`.
ROUNDED = Caveat(
    "both",
    f"the classes' convex hulls are shown to meet only after their features or kernel values move "
    f"by {LAST_DIGITS:.0e} of themselves, which does not rule out a margin as narrow as that",
)


class Ray(NamedTuple):
    """A proposed α. If `overlap` does not prove it, there may still be one that holds to rounding.

    to_rounding   returns that α, which needs the caveat `ROUNDED`, or None. Its argument is whether
                  `overlap` found the question too costly to decide
    """

    alpha: Array
    to_rounding: Callable[[bool], Array | None] | None = None


def equal_rows(X: Matrix, codes: Array, allowed: Array) -> Ray | None:
    """The α that marks two equal rows of different classes. It is 0 where not `allowed`."""
    rows = np.flatnonzero(allowed.reshape(len(codes), -1).any(axis=1))
    hashes = _row_hashes(X)[rows]
    order = np.argsort(hashes, kind="stable")
    rows, codes = rows[order], codes[rows[order]]
    for k in np.flatnonzero((np.diff(hashes[order]) == 0) & (np.diff(codes) != 0)):
        i, j = rows[k : k + 2]
        if are_equal(X, rows[k : k + 2]):
            alpha = np.zeros(allowed.shape)
            alpha[([i, j], codes[[k + 1, k]])[: alpha.ndim]] = 1.0
            return Ray(alpha)
    return None


def common_point(gram: Gram, codes: Array, allowed: Array, alpha: Array) -> Ray | None:
    """A ray among the entries where a rough one, `alpha`, is positive."""
    powers, used = overlap.monomial_degrees(gram.kernel), np.flatnonzero(allowed & (alpha > 0))
    if powers is None or len(used) < 2:
        return None
    k, width = int(codes.max()) + 1, alpha[0].size
    ranked = used[np.argsort(-alpha.flat[used], kind="stable")]
    if (system := _leading(gram, ranked, width, powers, k - 1)) is None:
        return None
    entries, X = system
    rows, signs = overlap.shares(codes, entries, alpha.ndim > 1)
    A = overlap.equations(X, powers, signs)
    A = A[A.any(axis=1)] / abs(A).max(axis=1, keepdims=True)[A.any(axis=1)]
    if (found := _basic_solution(A, alpha.flat[entries])) is None:
        return None
    support, weights = found
    rows, signs, ray = rows[support], signs[support], np.zeros(alpha.shape)
    ray.flat[entries[support]] = 2 * weights

    def to_rounding(undecided: bool) -> Array | None:
        # Hulls that barely touch, or that meet only in a few rows, may as well be apart.
        deep = len(used) > _SPARE_ROWS * len(support)
        deep = deep and np.sum(weights > LAST_DIGITS) > np.linalg.matrix_rank(A)
        if gram.kernel.mercer:
            residual, terms = A[:, support] @ weights, abs(A[:, support]) @ weights
        else:
            K, coef = gram.block(rows, rows), signs * weights[:, None]
            residual, terms = np.vdot(coef, K @ coef), np.vdot(abs(coef), abs(K) @ abs(coef))
        # The residual is held against its own terms, so no outlier hides it (Oettli and Prager).
        if not ((deep or undecided) and np.all(abs(residual) <= LAST_DIGITS * terms)):
            return None
        if max(powers, default=1) > 1 and not _has_clear_rank(A[:, support] * weights):
            return None
        # The ray keeps the further rows and their order, so that it passes again by itself.
        further = ranked[ray.flat[ranked] == 0]
        ray.flat[further] = _MARKER * weights.max() / np.arange(1, len(further) + 1)
        return ray

    return Ray(ray.copy(), to_rounding)


def _leading(
    gram: Gram, entries: Array, width: int, powers: Sequence[int], copies: int
) -> tuple[Array, Array] | None:
    """As many of the first entries as fit in a system, sorted, and their rows' dense coordinates.

    Each row has `width` entries of α, and each monomial has `copies` equations.
    """
    if not gram.kernel.mercer:
        entries = np.sort(entries[: _MOST_MATRIX_ROWS // copies])
        factor = Eigenfactor(gram.block(entries // width, entries // width))
        # Each equation is scaled up to 1, so a feature that is only rounding error must go.
        return entries, factor.features[:, factor.values >= LAST_DIGITS * factor.values[0]]
    X = overlap.coordinates(gram, entries // width, powers)
    equations = copies * (1 + sum(math.comb(X.shape[1] + p - 1, p) for p in powers))
    kept = np.argsort(entries[: int(_MOST_CELLS // min(equations, _MOST_CELLS))])
    return (entries[kept], overlap.enlarged(X[kept])) if len(kept) > 1 else None


def _has_clear_rank(terms: Array) -> bool:
    """Whether each singular value of these equations is either a rounding error or far above one.

    On rows a relative distance h apart, monomials have singular values of about h, h², h³ and so
    on. Those reach rounding though no small move of the rows makes the monomials dependent. Unless
    h is itself a rounding error, one of them then lies between the two levels.
    """
    terms = terms[terms.any(axis=1)]
    values = np.linalg.svd(terms / abs(terms).max(axis=1, keepdims=True), compute_uv=False)
    return not np.any((values > LAST_DIGITS * values[0]) & (values < _CLEAR * values[0]))


def _row_hashes(X: Matrix) -> Array:
    """Numbers that are equal for equal rows, and hardly ever for others."""
    bits = ((X if isinstance(X, np.ndarray) else X.data) + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    mixed = (
        bits if isinstance(X, np.ndarray) else sp.csr_array((bits, X.indices, X.indptr), X.shape)
    )
    return mixed @ np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)


def _basic_solution(A: Array, given: Array) -> tuple[Array, Array] | None:
    """The support and the weights of an α ≥ 0 with Σα = 1 and Aα = 0 up to the last digits.

    That is `given` if it has few enough entries, and otherwise comes from non-negative least
    squares (Lawson and Hanson, 1974).
    """
    from scipy.optimize import nnls

    if not np.isfinite(A).all():
        return None
    A, b = np.vstack([A, np.ones(A.shape[1])]), np.append(np.zeros(len(A)), 1.0)
    weights = np.where(given > _MARKER * given.max(), given, 0.0) / given.sum()
    if np.count_nonzero(weights) > len(A) or not abs(A @ weights - b).max() <= LAST_DIGITS:
        with suppress(RuntimeError):  # It may run out of iterations.
            order = np.argsort(-given, kind="stable")  # It starts from the first column.
            weights[order] = nnls(A[:, order], b)[0]
    if not abs(A @ weights - b).max() <= LAST_DIGITS:
        return None
    return np.flatnonzero(weights), weights[weights != 0]
