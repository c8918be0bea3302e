"""A problem's polynomials and their derivatives in floats, at many points at once."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.program import PolyProgram


class Evaluator:
    """Polynomial 0 is the objective, then come the inequalities and the equalities.

    Points are columns. Each matrix below is applied to `powers`, the values of all monomials.

    levels       gives each polynomial's value, and `sizes` the sum of its terms' absolute values
    slopes       gives the nonzero first derivatives. `slope_keys` has rows (polynomial, variable)
    curvatures   gives the second ones. `curvature_keys` has rows (polynomial, variable, variable)
    fixed        a mask of the variables that descents do not move: `integers` and the ±1 `signs`
    work         about the number of operations in one Newton step from one point
    """

    def __init__(self, program: PolyProgram, integers: Array) -> None:
        self.n, self.signs = program.n, program.signs[1:]
        self.fixed = self.signs | integers
        polynomials = [p.reduced(program.signs) for p in program.polynomials]
        self.count = len(polynomials)
        self.is_inequality = np.arange(1, self.count)[:, None] <= len(program.inequalities)
        keys = [np.repeat(np.arange(self.count), [len(p) for p in polynomials])[:, None]]
        rows = [mono.stacked([p.monomials for p in polynomials])]
        values = [np.concatenate([p.coefficients for p in polynomials])]
        for _ in range(2):
            term, variable, power, rest = mono.derivatives(rows[-1])
            keys.append(np.column_stack([keys[-1][term], variable - 1]))
            rows.append(rest)
            values.append(values[-1][term] * power)
        self.table, places = mono.distinct(mono.stacked(rows))
        columns = np.split(places, np.cumsum([len(rows[0]), len(rows[1])]))
        self.levels = self._matrix(values[0], keys[0][:, 0], columns[0], self.count)
        self.sizes = abs(self.levels)
        self.slope_keys, place = mono.distinct(keys[1])
        self.slopes = self._matrix(values[1], place, columns[1], len(self.slope_keys))
        self.curvature_keys, place = mono.distinct(keys[2])
        self.curvatures = self._matrix(values[2], place, columns[2], len(self.curvature_keys))
        self.work = 1 + self.table.size + len(rows[2]) + self.n**2 * min(self.n, 100) // 10

    def _matrix(self, values: Array, rows: Array, columns: Array, count: int) -> Matrix:
        matrix = sp.csr_array((values, (rows, columns)), (count, len(self.table)))
        return matrix.toarray() if count * len(self.table) < 10_000 else matrix

    def affordable(self, most: int) -> int:
        """A number of starts for descents that costs a small share of a relaxation."""
        return int(np.clip(60_000 / self.work, 2, most))

    def powers(self, u: Array) -> Array:
        return mono.values(self.table, u)

    def values(self, u: Array) -> Array:
        return self.levels @ self.powers(u)

    def sparse_jacobian(self, slopes: Array) -> sp.csr_array:
        """The Jacobian from the slopes at one point."""
        return sp.csr_array((slopes, tuple(self.slope_keys.T)), (self.count, self.n))

    def jacobians(self, slopes: Array) -> Array:
        """A dense Jacobian for each column of slopes."""
        J = np.zeros((slopes.shape[1], self.count, self.n))
        J[:, *self.slope_keys.T] = slopes.T
        return J

    def add_curvatures(self, hessians: Array, curvatures: Array) -> None:
        """Add each column of weighted second derivatives to its dense Hessian, in place."""
        np.add.at(hessians.transpose(1, 2, 0), tuple(self.curvature_keys[:, 1:].T), curvatures)

    def weighted_curvatures(self, powers: Array, weights: Array) -> Array:
        """The second derivatives, each times the weight that its polynomial has at that point."""
        return (self.curvatures @ powers) * weights[self.curvature_keys[:, 0]]

    def hessian(self, powers: Array, weights: Array) -> Array:
        """The dense Hessian of a weighted sum of the polynomials, at one point."""
        H = np.zeros((1, self.n, self.n))
        self.add_curvatures(H, self.weighted_curvatures(powers, weights[:, None]))
        return H[0]

    def violations(self, constraints: Array) -> Array:
        """The signed violation of each constraint, from their values."""
        return np.where(self.is_inequality, np.minimum(constraints, 0), constraints)
