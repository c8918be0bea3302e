"""Which engines a kernel machine gets, and in what order.

The thresholds are empirical, and `python -m benchmarks kernel linear sizes` shows their effect.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Candidate
from cvxmodels.core.job import Job
from cvxmodels.core.route import Route
from cvxmodels.kernel.adapters import obstacles, runs
from cvxmodels.kernel.adapters.engine_data import EngineData
from cvxmodels.kernel.base.classifier import Classifier
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.certificate.programs import TubeProgram
from cvxmodels.kernel.engines.active_set import MOST_ROWS
from cvxmodels.kernel.engines.box_qp import Estimate
from cvxmodels.numerics.arrays import Array

# Up to this many rows, or two for each feature, and this mean C‖x‖², the active-set method beats
# the interior-point method on a linear classifier.
_FEW_ROWS, _MILD = 200, 30
# Up to this many features, normal equations beat methods that only multiply by X.
_NARROW = 1000
# Up to this many monomials, a polynomial kernel is solved as a linear one.
_FEW_MONOMIALS = 100
# Up to this order, a least-squares system is factored rather than iterated on.
_DIRECT = 5000
# Above this many rows, the few long calls of a least-squares solve gain from BLAS threads.
_THREADED_ROWS = 1500
# From this Σ min(Cᵢ, 1)·k(xᵢ, xᵢ) on, rounding errors in K·coef may come near the default `tol`.
_BADLY_SCALED = 1e11
# The same for C in `EngineData.unit`s. A sample then shows whether they do.
_RISKY = 1e8
_Engine = Callable[[EngineData, Job], Iterator[Estimate]]


def box_routes(
    model: KernelMachine, target: Array, epsilon: float = 0.0, trial: bool = False
) -> Iterator[Route]:
    """The routes to the optimum of a `BoxQP` with this target and ε, which is the model's dual.

    With `trial` it is only likely to have the model's optimum, so a failure ends nothing.
    """
    data, n = EngineData(model, target, epsilon), model.n
    data.is_trial = trial
    by_rows = 12.0 * model.X.size  # A sparse size counts nonzeros.
    if not (model.hard or model.program.total):  # SMO soon finds out about a hard margin itself.
        yield from _probe(runs.interior, data, MOST_ROWS)
    first = _first_engine(data)
    if first == "active-set":
        yield _route("active-set", runs.active, data, 24.0 * n * n, final=True)
    if first == "coordinate":
        yield _route("coordinate", runs.coordinate, data, by_rows)
    smo = [_route("smo", runs.smo, data, 2e7 + 400.0 * n)]
    interior = _newton("interior", runs.interior, data, data.order)
    smo_first = first == "smo" or (first == "coordinate" and data.order > 3 * _NARROW)
    for route in chain(smo, interior) if smo_first else chain(interior, smo):
        repeats = first == "active-set" and route.name == "interior" and not route.step
        yield route._replace(on_request="active-set falls back on it") if repeats else route
    if model.program.regularized_bias:
        sor = _route("sor", runs.sor, data, by_rows if model.linear else 24.0 * n * n)
        yield sor._replace(on_request="the other engines are faster")


@np.errstate(over="ignore")
def _first_engine(data: EngineData) -> str:
    """`data.order` is that of the matrix which the interior-point method would factor."""
    model, order, (n, d) = data.model, data.order, data.model.gram.rows.shape
    if _needs_monomials(data):
        return "interior"
    if not model.linear:
        return "active-set" if n <= MOST_ROWS else "interior" if order <= _FEW_MONOMIALS else "smo"
    # Methods that work on the dual alone take few steps where C‖x‖² is small.
    small = n <= min(max(_FEW_ROWS, 2 * d), MOST_ROWS) and model.program.margins and not model.hard
    if small and model.costs @ model.gram.diagonal <= _MILD * n:
        return "active-set"
    if order <= MOST_ROWS:
        return "interior"
    if sp.issparse(model.X) and (order > _NARROW or model.costs @ model.gram.diagonal <= 5 * n):
        return "coordinate"
    return "smo" if d > 0.4 * n else "interior"


def least_squares_routes(model: Classifier) -> Iterator[Route]:
    data = EngineData(model, model.signs)
    cholesky = _newton("cholesky", runs.cholesky, data, data.order)
    cg = [_route("cg", runs.cg, data, 8.0 * model.n * (runs.preconditioner_rank(model) + 600))]
    first = data.order <= _DIRECT or _needs_monomials(data)
    for route in chain(cholesky, cg) if first else chain(cg, cholesky):
        yield route._replace(threaded=model.n > _THREADED_ROWS, on_request=None)


def joint_routes(model: Classifier) -> Iterator[Route]:
    data = EngineData(model, model.codes)
    order, entries = runs.joint_order(data), model.n * len(model.classes)
    interior = _newton("interior", runs.joint_interior, data, order)
    coordinate = [_route("coordinate", runs.joint_coordinate, data, 100.0 * entries)]
    first = order <= (2 * _NARROW if data.width else _NARROW) or _needs_monomials(data)
    yield from _probe(runs.joint_interior, data, MOST_ROWS // (len(model.classes) - 1))
    yield from chain(interior, coordinate) if first else chain(coordinate, interior)


def _needs_monomials(data: EngineData) -> bool:
    model = data.model
    large = model.monomials and np.minimum(model.costs, 1) @ model.gram.diagonal > _BADLY_SCALED
    return bool(large and data.whitened())


def _probe(engine: _Engine, data: EngineData, size: int) -> Iterator[Route]:
    """Where rounding may forbid the gap, a solve on a sample finds that out in a moment."""
    model = data.model
    if data.is_trial or model.linear or len(data.rows) <= size or data.whitened():
        return
    if data.costs.max() > _RISKY * data.unit:
        yield Route(
            "interior", "dual", partial(_sampled, engine, data.sample(size)), step="a sample"
        )


def _sampled(engine: _Engine, sample: EngineData, job: Job) -> Iterator[Candidate]:
    for point in engine(sample, job):
        yield from _offers(sample, point)
        obstacles.after_sample(sample, job)
        if job.obstacle or not point.ray:
            return


def _offers(data: EngineData, point: Estimate) -> Iterator[Candidate]:
    yield data.candidate(point)
    if point.ray:  # It is no ray, but it may show that the margin is too narrow to resolve.
        yield data.candidate(point._replace(ray=False))


def _newton(name: str, engine: _Engine, data: EngineData, order: int) -> Iterator[Route]:
    """A method that factors a matrix of this order, and then the same on whitened features."""
    if not _needs_monomials(data):
        monomials = 0 if data.model.linear else data.width or 0
        memory = 24.0 * order**2 + (300.0 + 16 * monomials) * data.model.n
        slow = "would take many minutes" if order > runs.MOST_ORDER else None
        yield _route(name, engine, data, memory, final=True)._replace(on_request=slow)
    if whitened := data.whitened():
        memory = 64.0 * data.model.n * (data.model.monomials or whitened.order)
        yield _route(name, engine, whitened, memory, final=True)._replace(step="whitened")


def _route(
    name: str, engine: _Engine, data: EngineData, memory: float, final: bool = False
) -> Route:
    """A `final` route is as accurate as any on these data, so others would fail where it does."""
    return Route(name, "dual", partial(_candidates, engine, data, final), memory)


def _candidates(engine: _Engine, data: EngineData, final: bool, job: Job) -> Iterator[Candidate]:
    program = data.model.program
    if program.margins and program.costs.hard:
        yield Candidate({}, {}, ray=True)  # The model knows if two equal rows disagree.
    if program.vanishes or (program.rounding and _rows_on_edges(data) > _FEW_ROWS):
        yield Candidate({}, {})  # The optimum is 0, or the best constant may pass for it.
    before = job.latest
    for point in engine(data, job):
        yield from _offers(data, point)
        if not data.is_trial:
            obstacles.after_point(data, job)
        if job.obstacle:
            return
    if program.rounding:
        yield Candidate({}, {})
    if job.latest is not before and not data.is_trial:
        obstacles.after_route(data, job, final)


def _rows_on_edges(data: EngineData) -> int:
    """How many targets touch a tube that they barely miss. An engine is quick if they are few."""
    program = data.model.program
    assert isinstance(program, TubeProgram)
    gains = program.gains.mid[:, data.rows]
    return int(np.count_nonzero(gains >= -gains.max()))
