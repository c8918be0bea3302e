"""Enclosures of Ax - b and of Aᴴν.

For a matrix, the error of an inner product of k terms is at most γₖ‖u‖‖v‖ (Higham, Accuracy and
Stability of Numerical Algorithms, section 3.1, with the Cauchy-Schwarz inequality), which needs no
second pass over A. A transform has the error of the FFT. A user's operator is taken to be as
accurate as a matrix, and `caveats` says so.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxmodels.core.certificate import Caveat
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.fft import transform_error
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.sensing.data.system import System

_OPAQUE = Caveat("both", "A is an operator of your own, whose rounding errors are only estimated")


@dataclass
class Residual:
    """Ax - b is a member of `entries`, plus a vector whose length is in `spread`."""

    x: Array
    entries: Ball
    spread: Ball

    @cached_property
    def length(self) -> Ball:
        return norm(self.entries) + self.spread


def residual(system: System, x: Array, b: Array | None = None) -> Residual:
    """Ax - b in working precision. By default b is the system's."""
    b = system.b if b is None else b
    if not (terms := int(np.count_nonzero(x))):
        return Residual(x, Ball(-b), Ball(0.0))
    if not system.has_entries:
        return Residual(x, Ball(system.forward(x)) - b, _operator_error(system, x))
    size = float(system.column_norm_bounds @ abs(x)) + norm(b).mid
    return Residual(x, Ball(system.forward(x) - b), _sum_error(system, size, terms + 1))


def accurate_residual(system: System, x: Array) -> Residual:
    """Ax - b for a matrix, in twice the working precision. It is exactly 0 for small integers."""
    A, X = system.single.A, x.reshape(system.copies, -1)
    used = np.flatnonzero(X.any(axis=0))
    A, B = A[:, used], system.b.reshape(system.copies, -1)
    parts = [accurate_product(A, copy[used], b) for copy, b in zip(X, B, strict=True)]
    return Residual(x, Ball.concatenate(parts), Ball(0.0))


def correlations(system: System, nu: Array) -> Ball:
    """Aᴴν."""
    if not nu.any():
        return Ball(system.zeros())
    if not system.has_entries:
        return Ball(system.adjoint(nu), _operator_error(system, nu).rad)
    error = _sum_error(system, system.column_norm_bounds * norm(nu).upper, system.m)
    return Ball(system.correlations(nu), error.rad)


def caveats(system: System) -> tuple[Caveat, ...]:
    return (_OPAQUE,) if system.is_opaque else ()


def _sum_error(system: System, size: Array | float, terms: int) -> Ball:
    # Each part of a complex sum has twice as many products, and 2√2 < 3.
    return Ball.of_sum(0.0, size, 3 * terms if system.is_complex else terms)


def _operator_error(system: System, v: Array) -> Ball:
    """The length of the error in a product with v."""
    if system.transform is None:
        return _sum_error(system, system.spectral_norm * norm(v).upper, min(len(v), 1000))
    return Ball(0.0, (norm(v) * transform_error(system.transform.grid)).upper)
