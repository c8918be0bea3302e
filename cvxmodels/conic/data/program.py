"""A cone program as arrays."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.data.cones import Cones
from cvxmodels.numerics.arrays import Array, Matrix, dense

# Up to this many entries, dense arithmetic takes less time than the calls of sparse arithmetic.
DENSE_ENTRIES = 60_000


def quickest(A: Matrix) -> Matrix:
    """A as an array if it is small or half full, since that is then quicker to compute with."""
    stored = A.size  # For a sparse matrix, this counts only the entries that it stores.
    return dense(A) if A.shape[0] * A.shape[1] <= max(DENSE_ENTRIES, 2 * stored) else A


@dataclass(frozen=True, eq=False)
class Constraints:
    """The set of x with b - Ax in the cones. A stores no zero and no entry twice.

    sizes   for each row, the size of the numbers whose last digits may be in doubt. It is |b|,
            unless the row was computed together with others that have larger constants
    parts   the rows that are the real parts of complex equations, over their imaginary parts
    """

    A: Matrix
    b: Array
    cones: Cones
    sizes: Array | None = field(default=None, kw_only=True)
    parts: Array = field(default_factory=lambda: np.zeros((2, 0), int), kw_only=True)

    @cached_property
    def operator(self) -> Matrix:
        """A in the form that is quickest to compute with."""
        return quickest(self.A)

    @cached_property
    def absolute(self) -> Matrix:
        return abs(self.operator)

    @cached_property
    def constants(self) -> Array:
        return abs(self.b) if self.sizes is None else np.maximum(abs(self.b), self.sizes)

    def slack(self, x: Array) -> Array:
        """b - Ax, in plain floating point."""
        return self.b - self.operator @ x

    def replace(self, **changes: object) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def with_rows(self, kind: str, A: Matrix, b: Array) -> Self:
        """With Ax = b ("zero") or Ax ≤ b ("nonneg") as its last rows."""
        return self.replace(
            A=sp.vstack([sp.csr_array(self.A), sp.csr_array(A)], format="csr"),
            b=np.concatenate([self.b, b]),
            cones=self.cones.extended(kind, len(b)),
            sizes=np.concatenate([self.constants, abs(b)]),
        )

    def dual_constraints(
        self, c: Array, columns: Array | None = None, P: Matrix | None = None
    ) -> Constraints:
        """The y ∈ K*, followed by a w if P is given, with Pw + c + Aᵀy = 0 in the masked columns.

        The rows of the cones come first, with the numbers that they have here.
        """
        (M, cones), m = self.cones.dual, len(self.b)
        columns = np.ones(len(c), bool) if columns is None else columns
        count, unknowns = int(columns.sum()), m + (0 if P is None else P.shape[1])
        G: Matrix
        if (m + count) * unknowns <= DENSE_ENTRIES:
            G = np.zeros((m + count, unknowns))
            np.subtract.at(G, (np.arange(m), M.sources), M.weights)
            G[m:, :m] = dense(self.operator).T[columns]
            G[m:, m:] = 0.0 if P is None else dense(P)[columns]
        else:
            G = sp.csr_array(self.A.T)
            G = G if P is None else sp.hstack([G, sp.csr_array(P)], format="csr")
            upper = -M._replace(width=unknowns).matrix()
            G = sp.vstack([upper, G if columns.all() else G[columns]], format="csr")
        h = np.concatenate([np.zeros(m), 0.0 - c[columns]])
        return Constraints(G, h, cones.extended("zero", count))


@dataclass(frozen=True, eq=False)
class Program(Constraints):
    """Every convex CVXPY problem reduces to this pair. P is symmetric, and None stands for 0.

    primal   minimize  ½xᵀPx + cᵀx + offset     subject to  b - Ax ∈ K
    dual     maximize  -½wᵀPw - bᵀy + offset    subject to  Pw + c + Aᵀy = 0,  y ∈ K*
    """

    c: Array
    P: Matrix | None = None
    offset: float = 0.0

    @cached_property
    def diagonal(self) -> Array:
        """Of P."""
        return np.zeros(len(self.c)) if self.P is None else self.P.diagonal()

    @property
    def constant(self) -> bool:
        """Whether the objective is, which makes this a feasibility problem."""
        return self.P is None and not self.c.any()

    def has_data_of(self, other: Program) -> bool:
        """Whether the two have the same arrays."""
        pairs = (self.A, other.A), (self.b, other.b), (self.c, other.c), (self.P, other.P)
        return all(
            one is two
            if one is None or two is None
            else one.shape == two.shape and not (one != two).sum()
            for one, two in pairs
        )

    def gradient(self, x: Array) -> Array:
        return self.c if self.P is None else self.c + self.P @ x

    def value(self, x: Array) -> float:
        """The primal objective, in plain floating point."""
        return float((self.c + self.gradient(x)) @ x / 2 + self.offset)

    def lagrangian(self, priced: Array, y: Array) -> Program:
        """The rows of the mask `priced` moved into the objective, at their multipliers in y."""
        y, kept = np.where(priced, y, 0.0), ~priced
        rest = self.A[kept], self.b[kept], self.cones.on_rows(kept)
        return Program(*rest, self.c + y @ self.A, self.P, self.offset - float(self.b @ y))

    def dual(self) -> Program:
        """The dual as a minimization, of y and then the entries of w that P uses.

        Its multipliers end with -x.
        """
        P = None if self.P is None else self.P[:, (used := abs(self.P).sum(axis=0) > 0)]
        dual, c = self.dual_constraints(self.c, P=P), self.b
        if P is not None:
            c = np.concatenate([c, np.zeros(P.shape[1])])
            P = sp.block_diag([sp.csr_array((len(self.b),) * 2), P[used]], format="csr")
        return Program(dual.A, dual.b, dual.cones, c, P, -self.offset)

    def recession_cone(self) -> Constraints:
        """The d with -Ad ∈ K and Pd = 0."""
        cone = Constraints(self.A, np.zeros(len(self.b)), self.cones)
        if self.P is None:
            return cone
        curved = self.P[abs(self.P).sum(axis=1) > 0]
        return cone.with_rows("zero", curved, np.zeros(curved.shape[0]))


class Step(NamedTuple):
    """One restriction of the cones to a face.

    basis      rows (i, j, q) that set the entries of a matrix Q, which is otherwise the identity.
               Each semidefinite S is first replaced by QᵀSQ. Here i and j are the numbers of the
               program's rows that hold the diagonal entries of S
    rows       the signed rows that are then held at 0
    exposing   multipliers that show them to be 0 at every feasible point, where that is claimed
    """

    basis: Array
    rows: Array
    exposing: Array = np.zeros(0)


class Witness(NamedTuple):
    """A primal or a dual point, and where to look for an exactly feasible one beside it.

    tight   signed rows to hold at exactly 0, if that is possible. More are added as needed
    steps   restrictions of the cones that come first, for constraints without an interior
    """

    vector: Array
    tight: Array = np.zeros(0, int)
    steps: tuple[Step, ...] = ()
