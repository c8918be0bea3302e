"""The entries of a point that hold its proof, and that a user does not see.

A point needs none of them to be checked.
"""

from __future__ import annotations

from typing import Any

from cvxmodels.conic.data.program import Step, Witness
from cvxmodels.numerics.arrays import Array

AUXILIARY = "(auxiliary)"  # the variables or multipliers that CVXPY adds to express its atoms
VECTOR = "(vector)"  # the whole flat vector, to prove a bound from in place of the named entries
FACE = "(face)"  # a witness's tight rows, then the three arrays of each of its steps
TANGENT = "(tangent)"  # among multipliers, the w of the dual objective
REDUCTIONS = "(reductions)"  # among multipliers, the three arrays of each step of facial reduction
START, START_FACE = "(start)", "(start face)"  # the feasible point at which a ray of descent begins
RETRIED = "(retried)"  # among multipliers, present if an end needs more than the first proof
RAY = "(ray)"  # present if the point is given to `certify` as a ray
CONFLICT = "(conflict)"  # in a saved ray, the constraints in conflict and their own ray
HIDDEN = (AUXILIARY, VECTOR, FACE, TANGENT, REDUCTIONS, RETRIED, START, START_FACE, RAY, CONFLICT)


def packed(witness: Witness, key: str = FACE) -> dict[str, tuple[Array, ...]]:
    """A witness's tight rows and steps as an entry of a point, if it has any."""
    arrays = (witness.tight, *(array for step in witness.steps for array in step))
    return {key: arrays} if len(witness.tight) or witness.steps else {}


def offered(witness: Witness) -> dict[str, Any]:
    """A witness as a point without names."""
    return {VECTOR: witness.vector, **packed(witness)}


def started(witness: Witness) -> dict[str, Any]:
    """A witness as the entries that say where a ray begins."""
    return {START: witness.vector, **packed(witness, START_FACE)}


def unpacked(vector: Array, face: tuple[Array, ...]) -> Witness:
    return Witness(vector, face[0], steps(face[1:])) if len(face) else Witness(vector)


def steps(arrays: tuple[Array, ...]) -> tuple[Step, ...]:
    return tuple(Step(*arrays[k : k + 3]) for k in range(0, len(arrays), 3))
