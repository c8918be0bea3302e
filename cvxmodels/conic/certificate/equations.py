"""An enclosure of a solution of linear equations, some of which may follow from the others.

Independent equations are solved in stages, each by `FullRowRank`. A stage moves only unknowns that
no earlier stage's equations hold, so it leaves those solved. An equation that is left out holds too
if a combination with the solved ones cancels exactly, which rational arithmetic decides.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxmodels.conic.data.program import DENSE_ENTRIES
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.linear import FullRowRank


class Stage(NamedTuple):
    """Some equations, the unknowns that move to solve them, and the proof that these can."""

    rows: Array
    columns: Array
    proof: FullRowRank

    @classmethod
    def of(
        cls, G: Matrix, rows: Array, columns: Array, weights: Array, thorough: bool
    ) -> Stage | None:
        """For masks of rows and columns. `thorough` allows the slow proof for ill-conditioned G."""
        part = G if rows.all() else G[rows]
        part = part if columns.all() else part[:, columns]
        if part.shape[0] * part.shape[1] <= DENSE_ENTRIES:
            part = dense(part)
        proof = None
        if isinstance(part, np.ndarray):
            proof = FullRowRank.quickly(part, weights[columns])
        proof = proof or FullRowRank.prove(part, weights[columns], by_inverse=thorough)
        return None if proof is None else cls(rows, columns, proof)


def correction(G: Matrix, residual: Ball, stages: list[Stage], movable: Array) -> Ball:
    """A ball that holds a d with Gd = r in the rows of the stages, for each r in `residual`."""
    mid, rad = np.zeros((2, G.shape[1]))
    for number, (rows, columns, proof) in enumerate(stages):
        assert movable[columns].all()
        left = residual if rows.all() else residual[rows]
        if len(stages) > 1:
            movable = movable & (abs(part := G[rows]).sum(axis=0) == 0)
            left = left - product(part, Ball(mid, rad)) if number else left
        step = -proof.step(left.mid)
        step += proof.step(proof.A @ step - left.mid)
        mid[columns], rad[columns] = step, proof.distance(left - product(proof.A, step))
    return Ball(mid, rad)


def single_entries(G: Matrix) -> tuple[Array, Array, Array]:
    """The rows with one entry, and the column and the value of each."""
    if isinstance(G, np.ndarray):
        (rows,) = ((G != 0).sum(axis=1) == 1).nonzero()
        columns = (G[rows] != 0).argmax(axis=1) if len(rows) else rows
        return rows, columns, G[rows, columns]
    rows = np.flatnonzero(np.diff(G.indptr) == 1)
    return rows, G.indices[G.indptr[rows]], G.data[G.indptr[rows]]


def repeats(G: Matrix, h: Array, rows: Array, others: Array) -> Array:
    """Whether each of the `rows` of Gx = h is the one in `others`, or its negative."""
    one, other = G[rows], G[others]
    same = (abs(one - other).sum(axis=1) == 0) & (h[rows] == h[others])
    return same | ((abs(one + other).sum(axis=1) == 0) & (h[rows] == -h[others]))


def follows(G: Matrix, h: Array, centre: Array, movable: Array, z: Array, row: int) -> bool:
    """Whether equation `row` of Gx = h holds wherever the others in the support of z do.

    The unknowns that are not `movable` keep their values in `centre`. The combination z is only a
    guess: if it does not cancel exactly, an exact one of the same rows is sought.
    """
    from cvxmodels.numerics.verified import exact

    support = np.flatnonzero(z)
    part, ours = G[support], support == row
    used = abs(part).sum(axis=0) > 0
    moving = part[:, used & movable].T
    guess = exact.entries(z[support])
    weights = exact.null_vector(moving) if exact.sparse_product(moving, guess).any() else guess
    if weights is None or not weights[ours].any():
        return False
    values = exact.sparse_product(part[:, used], exact.entries(centre[used]))
    return bool((weights * (exact.entries(h[support]) - values)).sum() == 0)
