"""Each engine on problems large enough to reach its shrinking, screening and caching.

The certificate shares no code with the engines, so a status of "optimal" is an independent check.
"""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.core.job import Job
from cvxmodels.kernel.adapters import runs as kernel_runs
from cvxmodels.kernel.data import panel_loops
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines import newton_rounds, smo
from cvxmodels.kernel.engines.low_rank import low_rank_factor
from cvxmodels.kernels import RBF, Linear, Polynomial, Precomputed
from cvxmodels.numerics.threads import single_core


def table(n, d=4, noise=0.3):
    rng = np.random.default_rng(n + d)
    X = rng.normal(size=(n, d))
    return X, np.sin(X[:, :4].sum(axis=1)) + noise * rng.normal(size=n)


def machine(kind, X, f, kernel, C=3.0):
    weights = np.resize([1.0, 0.0, 2.0, 1.0, 1.0], len(f))
    if kind == "SVR":
        return cm.SVR(X, f + 100, C, 0.2, kernel, weights)
    if kind == "EnclosingBall":
        return cm.EnclosingBall(X, 10 / len(f), kernel, weights)
    y = np.digitize(f, [-0.4, 0.4]) if kind == "MulticlassSVM" else f > 0.2
    return getattr(cm, kind)(X, y, C, kernel, weights)


def solved(model, solver, **options):
    fit = cm.solve(model, solver=solver, **options)
    assert fit.status == "optimal"
    return fit


BOXES = ["SVM", "RegularizedBiasSVM", "SVR", "EnclosingBall"]


@pytest.mark.parametrize("kind", BOXES)
@pytest.mark.parametrize(
    "kernel", [RBF(0.5), RBF(100.0), Polynomial(3, 0.2, 1.0), RBF(0.5) + Linear()], ids=repr
)
def test_smo(kind, kernel):
    solved(machine(kind, *table(1500), kernel), "smo")


@pytest.mark.parametrize("kind", BOXES)
def test_small_routes_agree_on_the_unique_optimum(kind):
    model = machine(kind, *table(120), RBF(0.5))
    exact, other = (solved(model, name).primal["coef"] for name in ("active-set", "interior"))
    np.testing.assert_allclose(exact, other, atol=1e-6 * np.abs(exact).max())


@pytest.mark.parametrize("kind", BOXES)
@pytest.mark.parametrize("units", [1.0, np.array([1e-3, 1, 30, 1e3])], ids=["scaled", "unscaled"])
def test_tall_linear(kind, units):
    X, f = table(6000)
    fit = solved(machine(kind, X * units, f, Linear()), "interior")
    assert fit.gap < 1e-7


@pytest.mark.parametrize("kind", ["SVM", "RegularizedBiasSVM", "SVR", "LeastSquaresSVM"])
def test_wide_sparse_rows_are_never_made_dense(kind, monkeypatch):
    X = sp.random_array(
        (1500, 20_000), density=1e-3, format="csr", random_state=np.random.default_rng(0)
    )
    model = machine(kind, X, X @ np.random.default_rng(0).normal(size=20_000) / 3, Linear(), 0.1)
    monkeypatch.setattr(sp.csr_array, "toarray", None)
    assert solved(model, "cg" if kind == "LeastSquaresSVM" else None).solver in ("coordinate", "cg")


def test_smo_on_rows_of_mostly_zeros():
    X, f = table(1200, 2500)
    solved(cm.SVM(X * (X > 2), f > 0, 3, RBF(0.002)), "smo")


def test_tall_rows_of_mostly_zeros():
    X, f = table(8000, 120)
    solved(cm.SVM(X * (X > 1.5), f > 0), "interior")


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_successive_over_relaxation(kernel):
    model = machine("RegularizedBiasSVM", *table(200), kernel, 1.0)
    assert solved(model, "sor").value == pytest.approx(cm.solve(model).value, rel=2e-6)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Polynomial(2, 1.0, 1.0)], ids=repr)
def test_least_squares_solves_the_bordered_system(solver, kernel):
    X, f = table(300)
    y, K = np.sign(f), kernel(X, X)
    system = np.block([[K + np.eye(300) / 50, np.ones((300, 1))], [np.ones(300), 0]])
    coef = np.linalg.solve(system, np.append(y, 0))[:-1]
    fit = solved(cm.LeastSquaresSVM(X, y, 50, kernel), solver)
    assert fit.value == pytest.approx(y @ coef / 2, rel=1e-6)


