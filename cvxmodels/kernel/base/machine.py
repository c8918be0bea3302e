"""What every kernel machine takes, and how it hands a point to its certificate."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cvxmodels.core.certificate import Caveat, Certificate, Point, Shapes, Side
from cvxmodels.core.kkt import Condition
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Footprint, Model
from cvxmodels.core.validation import number
from cvxmodels.errors import InvalidInput
from cvxmodels.kernel.certificate import conditions, proof
from cvxmodels.kernel.certificate.monomials import MonomialSpace
from cvxmodels.kernel.certificate.points import NarrowedSpace
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import KernelSpace, LinearSpace, Space
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.features import monomial_count, new_rows
from cvxmodels.kernel.data.fitted import fitted_answer
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.mercer import kernel_rows
from cvxmodels.kernel.data.names import Names, checked_names, column_names, matched_columns
from cvxmodels.kernel.kernels import Kernel, Linear, Polynomial, Rows
from cvxmodels.numerics.arrays import Array, Matrix


class KernelMachine(Model):
    """Rows, a kernel, and a cost for each row. A model states its `program` for the certificate."""

    X: Matrix
    C: float
    kernel: Kernel
    feature_names: Names
    _costs: Costs
    _from_file = False

    # The kind of scikit-learn estimator that `certify` accepts as an answer: "SVC" or "SVR".
    estimator: ClassVar[str | None] = None

    @property
    @abstractmethod
    def program(self) -> Program:
        """The constraints and the objectives, as the certificate evaluates them."""

    @property
    def maximizes(self) -> bool:
        return False

    @property
    def n(self) -> int:
        return self.X.shape[0]

    @property
    def costs(self) -> Array:
        """Cᵢ: C times the row's weights, and 0 for a row that is left out."""
        return self._costs.values

    @property
    def linear(self) -> bool:
        return type(self.kernel) is Linear

    @property
    def hard(self) -> bool:
        return self._costs.hard

    @property
    def features(self) -> Matrix:
        """Φ with K = ΦΦᵀ, over which `primal()` and `dual()` are stated."""
        return self.X if self.linear else self.space.features

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        """What the data leave unproved, whatever the point. Only a user's kernel has a test."""
        return self.gram.definiteness.caveats if self.gram.definiteness else ()

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.kernel, self.X)

    @cached_property
    def space(self) -> Space:
        # Moving all rows alike changes only the best b, which matters only if b is regularized.
        translate = not self.program.regularized_bias
        if not self.linear:
            return KernelSpace(self.gram)
        if self.gram.columns is None:
            return LinearSpace(self.X, translate)
        return NarrowedSpace(self.gram, translate)

    @property
    def monomials(self) -> int | None:
        """The length of a point's "monomials", which are w on `polynomial_features`, if it may
        have that entry. It serves where K's entries are so large that `coef` is too coarse."""
        kernel = self.kernel
        if not (isinstance(kernel, Polynomial) and kernel.mercer) or self.program.total:
            return None
        return None if kernel.degree > MonomialSpace.MOST_DEGREE else monomial_count(kernel, self.X)

    @cached_property
    def monomial_space(self) -> Space:
        assert isinstance(self.kernel, Polynomial)
        return MonomialSpace(self.kernel, self.X, not self.program.regularized_bias)

    def _space_of(self, primal: Point) -> Space:
        return self.monomial_space if "monomials" in primal and self.monomials else self.space

    def where_weighted(self, residuals: cp.Expression) -> cp.Expression:
        """A hard constraint's left side, with -1 for rows of weight 0 so that they never bind."""
        used = self.program.costs.values[0] > 0
        return residuals if used.all() else cp.multiply(used, residuals) - ~used

    def zero_where_unweighted(self, alpha: cp.Variable) -> list[cp.Constraint]:
        """α = 0 on the rows of weight 0, if there are any."""
        left_out = self.program.costs.values[0] == 0
        return [alpha[left_out] == 0] if left_out.any() else []

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        return self.prove(primal, dual, 1e-6)

    @np.errstate(all="ignore")
    def prove(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> Certificate:
        return proof.prove(
            self.program, self._space_of(primal), primal, dual, self.caveats, tol, seconds
        )

    @np.errstate(all="ignore")
    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        return conditions.conditions(self.program, self._space_of(primal), primal, dual)

    def shapes(self) -> tuple[Shapes, Shapes]:
        program, width = self.program, self.X.shape[1] if self.linear else None
        rows = program.costs.values.shape[1:]
        primal: Shapes = {"coef": rows, program.vector_name: (width, *rows[1:])}
        primal |= {program.offset_name: rows[1:]} | {"slack" + s: rows for s in program.suffixes}
        primal |= {"monomials": (self.monomials, *rows[1:])} if self.monomials else {}
        names = ("alpha",) if program.squared or self.hard else ("alpha", "beta")
        return primal, {name + suffix: rows for name in names for suffix in program.suffixes}

    def read_answer(self, primal: object, dual: object) -> tuple[Point, Point]:
        for answer in (primal, dual):
            if not isinstance(answer, Mapping) and hasattr(answer, "fit"):
                point = fitted_answer(answer, self.title, self.estimator, self.X, self.costs)
                return super().read_answer(point, None)
        return super().read_answer(primal, dual)

    def footprint(self, side: Side) -> Footprint:
        width = self.gram.rows.shape[1] if self.linear else self.n
        entries = self.X.size if self.linear else self.n * width  # A sparse size counts nonzeros.
        costs = self.program.costs.values
        functions, equalities = costs[0, 0].size, costs[0, 0].size * width * (side == "dual")
        return Footprint(
            costs.size + functions * (width + 1),
            2 * costs.size + equalities,
            len(costs) * (2 * functions - 1) * entries + 3 * costs.size,
            frozenset({"quadratic"}),
        )

    def new_rows(self, X: Rows) -> Matrix:
        """Rows to evaluate at, with a data frame's columns matched to `feature_names`."""
        return new_rows(matched_columns(X, self.feature_names), self.gram)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. A new X brings its own names."""
        return super().replace(**({"feature_names": None} if "X" in changes else {}) | changes)

    @classmethod
    def from_saved(cls, **arguments: Any) -> Self:
        """A saved model opens even if its kernel is not positive semidefinite, with a caveat."""
        return cls._knowing({"_from_file": True}, **arguments)

    @classmethod
    def _knowing(cls, known: dict[str, object], **arguments: Any) -> Self:
        """A model whose attributes `known` are set before its arguments are validated."""
        model = cls.__new__(cls)
        model._set(**known)
        cls.__init__(model, **arguments)
        return model

    def _set_rows(self, *, hard_ok: bool) -> None:
        """Validate X, its names, the kernel and C."""
        names = column_names(self.X) if self.feature_names is None else self.feature_names
        kernel, X = kernel_rows(self.kernel, self.X)
        self._set(X=X, C=number("C", self.C, inf_ok=hard_ok), kernel=kernel)
        self._set(feature_names=checked_names(names, X.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite(self.gram.diagonal).all():
                raise InvalidInput("kernel overflows on X. Bring the features to smaller units.")
        if (test := self.gram.definiteness) and test.refusal and not self._from_file:
            raise InvalidInput(test.refusal)

    def __getstate__(self) -> dict[str, object]:
        derived = "space", "monomial_space", "program"
        return {k: v for k, v in self.__dict__.items() if k not in derived}
