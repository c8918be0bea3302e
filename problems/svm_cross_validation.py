"""Choosing C and γ by cross-validation on the breast cancer data, with every fit certified."""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxmodels.estimators import SVC

X, test, y, truth = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
grid = {"svc__C": [0.1, 1, 10, 100, 1000], "svc__gamma": [0.001, 0.01, 0.1, 1]}
search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=4).fit(X, y)

scores = pd.DataFrame(
    search.cv_results_["mean_test_score"].reshape(5, 4),
    pd.Index(grid["svc__C"], name="C"),
    pd.Index(grid["svc__gamma"], name="gamma"),
)
best = search.best_estimator_[-1]
print("Cross-validated accuracy", scores.round(3), sep="\n")
print(
    f"\nC = {best.C} and gamma = {best.gamma} get {search.score(test, truth):.1%} of a test right."
)
print(best.solution_)
