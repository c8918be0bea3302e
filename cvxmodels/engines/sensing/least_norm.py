"""The least-norm solution x = A⁺b, with its multiplier ν = -2(AAᴴ)⁺b."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.data.least_squares import Columns
from cvxmodels.data.system import System, norm
from cvxmodels.engines.sensing.goal import Iterate
from cvxmodels.engines.sensing.rows import orthonormal_rows


def by_svd(system: System, job: Job) -> Iterator[Iterate]:
    columns = Columns(system, np.arange(system.n), direct=True, equilibrate=False)
    x = columns.fit(system.b)
    x -= columns.fit(system.residual(x))
    if not system.meets(x, residual := system.residual(x)):
        yield Iterate(None, residual)
    yield Iterate(x, columns.multiplier(-2 * x))
    # Columns of very different lengths hide the short ones' singular values in rounding error.
    Q, c, back = orthonormal_rows(system)
    yield Iterate(Q.conj().T @ c, back(-2 * c))


def by_lsqr(system: System, job: Job) -> Iterator[Iterate]:
    """Restarted, so that the clock is watched and rounding errors are mended."""
    columns = Columns(system, np.arange(system.n), direct=False, equilibrate=False)
    x, nu, residual = system.zeros(), np.zeros_like(system.b), -system.b
    for _ in range(200):
        x = x - columns.fit(residual)
        before, residual = norm(residual), system.residual(x)
        stuck = not norm(residual) < 0.9 * before
        if system.meets(x, residual) or stuck or job.expired():
            if not system.meets(x, residual):
                yield Iterate(None, residual)
                return
            break
    wrong = 2 * x
    for _ in range(200):
        nu = nu - columns.multiplier(wrong)
        yield Iterate(x, nu)
        before, wrong = norm(wrong), 2 * x + system.adjoint(nu)
        if not norm(wrong) < 0.9 * before:
            return
