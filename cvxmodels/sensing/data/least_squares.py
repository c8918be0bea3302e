"""Least squares on some columns of a system, in plain floating point. It proves nothing."""

from __future__ import annotations

import math
import time

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.numerics.verified.rounding import EPS
from cvxmodels.sensing.data.system import System, norm

# Each of these takes about a second: multiplications in an SVD, multiplications in all the
# products of one run of LSQR, and entries in the products that give an operator's columns.
SVD_WORK, _LSQR_WORK, _COLUMN_WORK = 1e9, 2e9, 2**21
DEPENDENT = 1e-13  # the sine of a free column to the others, below which it adds nothing
# LAPACK's least squares stayed within this on 399 of 400 polynomial fits of 12 to 200 rows.
_FIT_ERROR = 32 * EPS


class OutOfTime(Exception):
    """An iterative solve has passed its deadline."""


def is_factorable(system: System, count: int) -> bool:
    """Whether `count` columns can be formed and factored in a moment."""
    if not system.has_entries and min(count, system.m) * system.n > _COLUMN_WORK:
        return False
    return system.m * count * max(min(system.m, count), 50) <= SVD_WORK


def truncated_svd(M: Array) -> tuple[Array, Array, Array]:
    """U, s, Vᴴ without the singular values that are rounding error."""
    try:
        U, s, Vh = np.linalg.svd(M, full_matrices=False)
    except np.linalg.LinAlgError:  # Divide and conquer fails to converge on rare matrices.
        U, s, Vh = scipy.linalg.svd(M, full_matrices=False, lapack_driver="gesvd")
    unit = EPS * s.max(initial=0)
    floor = (4 + math.sqrt(max(M.shape))) * unit
    if ((s > floor) & (s < 200 * unit)).any():
        # With the vectors, some LAPACKs return a zero singular value this large. Without, none do.
        s = np.linalg.svd(M, compute_uv=False)
    rank = np.count_nonzero(s > floor)
    return U[:, :rank], s[:rank], Vh[:rank]


class Pseudoinverse:
    """That of the columns in `support`: by SVD where that is quick, else by LSQR.

    With `unit_columns`, short columns count as much as long ones: by default where they are too few
    to leave a choice of x. LSQR raises `OutOfTime` once `time.perf_counter()` passes `deadline`.
    """

    def __init__(
        self,
        system: System,
        support: Array,
        *,
        unit_columns: bool | None = None,
        direct: bool | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.system, self.support, self.deadline = system, support, deadline
        self.scale = np.ones(len(support))
        if len(support) <= system.m if unit_columns is None else unit_columns:
            lengths = system.column_norms[support]
            self.scale = 1 / np.where(lengths > 0, lengths, np.inf)
        if direct is None:
            # LSQR inverts a whole transform in one step.
            whole = system.transform is not None and len(support) == system.n
            direct = not whole and is_factorable(system, len(support))
        self.svd = truncated_svd(system.columns(support) * self.scale) if direct else None

    def fit(self, target: Array, floor: float = 0.0) -> Array:
        """The shortest x on the support that brings Ax nearest to `target`, or within `floor`."""
        if self.svd is None:
            return self._spread(self._lsqr(self._operator(), target, floor))
        U, s, Vh = self.svd
        return self._spread(((target.conj() @ U) / s @ Vh).conj())

    def refined(self, x: Array) -> Array:
        """x plus the fit of what it leaves of b, with one more round of iterative refinement."""
        for _ in range(2):
            x = x - self.fit(self.system.residual(x))
        return x

    def multiplier(self, target: Array, floor: float = 0.0) -> Array:
        """The shortest ν that brings Aᴴν nearest to `target` on the support, or within `floor`."""
        target = self.scale * target[self.support]
        if self.svd is None:
            return self._lsqr(self._operator().H, target, floor)
        U, s, Vh = self.svd
        return U @ (Vh @ target / s)

    def reject(self, v: Array) -> Array:
        """The part of v that is orthogonal to the columns."""
        if self.svd is None:
            return v - self.system.forward(self.fit(v))
        return v - self.svd[0] @ (v.conj() @ self.svd[0]).conj()

    def _spread(self, z: Array) -> Array:
        x = self.system.zeros()
        x[self.support] = self.scale * z
        return x

    def _operator(self) -> LinearOperator:
        def forward(z: Array) -> Array:
            if time.perf_counter() > self.deadline:
                raise OutOfTime
            return self.system.forward(self._spread(z))

        return LinearOperator(
            (self.system.m, len(self.support)),
            forward,
            lambda v: self.scale * self.system.adjoint(v)[self.support],
            dtype=self.system.dtype,
        )

    def _lsqr(self, operator: LinearOperator, target: Array, floor: float) -> Array:
        system, size = self.system, norm(target) or 1.0
        steps = int(np.clip(_LSQR_WORK / max(system.entries, 1), 30, 1000))
        enough = min(max(floor / size, EPS), 1e-2)
        found = lsqr(operator, target / size, atol=EPS, btol=enough, conlim=0, iter_lim=steps)
        return size * found[0]


def fit_on(system: System, support: Array) -> Array | None:
    """The least-squares fit on `support`, if it meets the system to rounding."""
    if not len(support):
        return None
    inverse = Pseudoinverse(system.equilibrated, support, unit_columns=True)
    x, residual = system.zeros(), -system.b
    for _ in range(3):  # After the first round, this is iterative refinement.
        x -= inverse.fit(system.by_row(residual))
        if system.is_met(x, residual := system.residual(x)):
            return x
        if not norm(residual) <= system.sigma + 1e4 * system.rounding(x):
            break
    return None


def fits_each_row(system: System, x: Array, share: float = _FIT_ERROR) -> bool:
    """Whether each entry of Ax - b is rounding error, so that a large row hides no misfit.

    A row is measured by its own terms, and by those that a least-squares fit carries to it from
    other rows. The terms are that fit's, since entries of x that cancel could make them any size.
    """
    X, B = system.by_copy(x), system.by_copy(system.b)
    used = np.flatnonzero(X.any(axis=1))
    if not len(used) or memory_refusal(64.0 * len(B) * len(used)):
        return False
    columns = system.single.columns(used)
    unit = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    Q, R, order = scipy.linalg.qr(unit, mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > DEPENDENT * abs(R[0, 0]))
    Q, R, unit = Q[:, :rank], R[:rank, :rank], unit[:, order[:rank]]
    terms = np.abs(unit) @ np.abs(scipy.linalg.solve_triangular(R, Q.conj().T @ B))
    for own, missed in zip(terms.T, np.abs(columns @ X[used] - B).T, strict=True):
        if (doubtful := ~(missed <= share * own)).any():
            # These are the lengths of the rows of QQᴴ diag(own), which is too large to form.
            carried = Q[doubtful] @ scipy.linalg.qr(own[:, None] * Q, mode="raw")[1].conj().T
            # The errors of a fit can all have one sign, so a length stands for its row's 1-norm.
            most = share * len(B) ** 0.5 * np.linalg.norm(carried, axis=1)
            if not (missed[doubtful] <= most).all():
                return False
    return True
