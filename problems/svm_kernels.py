"""Kernels on two interlocking moons, and what stands behind them.

A kernel's dual is the linear primal over its features, and a function that is no Mercer kernel has
no features at all.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import cvxmodels as cm
from cvxmodels.kernels import RBF, Expansion, Linear, Polynomial, mercer_check, polynomial_features

X, y = make_moons(150, noise=0.2, random_state=0)
test, truth = make_moons(2000, noise=0.2, random_state=1)
cubic = Polynomial(3, coef0=1)
kernels = {"linear": Linear(), "cubic": cubic, "RBF": RBF(1), "RBF + linear": RBF(4) + Linear()}

figure, panels = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
for (name, kernel), axes in zip(kernels.items(), panels.flat, strict=True):
    fit = cm.solve(cm.SVM(X, y, 10, kernel))
    norm = Expansion(kernel, X, fit.primal["coef"]).norm()
    right = np.mean(fit.predict(test) == truth)
    print(f"{name:12} optimum {fit.value:8.3f}, RKHS norm {norm:6.3f}, {right:.1%} of a test right")
    cm.plot(fit, axes).set_title(name)
figure.savefig("svm_kernels.png", dpi=120)

features = polynomial_features(cubic, X)
explicit = cm.solve(cm.SVM(features, y, 10), side="primal")
print(f"\nThe primal over {features.shape[1]} monomials: {explicit.value:.6f}")
print(f"The dual with the cubic kernel: {cm.solve(cm.SVM(X, y, 10, cubic)).lower:.6f}")
print("The sigmoid:", mercer_check(lambda A, B: np.tanh(A @ B.T - 1), X))
