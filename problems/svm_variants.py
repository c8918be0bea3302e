"""The variants of the support vector machine side by side, on handwritten digits."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import cvxmodels as cm
from cvxmodels.kernels import RBF

images, digits = load_digits(return_X_y=True)
X, test, y, truth = train_test_split(images / 16, digits, train_size=0.5, random_state=0)
settings = {"C": 10, "kernel": RBF(0.1)}


def show(title, fits, truth):
    rows = {
        name: {
            "status": fit.status,
            "gap": f"{fit.gap:.0e}",
            "support vectors": len(fit.support),
            "test errors": np.sum(fit.predict(test) != truth),
            "seconds": round(fit.seconds, 3),
        }
        for name, fit in fits.items()
    }
    print(title, pd.DataFrame(rows).T.to_string(), sep="\n", end="\n\n")


regularized = cm.RegularizedBiasSVM(X, y % 2, **settings)
binary = {
    "SVM": cm.solve(cm.SVM(X, y % 2, **settings)),
    "regularized bias": cm.solve(regularized),
    "the same by SOR": cm.solve(regularized, solver="sor"),
    "least squares": cm.solve(cm.LeastSquaresSVM(X, y % 2, **settings)),
}
show("Odd against even", binary, truth % 2)

many = {
    "joint": cm.solve(cm.MulticlassSVM(X, y, **settings)),
    "one against one": cm.one_vs_one(X, y, **settings),
    "one against the rest": cm.one_vs_rest(X, y, **settings),
}
show("All ten digits", many, truth)