@pytest.mark.parametrize("kernel", [RBF(0.5), Polynomial(2, 1.0, 1.0)], ids=repr)
def test_conjugate_gradients_use_the_compiled_loops_if_all_their_products_repay_it(
    kernel, monkeypatch
):
    X, f = table(800)
    expected = solved(cm.LeastSquaresSVM(X, np.sign(f), 5, kernel), "cholesky").value
    monkeypatch.setattr("cvxmodels.kernel.data.gram._WORTH_LOADING", 2 * 800**2)
    monkeypatch.setattr("cvxmodels.kernel.data.gram._product", None)
    fit = solved(cm.LeastSquaresSVM(X, np.sign(f), 5, kernel), "cg")
    assert fit.value == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_joint_engines_agree(kernel):
    X, f = table(150)
    model = machine("MulticlassSVM", X + 50, f, kernel, 1.0)
    values = [solved(model, name).value for name in ("interior", "coordinate")]
    assert values[0] == pytest.approx(values[1], rel=2e-6)


def test_joint_working_sets():
    solved(machine("MulticlassSVM", *table(1600), RBF(1.0), 1.0), "coordinate")


def test_a_cache_smaller_than_a_working_set(monkeypatch):
    X, f = table(1200)
    monkeypatch.setattr(kernel_runs, "CACHE_BYTES", 3e5)
    stored = solved(cm.SVM(RBF(0.5)(X, X), f > 0, 3, Precomputed()), "smo")
    assert stored.value == pytest.approx(cm.solve(cm.SVM(X, f > 0, 3, RBF(0.5))).value, rel=2e-6)


def test_smo_on_a_nearly_singular_kernel():
    X, f = table(700, 2)
    solved(cm.SVM(X, f > 0, 1e6, RBF(1e-2)), "smo")


def test_smo_goes_to_the_optimum_of_a_low_rank_kernel(monkeypatch):
    X, f = table(2500, 3)
    model = machine("SVR", X * [1, 0.1, 0.01], f, RBF(0.05), 1e5)
    monkeypatch.setattr(newton_rounds, "_work", lambda *_: np.inf)
    monkeypatch.setattr(smo, "_MOST_WORK", 3e8)
    solved(model, "smo")
    monkeypatch.setattr(smo, "_MOST_RANK", 0)
    with pytest.raises(cm.NotCertified):
        cm.solve(model, solver="smo")


@pytest.mark.slow
def test_float32_is_given_up_when_its_drift_swamps_the_gradient(public_data, monkeypatch):
    rows = np.loadtxt(public_data / "tables" / "spambase.csv", delimiter=",", skiprows=1)
    model = cm.SVM(rows[:, :-1], rows[:, -1], 1, Polynomial(2, 1.0, 1.0))
    monkeypatch.setattr(smo, "_MOST_WORK", 0)
    try:
        fit = cm.solve(model, solver="smo")
    except cm.NotCertified as error:
        fit = error.solution
    assert fit.lower >= 0  # as at α = 0, where the search began


def test_a_factor_is_accurate_on_rows_of_every_size():
    X = table(400, 3)[0] * np.logspace(-2, 2, 400)[:, None]
    gram = Gram(Polynomial(3, 1.0, 0.0), X)
    F = low_rank_factor(gram, np.arange(400), np.full(400, 1e100), 100, Job())
    sizes = np.sqrt(gram.diagonal)
    assert F.shape[1] < 20  # There are ten monomials.
    assert np.abs((F @ F.T - gram.kernel(X, X)) / np.outer(sizes, sizes)).max() < 1e-9


def test_effort_is_bounded_unless_time_is(monkeypatch):
    model = machine("SVM", *table(3000), RBF(0.5))
    monkeypatch.setattr(smo, "_MOST_WORK", 1e6)
    monkeypatch.setattr(smo, "_PASSES", 0)
    with pytest.raises(cm.NotCertified):
        cm.solve(model, solver="smo")
    solved(model, "smo", time_limit=600)


def test_no_fallback_factors_a_huge_matrix():
    for kind in ("SVM", "MulticlassSVM"):
        plan = cm.plan(machine(kind, *table(12_000), RBF(0.5)))
        assert "interior" not in [route.name for route in plan.routes]


def test_wide_rows_have_their_kernel_computed_once(monkeypatch):
    X, f = table(1700, 210)
    model, entries = cm.SVM(X, f > 0, 3, RBF(1 / 210)), []
    for name in ("fill", "add_products"):
        loop = getattr(panel_loops, name)

        def counted(rows, z, degree, columns, *rest, compute=loop):
            entries.append(rows[:, :, 0].size * len(columns) * (rows.dtype == np.float64))
            compute(rows, z, degree, columns, *rest)

        monkeypatch.setattr(panel_loops, name, counted)
    fit = solved(model, None)
    assert 0.5 * model.n**2 < sum(entries) < 0.7 * model.n**2
    assert model.gram.column_store is None  # It is let go.
    again = model.certificate(fit.primal, fit.dual)
    assert (again.lower, again.upper) == pytest.approx((fit.lower, fit.upper), rel=1e-10)


