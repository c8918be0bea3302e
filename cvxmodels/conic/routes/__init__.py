"""The routes of a cone program: each conic solver on each side, under one limit on effort.

A route makes the solves of `attempts`, which seek points that the certificate can prove.
"""

from __future__ import annotations

from collections.abc import Iterator

from cvxmodels.conic.certificate.optimality import Prover
from cvxmodels.conic.routes.attempts import STALL_COST, Attempts
from cvxmodels.conic.routes.record import Record
from cvxmodels.conic.solvers import footprint, schur
from cvxmodels.conic.solvers.table import SOLVERS, Solver
from cvxmodels.core.certificate import Candidate, Side
from cvxmodels.core.job import Job
from cvxmodels.core.route import Route

# Seconds for a solve, below which waking BLAS threads costs more than it saves. Without a
# semidefinite cone only the certificate uses them, and gains from a dense order of about 400.
_WORTH_THREADS, _WORTH_THREADS_WITH_PSD = 0.5, 0.05
# On a degenerate program, SCS runs out of iterations and Clarabel needs a second solve.
_OVERRUNS = {"scs": STALL_COST, "clarabel": 2.0}
_STALLS = 3  # how often a first-order solver may run out of iterations on one route
_SIDES: tuple[Side, ...] = ("primal", "dual")


def routes(prover: Prover, only: Solver | None = None) -> Iterator[Route]:
    """The solvers in the order to try them, or `only` one."""
    size, record = footprint.of_program(prover.program), Record()
    table = [only] if only else list(SOLVERS.values())
    by_schur = schur.cost(prover.program)[:2] if size.psd and not (only or size.cones) else None

    def cost(solver: Solver) -> tuple[float, float]:
        """In seconds and in bytes."""
        if by_schur and solver is schur.SOLVER:
            return by_schur
        return solver.seconds(size), footprint.memory(size, solver.first_order)

    def route(solver: Solver, side: Side, stalls: int = _STALLS) -> Route:
        seconds, memory = cost(solver)

        def candidates(job: Job) -> Iterator[Candidate]:
            record.limited = job.time_limit is None
            attempts = Attempts(prover, solver, side, record, job, prover.solvable, seconds, stalls)
            return attempts.candidates()

        spent = "would exceed the effort that is allowed" if record.spent else None
        return Route(
            solver.name,
            side,
            candidates,
            memory,
            solver.refusal(size),
            spent or solver.only_when_named(size, first, seconds),
            threaded=first > (_WORTH_THREADS_WITH_PSD if size.psd else _WORTH_THREADS),
        )

    if size.psd and not only:
        table += [schur.SOLVER] if by_schur else []
        table.sort(key=lambda s: (bool(s.lacks(size)), cost(s)[0] * _OVERRUNS.get(s.name, 1)))
    first, quick = cost(table[0])[0], footprint.splitting_seconds(size)
    if size.psd and not (only or table[0].first_order) and first > 2 * quick:
        # Its estimate is for 1,000 iterations, so a failure costs half of the next route's time.
        scs, limit = SOLVERS["scs"], {"max_iters": int(500 * first / quick)}
        brief = scs._replace(options=lambda accuracy: scs.options(accuracy) | limit)
        yield route(brief, "primal", stalls=1)._replace(step="briefly")
    for solver in table:
        yield from (route(solver, side) for side in _SIDES[: 1 if solver is schur.SOLVER else 2])
