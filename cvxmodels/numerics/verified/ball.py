"""Midpoint-radius arithmetic on real and complex numbers and arrays.

Every operation returns a ball that contains the exact result for all members of its operands, with
rounding and underflow included (Rump, Fast and parallel interval arithmetic, BIT 39, 1999). So an
expression evaluated on balls has its true value between `.lower` and `.upper`. After an overflow
these are infinite. Plain numbers and arrays are taken as exact, and exact zeros stay exact.
Numbers of any other type than float64 or complex128 are enclosed in these first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.rounding import (
    EPS,
    FUNCTION_ERROR,
    UNDERFLOW,
    UNIT_ROUNDOFF,
    exactly_float64,
    gamma,
    round_down,
    round_up,
)

# A number or an array. NumPy's types cannot say that a result has the shape of its operand.
Values: TypeAlias = Any
Operand: TypeAlias = "Ball | Array | complex"

# A radius is itself computed by a few rounded operations, and by moduli. This factor covers those.
_OUTWARD = 1 + 4 * FUNCTION_ERROR
_FLOAT64 = np.dtype(float)


class Ball:
    """The numbers within `rad` of `mid`, entry by entry. One `rad` may stand for all entries."""

    __slots__ = ("mid", "rad")
    __array_ufunc__ = None  # NumPy then leaves `array * ball` and `array @ ball` to this class.

    def __init__(self, mid: Values, rad: Values = 0.0) -> None:
        if not (isinstance(mid, float) or getattr(mid, "dtype", None) is _FLOAT64):
            mid, rad = _in_float64(mid, rad)
        self.mid, self.rad = mid, rad

    @staticmethod
    def of(value: Operand) -> Ball:
        return value if isinstance(value, Ball) else Ball(value)

    @staticmethod
    def between(lower: Values, upper: Values) -> Ball:
        mid = np.where(lower == upper, lower, lower / 2 + upper / 2)[()]
        return Ball(mid, np.maximum(mid - lower, upper - mid) * _OUTWARD)

    @staticmethod
    def of_fractions(values: Sequence[Fraction]) -> Ball:
        lower, upper = (np.array([*map(end, values)], float) for end in (round_down, round_up))
        return Ball(lower, upper - lower)

    @staticmethod
    def of_sum(value: Values, magnitude: Values, terms: Values) -> Ball:
        """For a sum of `terms` real products that was computed elsewhere, such as tile by tile.

        `magnitude` is the computed sum of the products' absolute values, or anything larger.
        """
        return Ball(value, gamma(terms) * magnitude + UNDERFLOW)

    @staticmethod
    def concatenate(parts: Sequence[Operand]) -> Ball:
        balls = [Ball.of(part) for part in parts]
        return Ball(np.hstack([b.mid for b in balls]), np.hstack([b.radii for b in balls]))

    @property
    def lower(self) -> Values:
        """A float that no member of a real ball is below."""
        end = self.mid - self.rad
        if isinstance(end, float):  # The same as below, and ten times as fast on one number.
            end = math.nextafter(end, -math.inf) if self.rad else float(end)
            return -math.inf if math.isnan(end) else end
        if _any(self.rad):
            end = np.where(self.rad == 0, end, np.nextafter(end, -np.inf))
        return np.fmax(end, -np.inf)[()]

    @property
    def upper(self) -> Values:
        """A float that no member of a real ball is above."""
        return 0.0 - (-self).lower

    @property
    def radii(self) -> Array:
        """The radius of each entry."""
        if isinstance(self.rad, np.ndarray) and self.rad.shape == getattr(self.mid, "shape", ()):
            return self.rad
        return np.broadcast_to(self.rad, np.shape(self.mid))

    @property
    def real(self) -> Ball:
        return Ball(self.mid.real, self.rad)

    @property
    def imag(self) -> Ball:
        return Ball(self.mid.imag, self.rad)

    @property
    def T(self) -> Ball:
        return Ball(self.mid.T, self.radii.T if np.ndim(self.rad) else self.rad)

    def conj(self) -> Ball:
        return Ball(self.mid.conjugate(), self.rad)

    def __getitem__(self, index: Any) -> Ball:
        return Ball(self.mid[index], self.radii[index])

    def __neg__(self) -> Ball:
        return Ball(-self.mid, self.rad)

    def __add__(self, other: Operand) -> Ball:
        other = Ball.of(other)
        return _rounded_sum(self.mid + other.mid, self.rad + other.rad)

    def __sub__(self, other: Operand) -> Ball:
        other = Ball.of(other)
        return _rounded_sum(self.mid - other.mid, self.rad + other.rad)

    def __rsub__(self, other: Operand) -> Ball:
        return Ball.of(other) - self

    def __mul__(self, other: Operand) -> Ball:
        other = Ball.of(other)
        mid, size, other_size = self.mid * other.mid, self._reach(), other._reach()
        # The relative error of a complex product is at most √5 u.
        rounding = (3 if _is_complex(mid) else 1) * UNIT_ROUNDOFF * abs(mid)
        rad = (self.rad * other_size + size * other.rad + rounding) * _OUTWARD
        if isinstance(rad, float):  # The same as below, and much faster on one number.
            return Ball(mid, rad + UNDERFLOW if size and other_size else rad)
        return Ball(mid, rad + UNDERFLOW * ((size != 0) & (other_size != 0)))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> Ball:
        """The quotient, which is infinitely wide where the divisor contains 0."""
        other = Ball.of(other)
        if _is_complex(other.mid):
            return self * other.conj() / (other * other.conj()).real
        with np.errstate(all="ignore"):
            least = np.maximum(abs(other).lower, 0)
            mid = np.divide(self.mid, other.mid)
            # |a/b - a₀/b₀| ≤ (|a - a₀| + |a₀/b₀| |b - b₀|) / |b|
            spread = (abs(mid) + UNDERFLOW) * (other.rad / least + UNDERFLOW)
            # NumPy multiplies a complex number by the reciprocal, which can lose 4u to underflow.
            rad = (self.rad / least + spread + 3 * EPS * abs(mid)) * _OUTWARD
        return Ball(mid, rad + UNDERFLOW * (self._reach() != 0))

    def __rtruediv__(self, other: Operand) -> Ball:
        return Ball.of(other) / self

    def __pow__(self, degree: int) -> Ball:
        """A whole power of at least 1, by repeated squaring."""
        if degree < 1 or degree % 1:
            raise ValueError(f"a Ball has whole powers from 1 up, but this one is {degree}")
        if degree == 1:
            return self
        half = self ** (degree // 2)
        return half * half * self if degree % 2 else half * half

    def __abs__(self) -> Ball:
        mid = abs(self.mid)
        if not _is_complex(self.mid):
            return Ball(mid, self.rad)
        return Ball(mid, (self.rad + FUNCTION_ERROR * mid) * _OUTWARD + UNDERFLOW * (mid != 0))

    def __matmul__(self, other: Operand) -> Ball:
        return product(self, other)

    def __rmatmul__(self, other: Operand) -> Ball:
        return product(other, self)

    def sum(self, axis: int | None = None) -> Ball:
        mid = np.asarray(self.mid)
        error = gamma(mid.size if axis is None else mid.shape[axis])
        rad = error * abs(mid).sum(axis) + (self.radii.sum(axis) if _any(self.rad) else 0.0)
        return Ball(mid.sum(axis), rad * (1 + error) * _OUTWARD)

    def dot(self, weights: Array, by_column: bool = False) -> Ball:
        """The sum over all entries of a real ball times `weights`. It takes a few microseconds.

        With `by_column`, there is a sum for each index on the last axis.
        """
        size, inner = abs(weights := exactly_float64(weights)), _by_column if by_column else _inner
        error = gamma(weights.size // weights.shape[-1] if by_column else weights.size)
        rad = error * inner(size, abs(self.mid))
        if isinstance(self.rad, np.ndarray) or self.rad:
            rad = rad + inner(size, self.radii)
        return Ball(inner(weights, self.mid), rad * (1 + error) * _OUTWARD + UNDERFLOW)

    def max(self, axis: int | None = None) -> Ball:
        return Ball.between(np.max(self.lower, axis), np.max(self.upper, axis))

    def positive_part(self) -> Ball:
        """max(x, 0), which is exactly 0 where the whole ball is negative."""
        return Ball(np.maximum(self.mid, 0), self.rad * np.logical_not(-self.mid >= self.rad))

    def sum_of_squares(self, axis: int | None = None) -> Ball:
        return (self * self.conj()).real.sum(axis)

    def norm(self, axis: int | None = None) -> Ball:
        """The Euclidean norm."""
        return self.sum_of_squares(axis).sqrt()

    def sqrt(self) -> Ball:
        """The root of a quantity that is known not to be negative."""
        return _increasing(np.sqrt, np.maximum(self.lower, 0), self.upper, EPS, 0.0)

    def exp(self) -> Ball:
        return _increasing(np.exp, self.lower, self.upper, FUNCTION_ERROR, UNDERFLOW)

    def log(self) -> Ball:
        """The logarithm, which is infinitely wide where the ball is not positive."""
        return _increasing(np.log, self.lower, self.upper, FUNCTION_ERROR, 0.0)

    def _reach(self) -> Values:
        """The largest modulus of a member, to within a rounding that `_OUTWARD` covers."""
        return _modulus(self.mid) + self.rad

    def __repr__(self) -> str:
        return f"Ball({self.mid!r}, {self.rad!r})"


def product(left: Operand | Matrix, right: Operand, absolute: Matrix | None = None) -> Ball:
    """`left @ right`. The left factor may be sparse, and `absolute` is its cached `abs`."""
    A, x = Ball.of(left), Ball.of(right)
    absolute = abs(A.mid) if absolute is None else absolute
    mid, size = A.mid @ x.mid, _modulus(x.mid)
    wide = _any(A.rad)
    if isinstance(A.mid, sp.csr_array) and not wide:
        terms = int(np.diff(A.mid.indptr).max(initial=0))
    else:
        terms = absolute.shape[-1]
    # Each part of a complex entry is a real sum of twice as many products, and 2√2 < 3.
    error = gamma(3 * terms if _is_complex(mid) else terms)
    magnitude = absolute @ size
    rad = error * magnitude
    if _any(x.rad):
        rad = rad + absolute @ x.radii
    if wide:
        rad = rad + A.radii @ (size + x.rad)
    underflows: Values = True
    if not wide and np.count_nonzero(magnitude) < magnitude.size:
        # An entry is exactly 0 if each of its products has a factor 0. This test cannot underflow.
        underflows = absolute @ np.asarray(size + x.rad != 0, float) != 0
    if _is_complex(A.mid):  # The modulus of a subnormal entry has an absolute error.
        underflows = underflows * (1 + FUNCTION_ERROR * (size + x.rad).sum())
    return Ball(mid, rad * ((1 + error) * _OUTWARD) + UNDERFLOW * underflows)


def _rounded_sum(mid: Values, rad: Values) -> Ball:
    # A sum that underflows is exact, but the modulus of a complex error may be rounded down.
    rounding = (EPS if _is_complex(mid) else UNIT_ROUNDOFF) * abs(mid)
    return Ball(mid, (rad + rounding) * _OUTWARD)


def _inner(a: Array, b: Array) -> Values:
    return float(np.vdot(a, b))


def _by_column(a: Array, b: Array) -> Values:
    a = a.reshape(-1, a.shape[-1])
    # Broadcasting would add up more terms than the bound on the error counts.
    return np.einsum("ij,ij->j", a, b.reshape(a.shape))


def _in_float64(mid: Values, rad: Values) -> tuple[Values, Values]:
    """A ball of integers, fractions or floats of another width, as one of float64 or complex128."""
    if isinstance(mid, int) and abs(mid) <= 2**53:
        return float(mid), rad
    try:
        return exactly_float64(mid), rad
    except TypeError:
        mid = np.asarray(mid).astype(complex if np.iscomplexobj(mid) else float)[()]
        return mid, (rad + EPS * abs(mid)) * _OUTWARD + UNDERFLOW


def _modulus(values: Values) -> Values:
    """At least |values|, to within a relative error that `_OUTWARD` covers."""
    size = abs(values)
    return size + UNDERFLOW * (size != 0) if _is_complex(values) else size


def _increasing(
    function: Callable[[Values], Values], lower: Values, upper: Values, error: float, floor: float
) -> Ball:
    """The range of an increasing function, computed with this relative and absolute error."""
    with np.errstate(all="ignore"):
        ends = Ball.between(function(lower), function(upper))
        return Ball(ends.mid, (ends.rad + error * ends._reach()) * _OUTWARD + floor)


def _any(values: Values) -> bool:
    """`np.any`, whose own dispatch takes longer than the test on a small array."""
    return bool(np.count_nonzero(values) if isinstance(values, np.ndarray) else values)


def _is_complex(values: Values) -> bool:
    return not isinstance(values, float) and values.dtype.kind == "c"
