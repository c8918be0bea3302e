"""The point at which constraints are missed by the least, and the multipliers that show it.

Where `combination` proves a contradiction from these, the problem is infeasible, or else the point
answers it with its constants moved in their last digits. The constraints are evaluated exactly, so
a violation far below the rounding of their terms keeps its digits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS, round_up
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.combination import Combinations
from cvxmodels.polynomial.certificate.point import FeasiblePoint
from cvxmodels.polynomial.certificate.restoration import Restorer

# None of these decides a claim. Sizes are those of constraints that are normalized in the frame.
_MAX_ENTRIES = 40_000  # of the dense Jacobian, whose steps then take some tens of milliseconds
_PROJECTIONS = 60  # At a double root each gains one bit of the point.
_NEWTON_STEPS = 4  # from half the digits, which is where the projections stall at a double root
_SLIGHT = 1e-6  # A larger violation is 100 times the relaxations' accuracy, and is left to them.
_NOISE = 1e-10  # a hundredth of that accuracy; a smaller multiplier or singular value counts as 0
_WIDENINGS = 16  # of a frame, each by a factor of 16, which spans all the digits of a float


class LeastViolation:
    """The least t for which each constraint gᵢ is missed by at most t·sᵢ, with sᵢ its last digits.

    At the minimum Σ yᵢ∇gᵢ = 0, and gᵢ = -t·sᵢ·sign yᵢ wherever yᵢ is not 0.
    """

    def __init__(self, combinations: Combinations) -> None:
        self.combinations, self.program = combinations, combinations.program

    def conflict_near(self, x: Array) -> Array | None:
        """Multipliers that prove a contradiction beyond the last digits, if one shows near x."""
        found = (weights for _, weights in self._minimizers(x, loose=True))
        return next((y for y in found if self.combinations.refutes(y, loose=True)), None)

    def point_near(self, x: Array) -> FeasiblePoint | None:
        """A point near x that `accepted` passes."""
        found = (self.accepted(near) for near, _ in self._minimizers(x, loose=False))
        return next(filter(None, found), None)

    def accepted(self, x: Array) -> FeasiblePoint | None:
        """x, if a move in the last digits makes it feasible and no point is so without one."""
        if not self.combinations.is_within_last_digits(x):
            return None
        found = (weights for _, weights in self._minimizers(x, loose=False))
        is_empty = any(self.combinations.refutes(y, loose=False) for y in found)
        return unproved_point(self.program, x) if is_empty else None

    @cached_property
    def frame(self) -> Frame:
        """The problem's frame, widened until no solver can see the last digits.

        That frame magnifies (x - 1)² ≤ -1e-17 to u² ≤ -1, since it balances the coefficients.
        """
        frame, constraints = self.combinations.frame, self.program.constraints
        for _ in range(_WIDENINGS):
            units = [g.unit for g in frame.apply(self.program).constraints]
            seen = np.flatnonzero(_quotients(self.combinations.last_digits, units) > _NOISE)
            if not (held := [i - 1 for k in seen for i in constraints[k].variables]):
                break
            factors = np.where(np.isin(np.arange(self.program.n), held), 16, 1)
            frame = Frame(frame.centre, frame.scale * factors, frame.axes)
        return frame

    @cached_property
    def _restorer(self) -> Restorer:
        return Restorer(self.program, self.frame)

    @cached_property
    def _slack(self) -> Array:
        """The sᵢ, in the frame."""
        return _quotients(self.combinations.last_digits, self._restorer.framed.units)

    def _minimizers(self, x: Array, loose: bool) -> Iterator[tuple[Array, Array]]:
        """Estimates of the minimizer near x, each with its y in the form of `COMBINATION`.

        There are none if the linearized constraints can be met, to their last digits if `loose`.
        """
        constraints = self.program.constraints
        if not 0 < len(constraints) * len(x) <= _MAX_ENTRIES:
            return
        x, violation = self._projected(x)
        if violation <= _SLIGHT and (y := self._farkas(x, loose)) is not None:
            factors = _quotients([g.unit for g in constraints], self._restorer.framed.units)
            for near, multipliers in self._refined(x, y), (x, y):
                yield near, multipliers * factors

    def _linearized(self, x: Array) -> tuple[Array, Array, Array]:
        """The constraints' values and Jacobian in the frame, and a mask of the active ones."""
        evaluator, values = self._restorer.evaluator, self._restorer.constraints(x)
        powers = evaluator.powers(self.frame.inward(x)[:, None])
        jacobian = evaluator.jacobians(evaluator.slopes @ powers)[0, 1:]
        return values, jacobian, ~evaluator.is_inequality[:, 0] | (values < self._restorer.active)

    def _stepped(self, x: Array, step: Array) -> Array:
        x = Frame(x, self.frame.scale, self.frame.axes).outward(step)
        x[abs(x) < 4 * EPS * self.frame.radii] = 0
        return np.where(self.program.whole, np.rint(x), x) + 0.0

    def _projected(self, x: Array) -> tuple[Array, float]:
        """Gauss-Newton steps onto the active constraints, while each halves the violation."""
        best, least = x, np.inf
        for _ in range(_PROJECTIONS):
            values, jacobian, active = self._linearized(x)
            size = float(np.linalg.norm(self._restorer.evaluator.violations(values[:, None])))
            if not (size < least / 2 and np.isfinite(jacobian).all()):
                break
            best, least = x, size
            x = self._stepped(x, np.linalg.lstsq(jacobian[active], -values[active], _NOISE)[0])
        return best, least

    def _farkas(self, x: Array, loose: bool) -> Array | None:
        """A y with Jᵀy ≈ 0 and yᵀg < 0, by Lawson and Hanson's least-distance programming."""
        from scipy.optimize import nnls

        values, jacobian, active = self._linearized(x)
        equalities = np.arange(len(self.program.inequalities), len(values))
        rows = np.append(np.flatnonzero(active), equalities)  # An equality has two sides.
        signs = np.where(np.arange(len(rows)) < active.sum(), 1.0, -1.0)
        room = signs * values[rows] + loose * self._slack[rows]
        if not room.min(initial=0) < 0:
            return None
        matrix = np.vstack([jacobian[rows].T * signs, room / room.min()])
        try:
            parts = nnls(matrix, np.eye(len(matrix))[-1])[0]
        except (RuntimeError, ValueError):  # It ran out of iterations, or a quotient overflowed.
            return None
        y = np.bincount(rows, signs * parts, len(values))
        y[abs(y) < _NOISE * abs(y).max()] = 0
        # At a double root, the gradient is about the square root of the violation.
        if not y.any() or abs(y @ jacobian).max() > _SLIGHT**0.5 * abs(y).max():
            return None
        return y / abs(y).max()

    def _refined(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Newton's method on the conditions for the minimum, in the point, y and t."""
        evaluator, active = self._restorer.evaluator, self._linearized(x)[2]
        n, used, y = len(x), np.flatnonzero(y), y.copy()
        shares = (np.sign(y) * self._slack / (self._slack[used].max() or 1.0))[active, None]
        # An active constraint without a multiplier is met where it can be, and else gives way.
        priority = np.r_[np.ones(n), np.where(y, 1, _SLIGHT**0.5)[active], 1]
        for _ in range(_NEWTON_STEPS):
            values, jacobian, _ = self._linearized(x)
            powers = evaluator.powers(self.frame.inward(x)[:, None])
            rows = [
                [evaluator.hessian(powers, np.append(0.0, y)), jacobian[used].T, np.zeros((n, 1))],
                [jacobian[active], np.zeros((len(shares), len(used))), shares],
                [np.zeros(n), y[used], np.zeros(1)],
            ]
            matrix, residual = np.block(rows), np.r_[y @ jacobian, values[active], 0.0]
            if not (np.isfinite(matrix).all() and np.isfinite(residual).all()):
                break
            step = np.linalg.lstsq(matrix * priority[:, None], -residual * priority, _NOISE)[0]
            x = self._stepped(x, step[:n])
            y[used] += step[n:-1]
        return x, y


def unproved_point(program: PolyProgram, x: Array) -> FeasiblePoint:
    """x as a point of the problem whose constants are moved to admit it."""
    value = program.objective.at(point := exact_point(x))
    return FeasiblePoint(x, value, value, max(map(abs, program.misses(point))), proved=False)


def _quotients(above: Sequence[Fraction], below: Sequence[Fraction]) -> Array:
    return np.array([round_up(a / b) for a, b in zip(above, below, strict=True)])
