"""An affine change of variables, applied exactly. `frame_choice` chooses one."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.core.validation import array, vector
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra.polynomial import AffineForms
from cvxmodels.polynomial.algebra.program import PolyProgram


@dataclass(frozen=True, eq=False)
class Frame:
    """The change from the user's variables x to centred and scaled ones u.

    x = centre + axes · (scale ∘ u). Without `axes`, they are the identity.
    """

    centre: Array
    scale: Array
    axes: Array | None = None

    def validated(self, n: int) -> Frame:
        """A bound in u is a bound in x only if every x has a u, so the map must be invertible."""
        centre, scale = vector("centre", self.centre, n), vector("scale", self.scale, n)
        axes = None if self.axes is None else array("axes", self.axes)
        singular = not scale.all()
        if axes is not None:
            from cvxmodels.numerics.verified import exact

            singular |= axes.shape != (n, n) or exact.rational(axes).rank() < n
        if singular:
            raise InvalidInput("frame cannot be inverted. Leave it unset to have one chosen.")
        return Frame(centre, scale, axes)

    @cached_property
    def forms(self) -> AffineForms:
        """Each x in terms of u."""
        scale = [Fraction(s) for s in self.scale.tolist()]
        if self.axes is None:
            linear = [[(i, s)] for i, s in enumerate(scale, 1)]
        else:
            rows = self.axes.tolist()
            linear = [[(j + 1, Fraction(a) * scale[j]) for j, a in enumerate(r)] for r in rows]
        centre = self.centre.tolist()
        return AffineForms([(0, c), *terms] for c, terms in zip(centre, linear, strict=True))

    def inverse_forms(self) -> AffineForms:
        """Each u in terms of x."""
        n = len(self.centre)
        rows = [[(i, Fraction(1))] for i in range(1, n + 1)]
        if self.axes is not None:
            from cvxmodels.numerics.verified import exact

            inverse = exact.fractions(exact.rational(self.axes).inv())
            rows = [list(enumerate(inverse[k * n : (k + 1) * n], 1)) for k in range(n)]
        centre, scale = ([*map(Fraction, v.tolist())] for v in (self.centre, self.scale))
        return AffineForms(
            [(0, -sum(a * centre[i - 1] for i, a in row) / s), *((i, a / s) for i, a in row)]
            for row, s in zip(rows, scale, strict=True)
        )

    @property
    def radii(self) -> Array:
        """How far each x moves while u stays in the unit cube."""
        return abs(self.scale) if self.axes is None else abs(self.axes) @ abs(self.scale)

    def apply(self, program: PolyProgram) -> PolyProgram:
        """The same problem in u."""
        if self.axes is None and not self.centre.any() and (self.scale == 1).all():
            return program
        return program.with_polynomials(self.forms.put_into(program.polynomials))

    def normalize(self, program: PolyProgram, keep_constant: bool = False) -> FramedProgram:
        """The problem in u, normalized. The objective's constant is set aside, unless kept."""
        moved = self.apply(program)
        f = moved.objective if keep_constant else moved.objective.varying()
        return FramedProgram(
            program.variables,
            f.normalized(),
            tuple(g.normalized() for g in moved.inequalities),
            tuple(h.normalized() for h in moved.equalities),
            frame=self,
            offset=moved.objective.offset - f.offset,
            unit=f.unit,
            units=tuple(g.unit for g in moved.constraints),
        )

    def outward(self, u: Array) -> Array:
        """Rows of u as rows of x, in floats."""
        step = u * self.scale
        return self.centre + (step if self.axes is None else step @ self.axes.T)

    def inward(self, x: Array) -> Array:
        step = x - self.centre
        return (step if self.axes is None else np.linalg.solve(self.axes, step.T).T) / self.scale


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FramedProgram(PolyProgram):
    """A problem in the variables u of `frame`, with each polynomial's largest coefficient near 1.

    The original objective is `offset` + `unit` times this one. Each original constraint is its
    entry of `units` times the one here.
    """

    frame: Frame
    offset: Fraction
    unit: Fraction
    units: tuple[Fraction, ...]

    def original(self, value: Fraction | float) -> Fraction:
        """The exact value of the original objective where this one has a finite `value`."""
        return self.offset + self.unit * Fraction(value)
