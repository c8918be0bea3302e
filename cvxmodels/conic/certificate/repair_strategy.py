"""How a point is moved onto its equations. A poor choice can lose a proof, but not fake one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property

import numpy as np
import scipy.linalg

from cvxmodels.conic.certificate.faces import congruence, mask
from cvxmodels.conic.data.cones import Cones
from cvxmodels.conic.data.geometry import extent, inward, largest, shortfall
from cvxmodels.conic.data.program import Constraints, Program, Step
from cvxmodels.conic.data.units import column_max, far_bounds
from cvxmodels.numerics.arrays import Array, Matrix, reciprocal

# An unknown near the boundary of a cone moves less than the others, but by no less than this
# factor, whose square multiplies the condition number of the normal equations.
_LEAST_SHARE = 2.0**-10


class Method(Enum):
    """The ways to solve equations, in the order in which they are tried."""

    BY_POINT = auto()  # normal equations, with weights from the point
    EVENLY = auto()  # the same, with equal weights
    BY_INVERSE = auto()  # an explicit inverse, for condition numbers above 1e7
    EXACT = auto()  # rational arithmetic


class ActiveSets:
    """The signed rows to hold at 0, each set with a method, in the order in which to try them.

    After a trial, `following` may be set to the rows to hold next with the same method.
    """

    def __init__(self, constraints: Constraints, tight: Array, strict: bool) -> None:
        cones, self._is_large = constraints.cones, constraints.A.size > 100_000
        self._first = mask(tight, cones.size) & cones.signed
        self._rounds = 2 if strict else 4 if self._is_large else 12  # Each costs a factorization.
        self.following: Array | None = None

    def __iter__(self) -> Iterator[tuple[Array, Method]]:
        for method in Method:
            yield from ((tight, method) for tight in self._sets())
            # Equations that could be solved, but not inside the cones, get only a second weighting.
            if self.following is not None and (method is not Method.BY_POINT or self._is_large):
                return

    def _sets(self) -> Iterator[Array]:
        """They end when a set repeats, or when the rows that are added grow fast in number."""
        tight, most, tried = self._first, len(self._first), set[bytes]()
        while len(tried) < self._rounds and tight.tobytes() not in tried:
            tried.add(tight.tobytes())
            self.following = None
            yield tight
            if self.following is None or (added := (self.following & ~tight).sum()) > most:
                return
            tight, most = self.following, 2 * added + 8 if added else most


class Weights:
    """How far each unknown of `point` should move, in proportion to the others.

    `limits` are the changes that would cost as much as the whole bound.
    """

    def __init__(self, constraints: Constraints, point: Array, limits: Array | float) -> None:
        self.constraints, self.point, self.limits = constraints, point, limits

    def of(self, G: Matrix, h: Array, equal: Array, method: Method) -> Array:
        """For the equations Gx = h, which are the rows of the mask `equal`.

        A unit is the change that doubles the terms of some equation, which is free of the user's
        units. An entry that is only round-off must not make that far larger than the point itself.
        """
        if method is Method.EVENLY:
            return np.ones(G.shape[1])
        size, cones = abs(G), self.constraints.cones
        typical, crowding = abs(self.point), self._crowding(~equal & ~cones.curved)
        if not cones.polyhedral:  # An entry near 0 inside a curved cone has the size of its cone.
            curved = self._crowding(~equal & cones.curved)
            typical = np.maximum(typical, reciprocal(curved))
            crowding = np.maximum(crowding, curved)
        units = reciprocal(column_max(size, reciprocal(abs(h) + size @ typical)))
        most = (typical.max() or 1.0) / _LEAST_SHARE
        units = np.fmin(np.where(units > 0, np.minimum(units, most), most), self.limits)
        return np.minimum(np.maximum(1 / crowding, _LEAST_SHARE * units), units)

    def _crowding(self, rows: Array) -> Array:
        """The largest share of the room in any row of a mask that a unit of each unknown takes."""
        if not rows.any():
            return np.zeros(len(self.point))
        return column_max(self.constraints.absolute[rows], 1 / self._room[rows])

    @cached_property
    def _room(self) -> Array:
        slack = self.constraints.slack(self.point)
        return np.maximum(extent(self.constraints.cones, slack), 1e-300)


def with_idle_bounds(program: Program, tight: Array, w: Array) -> Array:
    """`tight`, and the `far_bounds` that w is nowhere near. Their multipliers must be exactly 0."""
    if not (far := far_bounds(program)).any():
        return tight
    return np.union1d(tight, np.flatnonzero(far & (program.operator @ w < program.b / 2)))


def pivot_order(G: Array) -> Array:
    """The columns, those first that make a well-conditioned basis."""
    G = G * reciprocal(abs(G).max(axis=1))[:, None]
    return scipy.linalg.qr(G, mode="r", pivoting=True, check_finite=False)[1]


def rebased_multipliers(cones: Cones, steps: Sequence[Step], y: Array, back: bool = False) -> Array:
    """Multipliers in the basis that valid steps lead to, or back from it, in floating point."""
    maps = []
    for basis, rows, _ in steps:
        maps += [congruence(cones, basis, inverse=not back)] if len(basis) else []
        cones = cones.face(mask(rows, len(y)))
    for T in reversed(maps) if back else maps:
        y = y @ T
    return y


def into_dual_cones(cones: Cones, y: Array) -> Array:
    """Multipliers near y that should lie in the dual cones, with a little room in curved ones."""
    M, duals = cones.dual
    y = np.where(cones.inequalities, np.maximum(y, 0.0), y)
    push = 2 * shortfall(duals, M(y)) + 2.0**-40 * largest(duals, y)
    return y + push * inward(cones) * ~duals.inequalities
