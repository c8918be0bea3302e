"""Small kernel machines. The argument rescales the units, and leaves the problem equivalent."""

import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.kernels import RBF, Polynomial, Precomputed

_rng = np.random.default_rng(0)
N = 24
Y = np.arange(N) % 2
X = _rng.normal(size=(N, 3)) + Y[:, None]
APART = X + 3 * Y[:, None]
THREE = np.array(["a", "b", "c"])[np.arange(N) % 3]
CLOUDS = _rng.normal(size=(N, 3)) + 1.5 * np.eye(3)[np.arange(N) % 3]
TARGET = np.sin(X[:, 0]) + 0.3 * X[:, 1] + 0.1 * _rng.normal(size=N)
WEIGHTS = _rng.integers(0, 4, N) / 2
K = RBF(0.5)(X, X)


def rbf(s):
    return RBF(0.5 / s**2)


INSTANCES = {
    "svm": lambda s: cm.SVM(s * X, Y, 2 / s**2),
    "svm_rbf": lambda s: cm.SVM(s * X, Y, 2, rbf(s)),
    "svm_polynomial": lambda s: cm.SVM(s * X, Y, 1, Polynomial(2, 0.5 / s**2, 1)),
    "svm_precomputed": lambda s: cm.SVM(s * K, Y, 2 / s, Precomputed()),
    "svm_combined": lambda s: cm.SVM(s * X, Y, 2, 2 * rbf(s) + Polynomial(1, 1 / s**2)),
    "svm_sparse": lambda s: cm.SVM(sp.csr_array(s * X * (X > 0)), Y, 1 / s**2),
    "svm_weighted": lambda s: cm.SVM(s * X, Y, 2, rbf(s), WEIGHTS, "balanced"),
    "svm_hard": lambda s: cm.SVM(s * APART, Y, np.inf),
    "svm_hard_rbf": lambda s: cm.SVM(s * X, Y, np.inf, rbf(s), WEIGHTS),
    "regularized_bias": lambda s: cm.RegularizedBiasSVM(s * X, Y, 2, rbf(s), class_weight={0: 2}),
    "regularized_bias_hard": lambda s: cm.RegularizedBiasSVM(s * APART, Y, np.inf, rbf(s)),
    "least_squares": lambda s: cm.LeastSquaresSVM(s * X, Y, 2 / s**2),
    "least_squares_rbf": lambda s: cm.LeastSquaresSVM(s * X, Y, 2, rbf(s), WEIGHTS),
    "multiclass": lambda s: cm.MulticlassSVM(s * CLOUDS, THREE, 1 / s**2),
    "multiclass_rbf": lambda s: cm.MulticlassSVM(s * CLOUDS, THREE, 2, rbf(s), WEIGHTS),
    "svr": lambda s: cm.SVR(s * X, s * TARGET, 1 / s, 0.1 * s),
    "svr_rbf": lambda s: cm.SVR(X, s * TARGET, 3 * s, 0.1 * s, RBF(0.5), WEIGHTS),
    "ball": lambda s: cm.EnclosingBall(s * X),
    "ball_soft": lambda s: cm.EnclosingBall(s * X, 0.15, sample_weight=WEIGHTS),
    "ball_rbf": lambda s: cm.EnclosingBall(s * X, 0.1, rbf(s)),
}
