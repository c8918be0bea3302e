"""The solutions of the sensing models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cvxmodels.core.solution import Solution
from cvxmodels.data.arrays import Array
from cvxmodels.data.least_squares import factorable
from cvxmodels.errors import NoPoint
from cvxmodels.models.sensing.uniqueness import is_unique


class SensingSolution(Solution):
    """A recovered vector."""

    @property
    def x(self) -> Array:
        if "x" not in self.primal:
            raise NoPoint(f"No x that meets the measurements of {self.problem.title} was found.")
        return self.primal["x"]

    @property
    def support(self) -> Array:
        """The indices of the nonzero entries, without the dust that solvers leave for zeros.

        An entry counts if its share of x, or of Ax, exceeds the slack of its dual constraint:
        at an optimum one of the two is zero.
        """
        size = np.abs(self.x)
        effect = size * self.problem.system.column_norms
        share = np.maximum(size / (size.max() or 1), effect / (effect.max() or 1))
        slack = self.certificate.derived.get("slack", 0.0)
        return np.flatnonzero(share > np.clip(slack, 1e-12, 1e-4))

    def notes(self) -> Sequence[str]:
        return [f"{len(self.support)} of {len(self.x)} entries are nonzero."]


class BasisPursuitSolution(SensingSolution):
    """A recovered vector that can say whether it is the only minimizer."""

    @cached_property
    def unique(self) -> bool | None:
        """True if proved the only minimizer, False if another was found, None if undecided."""
        x, system = self.x, self.problem.system
        if self.status != "optimal":
            return None
        nu = system.pack(self.dual["nu"])
        return is_unique(system, x, nu, self.support, self.upper - self.lower)

    def notes(self) -> Sequence[str]:
        notes = list(super().notes())
        # Printing must stay quick, so a large test waits until `unique` is asked for.
        if factorable(self.problem.system, 4 * len(self.support)) and self.unique is not None:
            notes.append(f"The minimizer is {'unique' if self.unique else 'not unique'}.")
        return notes
