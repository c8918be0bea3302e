"""CVXPY's reduction of a problem to conic data. Every reliance on its layout is in this file."""

from __future__ import annotations

from operator import is_
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import PSD, SOC, Equality, ExpCone, Inequality, NonNeg, PowCone3D, Zero
from cvxpy.reductions.complex2real import complex2real
from cvxpy.reductions.cone_format import ConeFormat
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from cvxpy.reductions.solvers.solving_chain import _build_solving_chain
from cvxpy.transforms.partial_optimize import PartialProblem

from cvxmodels.conic.data.program import quickest
from cvxmodels.conic.data.units import scaled
from cvxmodels.numerics.arrays import Array, Matrix

# CVXPY's Hessian costs time and memory for each pair of a constraint and an unknown. With more
# constraints than this, compiling the objective apart from them is quicker.
_MANY = 200
_KINDS = {
    Zero: "zero",
    NonNeg: "nonneg",
    SOC: "soc",
    PSD: "psd",
    ExpCone: "exp",
    PowCone3D: "power",
}


class Rows(NamedTuple):
    """The rows of one compiled constraint.

    places   a row of row numbers for each cone; for "psd", a whole matrix of them for each
    """

    id: int
    kind: str
    places: Array
    alpha: Array | None = None


class Reduced(NamedTuple):
    """Minimize ½xᵀPx + cᵀx + offset subject to b - Ax in the cones of `constraints`.

    columns   the columns of each variable, by id, in column-major order
    """

    P: Matrix | None
    c: Array
    offset: float
    A: Matrix
    b: Array
    constraints: list[Rows]
    columns: dict[int, Array]


