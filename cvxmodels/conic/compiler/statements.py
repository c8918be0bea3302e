"""A user's constraint as real rows for CVXPY to compile, and the cones that rows form.

CVXPY is asked only for the coefficients of each argument. Arranging them into cones here gives
every multiplier one convention, also where CVXPY reports none.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.core.lazy import cp
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array


class Arranged(NamedTuple):
    """Cones of one kind, with `size` rows each. `rows` makes those from compiled rows."""

    kind: str
    size: int
    rows: RowMap
    alpha: Array | None = None


class Statement(NamedTuple):
    """One constraint.

    parts      the expressions that its multiplier pairs with
    carriers   linear CVXPY constraints whose slacks are the parts' real and imaginary entries
    cones      made from those entries, counted from 0
    support    further constraints, which CVXPY reduces to cones as it does those of its atoms
    """

    parts: list[Any]
    carriers: list[Any]
    cones: Arranged
    support: tuple[Any, ...] = ()


def arranged(kind: str, places: Array, width: int, alpha: Array | None = None) -> Arranged:
    """The cones whose rows are at `places`, as `reduction.Rows` lists them."""
    if kind == "psd":
        return _symmetrized(places, np.ones(places.shape[1:]), width)
    rows = RowMap.select(places.ravel(), width)
    if kind == "exp":
        kind, rows.weights[0, ::3] = "entropy", -1.0
    return Arranged(kind, places.shape[1] if places.ndim == 2 else 1, rows, alpha)


def _symmetrized(places: Array, signs: Array, width: int) -> Arranged:
    """The upper triangle of each (S + Sᵀ)/2, where S has the entries at `places` times `signs`."""
    i, j = np.triu_indices(len(signs))
    sources = np.array([places[:, i, j].ravel(), places[:, j, i].ravel()])
    weights = np.tile([signs[i, j] / 2, signs[j, i] / 2], len(places))
    same = sources[0] == sources[1]
    weights[0, same], weights[1, same] = weights[:, same].sum(axis=0), 0.0
    return Arranged("psd", len(i), RowMap(sources, weights, width))


def statement(constraint: Any, copy: Callable[[Any], Any]) -> Statement:
    kinds = cp.constraints
    if isinstance(constraint, kinds.Equality | kinds.Zero):
        part = copy(constraint.expr)
        return _linear("zero", [part], [kinds.Zero(piece) for piece in _real(part)])
    if isinstance(constraint, kinds.Inequality | kinds.NonPos | kinds.NonNeg):
        part = copy(constraint.expr)
        part = cp.real(part) if part.is_complex() else part  # The original is real.
        slack = part if isinstance(constraint, kinds.NonNeg) else -part
        return _linear("nonneg", [part], [kinds.NonNeg(slack)])
    if not isinstance(constraint, kinds.cones.Cone):
        raise InvalidInput(f"problem has a constraint of an unknown kind: {shown(constraint)}.")
    parts = [copy(arg) for arg in constraint.args]
    if isinstance(constraint, kinds.PSD):
        return _semidefinite(parts[0])
    if isinstance(constraint, kinds.SOC | kinds.RSOC):
        kind = "soc" if isinstance(constraint, kinds.SOC) else "rotated"
        return _gathered(kind, parts, constraint.axis)
    if isinstance(constraint, kinds.ExpCone):
        return _gathered("exp", parts)
    if isinstance(constraint, kinds.PowCone3D):
        alpha = np.ravel(copy(constraint.alpha).value, order="F")
        return _gathered("power", parts, alpha=np.broadcast_to(alpha, parts[0].size).astype(float))
    # Any other cone holds new variables. Its multipliers are those that tie them to its arguments.
    twins = [
        cp.Variable(p.shape, complex=p.is_complex())
        if p.ndim != 2 or not p.is_hermitian()
        else cp.Variable(p.shape, hermitian=p.is_complex(), symmetric=p.is_real())
        for p in parts
    ]
    ties = [
        kinds.Zero(z) for twin, part in zip(twins, parts, strict=True) for z in _real(twin - part)
    ]
    return _linear("zero", parts, ties)._replace(support=(constraint.copy(twins),))


def _real(part: Any) -> list[Any]:
    return [cp.real(part), cp.imag(part)] if part.is_complex() else [part]


def _linear(kind: str, parts: list[Any], carriers: list[Any]) -> Statement:
    count = sum(carrier.size for carrier in carriers)
    return Statement(parts, carriers, arranged(kind, np.arange(count), count))


def _carriers(parts: list[Any]) -> list[Any]:
    return [cp.constraints.NonNeg(piece) for part in parts for piece in _real(part)]


def _gathered(kind: str, parts: list[Any], axis: int = 1, alpha: Array | None = None) -> Statement:
    """Cones that each take one entry of the leading parts, and one line of the last."""
    count, carriers, columns, start = parts[0].size, _carriers(parts), [], 0
    for number, carrier in enumerate(carriers):
        places = start + np.arange(carrier.size)
        by_column = number >= len(parts) - 1 and axis == 0
        columns.append(places.reshape((count, -1), order="C" if by_column else "F"))
        start += carrier.size
    return Statement(parts, carriers, arranged(kind, np.hstack(columns), start, alpha))


def _semidefinite(part: Any) -> Statement:
    """The Hermitian part of each matrix; a complex R + iI stands as [[R, -I], [I, R]]."""
    n, width = part.shape[-1], part.size * (1 + part.is_complex())
    place, sign = np.arange(part.size).reshape((-1, n, n), order="F"), np.ones((n, n))
    if part.is_complex():
        place = np.block([[place, place + part.size], [place + part.size, place]])
        sign = np.block([[sign, -sign], [sign, sign]])
    return Statement([part], _carriers([part]), _symmetrized(place, sign, width))
