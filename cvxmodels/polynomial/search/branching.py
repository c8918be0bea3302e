"""Branch and bound's part in a search: when it has a turn, for how long, and what it has proved."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.numerics.verified.rounding import round_down
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.region import TREE
from cvxmodels.polynomial.moment_model import MomentModel
from cvxmodels.polynomial.search.incumbent import LocalSearch
from cvxmodels.polynomial.search.settings import Turns

if TYPE_CHECKING:
    from cvxmodels.polynomial.search.tree import SpatialTree


class Branching:
    """A tree that grows in turns. `budget` is the `Work` for all of them."""

    def __init__(self, local: LocalSearch, variation: Variation, budget: float) -> None:
        self.variation = variation
        self.local, self.program, self.job = local, local.program, local.job
        self.budget, self.granted, self.seconds = budget, 0.0, 0.0
        self.tree: SpatialTree | None = None
        degrees = np.concatenate([mono.degrees(p.monomials) for p in self.program.polynomials])
        self.terms, self.few_products = len(degrees), (degrees > 1).sum() <= Turns.few_products

    @property
    def leads(self) -> bool:
        """Whether it goes first: with integers, or on few products beside linear constraints."""
        program = self.program
        if program.integers:
            return not self.moments
        suits = self.few_products and program.least_order == 1 and program.n > Turns.tiny
        return bool(suits) and any(g.degree == 1 for g in program.constraints)

    @property
    def moments(self) -> bool:
        """Whether boxes get Shor's relaxation, as McCormick's is weak on many products."""
        program = self.program
        small = program.least_order == 1 and program.n <= Turns.moment_variables
        return small and not self.few_products and program.boxed

    @property
    def applies(self) -> bool:
        """A solver that is named asks for relaxations, but these cannot see integers. A point of
        constraints that were moved in their last digits is beyond the tree's exact bounds."""
        program, best = self.program, self.local.best
        wanted = program.integers or (
            program.constraints and not (self.job.solver or self.job.side)
        )
        return (
            bool(wanted and self.budget)
            and self.terms <= Turns.most_terms
            and (best is None or best.proved)
        )

    def turn_before(self, model: MomentModel, solved: int, bound: float) -> float:
        """The `Work` for the tree before this relaxation; 0 for no turn.

        So far `solved` relaxations have given `bound`.
        """
        cost = model.cost
        brief = cost.least <= Turns.brief and self.program.n <= Turns.few_variables
        if brief and solved < Turns.brief_tries:
            return 0.0
        if self.moments:  # A relaxation of order 1 is no dearer than the tree's root.
            return Turns.share_ahead * cost.least if model.order > 1 else 0.0
        # Without linear constraints, a linear relaxation is seldom better than a moment one.
        linear = any(g.degree == 1 and len(g.variables) > 1 for g in self.program.constraints)
        if not self.few_products:
            return Turns.least if solved and linear else 0.0
        if not solved:
            return max(cost.least, Turns.least * linear)
        share = Turns.share_ahead if self.lower > bound else Turns.share
        return max(share * cost.interior, Turns.least)

    def grow(self, work: float) -> None:
        if not self.applies:
            return
        from cvxmodels.polynomial.search.tree import SpatialTree  # It imports HiGHS.

        began, self.granted = self.job.elapsed(), min(self.granted + work, self.budget)
        self.tree = self.tree or SpatialTree(self.local, self.variation, self.moments)
        while not (self.tree.finished or self.tree.work >= self.granted or self.job.expired()):
            self.tree.step()
        self.seconds += self.job.elapsed() - began

    @property
    def empty(self) -> bool:
        """Whether the tree has ruled out every point."""
        return self.tree is not None and self.tree.upper == -math.inf and not self.local.best

    @property
    def lower(self) -> float:
        if self.tree is None or not self.applies or abs(self.tree.upper) == math.inf:
            return -math.inf
        return round_down(-Fraction(self.tree.upper))

    def dual(self) -> Point:
        return TREE.pack([self.tree.root]) | self.tree.cliques if self.tree else {}
