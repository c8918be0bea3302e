"""The hard margin against the soft one.

As C grows, the soft margin narrows to the hard one. One row on the wrong side makes the hard margin
infeasible, and the proof is a point that lies in the convex hulls of both classes.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

import cvxmodels as cm

X, y = make_blobs(60, centers=[[-2, -1], [2, 1]], cluster_std=0.7, random_state=3)
figure, panels = plt.subplots(1, 3, figsize=(13, 4.5), layout="constrained")

fit = None
for C, axes in zip((0.02, 0.5, np.inf), panels, strict=True):
    fit = cm.solve(cm.SVM(X, y, C), start=fit)
    print(f"C = {C:<5} margin {fit.margin:.4f}, {len(fit.support):2} support vectors, {fit.status}")
    cm.plot(fit, axes).set_title(f"C = {C}")
figure.savefig("svm_margins.png", dpi=120)

X, y = np.vstack([X, [2, 1]]), np.append(y, 0)
hard, soft = (cm.solve(cm.SVM(X, y, C)) for C in (np.inf, 0.5))
print(f"\nWith one stray row, the hard margin is {hard.status} and the soft one {soft.status}.")
for label in (0, 1):
    print(f"A weighted mean of class {label}:", hard.ray["alpha"][y == label] @ X[y == label])
