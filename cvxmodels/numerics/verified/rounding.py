"""The model of floating-point arithmetic that every proof trusts, and directed rounding.

1. +, -, ×, ÷ and √ are those of IEEE 754 in float64, rounded to nearest, with gradual underflow.
2. BLAS, NumPy and SciPy form a sum of products from those operations, in any order, with or without
   fused multiply-adds. They use no fast method such as Strassen's.
3. exp, log, powers and the modulus of a complex number are within `FUNCTION_ERROR` of the truth.

Nothing depends on a wider hardware type, so a proof means the same on every platform.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from cvxmodels.numerics.arrays import Array

EPS = 2.0**-52  # the spacing of floats at 1
UNIT_ROUNDOFF = EPS / 2
# The least normal float. One underflow loses at most 2⁻¹⁰⁷⁵, so this covers 2⁵³ of them.
UNDERFLOW = 2.0**-1022
# NumPy states at most 4 units in the last place for its vectorized functions. This is twice that.
FUNCTION_ERROR = 8 * EPS
# Data that become consistent when moved by this share of their largest entry disagree only in
# their last digits, as the two sides of `F @ x == fft(x0)` do. They are not called infeasible.
LAST_DIGITS = 100 * EPS


def gamma(terms: int) -> float:
    """The relative error of a sum of `terms` products, against the sum of their absolute values.

    This is γₙ = nu/(1 - nu) of Higham, Accuracy and Stability of Numerical Algorithms, section 3.1.
    The extra 1% and two terms cover the rounding of the bound itself, for up to 10¹² terms.
    """
    return 1.01 * (terms + 2) * UNIT_ROUNDOFF


def exactly_float64(values: Any) -> Any:
    """Numbers, dense or sparse, as float64 or complex128. Raises TypeError if that may round them.

    In a narrower type an operation would have a larger error, and in integers it would wrap around.
    """
    values = values if hasattr(values, "dtype") else np.asarray(values)
    if values.dtype.char in "dD":
        return values
    wide = values.astype(complex if values.dtype.kind == "c" else float)
    too_long = values.dtype.kind in "iu" and wide.size and abs(wide).max() >= 2**53
    if too_long or not np.can_cast(values.dtype, wide.dtype):
        raise TypeError(f"float64 cannot hold these numbers of the type {values.dtype} exactly")
    return wide


def round_down(value: Fraction) -> float:
    """The greatest float that is at most `value`."""
    try:
        nearest = float(value)
    except OverflowError:
        return math.nextafter(math.inf, 0) if value > 0 else -math.inf
    return nearest if Fraction(nearest) <= value else math.nextafter(nearest, -math.inf)


def round_up(value: Fraction) -> float:
    """The least float that is at least `value`."""
    return 0.0 - round_down(-value)


def reciprocal_power_of_two(sizes: Array) -> Array:
    """Powers of two that bring each positive size into [½, 1), and 1 for a size of 0.

    Scaling by a power of two is exact unless the result underflows or overflows.
    """
    return np.ldexp(1.0, np.minimum(np.maximum(-np.frexp(sizes)[1], -1022), 1023))
