"""A function for each engine, which runs it on a model. Compiled engines are imported on demand."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.job import Job
from cvxmodels.kernel.adapters.engine_data import EngineData, WhitenedData
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.engines import least_squares
from cvxmodels.kernel.engines.active_set import active_set
from cvxmodels.kernel.engines.box_qp import Estimate
from cvxmodels.kernel.engines.interior import interior_point
from cvxmodels.kernel.engines.joint import JointFeatureSystem, JointKernelSystem
from cvxmodels.kernel.engines.low_rank import low_rank_factor
from cvxmodels.kernel.engines.systems import FeatureForm, KernelForm, box_system
from cvxmodels.kernel.engines.tall import tall
from cvxmodels.numerics import machine
from cvxmodels.numerics.arrays import Array

# SMO's usual budget, and the most for a `ColumnStore` together with the least cache beside it.
CACHE_BYTES, STORE_BYTES = 4e9, 6.5e9
_BESIDE_STORE = 0.25  # the least share of a cache that is left for working sets and restrictions
# The largest matrix that the interior-point method factors unless it is named.
MOST_ORDER = 8000
# With more terms in an inner product, computing an entry once in float64 beats computing it in
# float32 and again for the certificate. It is empirical: see `python -m benchmarks kernel`.
_WIDE = 200
# The trace of C·K that a preconditioner may leave out, which bounds the condition number.
_LEFT_TO_CG = 2000


def joint_order(data: EngineData) -> int:
    """The order of the matrix that a Newton step of the joint model factors."""
    n, k = len(data.rows), data.target.max() + 1
    if isinstance(data, WhitenedData):
        return k * data.order
    return min(n * (k - 1), k * (data.width + 1)) if data.width else n * (k - 1)


def preconditioner_rank(model: KernelMachine) -> int:
    """The most columns of a factor that costs about ten products and takes at most 0.8 GB."""
    if model.linear and sp.issparse(model.X):
        return 0
    return int(min(model.n, 1e8 / model.n, 8 * math.sqrt(model.n)))


def _is_last(order: int, job: Job) -> bool:
    """Whether no route that factors a matrix of this order can follow."""
    return bool(job.solver or machine.memory_refusal(24.0 * order**2))


def _in_time(job: Job, operations: float) -> bool:
    """Whether a step that nothing can interrupt ends within half a second of the time limit."""
    # A factorization runs at about half the rate of a product.
    return job.time_limit is None or 2 * operations / machine.flop_rate() < job.remaining() + 0.5


def _newton_operations(data: EngineData, rows: int) -> float:
    """Those of forming a Newton step's matrix from this many rows, and of factoring it."""
    return data.order**2 * (data.order / 3 + rows * data.by_features)


def active(data: EngineData, job: Job) -> Iterator[Estimate]:
    with data.gram.stored() as K:  # The certificate then needs no kernel values of its own.
        beta = active_set(data.qp, K if data.qp.n == len(K) else data.matrix(), job)
        if beta is not None:
            yield Estimate(beta)
    yield from interior(data, job)


def interior(data: EngineData, job: Job) -> Iterator[Estimate]:
    qp = data.qp
    # Screening samples some 60 rows for each feature.
    if not _in_time(job, _newton_operations(data, min(qp.n, 60 * data.order))):
        return
    # With a huge C, rounding must not push a residual out of the tube: aim a little inside it.
    for epsilon in dict.fromkeys([qp.epsilon, qp.epsilon * (1 - job.tol / 30)]):
        qp = dataclasses.replace(qp, epsilon=epsilon)
        if data.by_features:
            yield from tall(qp, data.features, job)
        else:
            form = KernelForm(data.matrix(), qp.total, qp.ridge)
            yield from interior_point(box_system(qp, form), job.tol, job)


def cache_bytes(n: int, stored: float = 0.0) -> float:
    """What SMO may take for a problem of this many rows, beside a store of `stored` bytes."""
    left = _available(min(CACHE_BYTES, 50.0 * n**2 + stored)) - stored
    return max(left, _BESIDE_STORE * cache_bytes(n)) if stored else left


