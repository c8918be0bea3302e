"""Variables that are declared to be integers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection

from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram


def with_integers(
    program: PolyProgram, names: Collection[str], loose_box: Callable[[], tuple[Array, Array]]
) -> PolyProgram:
    """The program in which these variables are integers, with constraints that follow from that.

    Their bounds are rounded, and one that is left with two values gets the equality that says so.
    Relaxations see no more of integrality than this. The bounds are those of `loose_box`, which
    hold however the constants move in their last digits. Rounding others would turn a miss in those
    digits into one by a whole step.
    """
    if unknown := sorted(set(names) - set(program.variables)):
        raise InvalidInput(f"integer names {unknown[0][:40]!r}, which is not among the variables.")
    integers = tuple(i for i, name in enumerate(program.variables, 1) if name in names)
    if not integers:
        return program
    inequalities, equalities = list(program.inequalities), list(program.equalities)
    for i in (i for i in integers if i not in program.whole_roots):
        low, high = (float(end[i - 1]) for end in loose_box())
        sides = []
        for sign, end, known in zip((1, -1), (low, -high), program.box, strict=True):
            if math.isfinite(end):  # sign·x ≥ end
                sides.append(Polynomial.of([[0], [i]], [-math.ceil(end), sign]))
                inequalities += sides[-1:] * (math.ceil(end) > sign * float(known[i - 1]))
        if len(sides) == 2 and math.floor(high) - math.ceil(low) == 1:
            equalities.append(sides[0] * sides[1])
    return dataclasses.replace(
        program, inequalities=tuple(inequalities), equalities=tuple(equalities), integers=integers
    )
