"""An objective that was typed as a constant plus squares, as in least squares, or that is a sum of
even powers of affine forms that were multiplied out.

Its constant is a bound with no solve, even where every Gram matrix is singular.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from cvxmodels.polynomial.algebra.expansion import Expander, Refusal, Sum, summed
from cvxmodels.polynomial.algebra.polynomial import Polynomial, total
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.summands import SummandParser, as_polynomial

_MAX_LENGTH = 300_000  # characters: a longer text is not read a second time
_MAX_PRODUCTS = 100_000  # of two terms in completing powers, which take under a second

Squares = list[tuple[Fraction, Sum]]  # terms weight · root²


class TypedSquares(NamedTuple):
    """objective = floor + Σ weight · root², with positive weights."""

    floor: Fraction
    squares: list[tuple[Fraction, Polynomial]]


def typed_squares(text: str, program: PolyProgram) -> TypedSquares | None:
    """The squares in `text`, or else completed powers, if they multiply out to the objective."""
    if typed := written_squares(text, program):
        return typed
    # The first relaxation completes a quadratic's squares.
    return completed_squares(program) if program.objective.degree > 2 else None


def written_squares(text: str, program: PolyProgram) -> TypedSquares | None:
    """The squares in `text`, if they multiply out to the objective."""
    if len(text) <= _MAX_LENGTH:
        with suppress(Refusal, RecursionError):
            parser = SummandParser(text, program)
            terms = parser.summands(Fraction(program.sense))
            roots = [(term.weight, parser.multiplied_out(term, Fraction(1, 2))) for term in terms]
            return _checked(roots, program)
    return None


def completed_squares(program: PolyProgram) -> TypedSquares | None:
    """The objective as a constant plus even powers of affine forms and squares of monomials."""
    with suppress(Refusal):
        return _checked(_completed_powers(program.objective), program)
    return None


def _completed_powers(f: Polynomial) -> Squares:
    """Take powers a·(x + Σ bⱼyⱼ)ᵈ out of f, the highest first, as one completes squares.

    Each yⱼ is a variable or 1, and bⱼ follows from the coefficient of xᵈ⁻¹yⱼ. Several powers may
    share xᵈ, so a is read from xᵈ⁻¹y and xᵈ⁻²y² where f has those. What is left is taken for the
    squares of monomials.
    """
    left, expander, squares = defaultdict(Fraction, f.terms()), Expander(), []
    near: dict[int, set[int]] = defaultdict(lambda: {0})

    def coefficient(*factors: int) -> Fraction:
        return left[tuple(sorted(filter(None, factors)))]

    for d in range(f.degree // 2 * 2, 0, -2):
        leading = [m for m, c in left.items() if c and len(m) == d]
        for m in leading:
            near[m[0]].update(m)
        pivots = [m for m in leading if m[0] == m[-2] and (d > 2 or m[0] == m[1])]
        for m in sorted(pivots, key=lambda m: (m[0] == m[-1], m)):
            x, y, a, rest = m[0], m[-1], left[m], m[:-2]
            if x != y and a:
                a *= a * (d - 1) / (2 * d * (coefficient(*rest, y, y) or -1))
            if a < 0 or expander.work > _MAX_PRODUCTS:
                raise Refusal
            if not a:
                continue
            form = {j: coefficient(*m[:-1], j) / (d * a) for j in near[x]} | {x: Fraction(1)}
            held = [j for j in form if form[j] and coefficient(*rest, y, j)]
            base = summed([((j,) * bool(j), *form[j].as_integer_ratio()) for j in held])
            squares.append((a, root := expander.power(base, d // 2)))
            terms, below = expander.product(root, root)
            for monomial, above in terms.items():
                left[monomial] -= a * above / below
            for j in held:
                near[j].update(held)
    return squares + [(c, Sum({m[::2]: 1})) for m, c in left.items() if c]


def _checked(terms: Squares, program: PolyProgram) -> TypedSquares | None:
    if any(weight < 0 and root.degree() for weight, root in terms):
        return None
    floor = sum((weight for weight, root in terms if not root.degree()), Fraction(0))
    squares = [(weight, as_polynomial(root)) for weight, root in terms if weight and root.degree()]
    parts = [(root * root).times(weight) for weight, root in squares]
    rest = total([*parts, Polynomial.constant(floor), -program.objective])
    return None if len(rest) else TypedSquares(floor, squares)