def test_a_large_ball_with_no_time_has_the_plain_bounds():
    fit = cm.solve(cm.EnclosingBall(table(20_000)[0], 1e-4, RBF(0.5)), time_limit=1e-9)
    assert (fit.lower, fit.upper) == (0, pytest.approx(1))


@pytest.mark.parametrize(
    ("n", "kernel", "solver"),
    [(5000, Linear(), "interior"), (100, Polynomial(2), "active-set"), (700, Polynomial(2), "smo")],
)
def test_overlapping_classes_have_no_hard_margin(n, kernel, solver):
    X, f = table(n, 2, noise=1.0)
    assert cm.solve(cm.SVM(X, f > 0, np.inf, kernel), solver=solver).status == "infeasible"


@pytest.mark.parametrize("C", [np.inf, 0.05, 1e-3])
def test_a_ball_whose_outermost_rows_are_all_on_one_side(C):
    X = np.random.default_rng(0).exponential(size=(2000, 3))
    model = cm.EnclosingBall(X, C)
    assert solved(model, "interior").value == pytest.approx(solved(model, "smo").value, rel=2e-6)


@pytest.mark.parametrize("n", [1, 5])
def test_a_ball_around_one_point(n):
    assert solved(cm.EnclosingBall(np.full((n, 3), 7.0)), "interior").radius < 1e-6


def test_a_tall_hard_margin():
    X = table(5000)[0]
    X[:, 0] += np.sign(X[:, 0]) * 1e-3
    assert solved(cm.SVM(X, X[:, 0] > 0, np.inf), "interior").margin >= 1e-3


@pytest.mark.parametrize("kind", BOXES)
def test_warm_starts(kind):
    model = machine(kind, *table(1500), RBF(0.5))
    cold = solved(model, "smo")
    first = solved(model, "smo", start=cold).history[0]
    assert first.lower == pytest.approx(cold.value, rel=1e-5) != cold.history[0].lower
    for factor in (0.3, 3):
        solved(model.replace(C=factor * model.C), "smo", start=cold)
    solved(machine(kind, *table(800), RBF(0.5)), "smo", start=cold)


def test_the_result_does_not_depend_on_the_threads():
    model = machine("SVR", *table(3000), RBF(0.5))
    with single_core():
        single = solved(model, "smo")
    np.testing.assert_array_equal(single.primal["coef"], solved(model, "smo").primal["coef"])


@pytest.mark.parametrize("kind", [*BOXES, "MulticlassSVM"])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_bounds_hold_when_time_runs_out(kind, kernel):
    model = machine(kind, *table(700), kernel, 0.3)
    early, optimum = cm.solve(model, time_limit=1e-9), cm.solve(model)
    assert early.lower <= optimum.upper
    assert early.upper >= optimum.lower


def test_small_problems_load_no_compiler():
    script = """
import sys, numpy as np, cvxmodels as cm
from cvxmodels.kernels import RBF, Linear
X = np.random.default_rng(0).normal(size=(300, 3))
for kernel in (Linear(), RBF(1)):
    for model in (cm.SVM, cm.SVR, cm.LeastSquaresSVM, cm.MulticlassSVM):
        cm.solve(model(X, np.sign(X[:, 0]), kernel=kernel))
assert not {"numba", "cvxpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_a9a(public_data):
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(public_data / "libsvm" / "a9a", n_features=123)
    assert solved(cm.SVM(X, y, 1, RBF(0.05)), None).solver == "smo"


def test_the_active_set_method_ends_where_every_variable_is_at_a_bound():
    from sklearn.datasets import make_moons

    for n in range(100, 300, 20):  # Rounding leaves Σβ just off 0 for some of these sizes.
        fit = solved(cm.SVM(*make_moons(n, noise=0.25, random_state=0), 0.1, RBF(1e-3)), None)
        assert len(fit.history) < 20


@pytest.mark.parametrize("kind", ["SVM", "SVR", "EnclosingBall"])
def test_stored_columns_give_the_optimum_of_recomputed_ones(kind, monkeypatch):
    X, f = table(900)
    model = machine(kind, X, f, RBF(0.5) + Polynomial(2, 0.1), 0.3)
    model = model.replace(sample_weight=np.arange(900) % 5)
    stored = solved(model, "smo")
    monkeypatch.setattr(kernel_runs, "STORE_BYTES", 0)
    again = solved(model, "smo")
    assert max(stored.lower, again.lower) <= min(stored.upper, again.upper)
