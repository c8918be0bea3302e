"""Membership of a product of cones, and constraints restricted to a face of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.data.cones import Block, Cones
from cvxmodels.conic.data.geometry import matrices
from cvxmodels.conic.data.program import Constraints, Step
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified import cones as verified
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.definite import is_semidefinite
from cvxmodels.numerics.verified.exact_products import exact_product

C = TypeVar("C", bound=Constraints)


def inside(cones: Cones, slack: Ball) -> Array:
    """A mask of the rows whose cones are proved to hold all of the ball, equalities aside.

    Apart from linear rows and entries that are exactly 0, the ball then lies in the interior.
    """
    proved, radii = np.ones(cones.size, bool), slack.radii
    for block in cones.blocks:
        if block.kind != "zero":
            holds = _holds(block, Ball(slack.mid[block.rows], radii[block.rows]))
            proved[block.rows] = holds[:, None]
    return proved


def _holds(block: Block, S: Ball) -> Array:
    if block.kind == "nonneg":
        return verified.is_nonnegative(S)[:, 0]
    if block.kind == "soc":
        return verified.in_second_order_cone(S[:, 0], S[:, 1:])
    if block.kind == "rotated":
        return verified.in_rotated_cone(S[:, 0], S[:, 1], S[:, 2:])
    if block.kind == "psd":
        return is_semidefinite(Ball(matrices(block, S.mid), matrices(block, S.rad)))
    if block.kind == "entropy":
        return verified.in_exponential_cone(-S[:, 0], S[:, 1], S[:, 2])
    assert block.alpha is not None
    exponents = Ball(np.outer(block.alpha, [1.0, -1.0])) + np.array([0.0, 1.0])
    test = verified.in_power_cone if block.kind == "power" else verified.in_dual_power_cone
    return test(S[:, :2], S[:, 2], exponents)


def mask(rows: Array, size: int) -> Array:
    """A mask of the given row numbers. A number that is no row's is left out."""
    marked = np.zeros(size, bool)
    if len(rows := np.ravel(rows)):
        marked[rows[(rows >= 0) & (rows < size)].astype(int)] = True
    return marked


def restricted(constraints: C, steps: Sequence[Step]) -> C | None:
    """Constraints that allow no more points than the given ones. None if their data would round."""
    for step in steps:
        if (changed := rebased(constraints, step.basis)) is None:
            return None
        constraints = changed.replace(cones=changed.cones.face(mask(step.rows, len(changed.b))))
    return constraints


def rebased(constraints: C, basis: Array) -> C | None:
    """The same set, with QᵀSQ ⪰ 0 for S ⪰ 0 where Q is invertible. None if the data would round."""
    if not len(basis):
        return constraints
    if (T := congruence(constraints.cones, basis)) is None:
        return None
    A = exact_product(T, sp.csr_array(constraints.A))
    b = exact_product(T, sp.csr_array(constraints.b[:, None]))
    if A is None or b is None:
        return None
    return constraints.replace(A=A, b=b.toarray().ravel())


def congruence(cones: Cones, basis: Array, inverse: bool = False) -> Matrix | None:
    """The map from the rows of each S to those of QᵀSQ, or about its inverse. See `Step`.

    Q must hold whole numbers below 2²⁰, so that the map's entries are exact. Its columns that are
    not the identity's must meet the same rows in a nonzero diagonal, which makes it invertible.
    """
    (i, j), q = basis[:, :2].T.astype(int), basis[:, 2]
    if not ((q == np.rint(q)) & (abs(q) < 2**20)).all():
        return None
    changes = []
    for block, rows in cones.semidefinite():
        place = np.full(cones.size, -1)
        place[rows[block.signed]] = np.arange(block.order)
        if not (mine := (place[i] >= 0) & (place[j] >= 0)).any():
            continue
        Q, changed = np.eye(block.order), np.unique(place[j[mine]])
        Q[place[i[mine]], place[j[mine]]] = q[mine]
        if not np.array_equal(Q[np.ix_(changed, changed)] != 0, np.eye(len(changed), dtype=bool)):
            return None
        changes.append((rows, np.linalg.inv(Q) if inverse else Q))
    return congruences(cones.size, changes)


def congruences(size: int, changes: Sequence[tuple[Array, Array]]) -> sp.csr_array:
    """The map from S to QᵀSQ, given the rows of each semidefinite S that changes, and its Q."""
    pieces, same = [], np.ones(size)
    for rows, Q in changes:
        entries = matrices(Block("psd", rows[None]), rows[None]).astype(int).ravel()
        upper = np.flatnonzero(np.triu(np.ones(Q.shape)))
        both = sp.kron(sp.csr_array(Q.T), sp.csr_array(Q.T), format="csr")[upper].tocoo()
        pieces.append(sp.coo_array((both.data, (rows[both.row], entries[both.col])), (size, size)))
        same[rows] = 0.0
    return sp.csr_array(sum(pieces, sp.diags_array(same)))
