"""What the convex sensing models share: their data, their points and their units.

A model holds the user's arguments. Engines and proofs see only its `System`, which has A, b and the
products with A, and for the three L1 models its `L1Problem`, which adds the objective.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from cvxmodels.core.certificate import Certificate, Point, Shapes, Side, times
from cvxmodels.core.kkt import Condition
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Footprint, Model, Scaled
from cvxmodels.core.route import Route
from cvxmodels.core.validation import array, vector
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.sensing.certificate import (
    completion,
    conditions,
    dual_points,
    intervals,
    products,
)
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.certificate.feasibility import Feasibility
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.operators import LinearMap, is_complex, linear_map, require_range
from cvxmodels.sensing.data.regularizer import Regularizer, by_size, from_arguments
from cvxmodels.sensing.data.repeated import Repeated
from cvxmodels.sensing.data.system import System
from cvxmodels.sensing.solution import SensingProblem, SensingSolution


@dataclass(frozen=True, eq=False, repr=False)
class SensingModel(SensingProblem, Model):
    """A model of x given A and b. With complex data, read Aᴴ for Aᵀ and Re bᴴν for bᵀν."""

    A: LinearMap
    b: Array

    solution_type: ClassVar[type[SensingSolution]] = SensingSolution
    takes_columns: ClassVar[bool] = False  # whether b may have several
    norm_order: ClassVar[Literal[1, 2]] = 1  # of the norm of x in the objective

    def __post_init__(self) -> None:
        A = linear_map("A", self.A)
        b = array("b", self.b, complex_ok=True)
        if self.takes_columns and b.ndim == 2 and b.shape[1] > 1:
            vector("Each column of b", b[:, 0], A.shape[0], complex_ok=True)
        elif b.shape != (A.shape[0],):
            b = vector("b", b, A.shape[0], complex_ok=True)
        require_range("b", np.abs(b).max())
        self._set(A=A, b=b)

    @property
    def maximizes(self) -> bool:
        return False

    @property
    def x_shape(self) -> tuple[int, ...]:
        return (int(self.A.shape[1]), *self.b.shape[1:])

    @property
    def is_complex(self) -> bool:
        return is_complex(self.A) or np.iscomplexobj(self.b)

    @property
    def matrix(self) -> Matrix:
        """A with its entries written out, as CVXPY needs it."""
        if not (self.system.is_opaque or self.system.transform):
            return self.A
        dense = self.system.single.dense
        return dense[::2] + 1j * dense[1::2] if self.system.is_packed else dense

    @property
    def is_constrained(self) -> bool:
        """Whether the measurements are a constraint, and not a term of the objective."""
        return True

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        return self.prove(primal, dual, 1e-6)

    @np.errstate(all="ignore")
    def check_ray(self, primal: Point, dual: Point) -> Certificate | None:
        if not self.is_constrained:
            return None
        system, offered = self.system, self.given({}, dual)[1]
        if (nu := self._infeasibility.ray(offered)) is None:
            return None
        return self.verdict("infeasible", {"nu": system.unpack(nu)}, products.caveats(system))

    def routes(self) -> Iterable[Route]:
        from cvxmodels.sensing.routes import routes

        return routes(self)

    def shapes(self) -> tuple[Shapes, Shapes]:
        return {"x": self.x_shape}, {"nu": self.b.shape}

    def footprint(self, side: Side) -> Footprint:
        system = self.system
        m, n = self.b.size, system.n
        entries = system.entries if system.has_entries else m * system.single.n
        parts = 2 if self.is_complex else 1
        size = parts * (2 * n + m)
        return Footprint(size, size, parts**2 * entries, self._cones())

    def scaled(self) -> Scaled:
        system, A, b = self.system, self.matrix, self.b
        rows: Array | float = 1.0
        has_own_rows = b.ndim == 1 and not system.is_packed  # The system's rows are the model's.
        if self.is_constrained and has_own_rows and system.row_scale is not None:
            rows, system = system.row_scale, system.equilibrated
            A, b = system.A, system.b
        lengths = system.column_norms[system.column_norms > 0]
        a, beta = float(np.median(lengths)) if lengths.size else 1.0, system.b_norm or 1.0
        changes, nu_unit = self._in_units(a, beta)

        def restore(primal: Point, dual: Point) -> tuple[Point, Point]:
            return times(primal, x=beta / a, residual=beta), times(dual, nu=nu_unit * rows)

        return Scaled(self.replace(A=A / a, b=b / beta, **changes), restore)

    @abstractmethod
    def _in_units(self, a: float, beta: float) -> tuple[dict[str, float], float]:
        """The arguments that change for the data A/a and b/β, and the factor that restores ν."""

    @abstractmethod
    def _cones(self) -> frozenset[str]: ...

    @cached_property
    def _feasibility(self) -> Feasibility:
        return Feasibility(self.system, self.norm_order)

    @cached_property
    def _infeasibility(self) -> dual_points.Infeasibility:
        return dual_points.Infeasibility(self.system)

    def given(self, primal: Point, dual: Point) -> tuple[Array | None, Array | None]:
        """x and ν converted to the system's vectors; None for one that is missing or huge."""
        x, nu = (
            None if v is None or not np.abs(v).max() < 1e300 else np.asarray(v)
            for v in (primal.get("x"), dual.get("nu"))
        )
        if nu is not None:
            nu = self.system.pack(nu if self.is_complex else nu.real)
        return None if x is None else self.system.flattened(x), nu


