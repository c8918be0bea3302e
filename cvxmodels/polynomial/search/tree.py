"""Spatial branch and bound: which boxes to tighten, where to split, and where to look for points.

Nothing here can make a bound false, since `Box` proves each one.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.core.branching import Arrays, BestFirst, Bound, Evaluation
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import round_up
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.interval import judge, lattice
from cvxmodels.polynomial.certificate.lifting import CLIQUES, Lifting, with_columns
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.region import Box
from cvxmodels.polynomial.search.incumbent import LocalSearch
from cvxmodels.polynomial.search.linear import Answer, LinearRelaxation, Start
from cvxmodels.polynomial.search.settings import Descents
from cvxmodels.polynomial.search.shor import shor

_NODE_WORK = 1e8  # `Work` for propagating a box and proving its bound
_CUT_ROUNDS, _MOST_CUT_ROUNDS = 4, 25  # the second while a relaxation has no bound
_TIGHTENING_WORK = 5e9  # for optimizing the ends of the variables at one node
_SHRINKAGE = 0.8  # Tightening is repeated if it leaves this share of the mean width, or less.
_PAUSE = 4  # splits before it is tried again otherwise
_NARROW = 1e-10  # the relative width below which an interval is not split
_FEASIBLE = 1e-7  # the relative violation of a point that is worth restoring
_PATIENCE = 300  # nodes within which a finite bound must appear


class State(NamedTuple):
    """wait    the splits that remain until the next tightening
    widths  those of the variables before a tightening, if the branch is one
    """

    start: Start = Start()
    wait: int = 0
    widths: Array | None = None


class SpatialTree(BestFirst[Box, State]):
    """With `moments`, a box is bounded by Shor's relaxation and tightened only by its multipliers.

    cliques   the entry of the dual point that names the columns beyond the problem's own
    """

    def __init__(self, local: LocalSearch, variation: Variation, moments: bool) -> None:
        self.variation = variation
        program, self.local, self.moments = local.program, local, moments
        sets = [tuple(range(1, program.n + 1))] if moments else _missing_products(program)
        self.cliques = {CLIQUES: np.array(sets)} if sets else {}
        self.lifting = Lifting(with_columns(program, self.cliques))
        root = Box.around(self.lifting)
        self.linear = LinearRelaxation(root, local.job)
        self.table = mono.from_tuples(self.lifting.monomials)
        self.variables = np.arange(1, self.lifting.t)
        self.nonlinear = np.isin(self.variables, self.table[self.lifting.t + 1 :])
        self.ranges = np.full(len(self.variables), np.inf)  # the first finite width of each
        self.ceiling = math.inf  # in the column t
        self.points: list[Array] = []  # solutions of relaxations, as starts for local search
        # SQP runs at the nodes 0, 1, 3, 7, ... Slower descents from several points begin later.
        self.next_sqp, self.next_descent, self.failures = 0, 40 if local.has_sqp else 5, 0
        self._judged: object = None  # the best point from which `ceiling` was last set
        super().__init__(root, State())

    @property
    def work(self) -> float:
        return self.linear.work + _NODE_WORK * self.nodes

    def cutoff(self) -> Bound:
        best, lifting = self.local.best, self.lifting
        if best is not self._judged and best and best.proved:
            ceiling = round_up((self._target() - lifting.offset) / lifting.unit)
            self.ceiling, self._judged = min(self.ceiling, ceiling), best
        return -lifting.objective(self.ceiling)

    def _target(self) -> Fraction:
        """A lower bound that would make the best point optimal, with some of `tol` to spare."""
        program, first, best = self.local.program, self.local.initial, self.local.best
        assert best is not None
        tol = Fraction(self.local.job.tol)
        target = best.upper - tol * abs(best.upper) * 9 / 10
        if 0 <= best.upper < tol * first.unit:
            scale = self.variation.by_coefficients(best.x)
            if math.isfinite(scale) and best.upper < (width := tol * Fraction(scale) / 4):
                target = -width
        if values := lattice(program):
            origin, spacing = values
            # Any bound above the next lower value is rounded up to the best one.
            above = origin + spacing * ((best.upper - origin) // spacing - Fraction(15, 16))
            must_meet = judge(program, self.variation, -math.inf, best).proof.on_lattice
            return above if must_meet else min(above, target)
        return target

    @property
    def finished(self) -> bool:
        """Also where more nodes would not raise the bound."""
        hopeless = self.upper == math.inf and self.nodes > _PATIENCE
        return super().finished or hopeless or -self._open[0][0] < self._settled

    def step(self) -> None:
        if self.nodes >= self.next_descent and self.points:
            self.next_descent = self.nodes + min(3 * self.nodes + 10, 400)
            starts, self.points = np.array(self.points[-self.local.evaluator.affordable(8) :]), []
            self.local.descend(self.local.frame.inward(starts), *Descents.node)
        if not self.finished:
            super().step()

    def evaluate(
        self, regions: Sequence[Box], branch: Arrays, state: State
    ) -> Sequence[Evaluation[State]]:
        return [self._evaluated(box, state) for box in regions]

    def _evaluated(self, box: Box, state: State) -> Evaluation[State]:
        linear, t = self.linear, self.lifting.t
        low, high = box.ends[:, self.variables]
        if not box.empty and (low == high).all():
            self._offer(low)
        if (bound := box.own_bound()) <= self.cutoff():
            return Evaluation(bound, {}, {}, state)
        self.ranges = np.where(np.isinf(self.ranges), high - low, self.ranges)
        answer, narrowed, witness = self._solved(box, state.start), box, {}
        if answer:
            products, forms = linear.witness([answer.y])
            narrowed = box.tightened(products, forms)
            bound, witness = narrowed.own_bound(), {"products": products, "forms": forms}
        w = answer.w if answer else None
        if w is not None and bound > self.cutoff() and not linear.is_remote(w):
            self.points.append(w[self.variables])
            self._offer(w[self.variables])
            if bound > self.cutoff() and self.nodes >= self.next_sqp:
                self.next_sqp = 2 * self.nodes + 1
                self.local.sqp(w[self.variables])
        if bound <= self.cutoff():
            return Evaluation(bound, witness, {}, state)

        branch = {"ceiling": np.array([self.ceiling])} if self.ceiling < box.ends[1, t] else {}
        wait = state.wait
        if state.widths is not None:
            shares = np.nan_to_num((high - low) / state.widths, nan=1.0)[self._loose(state.widths)]
            wait = 0 if len(shares) and shares.mean() <= _SHRINKAGE else _PAUSE
        multipliers, start = [answer.y] if answer else [], Start(w=state.start.w)
        if answer and w is not None and not self.moments:
            start = linear.start(answer)
        if wait <= 0 and not self.moments and self._loose(high - low).any():
            linear.load(box, start)
            multipliers = self._extremes(box, w)
            state = State(start, 0, high - low)
        elif division := self._division(narrowed, answer):
            branch |= division
            state = State(start, wait - 1)
        else:
            return Evaluation(bound, witness, {}, state)
        if multipliers:
            branch["tightening"], branch["tightening_forms"] = (
                linear.witness(multipliers) if state.widths is not None else (products, forms)
            )
        return Evaluation(bound, witness, branch, state)

    def _solved(self, box: Box, start: Start) -> Answer | None:
        """The relaxation, with rounds of cuts while these close a good share of the gap."""
        linear, t, before = self.linear, self.lifting.t, -math.inf
        if self.moments and (answer := shor(linear, box, self.ceiling)):
            return answer
        linear.load(box, start)
        answer = linear.minimize(t)
        for done in range(_MOST_CUT_ROUNDS):
            if answer is None or (w := answer.w) is None or w[t] > self.ceiling:
                break
            slow = w[t] - before < 0.1 * min(self.ceiling - w[t], abs(w[t]))
            enough = (slow or done >= _CUT_ROUNDS) and not linear.is_remote(w)
            if enough or not (cuts := linear.violated(w)):
                break
            linear.add(cuts)
            answer, before = linear.minimize(t), w[t]
        return answer

    def _loose(self, widths: Array) -> Array:
        """The variables whose intervals a relaxation depends on."""
        return (self.nonlinear | np.isinf(widths)) & (widths > _NARROW * self.ranges.clip(0, 1))

    def _extremes(self, box: Box, w: Array | None) -> list[Array]:
        """Multipliers from minimizing and maximizing each variable below the ceiling.

        An end that some solution has reached cannot move, and is skipped.
        """
        linear, widths = self.linear, box.ends[1] - box.ends[0]
        answer = linear.minimize(self.lifting.t)
        linear.limit_objective(self.ceiling)
        loose = self.variables[self._loose(widths[self.variables])]
        shares = np.nan_to_num(widths[loose] / self.ranges[loose - 1], nan=np.inf)
        reached, found = np.zeros(box.ends.shape, bool), [answer.y] if answer else []
        most = linear.work + _TIGHTENING_WORK
        for k, side in itertools.product(loose[np.argsort(-shares, kind="stable")], (0, 1)):
            if linear.work > most or self.local.job.expired():
                break
            if w is not None:
                reached |= abs(box.ends - w) <= 1e-3 * linear.scale
            if not reached[side, k] and (answer := linear.minimize(k, 1 - 2 * side)):
                found.append(answer.y)
                if (w := answer.w) is None:
                    break
        return found

    def _division(self, box: Box, answer: Answer | None) -> Arrays:
        """A product that should be 0, else an integer that is not whole, else the variable whose
        products are most in error, weighted by the multipliers and by its width."""
        lifting, (low, high) = self.lifting, box.ends[:, self.variables]
        whole, (k, a, b) = lifting.whole[self.variables], lifting.factors.T
        size = np.maximum(np.maximum(abs(low), abs(high)), self.ranges.clip(0, 1))
        wide = (high - low > _NARROW * np.nan_to_num(size, posinf=0)) | (whole & (high > low))
        shares = np.nan_to_num((high - low) / np.minimum(self.ranges, 1e3 * size), nan=2.0) * wide
        if (
            np.isinf(box.ends[0, lifting.t])
            and (both := self.nonlinear & (low < 0) & (high > 0)).any()
        ):
            # A proof needs one finite end for each product, and so the signs of its factors.
            return {"split": np.array([[both.argmax() + 1, 0.5 * whole[both.argmax()]]])}
        is_zero = (box.ends[0] == 0) & (box.ends[1] == 0)
        complementary = is_zero[k] & ~is_zero[a] & ~is_zero[b]
        x = np.nan_to_num(np.clip(low / 2 + high / 2, low, high), posinf=0, neginf=0)
        scores = shares * (self.nonlinear | whole)
        if answer and (w := answer.w) is not None:
            x, scale = np.clip(w[self.variables], low, high), self.linear.scale
            errors = np.nan_to_num(abs(w - mono.values(self.table, w[1 : lifting.t + 1])))
            misses = complementary * np.nan_to_num(abs(w[a] * w[b]) / (scale[a] * scale[b]))
            if misses.max(initial=0) > 1e-12:
                return {"zero": k[[misses.argmax()]].astype(float)}
            weights = self.linear.sensitivities(answer.y) * errors
            relative = np.nan_to_num(errors / scale, posinf=0).clip(0, 1)
            weights = weights / (weights.max() or 1) + 1e-2 * relative
            sums = np.bincount(self.table.ravel(), np.repeat(weights, self.table.shape[1]))
            scores = scores * (sums[self.variables] + 1e-9)
            if (fractions := whole * wide * abs(x - np.rint(x))).max() > 1e-6:
                scores = (fractions > 1e-6) * (fractions + scores / (scores.max() or 1))
            if np.isinf(box.ends[0, lifting.t]) and (endless := np.isinf(high - low)).any():
                scores = endless * (1.0 + np.isinf(low) + np.isinf(high) + scores.clip(0, 0.5))
        elif complementary.any():
            return {"zero": k[[complementary.argmax()]].astype(float)}
        if not scores[i := int(scores.argmax())] > 0:
            return {}
        value = _split_point(low[i], high[i], x[i], whole[i])
        return {"split": np.array([[i + 1, value]])} if low[i] < value < high[i] else {}

    def _offer(self, x: Array) -> None:
        """Restore a point that is nearly feasible once it is rounded, and below the ceiling."""
        lifting, local = self.lifting, self.local
        owners, columns, coefficients = lifting.forms
        x = np.where(lifting.whole[self.variables], np.rint(x), x)
        terms = coefficients.mid * mono.values(self.table, np.append(x, 0))[columns]
        values, sizes = np.bincount(owners, terms), np.bincount(owners, abs(terms))
        holds = values >= -_FEASIBLE * (1 + sizes)
        # The last form is f - t, and the one that ends the equations is t - f.
        holds[[-1, -1 - self.linear.equations]] = True
        exact = lifting.whole[self.variables].all()
        worth = exact or self.failures <= 3 + self.nodes // 50
        if worth and holds.all() and values[-1] - 1e-14 * sizes[-1] < self.ceiling:
            before = local.best
            local.take(x)
            self.failures += local.best is before


def _split_point(low: float, high: float, x: float, whole: bool) -> float:
    """Near the relaxation's solution x, but well inside the interval, and between two integers."""
    x = min(max(x, low), high)
    if abs(x) >= 1e100:
        return math.nan
    if whole and abs(x - round(x)) > 1e-6:
        return math.floor(x) + 0.5
    reach = 10 * max(1, abs(x))  # An end that is further off, or infinite, is brought this near.
    near, far = max(low, x - reach), min(high, x + reach)
    if math.isfinite(low) or math.isfinite(high):
        x = min(max(x, near + (far - near) / 4), far - (far - near) / 4)
    return min(math.floor(x), high - 1) + 0.5 if whole else x


def _missing_products(program: PolyProgram) -> list[tuple[int, ...]]:
    """Pairs of variables whose product is all that keeps a linear equality from multiplying one.

    Such multiples hold flows together in pooling problems (Liberti and Pantelides, An exact
    reformulation algorithm for large nonconvex NLPs involving bilinear terms, 2006).
    """
    partners: dict[int, set[int]] = {}
    for p in (p for p in program.polynomials if p.degree == 2):
        for i, j in p.monomials[p.monomials[:, 0] > 0].tolist():
            partners.setdefault(i, set()).add(j)
            partners.setdefault(j, set()).add(i)
    sums = [set(h.variables) for h in program.equalities if h.degree == 1 and len(h.variables) > 2]
    lacks = ((i, held - partners[i]) for held in sums for i in partners)
    return sorted({(i, *missing) for i, missing in lacks if len(missing) == 1})
