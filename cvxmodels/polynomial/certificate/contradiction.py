"""Proofs that constraints have no exact solution.

`least_violation` moves a point's constraints only with such a proof: where there are exact
solutions, the least of them may be far from the point.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra.polynomial import Polynomial, exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram

_Row = dict[tuple[int, ...], Fraction]  # coefficients by monomial; the constant's key is ()
# Operations on fractions, about a tenth of a second. Elimination can take exponentially many.
_MOST_OPERATIONS = 50_000


def contradict_near(program: PolyProgram, x: Array) -> bool:
    """Whether bounds cross, or elimination refutes the constraints that are active at x."""
    point, share, (low, high) = exact_point(x), Fraction(LAST_DIGITS), program.box
    if (np.where(program.whole, np.ceil(low), low) > high).any():
        return True
    active = [g for g in program.inequalities if g.at(point) <= share * g.sensitivity(point)]
    if is_contradictory(active, program.equalities):
        return True
    linear, sides = [h for h in program.equalities if h.degree == 1], [*active, *program.equalities]
    if not linear or all(g.degree <= 1 for g in sides):
        return False
    from cvxmodels.polynomial.algebra.elimination import remainders

    left = remainders(sides, linear, program.n) or []
    return is_contradictory(left[: len(active)], left[len(active) :])


def moved(program: PolyProgram, x: Array) -> PolyProgram:
    """The problem with its constants moved by the least that makes x feasible."""
    misses = zip(program.constraints, program.misses(exact_point(x)), strict=True)
    sides = tuple(g - Polynomial.constant(miss) if miss else g for g, miss in misses)
    split = len(program.inequalities)
    return dataclasses.replace(program, inequalities=sides[:split], equalities=sides[split:])


def is_contradictory(inequalities: Sequence[Polynomial], equalities: Sequence[Polynomial]) -> bool:
    """Whether a combination of g ≥ 0 and h = 0 is found that reads "a negative number ≥ 0".

    This is Fourier-Motzkin elimination, with each monomial as an unknown of its own.
    """
    signed, zero = ([dict(p.terms()) for p in group] for group in (inequalities, equalities))
    operations = 0
    while operations < _MOST_OPERATIONS:
        operations += len(zero + signed) // 10  # A look at a row costs a tenth as much.
        if any(row.keys() == {()} for row in zero):
            return True
        if any(row.keys() == {()} and row[()] < 0 for row in signed):
            return True
        if (unknown := next((m for row in zero + signed for m in row if m), None)) is None:
            return False
        if pivot := next((row for row in zero if unknown in row), None):
            operations += len(pivot) * sum(unknown in row for row in zero + signed)
            zero = [_without(unknown, row, pivot) for row in zero]
            signed = [_without(unknown, row, pivot) for row in signed]
            continue
        above = [row for row in signed if row.get(unknown, 0) > 0]
        below = [row for row in signed if row.get(unknown, 0) < 0]
        operations += len(signed) + len(below) * sum(map(len, above))
        if operations < _MOST_OPERATIONS:
            signed = [row for row in signed if unknown not in row]
            signed += [_without(unknown, a, b) for a in above for b in below]
    return False


def _without(unknown: tuple[int, ...], row: _Row, pivot: _Row) -> _Row:
    """The row, plus the multiple of the pivot that removes the unknown from it."""
    if unknown not in row:
        return row
    factor = row[unknown] / pivot[unknown]
    return {m: c for m in row | pivot if (c := row.get(m, 0) - factor * pivot.get(m, 0))}