class L1Model(SensingModel):
    """A model that minimizes λ‖x‖₁ plus a function of Ax - b.

    A subclass may take `weights` and `groups` for the norm as arguments.
    """

    weights: Array | None = None
    groups: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        weights, groups = from_arguments(self.weights, self.groups, self.A.shape[1])
        self._set(weights=weights, groups=groups)

    @property
    @abstractmethod
    def l1_problem(self) -> L1Problem:
        """The model as its certificate and its engines see it."""

    @property
    def is_constrained(self) -> bool:
        return self.l1_problem.is_constrained

    @np.errstate(all="ignore")
    def prove(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> Certificate:
        problem, effort = self.l1_problem, Effort.of(tol, seconds, "x" in primal)
        x, nu = completion.l1(problem, *self.given(primal, dual), effort)
        return intervals.l1(problem, self._feasibility, x, nu, effort)

    @np.errstate(all="ignore")
    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        problem, system, effort = self.l1_problem, self.system, Effort.of(1e-6, math.inf)
        x, nu = completion.l1(problem, *self.given(primal, dual), effort)
        found = conditions.l1(problem, x, system.residual(x), nu, products.correlations(system, nu))
        return found + intervals.repair_condition(problem, self._feasibility, x, effort)

    def slack(self, dual: Point) -> Array:
        system = self.system
        g = system.adjoint(system.pack(dual["nu"]))
        unused = 1 - system.dual_magnitude(g) / self.l1_problem.level
        unused[system.regularizer.free] = 0  # The constraint of a free entry is an equation.
        return unused

    def shapes(self) -> tuple[Shapes, Shapes]:
        primal, dual = super().shapes()
        if not self.l1_problem.is_equation:
            primal["residual"] = dual["nu"]
        if self.system.sigma:
            dual["mu"] = ()
        if self.system.nonneg:
            dual["lam"] = primal["x"]
        return primal, dual

    @property
    def is_grouped(self) -> bool:
        return self.groups is not None or self.b.ndim == 2

    def weighted(self, x: cp.Expression) -> cp.Expression:
        """w ∘ x."""
        if self.weights is None:
            return x
        return cp.multiply(self.weights if x.ndim == 1 else self.weights[:, None], x)

    def group_norms(self, x: cp.Expression) -> cp.Expression:
        """The length of x on each group, over all its columns. Without groups this is |x|."""
        if (labels := self.system.regularizer.labels) is None:
            return cp.abs(x)
        sizes = cp.abs(x) if x.is_complex() else x
        return cp.hstack([cp.norm(cp.vec(sizes, "F")[part], 2, axis=0) for part in by_size(labels)])

    def _cones(self) -> frozenset[str]:
        problem, system = self.l1_problem, self.system
        cones = {"quadratic"} if problem.penalty else set()
        if system.sigma or problem.weight < math.inf or system.is_complex or self.is_grouped:
            cones.add("soc")
        return frozenset(cones)

    def _system(self, sigma: float = 0.0, nonneg: bool = False) -> System:
        build = System if self.b.ndim == 1 else Repeated.of
        return build(self.A, self.b, sigma, nonneg, Regularizer(self.weights, self.groups))

    def _norms_in_latex(self) -> tuple[str, str]:
        """The norm of x, and the dual norm of Aᵀν."""
        x, g = ("x", r"A^\top \nu")
        if self.weights is not None:
            x, g = r"w \circ x", r"(A^\top \nu) / w"
        if self.is_grouped:
            return rf"\sum_G \|{x}\|_{{G}}", rf"\max_G \|{g}\|_{{G}}"
        return rf"\|{x}\|_1", rf"\|{g}\|_\infty"


def real_inner(b: Array, nu: cp.Expression) -> cp.Expression:
    """Re bᴴν, over all columns."""
    return real(b.conj().ravel("F") @ cp.vec(nu, "F"))


def real(expression: cp.Expression) -> cp.Expression:
    """The real part. CVXPY cannot compile `cp.real` of an expression that is real already."""
    return cp.real(expression) if expression.is_complex() else expression
