"""Support vector regression of a noisy sinc: a wider tube needs fewer support vectors."""

import matplotlib.pyplot as plt
import numpy as np

import cvxmodels as cm
from cvxmodels.kernels import RBF

rng = np.random.default_rng(0)
X, grid = rng.uniform(-3, 3, (100, 1)), np.linspace(-3, 3, 500)[:, None]
y = np.sinc(X[:, 0]) + 0.08 * rng.normal(size=100)
model = cm.SVR(X, y, C=5, epsilon=0.1, kernel=RBF(sigma=0.8))
print(cm.compare(model), end="\n\n")

figure, panels = plt.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for epsilon, axes in zip((0.02, 0.1, 0.3), panels, strict=True):
    fit = cm.solve(model.replace(epsilon=epsilon))
    error = np.sqrt(np.mean((fit.predict(grid) - np.sinc(grid[:, 0])) ** 2))
    print(f"epsilon = {epsilon:<4}: {len(fit.support):2} support vectors, RMS error {error:.4f}")
    cm.plot(fit, axes).set_title(f"ε = {epsilon}")
figure.savefig("svr_tube.png", dpi=120)
