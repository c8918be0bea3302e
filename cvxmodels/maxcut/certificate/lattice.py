"""Where cuts take evenly spaced values, as with integer weights, a bound rounds down.

Theorem. The cut around a set of nodes weighs the sum of their degrees, less twice the weights
among them. So its distance from a multiple of any step is at most the sum of those distances for
all degrees and doubled weights. For example, every cut is even if all degrees are.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.maxcut.certificate.repair import common_step
from cvxmodels.maxcut.data.graph import MOST_SLICES, Graph
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.error_free import two_sum
from cvxmodels.numerics.verified.exact_sums import exact_sum


class Lattice(NamedTuple):
    """Every cut is within `slack` of a multiple of `step`. A step of 0 says nothing."""

    step: Fraction = Fraction(0)
    slack: Fraction = Fraction(0)

    @classmethod
    def of(cls, graph: Graph, guess: float | None = None) -> Lattice:
        """The coarser of the lattices with the steps 2·guess and guess that fits well, if any."""
        guess = common_step(graph.edges[2]) if guess is None else guess
        if guess and len(graph.slices) < MOST_SLICES:  # Then the slices are exact.
            terms = np.c_[[graph.at_nodes(part) for part in graph.slices], 2 * graph.slices]
            for step in 2 * guess, guess:
                if (slack := _distance(terms, step)) < step / 1000:
                    return cls(Fraction(step), slack)
        return cls()

    def floor(self, bound: Fraction) -> Fraction:
        """The most that a cut can weigh if it weighs no more than `bound`."""
        if not self.step:
            return bound
        return min(bound, math.floor((bound + self.slack) / self.step) * self.step + self.slack)


def _distance(terms: Array, step: float) -> Fraction:
    """A bound on the total distance of the columns' sums from multiples of `step`."""

    def residue(values: Array) -> Array:
        """A remainder is exact in floating point, and so is this difference (Sterbenz)."""
        remainder = np.fmod(values, step)
        return remainder - np.copysign(step, remainder) * (2 * np.abs(remainder) > step)

    total, errors = residue(terms[0]), []
    for row in terms[1:]:
        total, error = two_sum(total, residue(row))
        total = residue(total)
        errors.append(error)
    return exact_sum(np.abs([total, *errors]))
