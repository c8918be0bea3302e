import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import cvxmodels as cm
from cvxmodels.estimators import LSSVC, SVC, SVDD, SVR, SupportVectorClustering
from cvxmodels.kernels import RBF, Precomputed

X, CODES = datasets.make_blobs(80, 3, centers=4, cluster_std=4, random_state=0)
X, NEW, CODES = X[:60] / 4, X[60:] / 4, CODES[:60]
Y = np.array(["d", "b", "c", "a"])[CODES]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [SVC, SVR, LSSVC, SVDD, SupportVectorClustering])
def test_scikit_learn_s_own_checks(estimator):
    assert any(result["status"] == "passed" for result in check_estimator(estimator()))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    ("name", "y"), [("SVC", Y), ("SVC", CODES < 2), ("SVR", np.sin(X[:, 0]))], ids=["4", "2", "svr"]
)
def test_the_same_model_as_scikit_learn(name, y, kernel):
    ours = getattr(cm.estimators, name)(kernel=kernel, coef0=1).fit(X, y)
    theirs = getattr(svm, name)(kernel=kernel, coef0=1, tol=1e-9).fit(X, y)
    shared = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"]
    for attribute in shared + ["coef_"] * (kernel == "linear"):
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3)
    method = "predict" if name == "SVR" else "decision_function"
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        np.testing.assert_allclose(*(getattr(m, method)(NEW) for m in (ours, theirs)), atol=2e-3)
    assert ours.solution_.status == "optimal"
    assert hasattr(ours, "coef_") == (kernel == "linear")


@pytest.mark.parametrize(("ours", "theirs"), [(SVC, svm.SVC), (SVR, svm.SVR)])
def test_parameters_and_defaults_are_scikit_learn_s(ours, theirs):
    ours, theirs = ours().get_params(), theirs().get_params()
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"tol", "probability"}


def test_in_scikit_learn_s_tools():
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1e-3, 3]}, cv=2)
    assert search.fit(X, Y).best_params_ == {"svc__C": 3}
    chances = CalibratedClassifierCV(LSSVC(), cv=2).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    by_matrix = cross_val_score(SVC(kernel="precomputed"), RBF(0.5)(X, X), Y, cv=2)
    np.testing.assert_allclose(by_matrix, cross_val_score(SVC(gamma=0.5), X, Y, cv=2))


def test_svdd_finds_the_outliers_of_the_one_class_svm():
    outside = svm.OneClassSVM(nu=0.2, tol=1e-9).fit(X).decision_function(X) < -1e-5
    assert 0 < outside.sum() <= 12
    assert ((SVDD(nu=0.2).fit_predict(X) == -1) == outside).all()
    assert (SVDD(nu=1e-5).fit_predict(X) == 1).all()


def test_one_against_the_rest_matches_scikit_learn():
    fit = cm.one_vs_rest(X, Y, 2, RBF(0.5))
    peer = OneVsRestClassifier(svm.SVC(C=2, gamma=0.5, tol=1e-9)).fit(X, Y)
    np.testing.assert_allclose(fit.decision_function(NEW), peer.decision_function(NEW), atol=1e-4)
    assert [solution.status for solution in fit.solutions] == ["optimal"] * 4


def test_tied_votes_go_to_the_highest_score():
    fit, far = cm.one_vs_one(X, Y), np.random.default_rng(0).normal(size=(500, 3)) * 3
    scores = fit.decision_function(far)
    votes = np.sort(np.rint(scores), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()
    peer = svm.SVC(kernel="linear", break_ties=True, tol=1e-9).fit(X, Y)
    assert (fit.predict(far) == fit.classes[scores.argmax(axis=1)]).all()
    assert (fit.predict(far) == peer.predict(far)).all()


def test_threads_and_gram_matrices_change_nothing():
    expected = cm.one_vs_one(X, Y, 2, RBF(0.5), n_jobs=1).binary_scores(NEW)
    assert (cm.one_vs_one(X, Y, 2, RBF(0.5), n_jobs=2).binary_scores(NEW) == expected).all()
    stored = cm.one_vs_one(RBF(0.5)(X, X), Y, 2, Precomputed())
    np.testing.assert_allclose(stored.binary_scores(RBF(0.5)(NEW, X)), expected, atol=1e-6)
    assert "One against one: optimal" in repr(stored)
