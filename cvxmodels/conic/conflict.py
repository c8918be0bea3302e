"""Why a problem is infeasible: an irreducible set of constraints that contradict each other.

1. For linear constraints, a vertex of the polyhedron of Farkas rays uses an irreducible set of rows
   (see `certificate.circuits`). The simplex method finds one.
2. Otherwise a deletion filter drops each member without which the rest stay infeasible (Chinneck,
   Feasibility and Infeasibility in Optimization, 2008). It begins with those that weigh least in
   the ray, and drops many at a time.

The solvers only propose. A set is accepted once the certificate has proved its ray, and a member is
necessary once the certificate has a feasible point of the others.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.circuits import is_circuit
from cvxmodels.conic.certificate.optimality import Prover
from cvxmodels.conic.data import hidden
from cvxmodels.conic.data.program import Witness
from cvxmodels.conic.data.subsystems import Members, Subsystem
from cvxmodels.conic.data.units import natural_units
from cvxmodels.conic.model import ConeProblem
from cvxmodels.core.certificate import Certificate
from cvxmodels.core.job import Job
from cvxmodels.core.solving import best_effort
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import single_blas_thread

# Of the ray's largest weight. The first set to try leaves out the members that weigh less, since an
# interior-point method gives about this much to those that no ray uses.
_NEGLIGIBLE = 1e-6
_BASIC_NOISE = 1e-12  # of a vertex's largest entry: less is a degenerate basic variable's rounding


class Conflict(dict[str, list[int]]):
    """Constraints that are proved to have no common point: flat indices by label.

    irreducible   whether they were also shown to be feasible without any one of them
    """

    def __init__(self, members: Members, chosen: Array, irreducible: bool) -> None:
        super().__init__(members.labelled(chosen))
        self.irreducible = irreducible
        self._scalars = {label for label in self if members.count(label) == 1}

    def sentence(self, limit: int = 40) -> str:
        """What a printed result says, with at most `limit` labels and `limit` indices of each."""
        shown = [
            k if k in self._scalars else f"{k} at [{_some(v, limit)}]" for k, v in self.items()
        ]
        listed = _some(shown, limit)
        if (count := sum(map(len, self.values()))) == 1:
            return f"This constraint cannot hold: {listed}."
        text = f"These {count:,} constraints cannot all hold: {listed}."
        if self.irreducible:
            return f"{text} Without any one of them, the others can."
        return f"{text} Fewer may suffice."


def _some(items: list[int] | list[str], limit: int) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more


class Explanation(NamedTuple):
    """Some members, by number, and the ray that proves their subsystem infeasible.

    The ray is None if they are all of the members, for which the solution has its own.
    """

    members: Array
    ray: Witness | None
    conflict: Conflict

    def stored(self) -> tuple[Array, ...]:
        """As an entry of a point."""
        if self.ray is None:
            return ()
        return self.members, self.ray.vector, *hidden.packed(self.ray).get(hidden.FACE, ())


def restored(members: Members, stored: tuple[Array, ...]) -> Explanation | None:
    """The explanation in a saved file, proved again with no solver. None if it does not hold."""
    if not len(stored):
        return Explanation(members.every, None, Conflict(members, members.every, False))
    chosen = np.intersect1d(stored[0], members.every).astype(int)
    if (ray := _proved(members.subsystem(chosen), hidden.unpacked(stored[1], stored[2:]))) is None:
        return None
    return Explanation(chosen, ray, Conflict(members, chosen, _is_circuit(members, chosen, ray)))


def _is_circuit(members: Members, chosen: Array, ray: Witness | None) -> bool:
    """The domain may share all its rows with another member, so it needs the deletion filter."""
    if ray is None or members.domain in chosen:
        return False
    return is_circuit(members.subsystem(chosen).form.program, ray)


def _proved(part: Subsystem, y: Witness) -> Witness | None:
    proof = Prover(part.form).verdict({}, hidden.offered(y))
    return None if proof is None else part.form.multipliers.witness(proof.dual)


def allowed_seconds(of_solve: float) -> float:
    """The default effort of a search. Printing a result starts one, so it must end soon."""
    return min(max(5.0, 10 * of_solve), 60.0)


def explain(prover: Prover, proof: Certificate, job: Job, seconds: float = math.inf) -> Explanation:
    """Narrow a proof of infeasibility. No solve begins after `seconds`, or once the job expires."""
    with single_blas_thread(), np.errstate(all="ignore"):
        search = _Search(prover, prover.form.multipliers.vector(proof.dual), job, seconds)
        if prover.program.cones.polyhedral:
            search.try_vertex()
        irreducible = _is_circuit(search.members, search.kept, search.ray) or search.filter()
    return Explanation(search.kept, search.ray, Conflict(search.members, search.kept, irreducible))


class _Search:
    """The members that are `kept` are always proved infeasible: by `ray`, or as the whole."""

    def __init__(self, prover: Prover, y: Array, job: Job, seconds: float) -> None:
        self.prover, self.job, self.seconds, self.y = prover, job, seconds, y
        self.members = Members(prover.form)
        self.kept = self.members.every
        self.ray: Witness | None = None

    def remaining(self) -> float:
        return max(0.0, min(self.job.remaining(), self.seconds - self.job.elapsed()))

    def try_keeping(self, chosen: Array, y: Array | None = None) -> str:
        """The status of these members alone. If it is "infeasible", they replace the kept ones."""
        part = self.members.subsystem(chosen)
        if not part.rows.any():
            return "optimal"
        if y is None or (ray := _proved(part, Witness(y[part.rows]))) is None:
            found = best_effort(ConeProblem(part.form), self.job.inner(0.5), progress=False)
            if found.status != "infeasible":
                return "optimal" if found.upper < math.inf else "bracketed"
            ray = part.form.multipliers.witness(found.certificate.dual)
        self.kept, self.ray, self.y = chosen, ray, np.zeros(len(part.rows))
        self.y[part.rows] = ray.vector
        return "infeasible"

    def try_vertex(self) -> None:
        """Minimize the ray's 1-norm in natural units, which favours one with few entries."""
        from scipy.optimize import linprog

        program = self.prover.program
        program = program.replace(c=0 * program.c, P=None)
        there = (units := natural_units(program)).of(program)
        both_signs = np.flatnonzero(program.cones.equalities)
        G = sp.hstack([sp.csr_array(there.A), sp.csr_array(there.b[:, None])], format="csr")
        G = sp.vstack([G, -G[both_signs]]).T
        h, limit = np.append(program.c, -1.0), {"time_limit": self.remaining()}
        found = linprog(np.ones(G.shape[1]), A_eq=G, b_eq=h, method="highs-ds", options=limit)
        if found.status == 0:
            vertex = found.x * (found.x > _BASIC_NOISE * found.x.max())
            y, negative = np.split(vertex, [len(there.b)])
            y[both_signs] -= negative
            self.try_keeping(np.flatnonzero(self.members.weights(y)), _whole(y * units.rows))

    def filter(self) -> bool:
        """Drop members until each of the rest is necessary. False if that was not shown of all."""
        necessary, undecided, count = np.zeros(0, int), np.zeros(0, int), 0
        while len(waiting := np.setdiff1d(self.kept, np.concatenate([necessary, undecided]))):
            if not self.remaining():
                return False
            weights = self.members.weights(self.y / self.prover.units.rows)
            if not count:
                count = max(1, int((weights[waiting] <= _NEGLIGIBLE * weights.max()).sum()))
            lightest = waiting[np.argsort(weights[waiting], kind="stable")[:count]]
            status = self.try_keeping(np.setdiff1d(self.kept, lightest))
            if status == "infeasible":
                # A member that was undecided among more constraints gets another chance.
                count, undecided = 2 * len(lightest), undecided[:0]
            elif len(lightest) > 1:
                count = len(lightest) // 2
            elif status == "optimal":
                necessary = np.append(necessary, lightest)
            else:
                undecided = np.append(undecided, lightest)
        return not len(undecided)


def _whole(y: Array) -> Array:
    """A ray in whole numbers, if dividing by its least entry nearly gives them, as in a network.

    Its many dependent equations then cancel in floating point, which is far quicker to prove.
    """
    ratios = y / abs(y[y != 0]).min()
    return np.rint(ratios) if np.allclose(ratios, np.rint(ratios), rtol=1e-9, atol=0) else y
