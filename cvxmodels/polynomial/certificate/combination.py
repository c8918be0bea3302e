"""A proof that constraints contradict each other by less than a solver can see.

Theorem. Let yᵢ ≥ 0 for each inequality gᵢ ≥ 0, and let yᵢ be any number for each equality gᵢ = 0.
If -Σ yᵢgᵢ is a constant c > 0 plus squares, then no point is feasible. Nor is any if each gᵢ is
moved by a constant dᵢ, as long as Σ |yᵢdᵢ| < c.

For linear constraints this is Farkas's lemma, and for quadratic ones the easy half of the S-lemma
(Pólik and Terlaky, A survey of the S-lemma, SIAM Review 49, 2007). The squares are completed in
rational arithmetic, so c may be as small as it likes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import round_up
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.parser import sides
from cvxmodels.polynomial.algebra.polynomial import Polynomial, exact_point, total
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.squares import TypedSquares, completed_squares, written_squares
from cvxmodels.polynomial.certificate.last_digits import LastDigits

COMBINATION = "combination"  # in a dual point: the yᵢ, for the constraints once normalized
# These two only choose which y are tried. Multipliers are good to about 1e-15, so a sum that loses
# nine digits is meant to be 0, and fractions with denominators up to 1e6 are told apart.
_CANCELLED, _DENOMINATOR = 1e-9, 10**6
_UNSEEN = 1e-10  # in a normalized constraint: a hundredth of the relaxations' accuracy
_WIDENINGS = 16  # of a frame, each by a factor of 16, which spans all the digits of a float


class Refutation(NamedTuple):
    """-Σ yᵢgᵢ as a positive constant plus squares. Each yᵢ is under its constraint's place."""

    multipliers: dict[int, Fraction]
    squares: TypedSquares


@dataclass(frozen=True, eq=False)
class Combinations:
    """The contradictions among the constraints of `program`."""

    program: PolyProgram
    frame: Frame
    last_digits: LastDigits

    @cached_property
    def moves(self) -> list[Fraction]:
        """How far each constraint's constant may move without changing what was meant."""
        return [self.last_digits.of(g) for g in self.program.constraints]

    @cached_property
    def wide_frame(self) -> Frame:
        """`frame`, widened until no solver can see the `moves`.

        That frame magnifies (x - 1)² ≤ -1e-17 to u² ≤ -1, since it balances the coefficients.
        """
        frame, constraints = self.frame, self.program.constraints
        for _ in range(_WIDENINGS):
            units = [g.unit for g in frame.apply(self.program).constraints]
            seen = np.flatnonzero(quotients(self.moves, units) > _UNSEEN)
            if not (held := [i - 1 for k in seen for i in constraints[k].variables]):
                break
            factors = np.where(np.isin(np.arange(self.program.n), held), 16, 1)
            frame = Frame(frame.centre, frame.scale * factors, frame.axes)
        return frame

    def is_within_last_digits(self, x: Array) -> bool:
        """Whether such moves make x feasible. Its integers must be whole as they are."""
        if not np.isfinite(x).all() or (x[self.program.whole] % 1).any():
            return False
        misses = zip(self.program.misses(exact_point(x)), self.moves, strict=True)
        return all(abs(miss) <= move for miss, move in misses)

    def refutes(self, weights: Array, loose: bool) -> bool:
        """Whether multipliers near these prove that no point is feasible.

        With `loose`, that must hold however the constants move in their last digits.
        """
        return self.refutation(weights, loose) is not None

    def refutation(self, weights: Array, loose: bool) -> Refutation | None:
        """The exact identity behind `refutes`."""
        program, weights = self.program, np.asarray(weights, float)
        if weights.shape != (len(program.constraints),) or not np.isfinite(weights).all():
            return None
        if not len(used := np.flatnonzero(weights)):
            return None
        used = used[np.argsort(abs(weights[used]), kind="stable")]
        rows, signed = [program.constraints[i] for i in used], used < len(program.inequalities)
        moves = [loose * self.moves[i] for i in used]
        normalized = [g.normalized() for g in rows]
        for y in _exact_multipliers(normalized, weights[used] / abs(weights).max()):
            if any(a < 0 for a in np.array(y)[signed]):
                continue
            y = [a / g.unit for a, g in zip(y, rows, strict=True)]
            p = -total([g.times(a) for g, a in zip(rows, y, strict=True)])
            squares = completed_squares(PolyProgram(program.variables, p))
            if squares is None and len(used) == 1:
                y = [Fraction(1 if y[0] > 0 else -1)]
                squares = self._typed_squares(rows[0], -y[0])
            if squares and squares.floor > sum(abs(a) * d for a, d in zip(y, moves, strict=True)):
                return Refutation(dict(zip(used.tolist(), y, strict=True)), squares)
        return None

    def _typed_squares(self, g: Polynomial, sign: Fraction) -> TypedSquares | None:
        """A constraint or its negative as a constant plus the squares that it was typed as."""
        alone = PolyProgram(self.program.variables, g.times(sign))
        for left, right in sides(self.last_digits.texts.get(g, "")):
            for text in f"({left}) - ({right})", f"({right}) - ({left})":
                if squares := written_squares(text, alone):  # It checks them against `alone`.
                    return squares
        return None


def quotients(above: Sequence[Fraction], below: Sequence[Fraction]) -> Array:
    return np.array([round_up(a / b) for a, b in zip(above, below, strict=True)])


def _exact_multipliers(rows: Sequence[Polynomial], y: Array) -> Iterator[list[Fraction]]:
    """Fractions near y. A term that nearly cancels, or a singular Hessian, allows no error in them.

    The first candidate has short fractions. The second cancels such terms exactly, where it can.
    """
    yield [Fraction(a).limit_denominator(_DENOMINATOR) for a in y.tolist()]
    if len(rows) == 1:
        return
    from cvxmodels.numerics.verified import exact

    tables = [dict(g.terms()) for g in rows]
    monomials = sorted(set().union(*tables) - {()})
    terms = np.array([[table.get(m, Fraction(0)) for table in tables] for m in monomials], object)
    rounded = terms.astype(float).reshape(-1, len(y))
    cancelled = abs(rounded @ y) <= _CANCELLED * (abs(rounded) @ abs(y))
    if cancelled.any() and exact.is_quick(rounded[cancelled]):
        yield from filter(None, [exact.solve(terms[cancelled], np.zeros(cancelled.sum()), y)])
    yield [Fraction(a) for a in y.tolist()]
