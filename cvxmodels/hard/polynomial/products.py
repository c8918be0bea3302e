"""Changes to the inequalities that a relaxation is given.

Linear constraints alone leave the top moments free, so that the least order gives no bound. Their
products are redundant for the problem, but not for its relaxations.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable

from cvxmodels.data.polynomials.polynomial import Polynomial
from cvxmodels.data.polynomials.program import Program
from cvxmodels.models.polynomial.bases import homes
from cvxmodels.models.polynomial.sparsity import variable_cliques

NONE, BOUNDS, ALL = 0, 1, 2
_MAX_TERMS = 100_000  # in all the products


def without(program: Program, dropped: Iterable[float]) -> Program:
    """Leaving out inequalities can only lower the minimum, so a bound stays valid."""
    numbers = set(dropped)
    kept = tuple(g for k, g in enumerate(program.inequalities) if k not in numbers)
    return dataclasses.replace(program, inequalities=kept) if numbers else program


def with_products(program: Program, which: float) -> Program:
    """BOUNDS turns l ≤ x ≤ u into (x - l)(u - x) ≥ 0. ALL adds every product within a clique.

    With nothing to change, the result is `program` itself.
    """
    linear = [g for g in program.inequalities if g.degree == 1]
    if which == ALL:
        return _all_pairs(program, linear)
    sides: dict[int, dict[bool, Polynomial]] = {}
    for g in linear:
        if which == BOUNDS and len(g.variables) == 1:
            sides.setdefault(g.variables[0], {})[g.numerators[-1] > 0] = g
    pairs = [(ends[True], ends[False]) for ends in sides.values() if len(ends) == 2]
    used = set(itertools.chain(*pairs))
    kept = (*(g for g in program.inequalities if g not in used), *(a * b for a, b in pairs))
    return dataclasses.replace(program, inequalities=kept) if pairs else program


def _all_pairs(program: Program, linear: list[Polynomial]) -> Program:
    members: dict[int, list[int]] = {}
    for k, groups in enumerate(homes(linear, variable_cliques(program))):
        for group in groups:
            members.setdefault(group, []).append(k)
    if sum(sum(len(linear[k]) for k in held) ** 2 for held in members.values()) > 2 * _MAX_TERMS:
        return program
    pairs = sorted({pair for held in members.values() for pair in itertools.combinations(held, 2)})
    inequalities = (*program.inequalities, *(linear[a] * linear[b] for a, b in pairs))
    return dataclasses.replace(program, inequalities=inequalities) if pairs else program
