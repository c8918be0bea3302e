"""Vectors in a kernel's feature space, with enclosures of their norms and their values."""

from __future__ import annotations

import copy
import math
import time
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cvxmodels.kernel.certificate.precise import PreciseGram
from cvxmodels.kernel.data.features import Eigenfactor
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import centred
from cvxmodels.kernel.kernels import squared_norms
from cvxmodels.numerics.arrays import Array, Matrix, most_terms
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.error_free import accurate_dot, accurate_product, accurate_sum
from cvxmodels.numerics.verified.rounding import UNDERFLOW


class Vector(NamedTuple):
    """w = Σ coefᵢ φ(xᵢ), or with a column of `coef` for each class, several such vectors.

    scores, square   w·φ(xᵢ) for each row, and ‖w‖²
    w                with explicit features, the vector itself, which `coef` only approximates
    """

    coef: Array
    scores: Ball
    square: Ball
    w: Array | None = None


class Space(ABC):
    """The span of the rows' features, in float64 or in extra precision.

    largest    a bound on every |Kᵢⱼ|, up to a few roundings
    shift      for a user's kernel, a Δ for which K + diag(Δ) is proved positive semidefinite
    origin     with explicit features, what has been subtracted from every row
    """

    largest: float
    shift: Array | None = None
    origin: Array | None = None
    is_precise, is_assumed, _deadline = False, False, math.inf

    @property
    @abstractmethod
    def diagonal(self) -> Ball:
        """k(xᵢ, xᵢ) for each row."""

    @property
    @abstractmethod
    def features(self) -> Matrix:
        """About a Φ with K = ΦΦᵀ."""

    @abstractmethod
    def vectors(self, w: Array | None, coef: Array | None, dual: Array) -> tuple[Vector, Vector]:
        """The primal point's vector, and the one that the coefficients `dual` give.

        The first is `w` if that is given, or else that of `coef`, or else the second.
        """

    @abstractmethod
    def scaled(self, v: Vector, t: float) -> Vector:
        """t·v, with its entries rounded to floats."""

    def precise(self, deadline: float, sharp_shift: bool = False) -> Self:
        """This space in extra precision. It raises `TimeoutError` after `deadline`."""
        other = copy.copy(self)
        other.is_precise, other._deadline = True, deadline
        return other

    def unshifted(self) -> Self:
        """This space as if its kernel were known to be positive semidefinite."""
        other = copy.copy(self)
        other.shift, other.is_assumed = None, True
        return other

    def dot(self, values: Ball, weights: Array) -> Ball:
        """The sum of the products of all entries."""
        if not self.is_precise:
            return values.dot(weights)
        spread = Ball(values.radii).dot(abs(weights)).upper
        return accurate_dot(values.mid.ravel(), weights.ravel()) + Ball(0.0, spread)

    def total(self, values: Array) -> Ball:
        """The sum of all entries."""
        if self.is_precise:
            return accurate_sum(values)
        return Ball.of_sum(float(values.sum()), float(abs(values).sum()), values.size)

    def _check_time(self) -> None:
        if time.perf_counter() > self._deadline:
            raise TimeoutError

    def _accurate_product(self, A: Matrix, x: Array) -> Ball:
        self._check_time()
        return accurate_product(A, x)


