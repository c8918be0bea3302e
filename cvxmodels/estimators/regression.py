"""Support vector regression."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from cvxmodels.api import solve
from cvxmodels.data.arrays import Array
from cvxmodels.estimators.base import KernelEstimator
from cvxmodels.models.kernel import svr


class SVR(RegressorMixin, KernelEstimator):
    """`sklearn.svm.SVR`, certified: `cm.SVR` as an estimator.

    `tol` is the relative duality gap, and `solver` and `time_limit` are as for `cm.solve`.
    LIBSVM's own controls (`shrinking`, `cache_size`, `max_iter`) are accepted and have no effect.
    """

    C: float
    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._begin(X, y, sample_weight, y_numeric=True)
        fit = solve(svr.SVR(X, y, self.C, self.epsilon, self.kernel_, weights), **self._options())
        self.intercept_ = np.array([fit.primal["b"]])
        self._finish_single(fit, X)
        return self

    @property
    def coef_(self) -> Array:
        return self._linear().primal["w"][None, :]

    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return self.solution_.predict(X)
