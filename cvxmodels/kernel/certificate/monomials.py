"""The space of a polynomial kernel's monomials, for fits whose `coef` is too coarse."""

from __future__ import annotations

import numpy as np

from cvxmodels.kernel.certificate.space import LinearSpace, Vector
from cvxmodels.kernel.data.features import polynomial_features
from cvxmodels.kernel.kernels import Polynomial
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.double_double import LEAST_NORM
from cvxmodels.numerics.verified.rounding import UNDERFLOW, gamma


class MonomialSpace(LinearSpace):
    """A polynomial kernel's explicit features, which lose half as many digits as its values do.

    A computed feature has three roundings for each factor, and two for its weight. What underflow
    loses is multiplied by the weight and the other factors, which the row's length covers.
    """

    MOST_DEGREE = 40  # Its factorial bounds a weight's square, and `LEAST_NORM` has room for that.

    def __init__(self, kernel: Polynomial, X: Matrix, translate: bool) -> None:
        features = np.ascontiguousarray(polynomial_features(kernel, X))
        super().__init__(features, translate)
        lost = (1 + abs(features).max()) * LEAST_NORM**2
        self._errors = gamma(3 * kernel.degree + 2) * abs(features) + lost
        self._sizes = (Ball(self._sizes) + self._errors.max(axis=0)).upper
        self.largest = float(self._sizes @ self._sizes) + UNDERFLOW

    def _combination(self, coef: Array) -> Ball:
        return super()._combination(coef) + Ball(0.0, (Ball(self._errors.T) @ abs(coef)).upper)

    def _vector(self, coef: Array, w: Array) -> Vector:
        v = super()._vector(coef, w)
        return v._replace(scores=v.scores + Ball(0.0, (Ball(self._errors) @ abs(w)).upper))
