"""Kernel machines as users meet them: small fits, many classes, prediction and clustering."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import datasets, svm

import cvxmodels as cm
from benchmarks.harness import Row, best_of, wanted
from benchmarks.learning_data import table
from cvxmodels import estimators
from cvxmodels.kernels import RBF


def rows() -> Iterator[Row]:
    yield from _small()
    yield from _prediction()
    yield from _many_classes()
    yield from _clustering()


def _small() -> Iterator[Row]:
    X, y = datasets.make_classification(200, 10, flip_y=0.05, random_state=0)
    for kernel, ours in (("rbf", RBF(0.1)), ("linear", cm.kernels.Linear())):
        if wanted("small", kernel):
            seconds, _ = best_of(lambda k=ours: cm.solve(cm.SVM(X, y, kernel=k)), 100)
            peer, _ = best_of(partial(svm.SVC(kernel=kernel, gamma=0.1).fit, X, y), 100)
            yield Row("small fit", f"{kernel} 200x10", seconds, {"LIBSVM": peer}, 0.5)


def _prediction() -> Iterator[Row]:
    cases = (
        ("spambase", "SVC", {"C": 10}),
        ("phoneme", "SVC", {"C": 10, "gamma": 1}),
        ("pendigits", "SVC", {"C": 10}),
        ("cpusmall", "SVR", {"C": 10, "epsilon": 1}),
    )
    for name, kind, settings in cases:
        if wanted("prediction", name):
            X, y = table(name)
            ours, theirs = (getattr(m, kind)(**settings).fit(X, y) for m in (estimators, svm))
            seconds, peer = (best_of(partial(m.predict, X), budget=1)[0] for m in (ours, theirs))
            yield Row("prediction", f"{name} {kind}", seconds, {"LIBSVM": peer}, 2)


def _many_classes() -> Iterator[Row]:
    if wanted("classes", "letter"):
        from sklearnex.svm import SVC as OneDAL

        X, y = table("letter")
        y = np.unique(y, return_inverse=True)[1]
        settings = {"C": 10, "gamma": 0.25, "cache_size": 4000}
        seconds, fit = best_of(partial(estimators.SVC(**settings).fit, X, y))
        peers = {
            name: best_of(partial(peer(**settings).fit, X, y))[0]
            for name, peer in (("LIBSVM", svm.SVC), ("oneDAL", OneDAL))
        }
        yield Row(
            "classes", "letter, 26 classes", seconds, peers, 2, f"gap {fit.solution_.gap:.0e}"
        )
    if wanted("classes", "digits"):
        X, y = datasets.load_digits(return_X_y=True)
        seconds, fit = best_of(lambda: cm.solve(cm.MulticlassSVM(X / 16, y, 10, RBF(0.05))))
        yield Row("classes", "digits, joint", seconds, note=f"gap {fit.gap:.0e}")


def _clustering() -> Iterator[Row]:
    n = 20_000
    cases = {
        "rings": (datasets.make_circles(n, noise=0.04, factor=0.5, random_state=0)[0], 30, 0.02),
        "moons": (datasets.make_moons(n, noise=0.08, random_state=0)[0], 20, 0.2),
        "blobs": (datasets.make_blobs(n, 8, centers=6, random_state=0)[0], 0.1, 0.1),
    }
    for name, (X, gamma, nu) in cases.items():
        if wanted("clustering", name):
            model = estimators.SupportVectorClustering(gamma=gamma, nu=nu)
            seconds, _ = best_of(partial(model.fit, X), 1)
            note = f"{model.n_clusters_} clusters; the target is 10 s"
            yield Row("clustering", f"{name} 20,000x{X.shape[1]}", seconds, note=note)
