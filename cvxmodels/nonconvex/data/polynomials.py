"""A CVXPY problem as exact polynomials, under the user's names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from flint import fmpq_mpoly_ctx

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.compiler.labels import Labelled, distinctly_named, labelled_constraints
from cvxmodels.conic.compiler.parametrization import implied_constraints, parametrized
from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.conic.data.layout import Slot
from cvxmodels.errors import InvalidInput, TooLarge
from cvxmodels.nonconvex.data.continuous import marked, twin
from cvxmodels.nonconvex.data.expansion import Expansion, NotPolynomial, is_size
from cvxmodels.nonconvex.data.typed_terms import typed_text
from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.polynomial.problem import PolynomialProblem

MAX_VARIABLES = 2000
_LINEAR = (cp.constraints.Inequality, cp.constraints.NonPos, cp.constraints.NonNeg)
_EQUAL = (cp.constraints.Equality, cp.constraints.Zero)


class Relation(NamedTuple):
    """Polynomials that are each at most 0, or each 0. The slot's kind is "nonneg" or "zero"."""

    slot: Slot
    sides: Array

    @property
    def equality(self) -> bool:
        return self.slot.kind == "zero"


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Minimize `objective`, which is the negative of what is maximized, subject to `relations`.

    unknowns   the polynomials' variables. The two halves of a symmetric matrix share theirs
    places     for each of the user's variables, the unknown in each entry, counted from 1.
               An entry that is always 0 has the place 0
    whole      a mask of the unknowns that are boolean or integer
    boolean    a mask of those that are boolean. A relation "x.boolean" says that x² - x = 0
    text       the user's objective with its terms kept apart, or "" to multiply it out
    """

    variables: list[Labelled]
    places: list[Array]
    unknowns: tuple[Any, ...]
    whole: Array
    boolean: Array
    objective: Any
    relations: list[Relation]
    maximizes: bool
    text: str = ""

    @classmethod
    def of(cls, problem: cp.Problem) -> Polynomials:
        """Raises `NotPolynomial` with the place and the offending expression."""
        variables = distinctly_named(Labelled(v.name(), v.id, v) for v in problem.variables())
        places, n = [], 0
        for _, _, variable in variables:
            if variable.is_complex():
                raise NotPolynomial(f"the variable {variable.name()} is complex")
            coordinates, _, shared = parametrized(variable)
            numbers = np.arange(n + 1.0, (n := n + coordinates.size) + 1)
            entries = numbers if shared is None else shared.transposed(numbers)
            places.append(entries.astype(int).reshape(variable.shape, order="F"))
        if n > MAX_VARIABLES:
            raise TooLarge(
                f"problem has {n:,} variables, and at most {MAX_VARIABLES:,} can be written as "
                "polynomials. Bound it by a convex relaxation of your own."
            )
        context = fmpq_mpoly_ctx.get([f"x{i}" for i in range(1, n + 1)])
        pairs = list(zip(variables, places, strict=True))
        expand = Expansion([context.constant(0), *context.gens()], {v.id: p for v, p in pairs})

        whole, boolean = np.zeros((2, n + 1), bool)
        stated, implied = labelled_constraints(problem), []
        for (name, key, variable), place in pairs:
            whole[place[marked(variable, "boolean", "integer")]] = True
            boolean[place[mask := marked(variable, "boolean")]] = True
            attributes = dict(implied_constraints(twin(variable)))
            if mask.any():
                x = variable if mask.all() else variable[mask]
                attributes["boolean"] = cp.square(x) == x
            implied += [Labelled(f"{name}.{k}", key, c) for k, c in attributes.items()]
        where, relations = "the objective", []
        try:
            objective = expand(problem.objective.expr).item()
            for k, (where, key, constraint) in enumerate(distinctly_named(stated + implied)):
                kind = "zero" if isinstance(constraint, _EQUAL) else "nonneg"
                slot = Slot(where, key, (constraint.shape,), kind=kind, implied=k >= len(stated))
                relations.append(Relation(slot, _sides(constraint, expand)))
        except NotPolynomial as error:
            raise NotPolynomial(f"in {where}, {error}") from None
        maximizes = isinstance(problem.objective, cp.Maximize)
        objective = -objective if maximizes else objective
        unknowns, text = context.gens(), typed_text(problem.objective.expr, expand)
        masks = whole[1:], boolean[1:]
        return cls(variables, places, unknowns, *masks, objective, relations, maximizes, text)

    @property
    def names(self) -> list[str]:
        return [str(unknown) for unknown in self.unknowns]

    @property
    def everything(self) -> list[Any]:
        return [self.objective, *(p for relation in self.relations for p in relation.sides.flat)]

    def as_problem(self, integer: Iterable[str] = ()) -> PolynomialProblem:
        """Booleans stay boolean. Other integers are continuous unless they are listed."""
        objective = self.text or str(-self.objective if self.maximizes else self.objective)
        constraints = [
            f"{p} {'==' if r.equality else '<='} 0" for r in self.relations for p in r.sides.flat
        ]
        return PolynomialProblem(objective, constraints, self.names, self.maximizes, integer)

    def degrees(self) -> dict[str, int]:
        """Of the objective and of each relation, by name."""
        degrees = {"the objective": int(self.objective.total_degree())}
        for slot, sides in self.relations:
            degrees[slot.name] = max((int(p.total_degree()) for p in sides.flat), default=0)
        return degrees

    def require_quadratic(self, what: str) -> None:
        for name, degree in (degrees := self.degrees()).items():
            if degree > 2:
                raise InvalidInput(
                    f"{what} needs a quadratic problem, but {name} has degree {degree}. "
                    f"Use cm.relax(problem, {(max(degrees.values()) + 1) // 2}), or a higher order."
                )

    def entry(self, unknown: int) -> str:
        """The user's name for an unknown that is counted from 0."""
        for (name, _, _), place in zip(self.variables, self.places, strict=True):
            if len(found := np.argwhere(place == unknown + 1)):
                return f"{name}{found[0].tolist() if place.ndim else ''}"
        raise IndexError(unknown)


