"""Engine routes for the relaxations of MAX-CUT."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from cvxmodels.core.certificate import Candidate, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.data import triangles as inequalities
from cvxmodels.data.arrays import Array
from cvxmodels.dispatch.route import Route
from cvxmodels.engines.maxcut.cutting_planes import CuttingPlanes
from cvxmodels.engines.maxcut.interior import interior_point
from cvxmodels.machine import single_blas_thread
from cvxmodels.models.maxcut.goemans_williamson import GoemansWilliamson
from cvxmodels.models.maxcut.triangle_relaxation import TriangleRelaxation

UNCOMPILED_NODES = 120  # up to here, NumPy is done before Numba has loaded
_INTERIOR_NODES = 2000


def routes(model: GoemansWilliamson) -> Iterable[Route]:
    n, m = model.graph.n, model.graph.m
    if isinstance(model, TriangleRelaxation):
        return [Route("cutting-planes", "primal", _cutting_planes, 400.0 * n * n)]
    slow = f"a step on more than {_INTERIOR_NODES:,} nodes is slow" if n > _INTERIOR_NODES else None
    interior = Route("interior", "primal", _interior, 120.0 * n * n, on_request=slow)
    low_rank = Route("low-rank", "primal", _low_rank, 1200.0 * n + 200.0 * m)
    return [interior, low_rank] if n <= UNCOMPILED_NODES else [low_rank, interior]


def _interior(model: GoemansWilliamson, job: Job) -> Iterator[Candidate]:
    graph, unit = model.graph, model.graph.unit
    if not graph.scale:
        yield Candidate({}, {})
        return
    for V, u, gap in interior_point(model.cost.toarray()):
        upper = u.sum() * unit
        lower = max(0.0, upper - gap * unit)
        job.report(lower, upper)
        if job.expired():
            break
        if relative_gap(lower, upper, graph.scale) <= job.tol / 2:
            yield Candidate({"V": V}, {"u": u * unit})
    yield Candidate({"V": V}, {"u": u * unit})


def _low_rank(model: GoemansWilliamson, job: Job) -> Iterator[Candidate]:
    graph, unit = model.graph, model.graph.unit
    if not graph.scale or job.expired():
        yield Candidate({}, {"u": model.dominant.u})
        return
    from cvxmodels.engines.maxcut.low_rank import LowRank

    engine = LowRank(model.cost, job.tol, job.seed, _start(job, graph.n))
    proof_seconds = model.proof_seconds
    # Under a time limit, the sweeps pause early enough for one proof.
    reserve = 2 * proof_seconds if job.remaining() > 2.5 * proof_seconds else 0.0
    most_sweeps = 10_000 if graph.n <= 600 else 100_000
    caution, rank_checked_at, probe = 0.7, 30, min(300, int(5 / max(job.tol, 2e-3) ** 0.5))
    while True:
        engine.advance(lambda: job.remaining() <= reserve)  # noqa: B023
        V, u, deficit, crowded = engine.estimate()
        value = u.sum()
        allowed = 0.9 * job.tol * (value if value > 0 else graph.scale / unit) / graph.n
        job.report(value * unit, (value + graph.n * deficit) * unit)
        in_time = job.remaining() > proof_seconds / 2 or proof_seconds < 0.02
        if job.remaining() <= reserve or engine.sweeps > most_sweeps:
            if in_time:
                shift = 2 * max(deficit, engine.outside_deficit(u, 60), allowed / 2)
                yield Candidate({"V": V}, {"u": (u + shift) * unit})
            elif job.latest is None:
                yield Candidate({"V": V}, {"u": model.dominant.u})
            if job.expired() or engine.sweeps > most_sweeps:
                return
            reserve = 0.0
            continue
        ready = deficit <= caution * allowed
        if crowded and (ready or engine.sweeps >= 2 * rank_checked_at):
            rank_checked_at = engine.sweeps
            outside = engine.outside_deficit(u, probe)
            if outside > max(3 * deficit, allowed):
                engine.grow()
            ready = ready and outside <= caution * allowed
        if ready and in_time:
            yield Candidate({"V": V}, {"u": (u + allowed) * unit})
            caution /= 2
            if caution < 1e-3:
                return
            if crowded:
                engine.grow()


def _start(job: Job, n: int) -> Array | None:
    V = job.start.certificate.primal.get("V") if job.start else None
    return V if isinstance(V, np.ndarray) and V.ndim == 2 and len(V) == n else None


def _cutting_planes(model: TriangleRelaxation, job: Job) -> Iterator[Candidate]:
    graph, unit, n = model.graph, model.graph.unit, model.graph.n
    if not graph.scale or job.expired():
        yield Candidate({}, {"u": model.dominant.u})
        return
    C = model.cost.toarray()
    with single_blas_thread():
        engine = CuttingPlanes(C, inequalities.NONE, np.zeros(0))
    best_lower, best_upper, primal, dual = 0.0, np.inf, {}, {}
    for count in range(1, 1000):
        with single_blas_thread():
            engine.round(40, job.expired)
            deficit = -np.linalg.eigvalsh(np.diag(engine.u) - engine.lagrangian())[0]
            cut = np.where(engine.V[:, -1:].sum(axis=1, keepdims=True) < 0, -1.0, 1.0)
        u, value = engine.u + deficit + 1e-14 * np.abs(engine.u).max(), np.vdot(C, engine.X)
        loss = (value - C.trace()) * engine.violation / (1 + engine.violation)
        # Where the relaxation is tight, a cut is the better point.
        for V, lower in ((engine.V, value - loss), (cut, np.vdot(cut, C @ cut))):
            if lower > best_lower:
                best_lower, primal = lower, {"V": V}
        if (upper := u.sum() + engine.gamma.sum()) < best_upper:
            best_upper = upper
            dual = {"u": u * unit, "triangles": engine.triangles, "gamma": engine.gamma * unit}
        job.report(best_lower * unit, best_upper * unit)
        if job.expired():
            break
        gap = relative_gap(best_lower * unit, best_upper * unit, graph.scale)
        if gap <= 0.9 * job.tol:
            yield Candidate(primal, dual)
        if count % 5 == 0 and BAL:
            ratio = abs(loss) / max(n * deficit, 1e-300)
            if not 1 / BAL < ratio < BAL:
                engine.rebalance(1.5 if ratio > 1 else 1 / 1.5)
    yield Candidate(primal, dual)


BAL = 0
