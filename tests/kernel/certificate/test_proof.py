"""What the certificates prove, what they reject, and their closed-form repairs."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets, svm

import cvxmodels as cm
from cvxmodels.kernel.certificate.repair import best_stretch, weighted_quantile, with_sum
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernels import RBF, Linear, Polynomial, Precomputed

rng = np.random.default_rng(2)
Y = np.arange(30) % 2
X = rng.normal(size=(30, 2)) + Y[:, None]
T = np.sin(X[:, 0]) + 0.1 * rng.normal(size=30)
exact = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("ridge", [False, True])
def test_the_best_offset_beats_a_fine_grid(ridge):
    for _ in range(30):
        kinks, costs, falls = rng.normal(size=8), 3 * rng.random(8), np.arange(8) < 3
        b = np.r_[
            weighted_quantile(kinks, costs * falls, costs * ~falls, ridge), np.linspace(-4, 4, 999)
        ]
        losses = np.maximum(np.where(falls, 1, -1) * (kinks - b[:, None]), 0) @ costs
        assert np.argmin(losses + ridge * b**2 / 2 - 1e-12 * (b == b[0])) == 0


def test_the_best_stretch_beats_a_fine_grid():
    for _ in range(30):
        margins, costs = rng.uniform(0.3, 1.5, 20), rng.uniform(2, 4, 20)
        t = np.r_[best_stretch(margins, costs, 1.0), np.linspace(1, 4, 999)]
        losses = t**2 / 2 + np.maximum(1 - t[:, None] * margins, 0) @ costs
        assert losses[0] <= losses.min() + 1e-12


@pytest.mark.parametrize(("low", "total"), [(-1.0, 0.0), (0.0, 1.0)])
def test_balancing_stays_in_the_box(low, total):
    for size in np.geomspace(1e-3, 1e3, 30):
        box = np.full(9, 0.3 * low), np.full(9, 0.3)
        coef = with_sum(np.clip(size * rng.normal(size=9), *box), *box, total)
        assert coef.sum() == pytest.approx(total, abs=1e-14)
        assert ((box[0] <= coef) & (coef <= box[1])).all()


@pytest.mark.parametrize(("scale", "shift", "C"), [(1, 0, 1), (1e3, 0, 1e6), (1, 1e7, 1e-3)])
def test_bounds_enclose_the_exact_objectives(scale, shift, C):
    model = cm.SVM(scale * X + shift, Y, C)
    fit, rows, signs = cm.solve(model), exact(model.X), 2 * Y - 1
    w, alpha = exact(fit.primal["w"]), exact(fit.dual["alpha"])
    scores = rows @ w
    hinge = min(np.maximum(1 - signs * (scores + b), 0).sum() for b in signs - scores)
    assert w @ w / 2 + Fraction(C) * hinge <= fit.upper
    heavy = signs * (signs @ alpha) > 0
    alpha[heavy] *= alpha[~heavy].sum() / (alpha[heavy].sum() or 1)
    w = rows.T @ (signs * alpha)
    assert fit.lower <= alpha.sum() - w @ w / 2


def test_a_certificate_costs_one_kernel_product(monkeypatch):
    model = cm.SVM(X, Y, 2, RBF(1))
    alpha, calls, product = cm.solve(model).dual["alpha"], [], Gram.product
    monkeypatch.setattr(Gram, "product", lambda *given: calls.append(1) or product(*given))
    monkeypatch.delattr(Gram, "block")
    assert model.certificate({"coef": 1.0001 * model.signs * alpha}, {"alpha": alpha}).gap < 1e-3
    assert len(calls) == 1


def test_a_tight_tolerance_is_not_lost_to_rounding_margins():
    assert cm.solve(cm.LeastSquaresSVM(X, Y, 1e4, RBF(0.1)), tol=1e-12).gap <= 1e-12


def test_the_dual_without_its_half_fails():
    model = cm.SVM(X, Y, 2, RBF(1))
    assert cm.certify(model, dual={"alpha": cm.solve(model).dual["alpha"]}).status == "optimal"
    wrong = cm.certify(
        model, dual={"alpha": cm.solve(model.replace(kernel=2 * RBF(1))).dual["alpha"]}
    )
    assert wrong.status == "bracketed"
    assert not wrong.kkt.passed


def test_other_misprints_fail():
    model = cm.LeastSquaresSVM(X, Y, 2, RBF(1))
    everywhere = np.block([[0, np.ones(30)], [np.ones((30, 1)), RBF(1)(X, X) + 1 / 2]])
    coef = np.linalg.solve(everywhere, np.r_[0, model.signs])[1:]
    assert cm.certify(model, {"coef": coef}).status == "bracketed"
    ball = cm.solve(cm.EnclosingBall(X))
    radius = {"center": ball.primal["center"], "radius_squared": ball.radius}
    assert cm.certify(ball.problem, radius, ball.dual).kkt.primal_feasibility > 0.1


def test_a_point_that_repair_would_mend_still_fails():
    fit = cm.solve(cm.SVM(X, Y))
    checked = cm.certify(fit.problem, {"w": fit.primal["w"], "b": fit.primal["b"] + 0.1}, fit.dual)
    assert checked.gap <= 1e-6
    assert (checked.status, checked.kkt.worst.kind) == ("bracketed", "complementarity")


@pytest.mark.parametrize("weights", [None, np.arange(30) % 3])
@pytest.mark.parametrize("name", ["rbf", "linear", "precomputed"])
def test_a_fitted_scikit_learn_model_is_checked(name, weights):
    kernel = {"rbf": RBF(1), "linear": Linear(), "precomputed": Precomputed()}[name]
    rows = RBF(1)(X, X) if name == "precomputed" else X
    for model, peer, y in ((cm.SVM, svm.SVC, Y), (cm.SVR, svm.SVR, T)):
        problem = model(rows, y, kernel=kernel, sample_weight=weights)
        tight, loose = (
            peer(kernel=name, gamma=1, tol=tol).fit(rows, y, weights) for tol in (1e-9, 0.5)
        )
        assert cm.certify(problem, tight, tol=1e-5).status == "optimal"
        checked = cm.certify(problem, dual=loose)
        assert checked.status == "bracketed"
        assert checked.lower <= cm.solve(problem).value <= checked.upper


def test_a_fitted_model_must_match():
    assert cm.certify(cm.SVM(X, Y), svm.SVC(kernel="linear").fit(sp.csr_array(X), Y)).gap < 1e-2
    for peer, message in [
        (svm.SVC(), "fitted"),
        (svm.SVC().fit(2 * X, Y), "other rows"),
        (svm.SVR().fit(X, T), "no answer"),
        (svm.SVC().fit(X, np.arange(30) % 3), "3 classes"),
    ]:
        with pytest.raises(cm.InvalidInput, match=message):
            cm.certify(cm.SVM(X, Y), peer)


@pytest.mark.parametrize(
    "model",
    [
        cm.SVR(X, np.zeros(30), epsilon=0),
        cm.SVR(X, 0.7 + 0.2 * Y, kernel=RBF(1)),
        cm.SVR(X @ X.T, 0.1 * Y, 1e3, kernel=cm.kernels.Precomputed()),
        cm.EnclosingBall([[0.1, 0.7]]),
        cm.EnclosingBall(np.full((5, 2), 0.3), 0.3, RBF(1)),
    ],
)
def test_an_optimum_of_zero_is_certified(model):
    fit = cm.solve(model)
    assert fit.proved and fit.lower <= 0 <= fit.upper < 1e-13


def test_a_ball_far_from_the_origin_is_proved_again_from_its_own_points():
    model = cm.EnclosingBall(np.random.default_rng(0).normal(size=(30, 3)) + 1e12)
    fit = cm.solve(model)
    assert cm.certify(model, fit.primal, fit.dual).status == "optimal"
    assert cm.certify(model, {"center": fit.primal["center"] + 0.01}, fit.dual).gap > 1e-4


def test_extended_precision_is_given_up_when_time_is_short():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    model = cm.SVM(rows, rows[:, 0] * rows[:, 1] > 0, 1e6, cm.kernels.RBF(0.01))
    fit = cm.solve(model, tol=1e-9)
    hurried = model.prove(fit.primal, fit.dual, 1e-9, seconds=-1)
    assert hurried.lower < fit.lower <= fit.upper < hurried.upper


def test_a_tall_table_is_centred_by_all_of_its_rows():
    rows = np.random.default_rng(0).uniform(100, 101, size=(1050, 3))
    rows[500, 0], rows[-1, 1], rows[:, 2] = 104, 0, np.linspace(100, 102, 1050)
    origin = cm.SVM(rows, rows[:, 2] > 101).space.origin
    np.testing.assert_allclose(origin, [102, 0, 101], atol=0.01)


@pytest.mark.parametrize("C", [1.0, 1e12])
def test_no_penalty_widens_what_is_optimal_near_zero(C):
    assert cm.solve(cm.SVR(X, Y + 1e6, C, 0.5)).upper == 0
    barely = cm.SVR(np.array([[0.0], [1]]), [0, 1 + 1e-9], C, 0.5)  # The optimum is 5e-19.
    assert cm.certify(barely, {"w": [0.0]}).status == "bracketed"


@pytest.mark.parametrize("C", [1.0, 1e9])
@pytest.mark.parametrize(("epsilon", "miss"), [(1e9, 1), (1e6, 1e-3), (1, 1e-7), (1, 1e-12)])
def test_a_tube_that_nearly_holds_every_target_gets_its_own_optimum(C, epsilon, miss, tmp_path):
    model = cm.SVR(np.c_[0:4], y := [-epsilon, 0, 0, epsilon + miss], C, epsilon)
    optimum = ((Fraction(y[3]) - Fraction(epsilon)) / 3) ** 2 / 2
    cm.solve(model).save(tmp_path / "fit.cvx")
    fit = cm.load(tmp_path / "fit.cvx")
    assert fit.proved and (1 - 1e-6) * fit.upper <= fit.lower <= optimum <= fit.upper
    assert cm.certify(model, {"w": [1e-4 * epsilon]}, fit.dual).status == "bracketed"


def test_a_poor_point_fails_where_the_optimum_is_zero():
    wide = cm.SVR(np.c_[0:4], [0, 0, 0.1, 0], 1, 1e9)
    assert cm.certify(wide, {"w": [5.0], "b": 9.0}).status == "bracketed"
    assert cm.certify(wide, {"w": [0.0], "b": 9.0}).status == "optimal"
    far = cm.solve(cm.SVR(np.c_[0:4], np.full(4, 1e9)))
    assert cm.certify(far.problem, far.primal | {"b": 1e9 + 100}, far.dual).status == "bracketed"
    dot = cm.solve(cm.EnclosingBall(np.full((3, 2), 1e-9)))
    poor = {"center": [1e-5, 0], "radius_squared": 1e-9}
    assert cm.certify(dot.problem, poor, dot.dual).status == "bracketed"


def test_margins_cover_underflow():
    rows = np.array([[0.0], [1], [3]]) * 1e-160
    model = cm.SVM(rows, [0, 0, 1], np.inf, Polynomial(1, gamma=1e308))
    with pytest.raises(cm.NotCertified) as stopped:
        cm.solve(model, solver="active-set")
    optimum = 2 / (Fraction(1e308) * (Fraction(rows[2, 0]) - Fraction(rows[1, 0])) ** 2)
    assert stopped.value.solution.lower <= optimum <= stopped.value.solution.upper


def test_a_weight_that_underflows_changes_nothing():
    tiny, none = (cm.SVM(X, Y, 0.1, RBF(1), np.r_[weight, np.ones(29)]) for weight in (1e-320, 0))
    assert cm.solve(tiny).value == pytest.approx(cm.solve(none).value, rel=1e-9)


def test_a_ball_whose_costs_fall_short_of_one_by_rounding_says_so():
    assert cm.solve(cm.EnclosingBall(X[:4], 1 / 4)).proved
    fit = cm.solve(cm.EnclosingBall(X[:3], 1 / 3))
    assert fit.value == pytest.approx(X[:3].var(axis=0).sum())
    assert "6e-17 less than 1" in fit.caveats[0]


def test_extra_precision_needs_no_wider_float(monkeypatch, tmp_path):
    monkeypatch.setattr(np, "longdouble", np.float64)
    rows, y = datasets.make_moons(100, noise=0.3, random_state=0)
    model = cm.SVM(rows, y, 1e7, Polynomial(3, 1.0, 1.0))
    (fit := cm.solve(model)).save(tmp_path / "fit.cvx")
    assert model.prove(fit.primal, fit.dual, 1e-6, seconds=-1).gap > 1e-6  # Float64 is not enough.
    assert cm.load(tmp_path / "fit.cvx").status == "optimal"


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(3)])
def test_a_bad_point_does_no_worse_than_a_constant(kernel):
    y = np.arange(30) % 3 == 0
    for model, constant in ((cm.SVM, 20), (cm.LeastSquaresSVM, 40 / 3), (cm.MulticlassSVM, 20)):
        problem = model(100 * X, y, kernel=kernel)
        coef = rng.normal(size=problem.shapes()[0]["coef"])
        checked = cm.certify(problem, {"coef": coef})
        assert 0 <= checked.lower <= checked.upper <= constant * (1 + 1e-12)


def test_a_vector_that_is_far_too_long_keeps_its_direction():
    fit = cm.solve(cm.SVM(X, Y))
    checked = cm.certify(fit.problem, {"w": 1000 * fit.primal["w"]})
    assert checked.upper < 1.1 * fit.upper


def test_a_stopped_fit_is_no_worse_than_a_constant(public_data):
    table = np.loadtxt(public_data / "tables/pima.csv", delimiter=",")
    fit = cm.solve(cm.SVM(table[:, :-1], table[:, -1], kernel=Polynomial(3)), time_limit=0.2)
    assert fit.upper <= 2 * table[:, -1].sum() * (1 + 1e-12)


def test_targets_on_the_edge_of_the_tube_pass_again():
    model = cm.SVR([[1], [-1000], [0], [0]], [1e9, 1e9, -1e9, 0], 1e5, 1e9)
    assert cm.certify(model, cm.solve(model), tol=1e-10).status == "optimal"


@pytest.mark.parametrize("seed", range(8))
def test_several_biases_prove_their_bound_again_beside_a_huge_cost(seed):
    rows, weights = np.random.default_rng(seed).normal(size=(5, 3)), [0.03, 0.07, 0.02, 0.08, 7e10]
    model = cm.MulticlassSVM(rows, np.arange(5) % 3, 1e-3, RBF(0.05), weights)
    first = model.prove({}, {"alpha": np.full((5, 3), 1e-5)}, 1e-9)
    for _ in range(4):
        again = model.prove(first.primal, first.dual, 1e-9)
        assert again.upper <= first.upper
        first = again


@pytest.mark.parametrize(
    ("far", "kernel", "solver"),
    [(5e4, Linear(), None), (5e4, Linear(), "CLARABEL"), (200, Polynomial(2), None)],
)
def test_a_function_may_vary_far_more_than_the_tube_is_missed(far, kernel, solver):
    fit = cm.solve(cm.SVR(np.c_[[0, 1, far]], [-1, 1.00001, 0], 1, 1, kernel), solver=solver)
    assert fit.proved and fit.value == pytest.approx(5e-11, rel=1e-5, abs=0)


@pytest.mark.parametrize("point", [{"w": [0.0], "b": 0.5}, {"w": [0.0]}], ids=str)
@pytest.mark.parametrize("ones", range(1, 7))
def test_a_constant_that_touches_both_edges_of_the_tube_is_optimal(ones, point):
    model = cm.SVR(np.c_[0:7], 1.0 * (np.arange(7) < ones), 1, 0.5)
    assert cm.certify(model, point).status == "optimal"


@pytest.mark.parametrize("C", [10, 1e9])
@pytest.mark.parametrize(("y", "epsilon"), [(np.full(30, 3.7), 0), (Y, 0.5)])
def test_a_constant_that_touches_the_tube_is_optimal_whatever_the_shift(y, epsilon, C):
    fit = cm.solve(cm.SVR(X @ X.T, y, C, epsilon, Precomputed()))
    assert fit.status == "optimal" and fit.lower == 0 and fit.upper < 1e-9
    # Rounding leaves K indefinite, so its dual rises above 0, and no proof may end there.
    assert fit.upper > 1e-20 if fit.proved else "semidefinite" in fit.caveats[0]


@pytest.mark.parametrize("targets", [[0.7, 0.9], [100.1, 100.3]])
def test_both_sides_agree_where_the_tube_is_missed_in_the_last_digit(targets):
    assert cm.compare(cm.SVR(np.c_[0:4], 2 * targets, 1, 0.1)).verdict == "strong"


@pytest.mark.parametrize("n", [30, 300])
def test_a_tube_that_is_missed_in_the_last_digit_is_certified(n):
    rows = np.random.default_rng(0).normal(size=(n, 2))
    fit = cm.solve(model := cm.SVR(rows, np.resize([0.7, 0.9], n), kernel=RBF(1)))
    assert fit.proved and 0 <= fit.lower < fit.upper < 1e-13
    assert cm.certify(model, fit.primal, fit.dual).status == "optimal"


def test_a_dual_point_alone_is_completed_by_a_constant():
    model = cm.SVR(X, np.where(T > 0, 0.9, 0.7))
    assert cm.certify(model, {}, cm.solve(model, solver="CLARABEL").dual).status == "optimal"


def test_a_fit_passes_again_although_its_offset_is_coarser_than_the_miss():
    rows, y = np.random.default_rng(0).normal(size=(40, 3)), np.resize([1000000.1, 1000000.3], 40)
    fit = cm.solve(model := cm.SVR(rows @ rows.T, y, 0.1, 0.1, Precomputed()))
    assert cm.certify(model, fit.primal, fit.dual).status == "optimal"


def test_the_rounding_of_the_targets_excuses_no_cost_in_w():
    model = cm.SVR(np.c_[0:4], [-1e9, 0, 0, np.nextafter(1e9, 2e9)], 1e9, 1e9)
    assert cm.solve(model).value == pytest.approx((np.spacing(1e9) / 3) ** 2 / 2, rel=1e-6, abs=0)
    for w in 10.0, 1e-5:
        assert cm.certify(model, {"w": [w], "b": -1.5 * w}).status == "bracketed"


def test_a_feature_that_is_rounding_error_does_not_hide_an_exact_overlap():
    rows = np.array([[1.0, -1], [-2, -1], [0, -2], [-1, 0]])
    fit = cm.solve(cm.SVM(rows @ rows.T, [0, 0, 1, 1], C=np.inf, kernel=Precomputed()))
    assert (fit.status, fit.proved) == ("infeasible", True)
