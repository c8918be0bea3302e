"""Classifiers. More than two classes are decided one against one, as in scikit-learn."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from cvxmodels.api import solve
from cvxmodels.data.arrays import Array, Matrix
from cvxmodels.data.labels import class_weights
from cvxmodels.errors import InvalidInput
from cvxmodels.estimators.base import KernelEstimator
from cvxmodels.models.kernel.least_squares import LeastSquaresSVM
from cvxmodels.models.kernel.svm import SVM
from cvxmodels.study.one_vs import Ensemble, Part, one_vs_one


class _Classifier(ClassifierMixin, KernelEstimator):
    _model: ClassVar[type]

    C: float
    class_weight: Any
    decision_function_shape: str
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InvalidInput("decision_function_shape must be 'ovr' or 'ovo'.")
        X, y, weights = self._begin(X, y, sample_weight)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights)
        factors = class_weights(self.class_weight, classes, totals)
        if self.class_weight is not None:
            weights = factors[codes] * (1 if weights is None else weights)
        # A class without weight is as absent as its rows, which may then carry any label.
        present = totals * factors > 0
        self.classes_, self.class_weight_ = classes[present], factors[present]
        y = y if present.all() else np.where(present[codes], y, classes[present.argmax()])
        arguments = X, y, self.C, self.kernel_, weights
        if present.sum() > 2:
            fit = one_vs_one(*arguments, model=self._model, n_jobs=self.n_jobs, **self._options())
            self._describe(fit, fit.parts, fit.codes, X)
        else:
            one: Any = solve(self._model(*arguments), **self._options())
            self._describe(one, (Part(0, 1, np.arange(len(y)), one),), one.problem.codes, X)
        return self

    def _describe(self, fit: Any, parts: tuple[Part, ...], codes: Array, X: Matrix) -> None:
        """LIBSVM's layout: support vectors by class, each with a row for each of its rivals."""
        if fit.status == "infeasible":
            raise InvalidInput(
                "C is infinite, but no margin separates the classes. Give a finite C."
            )
        k, sign = len(self.classes_), _sign(fit)
        coef: Array = np.zeros((k - 1, len(codes)))
        for negative, positive, rows, solution in parts:
            own = solution.support
            rival = np.where(codes[rows[own]] == positive, negative or 0, positive - 1)
            coef[rival, rows[own]] = sign * solution.primal["coef"][own]
        support = np.flatnonzero(coef.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")]
        self.dual_coef_ = coef[:, support]
        self.intercept_ = sign * np.array([part.solution.primal["b"] for part in parts])
        self.n_support_ = np.bincount(codes[support], minlength=k).astype(np.int32)
        self.n_iter_ = np.array([len(part.solution.history) for part in parts])
        self._finish(fit, X, support)

    @property
    def coef_(self) -> Array:
        fit = self._linear()
        solutions = fit.solutions if isinstance(fit, Ensemble) else [fit]
        return _sign(fit) * np.array([solution.primal["w"] for solution in solutions])

    def decision_function(self, X: Any) -> Array:
        X = self._rows(X)
        if isinstance(self.solution_, Ensemble) and self.decision_function_shape == "ovo":
            return -self.solution_.binary_scores(X)
        return self.solution_.decision_function(X)

    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return self.solution_.predict(X).astype(self.classes_.dtype, copy=False)


def _sign(fit: Any) -> int:
    """With more than two classes, scikit-learn counts the first of each pair as positive."""
    return -1 if isinstance(fit, Ensemble) else 1


class SVC(_Classifier):
    """`sklearn.svm.SVC`, certified: `cm.SVM` as an estimator.

    `tol` is the relative duality gap, and `solver` and `time_limit` are as for `cm.solve`.
    `n_jobs` threads solve the pairs of classes. LIBSVM's own controls (`shrinking`, `cache_size`,
    `max_iter`, `random_state`) are accepted and have no effect, and ties in votes are always
    broken by the scores, whatever `break_ties` is.
    """

    _model = SVM
    probability: bool

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        solver: str | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.probability and self.probability != "deprecated":
            raise InvalidInput(
                "probability=True is not offered. Wrap SVC() in CalibratedClassifierCV."
            )
        return super().fit(X, y, sample_weight)


class LSSVC(_Classifier):
    """`cm.LeastSquaresSVM` as an estimator, with the parameters of `SVC`."""

    _model = LeastSquaresSVM

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        class_weight: Any = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        solver: str | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
