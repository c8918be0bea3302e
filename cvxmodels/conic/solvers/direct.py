"""Clarabel and SCS, called on arrays."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.solvers import table
from cvxmodels.conic.solvers.answer import Answer, Claim
from cvxmodels.conic.solvers.worker import Abandoned, Options, perform
from cvxmodels.core.job import Job
from cvxmodels.numerics.arrays import Array, Matrix, nonzero_entries

SOLVERS = ("clarabel", "scs")
# Below these sizes, Clarabel's threads and supernodal factors cost up to twice what they save.
_SMALL_ORDER, _FEW_NONZEROS = 3000, 200_000
# Where there is neither an optimum nor a ray, Clarabel's μ falls until its eigensolver panics.
_DIVERGED = 1e-40


class Sizes(NamedTuple):
    """The cones, in the order of their rows, with the names and meanings of CVXPY's `ConeDims`."""

    zero: int
    nonneg: int
    soc: list[int]
    psd: list[int]
    exp: int
    power: list[float]


class Data(NamedTuple):
    """Minimize ½xᵀPx + cᵀx subject to b - Ax in the cones."""

    P: Matrix | None
    c: Array
    A: Matrix
    b: Array
    sizes: Sizes


class _Columns(NamedTuple):
    """A matrix in compressed columns, with those attributes of SciPy's that Clarabel reads.

    It reads them entry by entry, which is several times as fast from a memoryview as from an array.
    """

    data: memoryview
    indices: memoryview
    indptr: memoryview
    shape: tuple[int, ...]
    has_canonical_format: bool = True

    @classmethod
    def of_upper_triangle(cls, P: Matrix | None, n: int) -> _Columns:
        if P is None:
            return cls(np.zeros(0).data, np.zeros(0, int).data, np.zeros(n + 1, int).data, (n, n))
        return cls.of(np.triu(P) if isinstance(P, np.ndarray) else sp.triu(P, format="csc"))

    @classmethod
    def of(cls, A: Matrix) -> _Columns:
        if isinstance(A, np.ndarray):
            columns, rows, entries = nonzero_entries(A.T)
            starts = columns.searchsorted(np.arange(A.shape[1] + 1))
            return cls(entries.data, rows.data, starts.data, A.shape)
        (B := sp.csc_array(A, dtype=float, copy=True)).sum_duplicates()
        return cls(B.data.data, B.indices.data, B.indptr.data, B.shape)

    def for_scs(self) -> sp.csc_matrix:
        return sp.csc_matrix((self.data, self.indices, self.indptr), self.shape)


def solve(data: Data, solver: table.Solver, accuracy: float, job: Job) -> Answer:
    """Ctrl-C raises `KeyboardInterrupt`."""
    work = partial(_scs if solver.name == "scs" else _clarabel, data)
    found = perform(work, solver, accuracy, job, (data.P, [data.A], data.sizes.psd), __name__)
    claim, x, y = found or Answer("failed")
    return Answer(claim, _if_finite(x), _if_finite(y))


def _if_finite(values: Array | None) -> Array | None:
    return values if values is not None and np.isfinite(values).all() else None


def _clarabel(data: Data, options: Options, abandoned: Abandoned) -> Answer:
    import clarabel

    sizes = data.sizes
    cones = [clarabel.ZeroConeT(sizes.zero), clarabel.NonnegativeConeT(sizes.nonneg)]
    cones += map(clarabel.SecondOrderConeT, sizes.soc)
    cones += map(clarabel.PSDTriangleConeT, sizes.psd)
    cones += [clarabel.ExponentialConeT()] * sizes.exp
    cones += map(clarabel.PowerConeT, sizes.power)
    # Multipliers that are completed from the cliques of a sparse matrix are too inexact to prove.
    options = options | {"chordal_decomposition_enable": False}
    result, claim = run_clarabel(data.P, data.c, data.A, data.b, cones, options, abandoned)
    return Answer(claim, np.array(result.x), np.array(result.z))


def run_clarabel(
    P: Matrix | None,
    c: Array,
    A: Matrix,
    b: Array,
    cones: list[Any],
    options: Options,
    abandoned: Abandoned,
) -> tuple[Any, Claim]:
    """Clarabel's result, which holds its last iterate however it ends, and what that claims."""
    import clarabel

    settings = clarabel.DefaultSettings()
    upper, columns = _Columns.of_upper_triangle(P, len(c)), _Columns.of(A)
    for name, value in (options | {"verbose": False}).items():
        setattr(settings, name, value)
    if sum(A.shape) < _SMALL_ORDER and len(columns.data) + len(upper.data) < _FEW_NONZEROS:
        settings.max_threads = 1
        if not any(isinstance(cone, clarabel.PSDTriangleConeT) for cone in cones):
            settings.direct_solve_method = "qdldl"
    solver = clarabel.DefaultSolver(upper, c.tolist(), columns, b.tolist(), cones, settings)
    raised: list[BaseException] = []
    next(stops := _stops(abandoned, raised))
    solver.set_termination_callback(stops.send)
    status = str((result := solver.solve()).status)
    if raised:
        raise raised[0]
    if "Infeasible" in status:
        return result, "infeasible" if "Primal" in status else "unbounded"
    return result, "converged" if status == "Solved" else "stopped"


def _stops(abandoned: Abandoned, raised: list[BaseException]) -> Generator[bool, Any, None]:
    """Whether Clarabel is to stop at each iterate. What a signal raises is put in `raised`.

    Clarabel prints an exception of its callback and goes on. A function would get the signal on
    entry, before any `try`, but a generator resumes inside one.
    """
    try:
        info = yield False
        while True:
            info = yield info.mu < _DIVERGED or abandoned()
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
        yield True


def _scs(data: Data, options: Options, abandoned: Abandoned) -> Answer:
    sizes, A, b = data.sizes, data.A, data.b
    if not len(b):  # SCS needs a constraint.
        A, b, sizes = np.zeros((1, len(data.c))), np.ones(1), sizes._replace(nonneg=1)
    upper, columns = _Columns.of_upper_triangle(data.P, len(data.c)), _Columns.of(A)
    arrays = {"P": upper.for_scs(), "A": columns.for_scs(), "b": b, "c": data.c}
    cones = dict(zip(("z", "l", "q", "s", "ep", "p"), sizes, strict=True))
    result = _call_scs(arrays, cones, {}, {}, options, abandoned)
    claims: dict[int, Claim] = {1: "converged", 2: "stopped"}
    claims |= {-1: "unbounded", -6: "unbounded", -2: "infeasible", -7: "infeasible"}
    claim = claims.get(result["info"]["status_val"], "failed")
    return Answer(claim, result["x"], result["y"][: len(data.b)])


def resume_scs(
    data: Options,
    cones: Options,
    settings: Options,
    start: Options,
    accuracy: float,
    seconds: float,
    job: Job,
) -> Any:
    """SCS's result, from the iterate `start` if there is one, or None if the job ends first."""
    work, matrices = partial(_call_scs, data, cones, settings, start), (None, [data["A"]], ())
    return perform(work, table.SOLVERS["scs"], accuracy, job, matrices, __name__, seconds)


def _call_scs(
    data: Options, cones: Options, settings: Options, start: Options, options: Options, _: Abandoned
) -> Any:
    import scs

    solver = scs.SCS(data, cones, verbose=False, **options | settings)
    result = solver.solve(warm_start=bool(start), **start)
    if result["info"]["status_val"] == scs.SIGINT:
        raise KeyboardInterrupt
    return result
