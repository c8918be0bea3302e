"""The certificate of `Sparsest`.

Any solution of the `Statement` bounds the fewest nonzeros from above. From below, they are bounded
by an exhaustive search of the small supports, which is run again here, and by `Isolation`.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from cvxmodels.core.certificate import Caveat, Certificate
from cvxmodels.numerics.arrays import Array
from cvxmodels.sensing.certificate import dual_points, last_digits, products, repair
from cvxmodels.sensing.certificate.effort import has_quick_gram
from cvxmodels.sensing.certificate.feasibility import INCONSISTENT
from cvxmodels.sensing.certificate.isolation import Isolation
from cvxmodels.sensing.certificate.rounded_fit import refined
from cvxmodels.sensing.certificate.sparsity import Statement
from cvxmodels.sensing.certificate.supports import SupportSearch
from cvxmodels.sensing.data.system import System

MOST_SUPPORTS = 10**13  # of one size: hours of work


def is_searchable(statement: Statement) -> bool:
    return has_quick_gram(statement.system, 5000) and statement.excludes_zero


def cost(search: SupportSearch) -> int:
    """The supports of the next size."""
    return math.comb(search.A.shape[1], search.size + 1)


def certificate(statement: Statement, given: Array | None, searched: float) -> Certificate:
    """The bounds from any point, and from a claim that the sizes up to `searched` are ruled out."""
    system = statement.system
    x = system.zeros() if given is None or not statement.excludes_zero else given
    if (found := witness(statement, x)) is None:
        if (move := last_digits.move(statement.given, x)) is not None and is_infeasible(statement):
            return _moved(statement.given, x, searched, move.max())
        # This repair spreads over every entry, so a wrong x fails even with the right support.
        found = witness(statement, repair.feasible(system, x, False, math.inf)[0])
    size = min(searched, system.m if found is None else np.count_nonzero(found) - 1)
    search = replay(statement, int(size)) if size >= 1 and is_searchable(statement) else None
    return interval(statement, found, search, Isolation(statement).bound(found))


def replay(statement: Statement, size: int) -> SupportSearch:
    """A new search, run until it has ruled out every support up to `size` or has failed to."""
    search = SupportSearch(statement, lambda steps: None)
    while search.size < search.lower <= size and cost(search) <= MOST_SUPPORTS:
        search.advance()
    return search


def interval(
    statement: Statement, x: Array | None, search: SupportSearch | None, isolated: int
) -> Certificate:
    """The certificate of a proved solution x, a search, and the bound from isolation."""
    searched = search.lower - 1 if search else 0
    lower, caveats = isolated, products.caveats(statement.given)
    if search and search.lower > isolated:
        lower, caveats = search.lower, caveats + search.caveats
    upper, primal = (math.inf, {}) if x is None else (int(np.count_nonzero(x)), {"x": x})
    dual = {"searched": float(searched)}
    return Certificate(lower, upper, primal, dual, caveats=caveats, on_lattice=True)


def witness(statement: Statement, x: Array) -> Array | None:
    """x or its refinement, if that proves that there is a solution on its support."""
    found = refined(statement, x)
    return x if found is None and statement.is_witness(x) else found


def is_infeasible(statement: Statement) -> bool:
    """Whether it is proved that no x meets even the statement's second condition."""
    return dual_points.Infeasibility(statement.relaxed()).ray() is not None


def _moved(system: System, x: Array, searched: float, move: float) -> Certificate:
    """The certificate for the measurements Ax, where the user's are inconsistent but very close."""
    statement = Statement(System(system.A, system.forward(x), system.sigma))
    if (found := witness(statement, x)) is None:
        return interval(Statement(system), None, None, 0)
    reason = f"{INCONSISTENT}. They hold for a b within {move:.1e} of yours"
    proof = certificate(statement, found, searched)
    return dataclasses.replace(proof, caveats=(*products.caveats(system), Caveat("both", reason)))
