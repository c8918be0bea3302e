"""A polynomial problem as a linear one, with a column for each monomial.

The columns w are 1, the variables, the objective t, and then the monomials of the problem with the
factors that build them, by degree. Each of those is the product of two earlier columns (McCormick,
Computability of global solutions to factorable nonconvex programs, Math. Program. 10, 1976).

Saved trees refer to columns and forms by number, so their order is part of the saved format.
"""

from __future__ import annotations

import dataclasses
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.core.branching import whole_numbers
from cvxmodels.core.certificate import Point
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import round_up
from cvxmodels.polynomial.algebra.polynomial import Polynomial, spans
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.last_digits import LastDigits

Monomial = tuple[int, ...]

CLIQUES = "tree_cliques"  # a row of variables for each square, in which 0 stands for the number 1
_MAX_TERMS = 100_000


class Forms(NamedTuple):
    """Linear forms in the columns, as one list of terms that is sorted by the form that owns it."""

    owners: Array
    columns: Array
    coefficients: Ball

    def followed_by(self, other: Forms) -> Forms:
        return Forms(
            np.append(self.owners, other.owners + self.owners[-1] + 1),
            np.append(self.columns, other.columns),
            Ball.concatenate([self.coefficients, other.coefficients]),
        )

    def pairs(self, left: Array, right: Array) -> tuple[Array, Array, Array]:
        """For each term of the products of forms left[k] and right[k]: k, and its two terms."""
        counts = np.bincount(self.owners)
        starts = np.cumsum(counts) - counts
        product, first = spans(starts[left], counts[left])
        term, second = spans(starts[right[product]], counts[right[product]])
        return product[term], first[term], second


class Lifting:
    """The columns, and the forms that are ≥ 0 at every feasible point.

    forms     1, each inequality, each equality, t - f, and then the negatives of those equations.
              Each is divided by a power of two, and f is without its constant term
    factors   a row (k, a, b) for each column with w[k] = w[a]·w[b]
    whole     a mask of the columns that are integers at every feasible point
    loose     if given, how far each constraint's constant may move
    """

    def __init__(self, program: PolyProgram, loose: LastDigits | None = None) -> None:
        self.program, self.loose, self.t = program, loose, program.n + 1
        f = program.objective.varying()
        self.offset, self.unit = program.objective.offset, f.unit
        equations = [h.normalized() for h in program.equalities]
        equations.append(Polynomial.of([[self.t]], [1]) - f.normalized())
        sides = [Polynomial.constant(1), *(g.normalized() for g in program.inequalities)]
        sides += [*equations, *(-h for h in equations)]
        tables = [{(): Fraction(0)} | dict(g.terms()) for g in sides]

        halves: dict[Monomial, tuple[Monomial, Monomial]] = {}
        waiting = [m for table in tables for m in table]
        for m in waiting:
            if len(m) > 1 and m not in halves:
                halves[m] = _factored(m)
                waiting += halves[m]
        products = sorted(halves, key=lambda m: (len(m), m))
        self.monomials = [(), *((i,) for i in range(1, self.t + 1)), *products]
        self.place = {m: k for k, m in enumerate(self.monomials)}
        rows = [[self.place[part] for part in (m, *halves[m])] for m in products]
        self.factors = np.array(rows, int).reshape(-1, 3)
        whole = [False, *program.whole.tolist(), False]
        self.whole = np.array([all(whole[i] for i in m) for m in self.monomials])

        owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        columns = np.array([self.place[m] for table in tables for m in table])
        values = Ball.of_fractions([value for table in tables for value in table.values()])
        if loose:
            moves = [round_up(loose.of(g) / g.unit) for g in program.constraints]
            # In the order of the sides: 1, the constraints, t - f, and the equations negated.
            moves = [0.0, *moves, 0.0, *moves[len(program.inequalities) :], 0.0]
            values += Ball(0 * values.mid, np.take(moves, owners) * (columns == 0))
        self.forms = Forms(owners, columns, values)

    def product(self, left: Array, right: Array) -> Array:
        """The column of each product of two columns, or -1 if it has none."""
        size, m = len(self.monomials), self.monomials
        keys, places = np.unique(left * size + right, return_inverse=True)
        merged = (tuple(sorted(m[key // size] + m[key % size])) for key in keys.tolist())
        return np.array([self.place.get(monomial, -1) for monomial in merged], int)[places]

    def objective(self, t: float) -> Fraction | float:
        """The objective at which the column t has this value."""
        return self.offset + self.unit * Fraction(t) if np.isfinite(t) else t


def _factored(m: Monomial) -> tuple[Monomial, Monomial]:
    """A square if it is one, and otherwise the power of its first variable times the rest."""
    if m[::2] == m[1::2]:
        return m[::2], m[::2]
    first = min(m.count(m[0]), len(m) - 1)
    return m[:first], m[first:]


def with_columns(program: PolyProgram, dual: Point) -> PolyProgram:
    """The problem with the further columns that a dual point names, if they make sense.

    A square is never negative, so the inequality Σ (xᵢ + xⱼ + ...)² ≥ 0 changes no problem. Its
    terms become columns of the `Lifting`, and products of constraints may then use them.
    """
    sets = whole_numbers(dual.get(CLIQUES, ()), 0, program.n)
    if sets is None or sets.ndim != 2 or not 0 < sets.size * sets.shape[1] <= _MAX_TERMS:
        return program
    pairs = np.stack(np.broadcast_arrays(sets[:, :, None], sets[:, None]), axis=-1).reshape(-1, 2)
    squares = Polynomial.of(pairs, [1] * len(pairs))
    return dataclasses.replace(program, inequalities=(*program.inequalities, squares))
