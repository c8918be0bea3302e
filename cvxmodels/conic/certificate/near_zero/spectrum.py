"""The weakest direction of a matrix that may be singular, from one Cholesky factorization.

With S = (H + δI)⁻¹ and δ just above the rounding of H, I - δS removes the null space of H and
keeps the rest (iterated Tikhonov regularization). The power method on what is left of S then finds
the least eigenvalue that is not 0. Its random start has a part in every direction, so after k steps
it is too high by a factor θ with a probability of about √n θ⁻ᵏ at most.

A matrix that is too costly to factor, or too ill-conditioned to resolve, is given the least value
that could have been seen. So a direction that was not examined widens nothing. What passes for the
null space here may be only as weak as rounding, which `face_slopes` decides.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
import scipy.sparse as sp

from cvxmodels.conic.data.units import column_max, row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, dense, transposed
from cvxmodels.numerics.factorization import envelope_widths, symmetric_lu
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

_NOISE = 1e-9  # of a column's norm: a solver's multipliers show no singular value below it
# Of ‖H‖∞. Rounding moves a null eigenvalue by about a thirtieth of this, so each pass of I - δS
# leaves a thirtieth of the null space, and ten passes leave less than S magnifies it by.
_SHIFT, _PASSES = 16 * EPS, 10
# Of a vector: a pass that removes less than this has found no null space. It is about √eps, so what
# may be left adds only rounding to a quadratic form.
_SETTLED = 1e-8
_POWER_STEPS = 6  # With 20,000 unknowns, one start in 10,000 then misses by a factor of 10.
# Rows are scaled down to this multiple of the lightest, which they would drown. That can only lower
# the result. It is a choice: its square takes 6 of the 14 digits that a Gram matrix resolves.
_HEAVY = 1e3
_PROBES = 4  # random errors, which all fall a hundred times short in one entry in 10⁸
# Each takes a few seconds on one core: a dense factorization of this order, a dense product and a
# sparse factorization of these many multiplications, and a sparse product of these many.
_MOST_ORDER, _MOST_DENSE, _MOST_SPARSE, _MOST_PRODUCTS = 6000, 1e11, 1e10, 2e8
_MOST_ENTRIES = 5e7  # of a dense copy, which then takes 400 MB
_BLAS_GAIN = 100  # about how many dense multiplications take the time of a sparse one

Solver = Callable[[Array], Array]


class Shifted(NamedTuple):
    """`solve` applies (H + `shift`·I)⁻¹, for a semidefinite H."""

    solve: Solver
    shift: float

    @classmethod
    def of(cls, H: Matrix) -> Shifted | None:
        """None if H is too costly to factor, or indefinite beyond its rounding."""
        if not 0 < (shift := _SHIFT * float(abs(H).sum(axis=1).max())) < np.inf:
            return None
        try:
            solve = _dense(H, shift) if isinstance(H, np.ndarray) else _sparse(H, shift)
        except np.linalg.LinAlgError:
            return None
        return cls(solve, shift) if solve else None

    def in_range(self, v: Array) -> Array:
        """v without its part in the null space of H."""
        for _ in range(_PASSES):
            v = v - (null := self.shift * self.solve(v))
            if abs(null).max() <= _SETTLED * abs(v).max():
                break
        return v


@dataclass(frozen=True)
class LeastSquares:
    """Solves with a matrix B of any rank, through BBᵀ if `by_rows` and otherwise through BᵀB."""

    B: Matrix
    gram: Shifted
    by_rows: bool

    @classmethod
    def of(cls, B: Matrix) -> LeastSquares | None:
        H = _gram(transposed(B) if (by_rows := _prefers_rows(B)) else B)
        gram = None if H is None else Shifted.of(H)
        return cls(B, gram, by_rows) if gram else None

    def multipliers(self, c: Array) -> Array:
        """The least y for which Bᵀy is nearest to c."""
        if self.by_rows:
            return self.gram.in_range(self.gram.solve(self.B @ c))
        return self.B @ self.gram.solve(self.gram.in_range(c))

    def cancelling(self, y: Array) -> Array:
        """The part of y with Bᵀy = 0."""
        return y - (self.gram.in_range(y) if self.by_rows else self.B @ self.gram.solve(y @ self.B))

    def carried(self, terms: Array) -> tuple[Array, Array]:
        """How far errors of the size of each column's `terms` move each multiplier and residual.

        So the rounding of a large term hides nothing that it cannot reach.
        """
        errors = terms * random_start(_PROBES * len(terms)).reshape(_PROBES, -1)
        moves = np.array([self.multipliers(error) for error in errors])
        return abs(moves).max(axis=0), np.maximum(terms, abs(errors - moves @ self.B).max(axis=0))

    def unexplained(self, r: Array, rounding: Array) -> Array:
        """The sizes of what no Bᵀy removes from the residual r, with 0 for its `rounding`."""
        size, terms = abs(self.B), abs(r) + rounding / LAST_DIGITS
        for _ in range(_PASSES):
            if not (unsettled := abs(r) > LAST_DIGITS * terms).any():
                return 0 * r
            y, before = self.multipliers(r), abs(r)
            r, terms = r - y @ self.B, terms + abs(y) @ size
            # Go on while any unsettled entry halves, however small it is beside the others.
            if not (unsettled & (abs(r) < before / 2)).any():
                break
        return np.where(abs(r) <= LAST_DIGITS * self.carried(terms)[1], 0.0, abs(r))


def least_eigenvalue(P: Matrix) -> float:
    """Of those of a semidefinite P that are above the rounding of its entries, or infinity."""
    if not (used := P.diagonal() > 0).any():
        return np.inf
    P = P if used.all() else P[used][:, used]
    weights = 1 / np.sqrt(P.diagonal())
    H, floor = scaled(P, weights, weights), EPS * float(P.diagonal().min())
    if not (form := Shifted.of(H)):
        return floor
    d = _weakest(lambda v: form.in_range(form.solve(v)), weights)
    return float(np.fmax(d @ (H @ d), floor))


def least_singular_value(M: Matrix, of_full_rank: bool = False) -> float:
    """Of those that are above the rounding of M's entries, or infinity.

    With `of_full_rank`, it is 0 unless the columns of M are shown to be independent.
    """
    size = abs(M)
    rows, columns = row_max(size) > 0, column_max(size) > 0
    if of_full_rank and not (columns.all() and rows.sum() >= len(columns)):
        return 0.0
    if not rows.any():
        return np.inf
    M = M[rows][:, columns]
    M = transposed(M) if _prefers_rows(M) and not of_full_rank else M
    heights = row_max(abs(M))
    M = scaled(M, np.minimum(1.0, _HEAVY * heights.min() / heights), None)
    widths = column_max(abs(M))
    M = scaled(M, None, 1 / widths)  # Its squares then neither underflow nor overflow.
    norms = np.sqrt((M * M).sum(axis=0))
    M, norms = scaled(M, None, 1 / norms), norms * widths
    floor, H = 0.0 if of_full_rank else _NOISE * float(norms.min()), _gram(M)
    if H is None or not (form := Shifted.of(H)):
        return floor
    adjoint = M.T

    def in_range(v: Array) -> Array:
        """Through M, which resolves what the rounding of MᵀM does not."""
        return form.solve(adjoint @ (M @ v))

    # What repeated solves cannot remove is null, or else too weak for the power method to rank.
    rest, noise = random_start(len(norms)), LAST_DIGITS * np.sqrt(form.shift / _SHIFT)
    for _ in range(_PASSES):
        rest = rest - in_range(rest)
        left = np.linalg.norm(rest if of_full_rank else M @ rest)
        if left <= noise * max(float(np.linalg.norm(rest)), 1.0):
            d = _weakest(lambda v: in_range(form.solve(v)), 1 / norms)
            return float(np.fmax(np.linalg.norm(M @ d), floor))
    return floor


def _weakest(inverse: Solver, weights: Array) -> Array:
    """The d with ‖weights·d‖ = 1 and the least dᵀHd, given the pseudoinverse of H."""
    top = weights.max()
    u, weights = random_start(len(weights)), weights / top
    for _ in range(_POWER_STEPS):
        u = weights * inverse(weights * u)
        u /= np.linalg.norm(u)
    return u / weights / top


def random_start(n: int) -> Array:
    return np.random.default_rng(0).standard_normal(n)


def _products(M: sp.csr_array) -> float:
    """The multiplications in MᵀM."""
    return float(np.square(np.diff(M.indptr), dtype=float).sum())


def _prefers_rows(M: Matrix) -> bool:
    """Whether MMᵀ is quicker to form than MᵀM."""
    if isinstance(M, np.ndarray):
        return M.shape[0] < M.shape[1]
    return bool(np.square(np.bincount(M.indices), dtype=float).sum() < _products(M))


def _gram(M: Matrix) -> Matrix | None:
    """MᵀM, or None if that is too costly."""
    m, n = M.shape
    if not isinstance(M, np.ndarray):
        products = _products(M)
        if m * n > _MOST_ENTRIES or n > _MOST_ORDER or m * n * n > _BLAS_GAIN * products:
            return sp.csr_array(M.T @ M) if products <= _MOST_PRODUCTS else None
        M = dense(M)
    return M.T @ M if m * n * n <= _MOST_DENSE else None


def _dense(H: Matrix, shift: float) -> Solver | None:
    if H.shape[0] > _MOST_ORDER:
        return None
    shifted = np.array(dense(H), order="F")
    np.fill_diagonal(shifted, shifted.diagonal() + shift)
    factor, failed = scipy.linalg.lapack.dpotrf(shifted, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    trsv = scipy.linalg.blas.dtrsv
    return lambda v: trsv(factor, trsv(factor, v, lower=1), lower=1, trans=1)


def _sparse(H: sp.csr_array, shift: float) -> Solver | None:
    """Nearly full rows are eliminated last and densely, since they stall a sparse ordering."""
    n = H.shape[0]
    full = np.diff(H.indptr) > 10 * np.sqrt(n)  # as in the approximate minimum degree ordering
    border, k = H[full], int(full.sum())
    if k == n or k * n > _MOST_ENTRIES:
        return _dense(H, shift)
    rest = H[~full][:, ~full] if k else H
    widths = envelope_widths(sp.csr_array(abs(rest) + sp.eye_array(n - k)))
    work = np.square(widths, dtype=float).sum() / 2 + k * k * n / _BLAS_GAIN
    if work > (n**3 / _BLAS_GAIN if n <= _MOST_ORDER else _MOST_SPARSE):
        return _dense(H, shift)
    lu = symmetric_lu(rest, shift)
    if not (lu.U.diagonal() > 0).all():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    if not k:
        return lambda v: lu.solve(v)
    across = dense(border[:, ~full])
    eliminated = lu.solve(across.T)
    if not (last := _dense(dense(border[:, full]) - across @ eliminated, shift)):
        return None

    def solve(v: Array) -> Array:
        z, first = np.empty(n), lu.solve(v[~full])
        z[full] = last(v[full] - across @ first)
        z[~full] = first - eliminated @ z[full]
        return z

    return solve
