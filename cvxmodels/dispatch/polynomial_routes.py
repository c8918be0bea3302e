"""The engines for Lasserre's relaxations: interior points for small blocks, SCS for large ones."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.core.certificate import Candidate, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Matrix
from cvxmodels.data.polynomials.sdp import Iterate, Sdp
from cvxmodels.dispatch.route import Route
from cvxmodels.machine import single_blas_thread
from cvxmodels.models.polynomial import checks
from cvxmodels.models.polynomial.relaxation import LasserreRelaxation

INTERIOR, SPLITTING = "moment-ipm", "moment-scs"

_STEPS = 22  # of a usual interior-point solve


@dataclasses.dataclass
class BudgetedJob(Job):
    """A job that may spend only so much `Work`."""

    budget: float = math.inf
    spent: float = 0.0


def _charge(job: Job, cost: float) -> bool:
    """Count work against the job, and say whether it must stop."""
    if isinstance(job, BudgetedJob):
        job.spent += cost
    return job.expired() or (isinstance(job, BudgetedJob) and job.spent > job.budget)


class Work(NamedTuple):
    """Estimates from sizes alone, in units of about a second, so that choices are reproducible."""

    interior: float  # a whole solve
    splitting: float  # one step
    memory: float  # bytes for the interior-point method

    @property
    def least(self) -> float:
        return min(self.interior, 500 * self.splitting)


def work(sdp: Sdp) -> Work:
    s, k = sdp.sizes.astype(float), np.diff(sdp.touched.indptr).astype(float)
    owners = np.repeat(sdp.groups, k.astype(int))
    held = np.unique(owners * len(sdp.c) + sdp.touched.indices) // len(sdp.c)
    fronts = np.bincount(np.append(held, sdp.row_groups)).astype(float)
    step = 4e-9 * (k @ s**2 + k @ k) + 4e-11 * k @ s**3 + 1.5e-11 * (fronts**3).sum()
    step += 1e-8 * (fronts**2).sum() + 4e-4 * len(sdp.batches) + 1e-5 * len(s)
    splitting = 1.3e-10 * (s**3).sum() + 7e-8 * (s**2).sum() + 1e-8 * sdp.A.nnz + 2e-6 * len(s)
    return Work(_STEPS * step, splitting, 24 * (k * s**2).max() + 24 * fronts @ fronts + 8 * k @ k)


def routes(model: LasserreRelaxation) -> Iterator[Route]:
    sdp = model.layout.sdp
    cost = work(sdp)
    slow = "it would take hours" if cost.interior > 3600 else None
    interior = Route(INTERIOR, "primal", _interior, cost.memory, on_request=slow)
    splitting = Route(SPLITTING, "primal", _splitting, 400.0 * sdp.A.nnz)
    # SCS needs a few hundred steps on one block of low degree, and otherwise far more.
    easy = model.order + model.denominator <= 2 or model.layout.program.signs[1:].all()
    steps = 10_000 if sdp.groups.max() or model.sparsity == "term" else 400 if easy else 4000
    first = cost.interior < max(0.2, steps * cost.splitting)
    yield from (interior, splitting) if first else (splitting, interior)


def _gap(model: LasserreRelaxation, now: Iterate, size: float) -> float:
    ends = (model.offset + model.unit * value for value in (now.dual, now.primal))
    return relative_gap(*ends, model.unit * size)


def _candidate(model: LasserreRelaxation, now: Iterate, faces: Any = None) -> Candidate:
    return Candidate({"moments": now.y}, checks.point(model, now.x, now.p, faces))


def _proved(job: Job) -> float:
    return job.latest.derived["bound"] if job.latest else -math.inf


def _interior(model: LasserreRelaxation, job: Job) -> Iterator[Candidate]:
    if model.layout.obstruction >= 0:
        yield Candidate({}, {}, ray=True)
        return
    from cvxmodels.engines.moments.faces import restricted, widest_margin

    sdp = model.layout.sdp
    step = work(sdp).interior / _STEPS
    if step > job.remaining() + 0.5:
        return  # not even one step would end in time
    with single_blas_thread():
        last, proved = yield from _follow(model, job, sdp, step)
        if sdp.E.shape[0] and (last is None or last.primal_error > 1e-6):
            yield _contradiction(model)
        if last is None or not abs(last.dual) < 1e8 or sdp.A.nnz > 100_000 or _charge(job, 0):
            return
        if proved >= model.offset + model.unit * (last.dual - 1e-7 * max(1, abs(last.dual))):
            return
        # Nothing near the optimum could be proved: the Gram matrices may have no interior.
        level = last.dual - max(1.0, abs(last.dual))
        lowered = dataclasses.replace(sdp, c=sdp.c - level * sdp.d)
        margin = widest_margin(lowered, lambda: _charge(job, step))
        if margin.t > 0 and any(W.shape[0] > W.shape[1] for W in margin.faces):
            inner, lift = restricted(sdp, margin.faces)
            yield from _follow(model, job, inner, step, _Face(margin.faces, lift, last))


def _contradiction(model: LasserreRelaxation) -> Candidate:
    """Multiples of the equalities that add up to -1, if there are any."""
    from scipy.sparse.linalg import lsqr

    sdp = model.layout.sdp
    p = lsqr(sdp.E.T, -sdp.d, atol=1e-14, btol=1e-14, iter_lim=1000)[0]
    faces = [np.eye(s, int(one)) for s, one in zip(sdp.sizes, model.layout.holds_one, strict=True)]
    return Candidate({}, checks.point(model, 0 * sdp.identity, p, faces), ray=True)


class _Face(NamedTuple):
    """Moments on a face need not be feasible for the whole problem, so `whole` supplies them."""

    faces: Any
    lift: Matrix
    whole: Iterate


def _follow(
    model: LasserreRelaxation, job: Job, sdp: Sdp, step: float, face: _Face | None = None
) -> Any:
    """Offer the iterates that may certify. Return the most accurate one, and the best bound."""
    from cvxmodels.engines.moments.interior import interior_point

    def offer(now: Iterate) -> Candidate:
        if face is None:
            return _candidate(model, now)
        return _candidate(model, now._replace(x=face.lift @ now.x, y=face.whole.y), face.faces)

    size = checks.typical_size(model.layout.program.objective)
    cheap, roomy = sdp.A.nnz < 20_000, None
    goal = max(job.tol / 1000, min(job.tol / 2, 1e-11)) if cheap else job.tol / 2
    seen: list[Iterate] = []
    offered, proved, ray_at = set(), -math.inf, 1e4
    for now in interior_point(sdp):
        seen.append(now)
        _charge(job, step)
        if now.dual > ray_at * (1 + abs(now.dual_error)) and face is None:
            ray_at = 30 * now.dual
            yield offer(now)._replace(primal={}, ray=True)
        near = max(now.primal_error, now.dual_error) < 1e-7
        gap = _gap(model, now, size) if near else math.inf
        k = len(seen) - 1
        if cheap and gap < job.tol / 2:
            # A few more steps buy digits, for as long as there is slack for an exact identity.
            if _least_eigenvalue(sdp, now) > 100 * now.dual_error:
                roomy = k
            else:
                k, gap = k if roomy is None or roomy in offered else roomy, 0.0
        if job.expired() or gap < goal:
            offered.add(k)
            yield offer(seen[k])
            proved = max(proved, _proved(job))
            if len(offered) >= 4:
                break
    if not seen:
        return None, proved
    errors = [max(abs(i.primal - i.dual), i.primal_error, i.dual_error) for i in seen]
    best = int(np.argmin(errors))
    # Late iterates lose their equations to rounding, while earlier ones are further inside.
    for k in (best - back for back in (0, 1, 2, 4, 7, 11)):
        if k >= 0 and k not in offered and model.offset + model.unit * seen[k].dual > proved:
            yield offer(seen[k]._replace(y=seen[best].y))
            proved = max(proved, _proved(job))
    return seen[best], proved


def _least_eigenvalue(sdp: Sdp, now: Iterate) -> float:
    return min(np.linalg.eigvalsh(now.x[entries]).min() for _, entries in sdp.batches)


def _splitting(model: LasserreRelaxation, job: Job) -> Iterator[Candidate]:
    layout, sdp = model.layout, model.layout.sdp
    if layout.obstruction >= 0:
        yield Candidate({}, {}, ray=True)
        return
    from cvxmodels.engines.moments.splitting import Splitting

    cost, size = work(sdp), checks.typical_size(layout.program.objective)
    # Where interior points are affordable, SCS gets no more work than they would take.
    budget = getattr(job, "budget", math.inf if job.solver else cost.interior)
    most = int(min(max(budget / cost.splitting, 300), 20_000))
    method, floor = Splitting(sdp), 0 * sdp.identity
    accuracy = max(1e-4, job.tol)
    with single_blas_thread():
        for stage in range(5):
            now = method.run(accuracy, most - method.steps, job.remaining(), floor)
            if isinstance(job, BudgetedJob):
                job.spent = method.steps * cost.splitting
            if "infeasible" in method.status:
                yield _candidate(model, now)._replace(primal={}, ray=True)
            if not (np.isfinite(now.y).all() and np.isfinite(now.x).all()):
                return
            if stage or job.time_limit is not None or method.steps >= most:
                yield _candidate(model, now)
            if method.steps >= most or accuracy < 1e-12:
                return
            # Gram matrices held above ε·I can absorb a residual below ε, for ε·trace(M) of bound.
            value = abs(model.offset / model.unit + now.primal)
            allowed = job.tol * (value if value > 1e3 * accuracy else max(value, 1e-2 * size))
            level = 0.4 * allowed / max(sdp.identity @ (sdp.A @ now.y), 1.0)
            floor = level * sdp.identity
            accuracy = max(min(accuracy / 10, level / 10), 1e-13)
