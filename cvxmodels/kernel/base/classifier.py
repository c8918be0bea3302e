"""What the classifiers share: labels, class weights, and a hard margin that may not exist."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.core.model import Scaled
from cvxmodels.errors import InvalidInput
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.base.scaling import ScaledRows
from cvxmodels.kernel.certificate import overlap, rays
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.labels import ClassWeight, class_weights, labels, sample_weights
from cvxmodels.kernel.data.names import Names
from cvxmodels.kernel.kernels import LINEAR, Kernel, KernelLike, Rows
from cvxmodels.numerics.arrays import Array, Matrix, frozen
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import gamma


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(KernelMachine):
    """A model that asks each row for a margin of 1."""

    X: Matrix
    y: Array
    C: float = 1.0
    kernel: Kernel = LINEAR
    sample_weight: Array | None = None
    class_weight: ClassWeight = None
    feature_names: Names = None
    classes: Array = field(init=False)
    codes: Array = field(init=False)  # each row's index in `classes`

    binary: ClassVar[bool] = True
    allows_hard_margin: ClassVar[bool] = True
    estimator: ClassVar[str | None] = "SVC"
    constraint_texts: ClassVar[Mapping[str, str]] = {
        "alpha": "margin >= 1 - slack",
        "beta": "slack >= 0",
    }

    if TYPE_CHECKING:  # What users may pass. The fields are what it is turned into.

        def __init__(
            self,
            X: Rows,
            y: ArrayLike,
            C: float = 1.0,
            kernel: KernelLike = LINEAR,
            sample_weight: ArrayLike | None = None,
            class_weight: ClassWeight = None,
            feature_names: Iterable[str] | None = None,
        ) -> None: ...

    def __post_init__(self) -> None:
        self._set_rows(hard_ok=self.allows_hard_margin)
        y, classes, codes = labels(self.y, self.n)
        if len(classes) < 2:
            raise InvalidInput(
                f"y has only one class, {classes.tolist()[0]!r}. A classifier needs two; "
                "cm.EnclosingBall describes one."
            )
        if self.binary and len(classes) > 2:
            raise InvalidInput(
                f"y has {len(classes)} classes, but {self.title} separates two. Use "
                "cm.MulticlassSVM, cm.one_vs_one or cm.one_vs_rest, or cm.SVR for a number."
            )
        weights, of_class = sample_weights(self.sample_weight, self.n), None
        self._set(y=y, classes=classes, codes=codes, sample_weight=weights)
        if self.class_weight is not None:
            factors = self.class_factors
            of_class = Ball(factors[codes])
            if isinstance(self.class_weight, Mapping):
                self._set(class_weight=dict(zip(classes.tolist(), factors.tolist(), strict=True)))
            else:  # Balanced weights are a ratio of two rounded sums.
                of_class.rad = gamma(2 if weights is None else 2 * self.n + 2) * of_class.mid
        costs = Costs.of(self.C, self.n, weights, of_class)
        if not (totals := np.bincount(codes, costs.values)).all():
            raise InvalidInput(
                f"Every row of class {classes.tolist()[totals.argmin()]!r} has weight zero. "
                "Give one a positive sample_weight and class_weight, or drop the class."
            )
        self._set(_costs=costs)

    @cached_property
    def class_factors(self) -> Array:
        """Each class's factor on C. Those of "balanced" are rounded."""
        totals = np.bincount(self.codes, self.sample_weight)
        return frozen(class_weights(self.class_weight, self.classes, totals))

    @cached_property
    def signs(self) -> Array:
        """For two classes, y as ±1. The second in sorted order is +1."""
        return frozen(2.0 * self.codes - 1)

    def prove(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> Certificate:
        return self.check_ray({}, {}) or super().prove(primal, dual, tol, seconds)

    def check_ray(self, primal: Point, dual: Point) -> Certificate | None:
        if not self.hard:
            return None
        ray, allowed = self._equal_rows, self.program.costs.values[0] > 0
        # A ray of the dual is a direction of its variables, whichever side a solver was given.
        if ray is None and "alpha" in dual:
            ray = rays.common_point(self.gram, self.codes, allowed, dual["alpha"])
        if ray is None:
            return None
        if proved := overlap.is_overlap(self.gram, self.codes, allowed, ray.alpha):
            return self.verdict("infeasible", {"alpha": ray.alpha}, self.caveats)
        if ray.to_rounding is None or (alpha := ray.to_rounding(proved is None)) is None:
            return None
        return self.verdict("infeasible", {"alpha": alpha}, (*self.caveats, rays.ROUNDED))

    @cached_property
    def _equal_rows(self) -> rays.Ray | None:
        return rays.equal_rows(self.gram.identities, self.codes, self.program.costs.values[0] > 0)

    def scaled(self) -> Scaled:
        rows = ScaledRows(self)
        # Dividing the features by s multiplies w by s, and C, α and the objective by s².
        s = 1.0 if self.program.regularized_bias else rows.unit(rows.C)
        codes = self.codes[rows.kept]
        model = type(self)(rows.features / s, codes, rows.C * s * s, LINEAR, rows.weights)
        return rows.scaled(model, 1 / s, 1 / (s * s))
