"""A kernel machine as conic solvers get it: linear in its features, centred, in units near 1."""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.core.model import Scaled
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.certificate.points import written
from cvxmodels.kernel.kernels import squared_norms
from cvxmodels.numerics.arrays import Array


class ScaledRows:
    """The features of the rows that have a weight, centred.

    radius       their root mean square distance from the centre
    C, weights   a typical cost, and each row's weight relative to it
    """

    def __init__(self, model: KernelMachine) -> None:
        self.program, self.kept = model.program, np.flatnonzero(model.costs)
        self.space = model.space
        self.features, origin = self.space.features[self.kept], self.space.origin
        self.centre = np.zeros(self.features.shape[1]) if origin is None else origin
        if isinstance(self.features, np.ndarray) and not self.program.regularized_bias:
            mean = self.features.mean(axis=0)
            self.features, self.centre = self.features - mean, self.centre + mean
        self.radius = math.sqrt(squared_norms(self.features).mean()) or 1.0
        self.C = float(np.median(model.costs[self.kept]))
        self.weights = None if model.hard else model.costs[self.kept] / self.C

    def unit(self, C: float) -> float:
        """What to divide the features by, which multiplies the cost C by its square.

        Solvers go wrong on a huge cost and on huge features alike, so the two share the burden.
        """
        if math.isinf(C):
            return self.radius
        return max(1 / math.sqrt(C), math.sqrt(self.radius / math.sqrt(C)))

    def scaled(self, model: KernelMachine, vector: float, alpha: float) -> Scaled:
        """`model` on these rows, whose vector and α are ours divided by the given factors."""
        program = self.program
        name, shape = program.vector_name, program.costs.values.shape[1:]

        def restore(primal: Point, dual: Point) -> tuple[Point, Point]:
            point: dict[str, Array] = {}
            multipliers = {}
            if name in primal:  # A ball's centre moves with the rows.
                w = vector * primal[name] + (self.centre if program.total else 0)
                point |= written(self.space, w, name)
                if len(shape) > 1 and "b" in primal:  # Only a single offset has a closed form.
                    point["b"] = primal["b"] - self.centre @ w
            for key in dual.keys() & {"alpha" + suffix for suffix in program.suffixes}:
                multipliers[key] = np.zeros(shape)
                multipliers[key][self.kept] = alpha * dual[key]
            return point, multipliers

        return Scaled(model, restore)
