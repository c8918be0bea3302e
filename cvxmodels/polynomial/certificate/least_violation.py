"""The point at which constraints are missed by the least, and the multipliers that show it.

Where `combination` proves a contradiction from these, the problem is infeasible, or else the point
answers it with its constants moved in their last digits. `accepted` is the one judge of such a
point. The constraints are evaluated exactly, so a violation far below the rounding of their terms
keeps its digits.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.certificate.combination import Combinations, quotients
from cvxmodels.polynomial.certificate.contradiction import contradict_near
from cvxmodels.polynomial.certificate.point import FeasiblePoint, beyond_rounding, check_point
from cvxmodels.polynomial.certificate.restoration import Restorer

# These decide whether a contradiction is found, and so whether a point is accepted, but each one
# that is found is proved. Sizes are those of constraints that are normalized in the frame.
_MAX_ENTRIES = 40_000  # of the dense Jacobian, whose steps then take some tens of milliseconds
_PROJECTIONS = 60  # At a double root each gains one bit of the point.
_NEWTON_STEPS = 4  # from half the digits, which is where the projections stall at a double root
_SLIGHT = 1e-6  # A larger violation is 100 times the relaxations' accuracy, and is left to them.
_NOISE = 1e-10  # a hundredth of that accuracy; a smaller multiplier or singular value counts as 0
_SEARCHES = 32  # for contradictions among parts of the constraints, to judge one point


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
        nearest = (near for near, _ in self._minimizers(x, loose=False))
        tried = (each for near in nearest for each in (near, *self._restorer.shortened(near)))
        return next(filter(None, map(self.accepted, tried)), None)

    def accepted(self, x: Array) -> FeasiblePoint | None:
        """x, if a move in the last digits makes it feasible and no point is so without one.

        Only a constraint that a contradiction needs may be missed by more than x's own rounding.
        """
        if not self.combinations.is_within_last_digits(x):
            return None
        if point := check_point(self.program, x):
            return point if contradict_near(self.program, x) or self._support(x) else None
        if not self._are_needed(beyond_rounding(self.program, x), x):
            return None
        value = self.program.objective.at(exact := exact_point(x))
        violation = max(map(abs, self.program.misses(exact)))
        return FeasiblePoint(x, value, value, violation, proved=False)

    def _are_needed(self, missed: set[int], x: Array) -> bool:
        """Whether each of these constraints is in a contradiction that is gone without it.

        Each contradiction is cut down by Chinneck's deletion filter, and set aside for the next.
        """
        searches = iter(range(_SEARCHES))

        def conflict(among: set[int]) -> set[int] | None:
            if next(searches, None) is None:
                return None
            kept = sorted(among)
            part = self if len(kept) == len(self.program.constraints) else self._among(kept)
            return {kept[k] for k in part._support(x)}

        left, unexplained = set(range(len(self.program.constraints))), set(missed)
        while unexplained:
            if not (found := conflict(left)):
                return False
            for k in sorted(found & unexplained):
                if k in found and len(found) > 1:
                    if (smaller := conflict(found - {k})) is None:
                        return False
                    found = smaller or found
            left -= found & unexplained or found
            unexplained -= found
        return True

    def _among(self, kept: Sequence[int]) -> LeastViolation:
        """The same for some of the constraints, in rising order."""
        constraints, split = self.program.constraints, len(self.program.inequalities)
        program = dataclasses.replace(
            self.program,
            inequalities=tuple(constraints[k] for k in kept if k < split),
            equalities=tuple(constraints[k] for k in kept if k >= split),
        )
        return LeastViolation(dataclasses.replace(self.combinations, program=program))

    def _support(self, x: Array) -> list[int]:
        """The constraints of a combination that refutes them, if one shows near x."""
        found = (weights for _, weights in self._minimizers(x, loose=False))
        proved = (y for y in found if self.combinations.refutes(y, loose=False))
        return next((np.flatnonzero(y).tolist() for y in proved), [])

    @property
    def _frame(self) -> Frame:
        return self.combinations.wide_frame

    @cached_property
    def _restorer(self) -> Restorer:
        return Restorer(self.program, self._frame)

    @cached_property
    def _slack(self) -> Array:
        """The sᵢ, in the frame."""
        return quotients(self.combinations.moves, self._restorer.framed.units)

    def _minimizers(self, x: Array, loose: bool) -> Iterator[tuple[Array, Array]]:
        """Estimates of the minimizer near x, each with its y in the form of `COMBINATION`.

        There are none if the linearized constraints can be met, to their last digits if `loose`.
        """
        constraints = self.program.constraints
        if not 0 < len(constraints) * len(x) <= _MAX_ENTRIES:
            return
        x, violation = self._projected(x)
        if violation <= _SLIGHT and (y := self._farkas(x, loose)) is not None:
            factors = quotients([g.unit for g in constraints], self._restorer.framed.units)
            for near, multipliers in self._refined(x, y), (x, y):
                yield near, multipliers * factors

    def _linearized(self, x: Array) -> tuple[Array, Array, Array]:
        """The constraints' values and Jacobian in the frame, and a mask of the active ones."""
        evaluator, values = self._restorer.evaluator, self._restorer.constraints(x)
        powers = evaluator.powers(self._frame.inward(x)[:, None])
        jacobian = evaluator.jacobians(evaluator.slopes @ powers)[0, 1:]
        return values, jacobian, ~evaluator.is_inequality[:, 0] | (values < self._restorer.active)

    def _stepped(self, x: Array, step: Array) -> Array:
        x = Frame(x, self._frame.scale, self._frame.axes).outward(step)
        x[abs(x) < 4 * EPS * self._frame.radii] = 0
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
            powers = evaluator.powers(self._frame.inward(x)[:, None])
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
