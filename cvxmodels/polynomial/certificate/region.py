"""A box in the search tree: how a witness bounds it, and how a branch divides it.

Theorem. Let each Fᵢ be a linear form in the columns that is ≥ 0 at the feasible points of a box: a
constraint, or the distance to a side of the box. Let each G be any linear form and each y ≥ 0. Then

    Σ yᵢⱼ·Fᵢ·Fⱼ + Σ y·G² ≥ 0

at those points. If every product of two columns in it is a column, this is a linear inequality.
McCormick's envelopes, tangents, and the products of Sherali and Adams are all of this kind.

Its coefficients are enclosed in balls, and it is then propagated over the box like any constraint.
That one step is every proof here. If it raises the lower end of the objective's column, it is a
bound (Neumaier and Shcherbina, Safe bounds in linear and mixed-integer programming, 2004). If it
moves another end, it is a tightening. If two ends cross, the box has no feasible point.

As `core.branching` asks, bounds are upper bounds on the negated objective.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxmodels.core.branching import Arrays, Bound, TreeFormat, replay, whole_numbers
from cvxmodels.core.certificate import Point
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate import propagation
from cvxmodels.polynomial.certificate.last_digits import LastDigits
from cvxmodels.polynomial.certificate.lifting import Forms, Lifting, with_columns

# products     a row (inequality, i, j, y) for each term y·Fᵢ·Fⱼ of some inequalities
# forms        a row (number, column, coefficient) for each term of the forms G, which are numbered
#              from 0 here, and in `products` after the box's own forms
# tightening   `products` for a branch, with `tightening_forms` as their `forms`
# ceiling      a value of the column t. The points above it are left out, with that as their bound
# split        (column, value): the parts below and above that value
# zero         a column that is 0: the parts in which its first and its second factor are 0
TREE = TreeFormat(
    branch={"tightening": (4,), "tightening_forms": (3,), "ceiling": (), "split": (2,), "zero": ()},
    witness={"products": (4,), "forms": (3,)},
)
_ROUNDS = 12  # of propagation, which may converge only in the limit
_PROGRESS = 0.9  # It goes on while some interval shrinks to this share of its width.
_MAX_TERMS = 2e7  # in the products of one witness, which then take about 2 GB


@dataclass(frozen=True, eq=False)
class Box:
    """The feasible points whose columns lie between `ends[0]` and `ends[1]`."""

    lifting: Lifting
    ends: Array

    @classmethod
    def around(cls, lifting: Lifting) -> Box:
        """A box that holds every feasible point."""
        program, (k, a, b) = lifting.program, lifting.factors.T
        ends = np.repeat([[-np.inf], [np.inf]], len(lifting.monomials), axis=1)
        ends[:, 0], ends[0, k[a == b]] = 1, 0
        ends[:, 1 : lifting.t] = (lifting.loose or program).box
        for i, roots in program.whole_roots.items():
            ends[:, i] = max(ends[0, i], min(roots)), min(ends[1, i], max(roots))
        for h in program.equalities:
            if len(h) == 1 and h.degree:
                ends[:, lifting.place[h.terms()[0][0]]] = 0
        return cls(lifting, ends).propagated()

    @property
    def empty(self) -> bool:
        return bool((self.ends[0] > self.ends[1]).any())

    @cached_property
    def forms(self) -> Forms:
        """The lifting's forms, then w - lower for each column, then upper - w; 0 if it is ∞."""
        size, ends = self.ends.shape[1], self.ends.ravel()
        signs = np.repeat([1.0, -1.0], size) * np.isfinite(ends)
        values = np.column_stack([-signs * np.where(signs, ends, 0), signs]).ravel()
        columns = np.tile(np.outer(np.arange(size), [0, 1]).ravel(), 2)
        return self.lifting.forms.followed_by(
            Forms(np.arange(4 * size) // 2, columns, Ball(values))
        )

    @np.errstate(all="ignore")
    def propagated(self) -> Box:
        """The box that the constraints leave, taken one at a time."""
        lifting, box = self.lifting, Box(self.lifting, self.ends.copy())
        for _ in range(_ROUNDS):
            before = box.ends.copy()
            propagation.to_integers(box.ends, lifting.whole)
            propagation.by_products(box.ends, lifting.factors)
            propagation.by_forms(box.ends, lifting.forms)
            shrunk = box.ends[1] - box.ends[0] < _PROGRESS * (before[1] - before[0])
            if box.empty or not (shrunk.any() or (np.isinf(before) > np.isinf(box.ends)).any()):
                break
        propagation.to_integers(box.ends, lifting.whole)
        return box

    @np.errstate(all="ignore")
    def tightened(self, products: Array | None, free: Array | None) -> Box:
        """The box that the inequalities of a witness leave. Any that make no sense leave it all."""
        ends = self.ends.copy()
        if products is not None and (inequalities := self._inequalities(products, free)):
            propagation.by_forms(ends, inequalities)
            propagation.to_integers(ends, self.lifting.whole)
        return Box(self.lifting, ends)

    def _inequalities(self, products: Array, free: Array | None) -> Forms | None:
        forms, size = self.forms, self.ends.shape[1]
        known = forms.owners[-1] + 1
        if free is not None and len(free):
            owners = whole_numbers(free[:, 0], 0, len(free))
            columns = whole_numbers(free[:, 1], 0, size - 1)
            if owners is None or columns is None or (np.diff(owners) < 0).any():
                return None
            forms = forms.followed_by(Forms(owners, columns, Ball(free[:, 2])))
        sums = whole_numbers(products[:, 0], 0, 2**31)
        pairs = whole_numbers(products[:, 1:3], 0, forms.owners[-1])
        if sums is None or pairs is None or not (products[:, 3] >= 0).all():
            return None
        (left, right), counts = pairs.T, np.bincount(forms.owners).astype(float)
        signed = (left == right) | (pairs < known).all(axis=1)
        if not signed.all() or counts[left] @ counts[right] > _MAX_TERMS:
            return None
        row, i, j = forms.pairs(left, right)
        columns = self.lifting.product(forms.columns[i], forms.columns[j])
        terms = forms.coefficients[i] * forms.coefficients[j] * products[row, 3]
        if (columns < 0).any() or not np.isfinite([terms.mid, terms.rad]).all():
            return None
        if not (kept := (terms.mid != 0) | (terms.rad != 0)).any():
            return None
        keys, places = np.unique((sums[row] * size + columns)[kept], return_inverse=True)
        mid, rad = terms.mid[kept], terms.rad[kept]
        total, magnitude, spread, count = (
            np.bincount(places, values) for values in (mid, abs(mid), rad, None)
        )
        radii = Ball.of_sum(spread, spread, count).upper
        coefficients = Ball.of_sum(total, magnitude, count) + Ball(0 * total, radii)
        return Forms(np.unique(keys // size, return_inverse=True)[1], keys % size, coefficients)

    def bound(self, witness: Arrays) -> Bound:
        return self.tightened(witness.get("products"), witness.get("forms")).own_bound()

    def own_bound(self) -> Bound:
        """What the ends say. A box of one point is judged exactly."""
        lifting, program = self.lifting, self.lifting.program
        if self.empty:
            return -math.inf
        low, high = self.ends[:, 1 : lifting.t]
        if lifting.loose or not ((low == high) & np.isfinite(low)).all():
            return -lifting.objective(float(self.ends[0, lifting.t]))
        x = exact_point(low)
        return -math.inf if any(program.misses(x)) else -program.objective.at(x)

    def split(self, branch: Arrays) -> tuple[Sequence[Box], Bound]:
        lifting, last = self.lifting, self.ends.shape[1] - 1
        box = self.tightened(branch.get("tightening"), branch.get("tightening_forms"))
        left_out: Bound = -math.inf
        if "ceiling" in branch and math.isfinite(ceiling := float(branch["ceiling"][0])):
            box, left_out = box.within(lifting.t, -np.inf, ceiling), -lifting.objective(ceiling)
        parts = [box]
        if "split" in branch:
            column, value = whole_numbers(branch["split"][0, 0], 1, last), branch["split"][0, 1]
            if column is None or not math.isfinite(value):
                return (), math.inf
            parts = [box.within(column, -np.inf, value), box.within(column, value, np.inf)]
        elif "zero" in branch:
            column = whole_numbers(branch["zero"][0], lifting.t + 1, last)
            if column is None or self.ends[:, column].any():
                return (), math.inf
            parts = [box.within(k, 0, 0) for k in lifting.factors[column - lifting.t - 1, 1:]]
        return [part.propagated() for part in parts], left_out

    def within(self, column: int | Array, low: float, high: float) -> Box:
        ends = self.ends.copy()
        ends[:, column] = max(ends[0, column], low), min(ends[1, column], high)
        return Box(self.lifting, ends)


def tree_bound(program: PolyProgram, dual: Point, loose: LastDigits | None = None) -> Bound:
    """The lower bound that the tree in a dual point proves. It is inf if no point is feasible."""
    roots = TREE.unpack(dual)
    if not roots:
        return -math.inf
    return -replay(roots[0], Box.around(Lifting(with_columns(program, dual), loose)))
