"""One-vs-one and one-vs-rest fits are saved and verified like any other."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris

import cvxmodels as cm
from cvxmodels.estimators import SVC
from cvxmodels.kernels import RBF, Polynomial, Precomputed

X, y = (part[::3] for part in load_iris(return_X_y=True))
NAMED = pd.DataFrame(X, columns=list("abcd"))
YEARS = np.r_[np.arange(8.0), 2000 + np.arange(4)][:, None]
FITS = {
    "estimator": (lambda: SVC().fit(NAMED, y).solution_, NAMED[list("dcba")]),
    "rest": (lambda: cm.one_vs_rest(X, y.astype(str), 5, RBF(1), class_weight="balanced"), X),
    "sparse": (lambda: cm.one_vs_one(sp.csr_array(X), y, model=cm.RegularizedBiasSVM), X),
    "gram": (
        lambda: cm.one_vs_one(X @ X.T, y, 1, Precomputed(), model=cm.LeastSquaresSVM),
        X @ X.T,
    ),
    "monomials": (lambda: cm.one_vs_one(YEARS, np.arange(12) // 4, 1, Polynomial(3, 1, 1)), YEARS),
    "two classes": (lambda: cm.one_vs_one(X, y > 0), X),
    "stopped": (lambda: cm.one_vs_one(X, y, 1, RBF(1), time_limit=0), X),
}


@pytest.mark.parametrize("name", FITS)
def test_it_comes_back_proved_and_predicts(name, path, run):
    fit, rows = FITS[name][0](), FITS[name][1]
    fit.save(path)
    loaded = cm.load(path)
    assert (loaded.status, loaded.proved, loaded.model) == (fit.status, True, fit.model)
    for ours, theirs in zip(fit.solutions, loaded.solutions, strict=True):
        assert theirs.upper == pytest.approx(ours.upper, rel=1e-8)
    np.testing.assert_allclose(loaded.binary_scores(rows), fit.binary_scores(rows), atol=1e-6)
    code, out, _ = run("verify", path, "--json", "--save", "again.cvx")
    assert (code, out["problem"], len(out["parts"])) == (0, fit.strategy, len(fit.parts))
    assert f"Fingerprint: {out['fingerprint']}" in run("verify", "again.cvx")[1]
    assert run("verify", path, "--tol", 1e-17)[0] == 1


def test_a_pair_without_a_margin_is_saved_with_its_ray(path):
    cm.one_vs_one([[0], [1], [2], [5]], [0, 1, 0, 2], np.inf).save(path)
    loaded = cm.load(path)
    assert [fit.status for fit in loaded.solutions] == ["infeasible", "optimal", "optimal"]
    with pytest.raises(cm.NoPoint, match="No margin"):
        loaded.predict([[0]])


def test_an_ensemble_of_another_release_opens_with_what_it_proves(saved, unpacked, path, run):
    file = unpacked(saved("one_vs_one"))
    claimed = file.document["parts"][1]["claims"]["upper"] = 0.0
    file.document["written_by"] = "cvxmodels 0.2.0"
    with pytest.warns(UserWarning, match="binary problem 2.*Another release"):
        loaded = cm.load(file.write(path))
    assert loaded.solutions[1].upper > claimed
    assert run("verify", path)[0] == 1


def test_every_part_is_checked(saved, unpacked, path):
    for k in range(3):
        file = unpacked(saved("one_vs_one"))
        file.document["parts"][k]["claims"]["upper"] *= 0.99
        with pytest.raises(cm.NotCertified, match=f"binary problem {k + 1}"):
            cm.load(file.write(path))
    file = unpacked(saved("one_vs_rest"))
    file.document["parts"].reverse()
    with pytest.raises(cm.NotCertified):
        cm.load(file.write(path))
    file.document["parts"].pop()
    with pytest.raises(cm.InvalidInput, match="2 proofs for 3"):
        cm.load(file.write(path))


def test_verify_draws_it_and_does_not_compare(saved, run):
    assert run("verify", saved("one_vs_one"), "--plot", "a.svg")[::2] == (0, "")
    assert run("verify", saved("one_vs_one"), "--compare")[0] == 2


def test_a_model_of_your_own_is_refused(path):
    class Mine(cm.SVM):
        pass

    with pytest.raises(cm.InvalidInput, match="Mine"):
        cm.one_vs_one(X, y, model=Mine).save(path)
