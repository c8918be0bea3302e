"""Best-first branch and bound (Land and Doig, Econometrica 28, 1960).

The variable to split is chosen by pseudocosts and their product (Achterberg, Koch and Martin,
Branching rules revisited, Oper. Res. Lett. 33, 2005). Points come from the relaxations whose
minimizers are integers, from dives, and for a linear program from HiGHS.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from cvxmodels.conic.certificate.optimality import ConeCertificate
from cvxmodels.conic.data.program import Witness
from cvxmodels.conic.model import ConeProblem
from cvxmodels.core.branching import Arrays, BestFirst, Bound, Evaluation, Node
from cvxmodels.core.certificate import Certificate, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.core.search import Search
from cvxmodels.core.solving import best_effort
from cvxmodels.nonconvex.certificate.interval import Incumbent, admissible, incumbent, interval
from cvxmodels.nonconvex.certificate.region import TREE, Box, Root
from cvxmodels.nonconvex.search.relaxations import Offer, Relaxations
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import memory_refusal

_WHOLE = 1e-6  # MIP solvers take an entry this near to an integer for that integer.
_DIVE_EVERY = 100  # steps, until HiGHS or a dive has found a point; then ten times as many
# Effort is counted in the simplex method's work on a small box. Without a time limit, a search gets
# this much of it. A bound from the cone prover costs about ten times as much, and the prover's
# own search for a witness about a hundred times.
_BUDGET, _NONZEROS_A_STEP = 30_000, 2000


class IntegerSearch(Search):
    def __init__(self, root: Root, job: Job) -> None:
        super().__init__(job, "branch-and-bound", _BUDGET)
        self.root, self.relaxations = root, Relaxations(root, job)
        self.best, self.least = Incumbent(), -root.box.bound({})
        self._exact = Incumbent()  # the best point that has no caveat
        self._strict = False  # whether `best` must be such a point
        self._tried: set[bytes] = set()
        self._refuted: set[bytes] = set()  # those that leave the other variables no feasible point

    def interval(self) -> tuple[float, float]:
        return self.root.prover.shown(
            float(min(self.least, self.best.value)), float(self.best.value)
        )

    def closed(self) -> bool:
        gap = relative_gap(*self.interval(), self.best.scale, self.best.rounding)
        return -self.least <= self.cutoff() or (not self.root.step and gap <= 0.9 * self.job.tol)

    def cutoff(self) -> Bound:
        """For the negated objective. A tenth of the tolerance is left for another machine."""
        value, best = self.best.value, self.best
        if self.root.step or value == math.inf:
            return -value
        value = float(value)
        if abs(value) <= best.rounding:
            return 0.9 * max(self.job.tol * best.scale, best.rounding) - max(value, 0.0)
        return 0.9 * self.job.tol * abs(value) / (1 + self.job.tol) - value

    def run(self, start: Array | None = None) -> Certificate:
        """If the best point is feasible only to its last digits, a strict tree seeks another."""
        root = self.root
        if start is not None:
            self.offer(start)
        if self.job.expired() or root.box.empty:
            return interval(root, self.best, self.least, {})
        with self.stage("branch-and-bound"):
            trees, near = [self._grown(root.box)], self.best
            if near.x and not admissible(root, near):
                self.best, self._strict = self._exact, True
                trees.append(self._grown(dataclasses.replace(root.box, strict=True)))
        if not (self._strict and near.x and self.best.x):
            return interval(root, near, self.least, TREE.pack(trees))
        better = {} if self.closed() else {"near": near.x.vector}
        return interval(root, self.best, self.least, TREE.pack(trees[:1]) | better)

    def _grown(self, box: Box) -> Node:
        tree, steps = _Tree(self, box), 0
        if self.job.time_limit:  # A dive may take longer than that, and rounding is quick.
            self.offer(next(self.relaxations.offers(box), Offer({})).x)
        size = 24.0 * sum(self.root.form.program.A.shape)  # a node's box, point and witness
        while True:
            self.least = self.least if box.strict else max(self.least, -tree.upper)
            if tree.finished or self.closed() or not self.spend(0):
                return tree.root
            if steps % _DIVE_EVERY == 0 and memory_refusal(2 * size * tree.nodes):
                return tree.root
            if steps % (_DIVE_EVERY * (10 if self.best.x else 1)) == 0:
                self._dive(tree.latest)
            if steps == _DIVE_EVERY and self.relaxations.simplex and not box.strict:
                self.offer(self.relaxations.integer_point())
            tree.step()
            if (steps := steps + 1) % 20 == 0:
                self.report()

    def charge(self, steps: float) -> None:
        self.budget -= steps * (1 + self.root.program.A.size / _NONZEROS_A_STEP)

    def offer(self, x: Array | None) -> None:
        """Fix the integer variables near x, and optimize over the others."""
        root = self.root
        if x is None or (key := self._key(x)) in self._tried:
            return
        self._tried.add(key)
        self.charge(10)
        point, y = Witness(x), np.zeros(0)
        if len(root.integers) < len(x):
            self.charge(50)
            job = self.job.inner(0.5, tol=self.job.tol / 10)
            proof = best_effort(ConeProblem(root.fixed(x).form), job, progress=False).certificate
            if proof.verdict == "infeasible":
                self._refuted.add(key)
            if not isinstance(proof, ConeCertificate):
                return
            point, y = proof.above.witness, proof.below.witness.vector
        found = incumbent(root, point, y, self._exact.value)
        if not found.caveat and found.value < self._exact.value:
            self._exact = found
        allowed = [self._exact] if self._strict else [self._exact, self.best, found]
        self.best = min(allowed, key=lambda each: each.value)

    def refutes(self, x: Array) -> bool:
        """Whether the integers nearest to x were offered, and proved infeasible."""
        return self._key(x) in self._refuted

    def _key(self, x: Array) -> bytes:
        return (np.rint(x[self.root.integers]) + 0.0).tobytes()

    def _dive(self, box: Box) -> None:
        """Round the entry that is nearest to an integer and solve again, until all are integers."""
        integers, others = self.root.integers, list[Box]()
        for _ in range(2 * len(integers) + 10):
            if not self.spend(0):
                return
            self.charge(1 if self.relaxations.simplex else 5)
            found = next(self.relaxations.offers(box), Offer({}))
            if found.x is None or -found.value <= self.cutoff():
                if not others:
                    return
                box = others.pop()
                continue
            off = abs(found.x - np.rint(found.x))[integers]
            if off.max() <= _WHOLE:
                self.offer(found.x)
                return
            j = integers[np.where(off > _WHOLE, off, 1).argmin()]
            parts, _ = box.split({"split": np.array([[j, math.floor(found.x[j])]])})
            parts = [part for part in parts[:: 1 if found.x[j] % 1 > 0.5 else -1] if not part.empty]
            if not parts:
                return
            box, others = parts[-1], parts[:-1]


class _Tree(BestFirst[Box, Offer]):
    def __init__(self, search: IntegerSearch, box: Box) -> None:
        self.search, self.latest = search, box
        # For each direction and column: the sum of the gains for a unit of change, and their count.
        self._gains, self._counts = np.zeros((2, 2, len(self.latest.lower)))
        super().__init__(self.latest, Offer({}))

    def cutoff(self) -> Bound:
        return self.search.cutoff()

    def evaluate(
        self, regions: Sequence[Box], branch: Arrays, state: Offer
    ) -> list[Evaluation[Offer]]:
        found = [self._evaluated(box) for box in regions]
        for side, child in enumerate(found if branch and state.x is not None else ()):
            assert state.x is not None
            j, k = branch["split"][0]
            change, gain = abs(state.x[j] - k - side), child.state.value - state.value
            if change > _WHOLE and math.isfinite(gain):
                self._gains[side, j] += max(gain, 0) / change
                self._counts[side, j] += 1
        return found

    def _evaluated(self, box: Box) -> Evaluation[Offer]:
        search, best = self.search, Evaluation[Offer](math.inf, {}, {}, Offer({}))
        if box.empty:
            return best._replace(bound=-math.inf)
        for tries, offer in enumerate(offers := search.relaxations.offers(box)):
            search.charge(10 ** (tries + (not search.relaxations.simplex)))
            if (bound := box.bound(offer.witness)) < best.bound or best.state.x is None:
                best = Evaluation(bound, offer.witness, {}, offer._replace(witness={}))
            # A proof that falls short of the solver's value by under a tenth of tol will do.
            wanted = offer.value - search.job.tol / 10 * abs(offer.value)
            if -bound >= wanted or bound <= self.cutoff() or search.job.expired():
                break
            if bound < math.inf and offer.x is not None and not self._is_whole(offer.x):
                break
        if (x := best.state.x) is None or best.bound <= self.cutoff():
            return best
        if self._is_whole(x):
            search.offer(x)
            if search.refutes(x):  # The solver's tolerance may hide that the whole box is empty.
                search.charge(100)
                for offer in offers:  # those that the loop above did not reach
                    if box.bound(offer.witness) == -math.inf:
                        return best._replace(bound=-math.inf, witness=offer.witness)
            if box.strict and best.bound > self.cutoff():
                search.charge(10)
                if box.contradicts(x):
                    return best._replace(bound=-math.inf, witness={"near": x})
        self.latest = box
        return best._replace(branch=self._branch(box, x))

    def _is_whole(self, x: Array) -> bool:
        return bool((abs(x - np.rint(x))[self.search.root.integers] <= _WHOLE).all())

    def _branch(self, box: Box, x: Array) -> Arrays:
        integers = self.search.root.integers
        free = integers[box.lower[integers] < box.upper[integers]]
        if not len(free) or not (abs(x[free]) < 2**50).all():
            return {}
        x = np.clip(x[free], box.lower[free], box.upper[free])
        k = np.minimum(np.floor(x), box.upper[free] - 1)
        mean = self._gains.sum() / max(self._counts.sum(), 1) or 1.0
        rates = np.where(self._counts > 0, self._gains / np.maximum(self._counts, 1), mean)[:, free]
        score = (np.maximum(rates, 1e-6 * mean) * [x - k, k + 1 - x]).prod(axis=0)
        j = score.argmax()
        return {"split": np.array([[free[j], k[j]]], np.int64)}