class LinearSpace(Space):
    """The rows themselves, less an origin if `translate` allows that. K is never formed."""

    def __init__(self, X: Matrix, translate: bool) -> None:
        self.X, self.origin, self._sizes = centred(X, translate)
        self._terms, self._dense = most_terms(X), isinstance(X, np.ndarray)
        longest = self._sizes @ self._sizes if self._dense else self.diagonal.mid.max()
        self.largest = float(longest) + UNDERFLOW

    @cached_property
    def diagonal(self) -> Ball:
        norms = squared_norms(self.X)
        return Ball.of_sum(norms, norms, self._terms)

    @property
    def features(self) -> Matrix:
        return self.X

    def vectors(self, w: Array | None, coef: Array | None, dual: Array) -> tuple[Vector, Vector]:
        exact = self._combination(dual)
        rounded = self._vector(dual, exact.mid)
        # The dual's vector is not `rounded` but some point of `exact`.
        square = rounded.square + Ball(
            0.0, Ball(2 * abs(exact.mid), exact.rad).dot(exact.rad).upper
        )
        scores = Ball(rounded.scores.mid, rounded.scores.rad + 2 * (self._sizes @ exact.rad))
        if w is None and coef is not None:
            w = self._combination(coef).mid
        given = rounded if w is None else self._vector(dual if coef is None else coef, w)
        return given, Vector(dual, scores, square, exact.mid)

    def scaled(self, v: Vector, t: float) -> Vector:
        assert v.w is not None
        return self._vector(t * v.coef, t * v.w)

    def _combination(self, coef: Array) -> Ball:
        if self.is_precise:
            return self._accurate_product(self.X.T, coef)
        size = abs(coef)
        bound = np.multiply.outer(self._sizes, size.sum(0)) if self._dense else self._sizes.T @ size
        return Ball.of_sum(self.X.T @ coef, bound, len(coef))

    def _vector(self, coef: Array, w: Array) -> Vector:
        if self.is_precise:
            return Vector(coef, self._accurate_product(self.X, w), self.dot(Ball(w), w), w)
        scores = Ball.of_sum(self.X @ w, self._sizes @ abs(w), self._terms)
        square = float(np.vdot(w, w))
        return Vector(coef, scores, Ball.of_sum(square, square, w.size), w)


class KernelSpace(Space):
    """Any other kernel, through products with its Gram matrix."""

    _precise_gram: PreciseGram | None = None

    def __init__(self, gram: Gram) -> None:
        self.gram, self.largest = gram, float(gram.source.sizes.max() ** 2)
        self.shift = gram.definiteness.shift if gram.definiteness else None

    @property
    def diagonal(self) -> Ball:
        if self._precise_gram:
            return self._precise_gram.diagonal()
        source = self.gram.source
        return Ball(self.gram.diagonal, 1.01 * source.errors * source.sizes**2 + UNDERFLOW)

    @cached_property
    def _factor(self) -> Eigenfactor:
        return Eigenfactor.of(self.gram)

    @property
    def features(self) -> Matrix:
        return self._factor.features

    def precise(self, deadline: float, sharp_shift: bool = False) -> Self:
        other = super().precise(deadline)
        if (test := self.gram.definiteness) is None:
            other._precise_gram = PreciseGram(self.gram, other._check_time)
        elif sharp_shift:
            other.shift = test.sharp_shift(other._check_time)
        return other

    def vectors(self, w: Array | None, coef: Array | None, dual: Array) -> tuple[Vector, Vector]:
        if coef is None and w is not None:
            coef = self._factor.coefficients(w, near=dual)
        if coef is None or (coef == dual).all():
            return (self._vector(dual, self._product(dual)),) * 2
        # Both come from one pass over the kernel's entries.
        both, shape = self._product(np.column_stack([coef, dual])), (len(dual), 2, *dual.shape[1:])
        both = Ball(both.mid.reshape(shape), both.radii.reshape(shape))
        return self._vector(coef, both[:, 0]), self._vector(dual, both[:, 1])

    def scaled(self, v: Vector, t: float) -> Vector:
        if self.is_precise or not t:
            return self._vector(t * v.coef, self._product(t * v.coef))
        # See `Gram.enclosure`. For t < 1 the radius must not shrink, in case t·coef underflows.
        return self._vector(t * v.coef, Ball(v.scores.mid, 1.5 * v.scores.rad / min(t, 1)) * t)

    def _vector(self, coef: Array, scores: Ball) -> Vector:
        return Vector(coef, scores, self.dot(scores, coef))

    def _product(self, coef: Array) -> Ball:
        if not coef.any():
            return Ball(np.zeros(coef.shape))
        if self._precise_gram:
            return self._precise_gram.enclosure(coef)
        test = self.gram.definiteness
        if not (self.is_precise and test and (given := test.given)):
            return self.gram.enclosure(coef)
        product = self._accurate_product(given.K, coef)
        if test.blocks.errors.any():  # The mean of K and Kᵀ was rounded, or a formula's values.
            errors = (
                Ball(1.01 * given.errors * given.sizes) * (Ball(given.sizes[None]) @ abs(coef)).T
            )
            product = (product + self._accurate_product(given.K.T, coef)) * 0.5
            return product + Ball(0.0, errors.upper.T)
        return product