def _available(memory: float) -> float:
    """At most half of what is free. That is not asked for small amounts, since it takes time."""
    return min(memory, machine.memory_limit() / 2) if memory > 2e8 else memory


def smo(data: EngineData, job: Job) -> Iterator[Estimate]:
    from cvxmodels.kernel.engines.smo import smo

    stored = _store_bytes(data)
    memory = cache_bytes(data.model.n, stored)
    with data.gram.storing_columns(data.rows) if stored else nullcontext():
        yield from smo(data.qp, data.gram, data.rows, data.start(job), memory, job)


def _store_bytes(data: EngineData) -> float:
    """What a `ColumnStore` takes, or 0 if it does not fit or K's entries are cheap in float32."""
    from cvxmodels.kernel.data.column_store import ColumnStore

    gram = data.gram
    if data.model.linear or not gram.kernel.mercer or 2 * len(data.rows) < gram.n:
        return 0.0
    panels = gram.panels(np.float32, gram.largest_among(data.rows))
    if panels and panels.terms <= _WIDE:
        return 0.0
    size = ColumnStore.bytes_for(gram.source.sizes)
    total = size + _BESIDE_STORE * cache_bytes(gram.n)
    return size if total <= _available(min(total, STORE_BYTES)) else 0.0


def coordinate(data: EngineData, job: Job, omega: float = 1.0) -> Iterator[Estimate]:
    from cvxmodels.kernel.engines.coordinate import coordinate_descent

    norms, X = data.model.space.diagonal.mid[data.kept], sp.csr_array(data.features)
    return coordinate_descent(data.qp, X, norms, data.start(job), job, omega)


def sor(data: EngineData, job: Job) -> Iterator[Estimate]:
    from cvxmodels.kernel.engines.over_relaxation import OMEGA, over_relaxation

    if data.model.linear:
        return coordinate(data, job, OMEGA)
    return over_relaxation(data.qp, data.matrix(), data.start(job), job)


def cholesky(data: EngineData, job: Job) -> Iterator[Estimate]:
    if not _in_time(job, _newton_operations(data, data.model.n)):
        return iter(())
    form = FeatureForm(data.features) if data.by_features else KernelForm(data.matrix())
    return least_squares.direct(form, data.target, data.costs)


def cg(data: EngineData, job: Job) -> Iterator[Estimate]:
    if job.time_limit is None:  # A first compilation takes seconds, and cannot be stopped.
        data.gram.expect_products(10)  # Conjugate gradients seldom need fewer.
    rank = preconditioner_rank(data.model)
    factor = low_rank_factor(data.gram, data.rows, data.costs / _LEFT_TO_CG, rank, job)
    # If Cholesky can follow, stop once that would have been cheaper.
    limit = math.inf if _is_last(data.order, job) or data.model.linear else data.order / 100
    return least_squares.iterative(data.product, factor, data.target, data.costs, limit, job)


def joint_interior(data: EngineData, job: Job) -> Iterator[Estimate]:
    codes, order = data.target, joint_order(data)
    if not _in_time(job, order**3 / 3):
        return iter(())
    if order < len(codes) * codes.max() or isinstance(data, WhitenedData):
        return interior_point(JointFeatureSystem(data.features, codes, data.costs), job.tol, job)
    return interior_point(JointKernelSystem(data.matrix(), codes, data.costs), job.tol, job)


def joint_coordinate(data: EngineData, job: Job) -> Iterator[Estimate]:
    from cvxmodels.kernel.engines.joint_descent import joint_descent

    def square(chosen: Array) -> Array:
        return data.gram.block(data.rows[chosen], data.rows[chosen])

    start = np.clip(-data.guess(job), 0, data.model.program.costs.values[0, data.kept])
    # If the interior-point method can follow, stop once that would have been cheaper.
    order = joint_order(data)
    limit = math.inf if _is_last(order, job) or order > MOST_ORDER else 1e8 + order**3 / 10
    return joint_descent(square, data.product, data.target, data.costs, start, limit, job)
