"""A user's variables in terms of plain real ones, and the constraints that attributes state."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.core.lazy import cp
from cvxmodels.numerics.arrays import Array, dense

_SYMMETRIC = ("PSD", "NSD", "hermitian", "symmetric")


class Parametrization(NamedTuple):
    """What replaces a variable: an `expression` of real `coordinates`.

    pairs   as in `Layout`, for the real and then the imaginary entries. It is None where the
            coordinates are the entries
    """

    coordinates: Any
    expression: Any
    pairs: RowMap | None


def parametrized(variable: cp.Variable) -> Parametrization:
    """A variable without attributes, since those hide multipliers and reject inexact values."""
    from cvxpy.atoms.affine import wraps

    if not variable.num_attributes:
        return Parametrization(variable, variable, None)
    n, pairs = variable.size, _pairs(variable)
    if pairs is None:
        coordinates = expression = cp.Variable(variable.shape)
    else:
        basis = pairs.matrix().T
        coordinates = cp.Variable(basis.shape[1])
        real, *imaginary = (
            cp.reshape(part @ coordinates, variable.shape, order="F")
            for part in ([basis[:n], basis[n:]] if variable.is_complex() else [basis])
        )
        expression = real + 1j * imaginary[0] if imaginary else real
    # The wraps keep what the attributes tell CVXPY's rules of composition.
    if variable.ndim == 2 and variable.is_hermitian():
        wrap = wraps.hermitian_wrap if variable.is_complex() else wraps.symmetric_wrap
        expression = wrap(expression)
    if variable.is_nonneg():
        expression = wraps.nonneg_wrap(expression)
    elif variable.is_nonpos():
        expression = wraps.nonpos_wrap(expression)
    return Parametrization(coordinates, expression, pairs)


def _pairs(variable: cp.Variable) -> RowMap | None:
    has, n = variable.attributes, variable.size
    place, width = np.arange(n).reshape(variable.shape, order="F"), n * (1 + variable.is_complex())
    here = mirror = np.arange(n)
    if any(has[key] for key in _SYMMETRIC):
        here, mirror = place.ravel(), np.swapaxes(place, -1, -2).ravel()
    elif has["diag"]:
        here = mirror = np.diagonal(place, axis1=-2, axis2=-1).ravel()
    elif has["sparsity"]:
        here = mirror = place[tuple(variable.sparse_idx)]
    elif not variable.is_complex():
        return None

    def part(kept: Array, sign: float, start: int) -> RowMap:
        weights = np.array([np.ones(len(here)), sign * (here != mirror)])
        return RowMap(start + np.array([here, mirror])[:, kept], weights[:, kept], width)

    parts = [] if has["imag"] else [part(here <= mirror, 1.0, 0)]
    if variable.is_complex():
        skew = variable.is_hermitian()  # So is a semidefinite one. A symmetric one is not.
        parts.append(part(here < mirror, -1.0, n) if skew else part(here <= mirror, 1.0, n))
    return RowMap.stack(parts, width)


def implied_constraints(variable: cp.Variable) -> Iterator[tuple[str, Any]]:
    """The constraints that a variable's attributes state, each with the attribute's name."""
    has = variable.attributes
    if variable.is_nonneg():
        yield "nonneg", variable >= 0
    if variable.is_nonpos():
        yield "nonpos", variable <= 0
    if has["PSD"]:
        yield "PSD", variable >> 0
    if has["NSD"]:
        yield "NSD", variable << 0
    if has["bounds"]:
        lower, upper = (
            dense(value_of(bound) if isinstance(bound, cp.Expression) else bound)
            for bound in has["bounds"]
        )
        if (lower > -math.inf).any():
            yield "lower", variable >= lower
        if (upper < math.inf).any():
            yield "upper", variable <= upper
