"""scikit-learn's conventions for kernels and data, translated for the models."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxmodels import kernels
from cvxmodels.data.arrays import Array, Matrix, number
from cvxmodels.data.kernels import as_kernel, squared_norms
from cvxmodels.data.labels import sample_weights
from cvxmodels.errors import InvalidInput


class KernelEstimator(BaseEstimator):
    """What the estimators share. Fitted attributes are read from `solution_`."""

    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    solver: str | None
    time_limit: float | None
    verbose: bool
    solution_: Any
    n_iter_: Any

    def _keep(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: v for name, v in parameters.items() if name != "self"})

    def _begin(self, X: Any, y: Any, sample_weight: Any, **checks: Any) -> tuple[Any, Any, Any]:
        """The validated X, y and weights. Sets the kernel, whose γ may depend on them."""
        self.__dict__.pop("solution_", None)
        checked = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, **checks)
        X, y = checked if isinstance(checked, tuple) else (checked, None)
        if np.isscalar(sample_weight):
            sample_weight = np.full(X.shape[0], sample_weight)
        weights = sample_weights(sample_weight, X.shape[0])
        self.kernel_, self.shape_fit_ = self._kernel(X, weights), X.shape
        return X, y, weights

    def _options(self) -> dict[str, Any]:
        progress = True if self.verbose else None
        return {k: getattr(self, k) for k in ("tol", "solver", "time_limit")} | {
            "progress": progress
        }

    def _rows(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _kernel(self, X: Matrix, weights: Array | None) -> kernels.Kernel:
        if not isinstance(self.kernel, str):
            return as_kernel(self.kernel)
        if self.kernel == "linear":
            return kernels.Linear()
        if self.kernel == "precomputed":
            return kernels.Precomputed()
        if self.kernel == "rbf":
            return kernels.RBF(self._gamma(X, weights))
        if self.kernel == "poly":
            return kernels.Polynomial(self.degree, self._gamma(X, weights), self.coef0)
        raise InvalidInput(
            "kernel must be 'linear', 'poly', 'rbf', 'precomputed', a kernel or a function, but it "
            f"is {self.kernel!r}. ('sigmoid' is not positive semidefinite.)"
        )

    def _gamma(self, X: Matrix, weights: Array | None) -> float:
        if not isinstance(self.gamma, str):
            return number("gamma", self.gamma)
        if self.gamma == "auto":
            return 1 / X.shape[1]
        if self.gamma != "scale":
            raise InvalidInput(
                f"gamma must be 'scale', 'auto' or a number, but it is {self.gamma!r}."
            )
        # The variance of all entries, with a weight counting as that many copies of its row.
        mean = np.average(np.asarray(X.mean(axis=1)).ravel(), weights=weights)
        if sp.issparse(X):
            spread = np.average(squared_norms(X), weights=weights) - X.shape[1] * mean**2
        else:
            spread = np.average(squared_norms(X - mean), weights=weights)
        return 1 / spread if spread > 0 else 1.0

    def _finish(self, solution: Any, X: Matrix, support: Array) -> None:
        self.support_ = support.astype(np.int32)
        precomputed = isinstance(self.kernel_, kernels.Precomputed)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[support]
        self.fit_status_ = int(solution.status != "optimal")
        self.solution_ = solution

    def _finish_single(self, solution: Any, X: Matrix) -> None:
        self.dual_coef_ = solution.primal["coef"][None, solution.support]
        self.n_support_ = np.array([len(solution.support)], np.int32)
        self.n_iter_ = len(solution.history)
        self._finish(solution, X, solution.support)

    def _linear(self) -> Any:
        """The solution, for an attribute that only the linear kernel has."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, kernels.Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self.solution_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "solution_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel in ("precomputed", kernels.Precomputed())
        tags.input_tags.sparse = True
        return tags