class _Target(ConicSolver):
    """A solver that is only compiled for. It asks for whole matrices, so no row is scaled by √2."""

    SUPPORTED_CONSTRAINTS = list(_KINDS)  # noqa: RUF012

    def name(self) -> str:
        # A perspective is compiled for the solver of this name. A custom one may not be "SCS".
        return "scs"

    def supports_quad_obj(self) -> bool:
        return True

    def _unused(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError("This target only compiles.")

    import_solver = apply = solve_via_data = invert = cite = _unused


class _Expansion(Dcp2Cone):
    """CVXPY's expansion of atoms into cones, sharing the parts that it would only copy."""

    def __init__(self, original: Any) -> None:
        super().__init__(quad_obj=original.quad_obj, solver_context=original.solver_context)
        self._expanded = {*self.cone_canon_methods, *self.quad_canon_methods, PartialProblem}
        self._changing: dict[int, bool] = {}

    def canonicalize_tree(self, node: Any, *context: Any) -> Any:
        return super().canonicalize_tree(node, *context) if self._changes(node) else (node, [])

    def _changes(self, node: Any) -> bool:
        if (key := id(node)) not in self._changing:
            self._changing[key] = type(node) in self._expanded or any(map(self._changes, node.args))
        return self._changing[key]


def reduce_to_cones(objective: cp.Minimize, constraints: list[Any]) -> Reduced:
    """Every cone is reduced exactly to those of `_KINDS`."""
    if len(constraints) > _MANY and objective.variables() and objective.expr.has_quadratic_term():
        nothing = cp.Minimize(0 * cp.sum(objective.variables()[0]))
        return _joined(_compiled(objective, []), _compiled(nothing, constraints))
    return _compiled(objective, constraints)


def _compiled(objective: cp.Minimize, constraints: list[Any]) -> Reduced:
    stuffed = _stuffed(cp.Problem(objective, constraints))
    *P, c, offset, A, b = stuffed.apply_parameters(quad_obj=stuffed.has_quad_obj)
    # The rows of Ax + b are the entries of each argument of each constraint in turn.
    found, start, signs = [], 0, np.ones(len(b))
    for constraint in stuffed.constraints:
        kind = _KINDS[type(constraint)]
        places: Array = np.arange(start, start := start + constraint.size)
        if kind == "zero":
            signs[places] = -1.0
        elif kind == "psd":
            order = constraint.args[0].shape[-1]
            places = places.reshape((-1, order, order), order="F")
        elif kind == "soc":
            count = constraint.num_cones()
            places = np.column_stack([places[:count], places[count:].reshape(count, -1)])
        elif kind != "nonneg":
            places = places.reshape(3, -1).T
        alpha = np.ravel(constraint.alpha.value).astype(float) if kind == "power" else None
        found.append(Rows(constraint.id, kind, places, alpha))
    columns = {
        variable.id: stuffed.var_id_to_col[variable.id] + np.arange(variable.size)
        for variable in stuffed.variables
    }
    quadratic, A = _matrix(P[0]) if P else None, scaled(_matrix(A), -signs, None)
    return Reduced(quadratic, np.array(c, float), float(offset), A, signs * b, found, columns)


def _stuffed(problem: cp.Problem) -> Any:
    """After the steps of `get_problem_data` but the last two, which reorder rows for a solver."""
    if complex2real.accepts(problem):
        problem = _without_indicators(problem)
    chain = _build_solving_chain(
        problem,
        _Target(),
        ignore_dpp=bool(problem.parameters()),  # Atoms can hold some outside their arguments.
        canon_backend=cp.SCIPY_CANON_BACKEND if problem._max_ndim() > 2 else None,
        use_param_free_diffengine=True,
    )
    *steps, stuffing, ordering, target = chain.reductions
    assert isinstance(ordering, ConeFormat) and isinstance(target, _Target)
    for step in steps:
        problem = (_Expansion(step) if type(step) is Dcp2Cone else step).apply(problem)[0]
    for constraint in problem.constraints:  # CVXPY would silently leave out some of the others.
        if type(constraint) not in (*_KINDS, Equality, Inequality):
            raise NotImplementedError(
                f"an indicator, a partial_optimize or a perspective holds a constraint of the kind "
                f"{type(constraint).__name__}. State that as a constraint of the problem itself."
            )
    return stuffing.apply(problem)[0]


def _without_indicators(problem: cp.Problem) -> cp.Problem:
    """With their constraints as its own, since CVXPY fails on an indicator beside complex data."""
    stated: list[Any] = []
    done: dict[int, Any] = {}

    def bare(node: Any) -> Any:
        if id(node) not in done:
            args = list(map(bare, node.args))
            if isinstance(node, cp.transforms.indicator):
                stated.extend(args)
                done[id(node)] = cp.Constant(0.0)
            else:
                done[id(node)] = node if all(map(is_, args, node.args)) else node.copy(args)
        return done[id(node)]

    objective, *constraints = map(bare, (problem.objective, *problem.constraints))
    return cp.Problem(objective, constraints + stated) if stated else problem


def _matrix(A: Any) -> Matrix:
    if isinstance(A := quickest(A), np.ndarray):
        return A
    A = sp.csr_array(A)
    A.sum_duplicates()
    A.eliminate_zeros()
    return A


def _joined(goal: Reduced, rest: Reduced) -> Reduced:
    """One problem from an objective and from constraints that were compiled apart."""
    columns, n, m = dict(rest.columns), len(rest.c), len(rest.b)
    places = np.zeros(len(goal.c), int)
    for key, own in goal.columns.items():
        if key not in columns:
            columns[key] = np.arange(n, n := n + len(own))
        places[own] = columns[key]
    same = sp.eye_array(n, format="csr")
    into = same[places]
    parts = sp.csr_array(rest.A) @ same[: len(rest.c)], sp.csr_array(goal.A) @ into
    return Reduced(
        None if goal.P is None else sp.csr_array(into.T @ sp.csr_array(goal.P) @ into),
        into.T @ goal.c,
        goal.offset,
        sp.vstack(parts, format="csr"),
        np.concatenate([rest.b, goal.b]),
        rest.constraints + [rows._replace(places=rows.places + m) for rows in goal.constraints],
        columns,
    )