def terms(polynomial: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each monomial, as its unknowns counted from 0 and with repetition, and its coefficient."""
    for powers, coefficient in polynomial.terms():
        yield tuple(i for i in compress(count(), powers) for _ in range(powers[i])), coefficient


def _sides(constraint: Any, expand: Expansion) -> Array:
    """The left side less the right. A norm or a modulus and its constant bound are squared."""
    if not isinstance(constraint, _LINEAR + _EQUAL):
        raise NotPolynomial(f"{shown(constraint)} is not a relation between polynomials")
    if len(constraint.args) == 1:
        sign = -1 if isinstance(constraint, cp.constraints.NonNeg) else 1
        return expand(sign * constraint.expr)
    sides, finite = list(constraint.args), np.ones(constraint.shape)
    for k, infinity in enumerate((-np.inf, np.inf)):
        bound = sides[k]
        if bound.variables():
            continue
        values = dense(value_of(bound))
        if isinstance(constraint, _LINEAR) and np.any(endless := values == infinity):
            bound, finite = cp.Constant(np.where(endless, 0.0, values)), finite * ~endless
        if is_size(sides[1 - k]) and sides[1 - k].variables():
            # With r|r| for r², a negative bound keeps its meaning. In floats, r may lose its sign.
            signs = [(r > 0) - (r < 0) for r in (sum(p.coeffs()) for p in expand(bound).flat)]
            bound = cp.multiply(np.reshape(signs, bound.shape), cp.square(bound))
            sides[1 - k] = cp.square(sides[1 - k])
        sides[k] = bound
    difference = sides[0] - sides[1]
    # An infinite bound holds everywhere, as -1 ≤ 0 does.
    return expand(difference if finite.all() else cp.multiply(finite, difference) + (finite - 1))
