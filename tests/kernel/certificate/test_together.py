"""The binary problems of an ensemble, proved in one pass, against each one by itself."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.kernel.certificate.together import prove_together
from cvxmodels.kernel.multiclass import one_vs, together
from cvxmodels.kernels import RBF, Polynomial

RNG = np.random.default_rng(0)
CODES = np.arange(60) % 3
X, WEIGHTS = RNG.normal(size=(60, 3)) + CODES[:, None], RNG.choice([0, 0.3, 1, 7], 60)
exact = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("C", [1e-3, 1, 300])
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
def test_each_column_encloses_its_exact_objectives(C, noise):
    kernel = Polynomial(2, 0.5, 1.0)
    fit = cm.one_vs_one(X, CODES, C, kernel, sample_weight=WEIGHTS, solver="interior")
    signs, coef = np.zeros((2, 60, 3))
    for j, (part, own) in enumerate(zip(fit.parts, fit.solutions, strict=True)):
        signs[part.rows, j] = own.problem.signs
        coef[part.rows, j] = own.problem.signs * own.dual["alpha"]
    coef += noise * C * np.random.default_rng(1).normal(size=coef.shape)  # also on other rows
    proofs = prove_together(fit.gram, fit.data._costs, signs, coef)
    K = (exact(X) @ exact(X).T / 2 + 1) ** 2
    for part, own, proof in zip(fit.parts, fit.solutions, proofs, strict=True):
        c, rows = exact(proof.primal["coef"]), part.rows
        scores = K[np.ix_(rows, rows)] @ c
        slack = np.maximum(1 - exact(own.problem.signs) * (scores + Fraction(proof.primal["b"])), 0)
        value = c @ scores / 2 + Fraction(C) * exact(WEIGHTS[rows]) @ slack
        assert value <= proof.upper <= value * (1 + 1e-7)
        assert proof.lower <= own.upper and (noise or proof.gap < 1e-5)


@pytest.mark.parametrize("strategy", [cm.one_vs_one, cm.one_vs_rest])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_small_problems_need_no_solves_of_their_own(strategy, form, monkeypatch, tmp_path):
    arguments = form(X), CODES, 3, RBF(0.5)
    weights = {"sample_weight": WEIGHTS, "class_weight": "balanced"}
    apart = strategy(*arguments, solver="interior", **weights)
    monkeypatch.setattr(one_vs, "solve_within", None)
    fit = strategy(*arguments, **weights)
    assert (fit.status, fit.proved) == ("optimal", True)
    np.testing.assert_allclose(fit.binary_scores(X), apart.binary_scores(X), atol=1e-5)
    np.testing.assert_array_equal(fit.support, apart.support)
    assert all(own.kkt.passed and own.status == "optimal" for own in fit.solutions)
    fit.save(tmp_path / "fit.npz")
    assert cm.load(tmp_path / "fit.npz").status == "optimal"


def _broken(*_):
    raise np.linalg.LinAlgError


@pytest.mark.parametrize(
    "engine",
    [_broken, lambda *_: None, lambda qp, *_: qp.target, lambda qp, *_: qp.target * np.nan],
    ids=["raises", "gives up", "wrong", "nan"],
)
def test_a_problem_that_stays_open_is_solved_by_itself(engine, monkeypatch):
    right = cm.one_vs_one(X, CODES, 3, RBF(0.5))
    monkeypatch.setattr(together, "active_set", engine)
    fit = cm.one_vs_one(X, CODES, 3, RBF(0.5))
    assert fit.status == "optimal"
    np.testing.assert_allclose(fit.binary_scores(X), right.binary_scores(X), atol=1e-6)


def test_problems_of_both_engines_share_one_proof(monkeypatch):
    codes = np.repeat([0, 1, 2], [40, 60, 700])
    rows = np.random.default_rng(2).normal(size=(800, 3)) + codes[:, None]
    monkeypatch.setattr(one_vs, "solve_within", None)
    fit = cm.one_vs_one(rows, codes, 1, RBF(0.5))
    assert [own.solver for own in fit.solutions] == ["active-set", "smo", "smo"]
    assert {own.status for own in fit.solutions} == {"optimal"}


@pytest.mark.parametrize("C", [1e-310, 5e-324])
def test_rounding_excuses_no_gap_around_zero(C):
    data, signs = cm.MulticlassSVM(X, CODES, C, RBF(0.5)), np.where(CODES, 1.0, -1.0)[:, None]
    (proof,) = prove_together(data.gram, data._costs, signs, C * signs)
    assert (proof.lower, proof.status(1e-6)) == (0, "bracketed")


def test_a_part_by_itself_is_proved_for_the_exact_balanced_weights():
    # Two equal rows of opposite classes pay both their costs, each a third of all the weight.
    rows, labels = np.c_[[0.0, 0.0, *[5.0] * 2000]], [0, 1, *[2] * 2000]
    weights = np.r_[1, 1, [0.1] * 2000]
    fit = cm.one_vs_one(rows, labels, sample_weight=weights, class_weight="balanced")
    part = fit.parts[0].outline
    assert part.proved and part.lower <= 2 * exact(weights).sum() / 3 <= part.upper


@pytest.mark.parametrize(
    ("strategy", "by_row", "by_class"),
    [
        (cm.one_vs_one, WEIGHTS, None),
        (cm.one_vs_one, WEIGHTS, {0: 0.1, 1: 0.7, 2: 3.3}),
        (cm.one_vs_rest, WEIGHTS, None),
        (cm.one_vs_rest, None, {0: 0.1, 1: 0.7, 2: 3.3}),
    ],
)
def test_a_part_that_is_saved_by_itself_keeps_its_exact_costs(strategy, by_row, by_class, tmp_path):
    def costs(model):
        factors = [(model.class_weight or {}).get(label, 1) for label in model.y.tolist()]
        weights = 1.0 if model.sample_weight is None else model.sample_weight
        return Fraction(model.C) * exact(np.array(factors, float)) * exact(weights)

    fit = strategy(X, CODES, 0.7, sample_weight=by_row, class_weight=by_class)
    for part, own in zip(fit.parts, fit.solutions, strict=True):
        own.save(tmp_path / "part.cvx")
        assert (costs(cm.load(tmp_path / "part.cvx").problem) == costs(fit.data)[part.rows]).all()
