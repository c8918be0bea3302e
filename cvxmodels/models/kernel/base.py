"""What every kernel machine shares: its data, and the steps of its certificate."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Certificate, Point, Side
from cvxmodels.core.kkt import Condition, condition
from cvxmodels.core.model import Footprint, Model
from cvxmodels.data.arrays import Array, Matrix, frozen, number
from cvxmodels.data.gram import Gram
from cvxmodels.data.kernels import Kernel, Linear
from cvxmodels.data.mercer import kernel_rows, require_mercer
from cvxmodels.data.rounding import EPS, rounding_margin
from cvxmodels.errors import InvalidInput
from cvxmodels.models.kernel.fitted import fitted_answer
from cvxmodels.models.kernel.penalty import Hinge, Residual
from cvxmodels.models.kernel.space import KernelSpace, LinearSpace, Vector

LINEAR = Linear()


class Fit(NamedTuple):
    """A complete primal point. `offset` is b or R², for the rows as `space` has centred them."""

    w: Vector
    offset: Any
    residuals: Sequence[Residual]
    slacks: Sequence[Array]


class KernelModel(Model):
    """A vector in feature space and an offset, with a penalty on each row's constraints.

    The lower bound is the dual objective at α repaired. The upper bound is the primal objective
    at the vector given (or else α's), with the best offset and the least slacks.
    """

    X: Matrix
    C: float
    kernel: Kernel
    costs: Array  # Cᵢ: C times the row's weights, and 0 for a row that is left out
    caveats: tuple[str, ...]

    penalty: ClassVar[Any] = Hinge
    suffixes: ClassVar[tuple[str, ...]] = ("",)  # one for each constraint on a row
    vector_name: ClassVar[str] = "w"
    offset_name: ClassVar[str] = "b"
    translates: ClassVar[bool] = True  # whether moving all rows alike leaves the optimum as it is

    @abstractmethod
    def coef(self, dual: Point) -> Array:
        """The weights on φ(xᵢ) of the vector that a dual point makes stationary."""

    @abstractmethod
    def multipliers(self, coef: Array) -> dict[str, Array]:
        """The dual point with these weights."""

    @abstractmethod
    def _repair(self, dual: Point) -> dict[str, Array]:
        """A dual point within its bounds, which meets its equality up to rounding."""

    @abstractmethod
    def _lower(self, dual: Point, u: Vector) -> float:
        """The dual objective at a repaired point whose vector is `u`, less its rounding margin."""

    @abstractmethod
    def _place(self, w: Vector, dual: Point, given: Any, stretch: bool) -> tuple[Vector, Any]:
        """`w`, stretched if that is allowed and needed, and the best offset for it."""

    @abstractmethod
    def _residuals(self, w: Vector, offset: Any) -> Sequence[Residual]:
        """Each kind of constraint on the rows, without its slack."""

    def _regularizer(self, w: Vector, offset: Any) -> float:
        """The objective without the penalty, rounded up."""
        return (w.square + w.doubt) / 2

    def _offset_condition(self, fit: Fit, u: Vector, size: float) -> Condition:
        """The derivative in the offset, which is the dual's equality."""
        return condition("dual_feasibility", "b", u.coef.sum(axis=0), np.abs(u.coef).sum())

    def _shift(self, w: Vector) -> Any:
        """What the offset gains from centring the rows."""
        return self.space.origin @ w.w if isinstance(self.space, LinearSpace) else 0.0

    def _origin(self) -> Any:
        """What the vector loses from centring the rows."""
        return 0.0

    @property
    def _zero_scale(self) -> float:
        """The gap's denominator if the optimum is 0 by structure; otherwise 0."""
        return 0.0

    @property
    def n(self) -> int:
        return self.X.shape[0]

    @property
    def linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    @property
    def hard(self) -> bool:
        return math.inf == self.C

    @property
    def limits(self) -> Array:
        """The cost of each slack, which is the upper bound on its α."""
        return self.costs

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.kernel, self.X)

    @cached_property
    def space(self) -> LinearSpace | KernelSpace:
        return LinearSpace(self.X, self.translates) if self.linear else KernelSpace(self.gram)

    @property
    def features(self) -> Matrix:
        """Φ with K = ΦΦᵀ, over which `primal()` and `dual()` are stated."""
        return self.X if self.linear else self.space.factor

    def _set_rows(self, *, hard_ok: bool) -> None:
        kernel, X = kernel_rows(self.kernel, self.X)
        C = number("C", self.C, inf_ok=hard_ok)
        X, caveats = require_mercer(kernel, X)
        self._set(X=X, C=C, kernel=kernel, caveats=caveats)
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite(self.gram.diagonal).all():
                raise InvalidInput("kernel overflows on X. Bring the features to smaller units.")

    def _set_costs(self, weights: Array) -> None:
        with np.errstate(over="ignore"):
            costs = np.where(weights > 0, self.C, 0.0) if self.hard else self.C * weights
        if not (self.hard or math.isfinite(costs.max())):
            raise InvalidInput("C times the weights overflows. Make either smaller.")
        self._set(costs=frozen(costs))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "space"}

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        return self.prove(primal, dual, 1e-6)

    def prove(self, primal: Point, dual: Point, tol: float) -> Certificate:
        """The certificate, in extended precision if only rounding keeps its gap above `tol`."""
        with np.errstate(all="ignore"):
            dual = self._repair(self._completed(primal, dual))
            primal = {} if self._zero_scale else primal
            proof, rounding = self._bracket(primal, dual, accurate=False)
            if proof.gap > tol and self._could_close(proof, rounding, tol):
                return self._bracket(primal, dual, accurate=True)[0]
        return proof

    def _could_close(self, proof: Certificate, rounding: float, tol: float) -> bool:
        if math.isinf(proof.upper):  # A hard margin may be met, yet by less than the margins.
            return rounding > abs(proof.lower)
        allowed = tol * proof.upper
        return rounding > allowed / 4 and proof.upper - proof.lower - rounding <= allowed

    def _bracket(self, primal: Point, dual: Point, accurate: bool) -> tuple[Certificate, float]:
        """The certificate, and about how much of its width is margin for rounding."""
        given, u = self._vectors(primal, dual, accurate)
        w, offset = self._place(given, dual, self._given_offset(primal, given), stretch=True)
        residuals = self._residuals(w, offset)
        slacks, bounds = zip(*(self.penalty.slack(r, self.limits) for r in residuals), strict=True)
        fit = Fit(w, offset, residuals, slacks)
        penalty = sum(self.penalty.cost(slack, self.limits) for slack in bounds)
        upper = self._regularizer(w, offset) + penalty
        upper += rounding_margin(self.limits.size, upper)
        rounding = w.doubt + u.doubt
        if w is not given or self.offset_name != "b":  # The errors went into a stretch or a radius.
            errors = np.broadcast_to(residuals[0].error, self.limits.shape)[dual["alpha"] > 0]
            rounding += 4 * errors.max(initial=0) * dual["alpha"].sum()
        if not self.hard:
            rounding += penalty - sum(self.penalty.cost(slack, self.limits) for slack in slacks)

        point = {"coef": w.coef, self.offset_name: offset - self._shift(w)}
        if w.w is not None:
            point[self.vector_name] = w.w + self._origin()
        dual = dict(dual)
        for suffix, slack in zip(self.suffixes, slacks, strict=True):
            point["slack" + suffix] = slack
            if self._has_beta:
                dual["beta" + suffix] = self.limits - dual["alpha" + suffix]
        derived = {"coef": u.coef, "product": u.scores, "fit": fit}
        conditions, caveats = tuple(self._conditions(fit, dual, u)), self._caveats(w, upper)
        ends = self._lower(dual, u), upper
        proof = Certificate(
            *ends, point, dual, self._zero_scale, conditions, caveats, None, derived
        )
        return proof, rounding

    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        with np.errstate(all="ignore"):
            dual = {**dual, **self._completed(primal, dual)}
            w, u = self._vectors(primal, dual, accurate=False)
            if w.doubt + u.doubt > 1e-8 * abs(self._lower(dual, u)):
                w, u = self._vectors(primal, dual, accurate=True)
            if (offset := self._given_offset(primal, w)) is None:
                free = not primal.keys() & {"coef", self.vector_name}
                w, offset = self._place(w, dual, None, stretch=free)
            residuals = self._residuals(w, offset)
            slacks = [
                primal.get("slack" + suffix, self.penalty.slack(residual, self.limits)[0])
                for suffix, residual in zip(self.suffixes, residuals, strict=True)
            ]
            return self._conditions(Fit(w, offset, residuals, slacks), dual, u)

    def _conditions(self, fit: Fit, dual: Point, u: Vector) -> list[Condition]:
        # What makes up the gap is held against the objective, so the two are judged alike.
        size = abs(self._regularizer(fit.w, fit.offset))
        if not self.hard:
            size += sum(self.penalty.cost(np.abs(slack), self.limits) for slack in fit.slacks)
        size = max(size, self._zero_scale)
        apart = 0.0 if fit.w is u else self.space.distance(fit.w, u)
        rows = [
            condition("stationarity", self.vector_name, apart, math.sqrt(2 * size)),
            self._offset_condition(fit, u, size),
        ]
        for suffix, residual, slack in zip(self.suffixes, fit.residuals, fit.slacks, strict=True):
            rows += self.penalty.conditions(suffix, residual, slack, dual, self.limits, size)
        return rows

    def _caveats(self, w: Vector, upper: float) -> tuple[str, ...]:
        if (
            self.kernel.mercer
            or not EPS * self.space.largest * np.vdot(w.coef, w.coef) > 1e-3 * upper
        ):
            return self.caveats
        return (*self.caveats, "both ends: they depend on the last digits of the kernel's values")

    @property
    def sparse_dual(self) -> bool:
        """Whether α is 0 on the rows that meet their constraints with room to spare."""
        return self.penalty is Hinge

    @property
    def _has_beta(self) -> bool:
        return self.sparse_dual and not self.hard

    def _completed(self, primal: Point, dual: Point) -> dict[str, Array]:
        """Each α as given, or else from `coef`, or else zero."""
        names = ["alpha" + suffix for suffix in self.suffixes]
        if "coef" in primal and not dual.keys() >= set(names):
            dual = {**self.multipliers(primal["coef"]), **dual}
        return {name: dual[name] if name in dual else np.zeros(self.limits.shape) for name in names}

    def _vectors(self, primal: Point, dual: Point, accurate: bool) -> tuple[Vector, Vector]:
        w = primal[self.vector_name] - self._origin() if self.vector_name in primal else None
        return self.space.vectors(w, primal.get("coef"), self.coef(dual), accurate)

    def _given_offset(self, primal: Point, w: Vector) -> Any:
        return primal[self.offset_name] + self._shift(w) if self.offset_name in primal else None

    def shapes(self) -> tuple[dict[str, Any], dict[str, Any]]:
        rows = self.limits.shape
        width = self.X.shape[1] if self.linear else None
        primal = {"coef": rows, self.vector_name: (width, *rows[1:]), self.offset_name: rows[1:]}
        primal |= {"slack" + suffix: rows for suffix in self.suffixes}
        names = ("alpha", "beta") if self._has_beta else ("alpha",)
        return primal, {name + suffix: rows for name in names for suffix in self.suffixes}

    def read_answer(self, primal: Any, dual: Any) -> tuple[Point, Point]:
        for answer in (primal, dual):
            if not isinstance(answer, Mapping) and hasattr(answer, "fit"):
                return super().read_answer(fitted_answer(self, answer), None)
        return super().read_answer(primal, dual)

    def footprint(self, side: Side) -> Footprint:
        width = self.X.shape[1] if self.linear else self.n
        entries = self.X.nnz if self.linear and sp.issparse(self.X) else self.n * width
        classes = self.limits.size // self.n
        rows, copies = self.limits.size * len(self.suffixes), len(self.suffixes) * (2 * classes - 1)
        equalities = classes * width if side == "dual" else 0
        return Footprint(
            rows + classes * (width + 1),
            2 * rows + equalities,
            copies * entries + 3 * rows,
            frozenset({"quadratic"}),
        )
