"""A support vector machine on the breast cancer data: the primal against the dual.

The two sides are solved independently and meet. The multipliers then sort the rows into the three
groups of the KKT conditions, and the same certificate says how far LIBSVM's answer is from optimal.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import cvxmodels as cm

raw, y = load_breast_cancer(return_X_y=True)
model = cm.SVM(scale(raw), y, C=1)
print(cm.compare(model), end="\n\n")

fit = cm.solve(model)
print(fit.kkt, end="\n\n")
for name, rows in fit.groups._asdict().items():
    alpha, margins = fit.dual["alpha"][rows], fit.margins[rows]
    print(
        f"{len(rows):3} rows {name:6} the margin: y f(x) from {margins.min():6.3f} to "
        f"{margins.max():6.3f}, alpha from {alpha.min():.3f} to {alpha.max():.3f}"
    )

print("\nLIBSVM's answer, checked:")
for units, X in (("standardized", scale(raw)), ("raw", raw)):
    checked = cm.certify(cm.SVM(X, y), SVC(kernel="linear").fit(X, y))
    optimum = cm.solve(checked.problem).value
    print(f"  {units:12} features: objective {checked.value:.5f}, optimum {optimum:.5f}")
