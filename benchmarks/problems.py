"""A seeded instance of every problem at any size, unlike those that the engines were tuned on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.kernels import RBF, Linear, Polynomial

Build = Callable[[], Any]


class Kind(NamedTuple):
    """`data(n)` draws the input, and returns the call that makes a problem of it."""

    data: Callable[[int], Build]
    sizes: tuple[int, int, int]  # tiny, usual, ten times the usual


def _rows(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated, heavy-tailed features, and a noisy nonlinear target."""
    rng = np.random.default_rng(n)
    X = rng.standard_t(5, size=(n, 12)) @ (np.eye(12) + rng.normal(size=(12, 12)) / 6)
    return X, np.tanh(X[:, 0] * X[:, 1]) + X[:, 2] / 2 + rng.normal(size=n) / 4


def _classifier(model: type, kernel: Any, classes: int, n: int) -> Build:
    X, t = _rows(n)
    y = np.digitize(t, np.quantile(t, np.arange(1, classes) / classes))
    return lambda: model(X, y, C=3.0, kernel=kernel)


def _regression(kernel: Any, n: int) -> Build:
    return partial(cm.SVR, *_rows(n), C=3.0, kernel=kernel)


def _ball(kernel: Any, n: int) -> Build:
    return partial(cm.EnclosingBall, _rows(n)[0], C=8 / n, kernel=kernel)


def _sensing(model: type, noise: float, n: int, **options: Any) -> Build:
    rng = np.random.default_rng(n)
    m, k = n // 3, max(2, n // 16)
    A = rng.choice([-1.0, 1.0], size=(m, n)) / np.sqrt(m)
    b = A[:, rng.choice(n, k, replace=False)] @ rng.laplace(size=k) + noise * rng.normal(size=m)
    if noise and model is cm.BasisPursuit:
        options["sigma"] = noise * np.sqrt(m)
    return partial(model, A, b, **options)


def _linear_program(n: int) -> Build:
    rng = np.random.default_rng(n)
    A = rng.normal(size=(n // 4, n)) * (rng.random((n // 4, n)) < 12 / n**0.8)
    return partial(cm.LinearProgram, 1 + rng.random(n), A, A @ rng.random(n))


def _graph(n: int) -> Any:
    """Weighted edges whose ends favour a few hubs."""
    rng = np.random.default_rng(n)
    ends = rng.integers(n, size=4 * n), (n * rng.random(4 * n) ** 2).astype(int)
    W = sp.coo_array((rng.integers(1, 10, 4 * n), ends), shape=(n, n))
    return W + W.T


def _cut(n: int, **relaxation: Any) -> Build:
    problem = partial(cm.MaxCut, _graph(n))
    return (lambda: problem().relaxation(**relaxation)) if relaxation else problem


def _polynomial(n: int, **relaxation: Any) -> Build:
    c = np.random.default_rng(n).normal(size=(n, 2))
    terms = (f"x{i}^4 {a:+.3f}*x{i}^2*x{(i + 1) % n} {b:+.3f}*x{i}" for i, (a, b) in enumerate(c))
    box = [f"-1 <= x{i} <= 1" for i in range(n)]
    problem = partial(cm.PolynomialProblem, " + ".join(terms), box)
    return (lambda: problem().relaxation(**relaxation)) if relaxation else problem


def _portfolio(n: int) -> Build:
    import cvxpy as cp

    rng = np.random.default_rng(n)
    factors, returns, w = rng.normal(size=(10, n)), rng.random(n), cp.Variable(n, nonneg=True)
    risk = cp.sum_squares(factors @ w) + cp.sum_squares(w)
    return lambda: cp.Problem(cp.Maximize(returns @ w - risk), [cp.sum(w) == 1])


_RBF, _ROWS, _UNKNOWNS = RBF(gamma=0.06), (60, 2000, 20_000), (30, 600, 6000)
KINDS = {
    "SVM, RBF": Kind(partial(_classifier, cm.SVM, _RBF, 2), _ROWS),
    "SVM, linear": Kind(partial(_classifier, cm.SVM, Linear(), 2), _ROWS),
    "SVM, cubic": Kind(partial(_classifier, cm.SVM, Polynomial(3, 0.05, 1.0), 2), _ROWS),
    "regularized bias": Kind(partial(_classifier, cm.RegularizedBiasSVM, _RBF, 2), _ROWS),
    "least squares SVM": Kind(partial(_classifier, cm.LeastSquaresSVM, _RBF, 2), _ROWS),
    "multiclass, RBF": Kind(partial(_classifier, cm.MulticlassSVM, _RBF, 4), (60, 500, 5000)),
    "multiclass, linear": Kind(partial(_classifier, cm.MulticlassSVM, Linear(), 4), _ROWS),
    "SVR, RBF": Kind(partial(_regression, _RBF), _ROWS),
    "SVR, linear": Kind(partial(_regression, Linear()), _ROWS),
    "ball, RBF": Kind(partial(_ball, _RBF), _ROWS),
    "ball, linear": Kind(partial(_ball, Linear()), _ROWS),
    "least norm": Kind(partial(_sensing, cm.LeastNorm, 0.0), _UNKNOWNS),
    "basis pursuit": Kind(partial(_sensing, cm.BasisPursuit, 0.0), _UNKNOWNS),
    "basis pursuit, noisy": Kind(partial(_sensing, cm.BasisPursuit, 0.01), _UNKNOWNS),
    "lasso": Kind(partial(_sensing, cm.Lasso, 0.01, penalty=0.03), _UNKNOWNS),
    "exact penalty": Kind(partial(_sensing, cm.ExactPenalty, 0.01, weight=8.0), _UNKNOWNS),
    "linear program": Kind(_linear_program, _UNKNOWNS),
    "Goemans-Williamson": Kind(partial(_cut, order=1), (16, 800, 8000)),
    "triangles": Kind(partial(_cut, triangles=True), (8, 20, 200)),
    "Lasserre, order 2": Kind(partial(_polynomial, order=2), (2, 12, 120)),
    "CVXPY portfolio": Kind(_portfolio, (20, 2000, 20_000)),
    "Sparsest": Kind(partial(_sensing, cm.Sparsest, 0.0), (15, 60, 600)),
    "MaxCut": Kind(_cut, (16, 800, 8000)),
    "PolynomialProblem": Kind(_polynomial, (2, 12, 120)),
}
