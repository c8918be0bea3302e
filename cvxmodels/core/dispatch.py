"""Try the routes in order and certify what they offer. Nothing else may call a model solved."""

from __future__ import annotations

import math

from cvxmodels.core.certificate import Certificate
from cvxmodels.core.job import Job
from cvxmodels.core.model import Model
from cvxmodels.core.plan import considered
from cvxmodels.core.route import Route
from cvxmodels.core.solution import Attempt, Solution
from cvxmodels.errors import InvalidInput, TooLarge
from cvxmodels.numerics.machine import all_blas_threads, memory_refusal, single_blas_thread


def attempt(model: Model, job: Job) -> Solution:
    """Attempt each route until one is certified. Failing that, give the best that any offered."""
    proof: Certificate | None = None
    attempts: list[Attempt] = []
    left_out: list[tuple[Route, str]] = []
    for route, reason in considered(model, job.solver, job.side):
        if reason:
            left_out.append((route, reason))
            continue
        began = job.elapsed()
        with all_blas_threads() if route.threaded else single_blas_thread():
            certificate, outcome = _follow(route, model, job)
        gap = certificate.gap if certificate else math.inf
        seconds = job.elapsed() - began
        attempts.append(Attempt(route.name, route.side, outcome, gap, seconds, route.step))
        if certificate and (not proof or _rank(certificate, job) < _rank(proof, job)):
            proof, best = certificate, attempts[-1]
        settled = certificate and certificate.status(job.tol) != "bracketed"
        if settled or job.obstacle or job.expired():
            break
    if not attempts:
        raise _no_route(model, left_out)
    if proof is None:
        proof, best = model.prove({}, {}, job.tol, job.remaining()), attempts[0]
    elif proof.status(job.tol) == "bracketed":
        proof = _at_least_trivial(model, proof, job.tol)
    steps = tuple(job.history)
    return model.solution_type(
        model, proof, job.tol, best.solver, best.side, tuple(attempts), job.elapsed(), steps
    )


def _at_least_trivial(model: Model, proof: Certificate, tol: float) -> Certificate:
    """An open interval, in which the point that needs no solve replaces any that is worse."""
    trivial = model.prove({}, {}, tol, 0.0)
    better = trivial.upper < proof.upper, trivial.lower > proof.lower
    if trivial.verdict or not any(better):
        return proof
    for_primal, for_dual = better[::-1] if model.maximizes else better
    joined = model.prove(
        (trivial if for_primal else proof).primal, (trivial if for_dual else proof).dual, tol, 0.0
    )
    # Where one end is computed from both points, joining them can lose more than it gains.
    return min(proof, joined, key=lambda each: (each.upper - each.lower, *_ends(each)))


def _ends(proof: Certificate) -> tuple[float, ...]:
    """Lower is better. Among intervals with an open end, the other end decides."""
    return math.isinf(proof.lower) + math.isinf(proof.upper), -proof.lower, proof.upper


def _follow(route: Route, model: Model, job: Job) -> tuple[Certificate | None, str]:
    """The best certificate among a route's candidates, and how the route ended."""
    best, outcome = None, "returned no point"
    job.latest = None
    try:
        for primal, dual, ray in route.run(job):
            proof = (
                model.check_ray(primal, dual)
                if ray
                else model.prove(primal, dual, job.tol, job.remaining())
            )
            if proof is None:
                outcome = "claimed that there is no optimum, without a valid ray"
            else:
                job.report(proof.lower, proof.upper)
                if (status := proof.status(job.tol)) != "bracketed":
                    return proof, status
                job.latest = proof
                if best is None or _rank(proof, job) < _rank(best, job):
                    best, outcome = proof, _shortfall(proof, job)
            if job.expired():
                break
    except Exception as error:
        if isinstance(error, InvalidInput) and not isinstance(error, TooLarge):
            raise
        # One route's breakdown must not cost the user the others.
        return best, f"failed: {type(error).__name__}: {error}"
    return best, job.obstacle or ("ran out of time" if job.expired() else outcome)


def _rank(proof: Certificate, job: Job) -> tuple[float, ...]:
    """Lower is better."""
    return proof.status(job.tol) == "bracketed", proof.gap, *_ends(proof)


def _shortfall(proof: Certificate, job: Job) -> str:
    kkt = None if proof.gap > job.tol else proof.kkt(job.tol)
    if kkt is None or kkt.worst is None:
        return f"left a gap of {proof.gap:.1e}"
    kind, name, residual, _ = kkt.worst
    return f"left {kind.replace('_', ' ')} of {name} at {residual:.1e}"


def _no_route(model: Model, left_out: list[tuple[Route, str]]) -> InvalidInput:
    lines = (f"\n  {route.label} ({route.side}) {reason}" for route, reason in left_out)
    large = any(not route.refusal and memory_refusal(route.memory) for route, _ in left_out)
    return (TooLarge if large else InvalidInput)(
        f"No route can solve this {model.title}:{''.join(lines)}\n"
        f"Leave solver= and side= unset{', or make the problem smaller' if large else ''}. "
        "cm.plan(problem) lists the routes."
    )
