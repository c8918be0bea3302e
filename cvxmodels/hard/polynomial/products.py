"""Changes to the inequalities that a relaxation is given.

Linear constraints alone leave the top moments free, so that the least order gives no bound. Their
products are redundant for the problem, but not for its relaxations. So are triangle inequalities.
`changed` is part of the file format: see `models.polynomial.layout`.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from cvxmodels.data.arrays import Array
from cvxmodels.data.polynomials.box import implied_box
from cvxmodels.data.polynomials.polynomial import AffineForms, Polynomial
from cvxmodels.data.polynomials.program import Program
from cvxmodels.errors import InvalidInput
from cvxmodels.models.polynomial.bases import homes
from cvxmodels.models.polynomial.sparsity import variable_cliques

Triple = tuple[int, ...]
NONE, BOUNDS, ALL = 0, 1, 2
_MAX_TERMS = 100_000  # in all the products


def changed(program: Program, dropped: Iterable[float], which: float, triangles: Any) -> Program:
    """Without the `dropped` inequalities, and with implied ones. Its minimum is no higher."""
    numbers = set(dropped)
    kept = tuple(g for k, g in enumerate(program.inequalities) if k not in numbers)
    result = with_products(dataclasses.replace(program, inequalities=kept), which)
    cuts = _triangles(program, np.reshape(triangles, (-1, 3))) if np.size(triangles) else ()
    return dataclasses.replace(result, inequalities=(*result.inequalities, *cuts))


def _triangles(program: Program, triples: Array) -> list[Polynomial]:
    """1 + ab + bc + ca ≥ 0, which holds for any a, b and c between -1 and 1.

    In a triple, ±1 stands for that number, and ±(1 + i) for variable i with its box as [-1, 1].
    """
    known = np.isin(abs(triples), range(1, program.n + 2)).all()
    if not known or not np.isfinite(box := implied_box(program)).all():
        raise InvalidInput("triangles must name variables that lie in a box.")
    ends = [(Fraction(low), Fraction(high)) for low, high in zip(*box, strict=True)]
    forms = AffineForms(
        [(0, (low + high) / (low - high)), (i, 2 / (high - low))] if low < high else [(0, 1)]
        for i, (low, high) in enumerate(ends, 1)
    )
    pairs = triples.astype(int)[:, [[0, 1], [1, 2], [2, 0]]]
    return [
        Polynomial.of([[0, 0], *(abs(p) - 1)], [1, *np.sign(p).prod(1).tolist()]).substituted(forms)
        for p in pairs
    ]


def next_triangles(moments: Array, old: Iterable[Triple], most: int) -> tuple[Triple, ...]:
    """The `old` triples that bind, and those that are missed most; none if none is missed.

    `moments` is the moment matrix of 1 and the variables, with their box as [-1, 1].
    """

    def slack(triples: Array) -> Array:
        (i, j, k), (a, b, c) = abs(triples.T) - 1, np.sign(triples.T)
        return 1 + a * b * moments[i, j] + b * c * moments[j, k] + c * a * moments[k, i]

    plain = np.array(list(itertools.combinations(range(1, len(moments) + 1), 3)))
    every = np.vstack([plain * (1, b, c) for b in (1, -1) for c in (1, -1)])
    misses = slack(every)
    new = every[np.argsort(misses, kind="stable")[: min(most, (misses < -1e-5).sum())]]
    kept = np.array(old, int).reshape(-1, 3)
    chosen = np.vstack([kept[slack(kept) < 1e-3], new]).tolist() if len(new) else []
    return tuple(dict.fromkeys(map(tuple, chosen)))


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
