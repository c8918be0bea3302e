"""A cone program in other units, for a solver. No proof depends on them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.data.balance import Ties, balance
from cvxmodels.conic.data.program import Constraints, Program
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.numerics.arrays import Array, Matrix, entry_rows
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

# Clarabel, SCS and OSQP equilibrate by factors of up to 1e4 themselves.
_MODERATE = 1e3
# In natural units. A point that has run off further than this is judged as if it had not.
ROOM = 1e3
# Modellers write anything from 1e10 to 1e30 for a missing bound.
_FAR, _GAP = 1e10, 1e5


class Units(NamedTuple):
    """x = `centre` + `columns`·x', each row is multiplied by `rows`, and f by `objective`.

    The factors of a cone's rows must follow those of its `Cones.bounding_rows`. `rotation` is a
    map of the rows that keeps the cones, and comes before those factors.
    """

    rows: Array
    columns: Array
    objective: float
    centre: Array | None = None
    rotation: Matrix | None = None

    def row_map(self, program: Program) -> RowMap:
        """An entropy cone holds (p, y, z) exactly when it holds (p - y log k, y, kz)."""
        scaled = RowMap.select(np.arange(len(self.rows)), len(self.rows), self.rows)
        for block in program.cones.blocks:
            if block.kind == "entropy":
                p, y, z = block.rows.T
                scaled.sources[1, p] = y
                scaled.weights[1, p] = self.rows[p] * np.log(self.rows[y] / self.rows[z])
        return scaled

    def of(self, program: Program) -> Program:
        """The program in these units, less its objective at the centre."""
        A, b, c, rows = program.A, program.b, program.c, self.row_map(program)
        if self.centre is not None:
            b = -accurate_product(program.operator, self.centre, b).mid
            c = c if program.P is None else accurate_product(program.P, self.centre, -c).mid
        if self.rotation is not None:
            A, b = self.rotation @ A, self.rotation @ b
        A = scaled(rows.times(A), None, self.columns)
        P = program.P
        P = None if P is None else scaled(P, self.objective * self.columns, self.columns)
        return Program(A, rows(b), program.cones, self.objective * self.columns * c, P)

    def back(self, program: Program, x: Array, y: Array) -> tuple[Array, Array]:
        x = x * self.columns if self.centre is None else self.centre + x * self.columns
        y = self.row_map(program).transposed(y) / self.objective
        return x, y if self.rotation is None else y @ self.rotation


def scaled(A: Matrix, rows: Array | None, columns: Array | None) -> Matrix:
    """diag(rows) A diag(columns)."""
    if rows is None and columns is None:
        return A
    if isinstance(A, np.ndarray):
        A = A if columns is None else A * columns
        return A if rows is None else A * rows[:, None]
    data = A.data if columns is None else A.data * columns[A.indices]
    data = data if rows is None else data * np.repeat(rows, np.diff(A.indptr))
    return sp.csr_array((data, A.indices, A.indptr), shape=A.shape)


def unit_rows(A: Matrix) -> Matrix:
    """With each row scaled to length 1."""
    A = scaled(A, 1 / row_max(abs(A)), None)
    return scaled(A, 1 / np.sqrt((A * A).sum(axis=1)), None)


def row_max(size: Matrix, columns: Array | None = None) -> Array:
    """The largest entry in each row of size·diag(columns), which has no negative entry."""
    return _largest(scaled(size, None, columns), axis=1)


def column_max(size: Matrix, rows: Array | None = None) -> Array:
    """The largest entry in each column of diag(rows)·size, which has no negative entry."""
    return _largest(scaled(size, rows, None), axis=0)


def _largest(size: Matrix, axis: int) -> Array:
    if isinstance(size, np.ndarray):
        return size.max(axis=axis, initial=0)
    top = np.zeros(size.shape[1 - axis])
    np.maximum.at(top, entry_rows(size) if axis else size.indices, size.data)
    return top


def far_bounds(constraints: Constraints) -> Array:
    """A mask of the inequalities whose constant, such as 1e20, likely stands for no bound at all.

    These are huge, and are parted from every other constant by a wide gap.
    """
    b, far = constraints.b, np.zeros(len(constraints.b), bool)
    if b.max(initial=0) < _FAR:
        return far
    huge = constraints.cones.inequalities & (b >= _FAR)
    rest = abs(b[~huge]).max(initial=0) or _FAR
    steps = np.unique(np.append(np.maximum(b[huge], rest), rest))
    gaps = np.flatnonzero(steps[1:] >= _GAP * steps[:-1])
    return huge & (b > steps[gaps[-1]]) if len(gaps) else far


def sizes_in_doubt(constraints: Constraints, rows: slice = slice(None)) -> Array:
    """The `Constraints.sizes` of some rows whose constants were computed together.

    A constant that is round-off beside both the other constants and the coefficients of its own
    row, such as the 1e-16 that a subtraction leaves, is in doubt as a whole.
    """
    b = abs(constraints.b[rows])
    largest = b[b < _FAR].max(initial=0)
    if not ((b > 0) & (b <= LAST_DIGITS * largest)).any():
        return b
    beside = np.minimum(row_max(constraints.absolute[rows]), largest)
    return np.where((b > 0) & (b <= LAST_DIGITS * beside), beside, b)


def own_units(program: Program) -> Units:
    """The user's own units, but that each of the `far_bounds` becomes 1."""
    return Units(1 / np.where(far_bounds(program), program.b, 1.0), np.ones(len(program.c)), 1.0)


def given_units(program: Program) -> Units | None:
    """Those with the largest cost at 1, if the data are of moderate size in them."""
    size, costs = program.absolute, np.concatenate([abs(program.c), program.diagonal])
    own = own_units(program)
    constant = abs(program.b[own.rows == 1]).max(initial=0)
    tops = np.concatenate([column_max(size), row_max(size), [constant]])
    if tops.max() > _MODERATE or tops[tops > 0].min(initial=1) < 1 / _MODERATE:
        return None
    return own._replace(objective=1 / (costs.max() or 1.0))


def natural_units(program: Program, far_binds: bool = False) -> Units:
    """The units in which the program's coefficients are nearest to 1. They depend on no point.

    Round-off and the `far_bounds` set no unit. With `far_binds`, no constants but those bounds do.
    """
    cones, m = program.cones, len(program.b)
    first, second, share = cones.bounding_rows
    mix, b = RowMap(np.array([first, second]), np.array([share, 1 - share]), m), program.b.copy()
    own, loose = first == np.arange(m), np.zeros(0, int)
    for block in cones.blocks:
        if block.kind == "entropy":
            # The parameter of z is its factor relative to y's, by default 1. A constant in p is a
            # factor on z, so it sets no unit.
            p, y, loose = block.rows.T
            mix.sources[1, loose], mix.weights[:, loose], b[p] = y, 1.0, 0.0
    used = np.flatnonzero(own)
    parameters = RowMap(np.searchsorted(used, mix.sources), mix.weights, len(used))
    ties = Ties(parameters, np.searchsorted(used, loose), cones.first_rows, ~own)
    far = far_bounds(program)
    counted = b * (far == far_binds) * (abs(b) > LAST_DIGITS * program.constants)
    rows, columns, objective = balance(program.A, counted, program.c, program.diagonal, ties)
    rows[far] = np.minimum(rows[far], 1 / b[far])
    return Units(rows, columns, objective)
