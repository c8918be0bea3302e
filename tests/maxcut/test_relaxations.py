import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.graphs import GUARANTEE, Graph
from cvxmodels.maxcut.certificate import semidefinite
from cvxmodels.maxcut.data import cliques
from cvxmodels.maxcut.engines.low_rank import LowRank
from cvxmodels.maxcut.engines.separation import grown_cliques, violated_triangles
from cvxmodels.maxcut.lasserre import LasserreCut
from tests.campaign.maxcut import draw_near_zero, oracle, runners_up

PENTAGON = 2.5 * (1 + np.cos(np.pi / 5))


@pytest.mark.parametrize("solver", ["interior", "low-rank", "scs"])
def test_pentagon(solver):
    found = cm.solve(cm.MaxCut(nx.cycle_graph(5)).relaxation(), solver=solver)
    assert found.status == "optimal" and found.proved
    assert found.lower <= PENTAGON <= found.upper
    assert found.X[0, 1] == pytest.approx(np.cos(4 * np.pi / 5), abs=2e-3)


@pytest.mark.parametrize("seed", range(42))
def test_every_relaxation_is_certified_and_bounds_the_cut(seed, awkward_graph, best_cut):
    W = awkward_graph(seed, 4 + seed % 8)
    plain = cm.solve(cm.MaxCut(W).relaxation(), solver="interior")
    assert Fraction(plain.upper) >= best_cut(W)
    tighter = cm.solve(cm.MaxCut(W).relaxation(triangles=True), solver="cutting-planes")
    assert Fraction(tighter.upper) >= best_cut(W) and tighter.lower <= plain.upper
    assert cliques.triangle_violation(tighter.X) < 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_low_rank_agrees_with_the_interior_point_method(seed, awkward_graph):
    model = cm.MaxCut(awkward_graph(seed, 130)).relaxation()
    first, second = (cm.solve(model, solver=name) for name in ("low-rank", "interior"))
    assert first.lower <= second.upper and second.lower <= first.upper


def test_a_stiff_negative_edge_acts_as_a_contraction():
    W = nx.to_numpy_array(nx.path_graph(6))
    W[0, 5] = W[5, 0] = -1e15
    found = cm.solve(cm.MaxCut(W).relaxation(), solver="interior")
    assert found.value == pytest.approx(PENTAGON, rel=1e-6)


@pytest.mark.parametrize("weight", [-30, -1e3, -1e6, -1e12])
def test_under_triangles_a_heavy_negative_edge_is_a_contraction(weight):
    W = nx.to_numpy_array(nx.gnp_random_graph(14, 0.8, seed=1))
    W[0, 1] = W[1, 0] = weight
    merge = np.eye(14)[:, 1:]
    merge[0, 0] = 1
    found, contracted = (
        cm.solve(cm.MaxCut(A).relaxation(triangles=True), solver="cutting-planes")
        for A in (W, merge.T @ W @ merge)
    )
    assert found.lower <= contracted.upper and contracted.lower <= found.upper


def test_positive_weights_that_vanish_beside_a_negative_one():
    W = np.array([[0, -1, 1e-170], [-1, 0, 0], [1e-170, 0, 0]])
    assert cm.solve(cm.MaxCut(W)).lower == 1e-170


def test_dense_positive_weights_take_few_sweeps():
    W = np.triu(np.random.default_rng(0).random((500, 500)), 1)
    engine = LowRank(Graph(W + W.T).weights, tol=1e-6, seed=0)
    while engine.sweeps < 120:
        engine.advance(lambda: False)
    _, u, deficit = engine.estimate()
    assert deficit < 1e-6 * u.mean()


def test_many_small_components():
    rng, first = np.random.default_rng(0), 3 * np.arange(200)
    ends = np.r_[first, first, first + 1], np.r_[first + 1, first + 2, first + 2]
    model = cm.MaxCut(Graph.from_edges(600, *ends, rng.random(600))).relaxation()
    assert cm.solve(model, solver="low-rank").status == "optimal"


def test_rank_grows_when_it_must():
    found = cm.solve(cm.MaxCut(nx.random_regular_graph(4, 4900, seed=0)).relaxation())
    assert found.status == "optimal" and found.V.shape[1] > 16


def test_a_repaired_dual_point_is_feasible_and_no_higher_than_needed(torus):
    for graph in torus(5, 6), torus(15, 20):
        model, L = cm.MaxCut(graph).relaxation(), graph.laplacian().toarray()
        u = cm.solve(model).dual["u"] - 0.02 * np.random.default_rng(0).random(graph.n)
        checked = cm.certify(model, dual={"u": u})
        assert not checked.kkt.passed
        assert -1e-12 < np.linalg.eigvalsh(np.diag(checked.dual["u"]) - L / 4)[0] < 1e-3


@pytest.mark.parametrize("n", [12, 300])
def test_an_optimum_of_zero_is_proved_exactly(n):
    W = np.triu(np.random.default_rng(0).normal(size=(n, n)) - 1.5, 1)
    assert W.max() > 0
    for problem in cm.MaxCut(W + W.T), cm.MaxCut(W + W.T).relaxation():
        found = cm.solve(problem)
        assert (found.status, found.lower, found.upper, found.proved) == ("optimal", 0, 0, True)


@pytest.mark.parametrize("solver", ["cutting-planes", "clarabel"])
def test_an_optimum_of_zero_that_only_triangles_show(solver):
    W = np.array([[0, 0.7, -1.1], [0.7, 0, -np.pi / 4], [-1.1, -np.pi / 4, 0]])
    assert cm.solve(cm.MaxCut(W).relaxation()).lower > 0.01
    assert cm.solve(cm.MaxCut(W).relaxation(triangles=True), solver=solver).upper == 0


def test_a_positive_weight_that_underflows_beside_the_others_is_not_lost():
    W = np.diag([-1e10, 5e-324, -1e10], 1)
    assert cm.certify(cm.MaxCut(W + W.T).relaxation(), dual={"u": np.zeros(4)}).upper > 0


def test_an_estimate_is_marked(torus, monkeypatch):
    graph = torus(20, 20)
    proved = cm.solve(cm.MaxCut(graph).relaxation())
    monkeypatch.setattr(semidefinite, "MOST_FLOPS", 0)
    estimated = cm.solve(cm.MaxCut(graph).relaxation(), tol=1e-3)
    assert not estimated.proved and "Lanczos" in str(estimated)
    assert proved.lower <= estimated.upper <= 1.001 * proved.upper
    assert not cm.solve(cm.MaxCut(nx.random_regular_graph(9, 420, seed=0))).proved


def test_certify_takes_a_matrix_and_rejects_an_indefinite_one():
    model = cm.MaxCut(nx.cycle_graph(5)).relaxation()
    found = cm.solve(model, tol=1e-9)
    assert cm.certify(model, {"X": found.X}, found.dual).status == "optimal"
    indefinite = cm.certify(model, {"X": found.X * 1.1 - 0.1 * np.eye(5)}, found.dual)
    assert indefinite.kkt.primal_feasibility > 0.01


def test_rounding_has_the_exact_mean_and_meets_the_guarantee():
    graph = nx.karate_club_graph()
    found = cm.solve(cm.MaxCut(graph).relaxation())
    rounding = found.round(seed=3, hyperplanes=20_000)
    assert abs(rounding.cuts.mean() - rounding.expected) < 4 * rounding.cuts.std() / 20_000**0.5
    assert rounding.expected >= rounding.guarantee == GUARANTEE * found.lower
    side = np.flatnonzero(np.asarray(rounding) > 0)
    assert rounding.value == rounding.cuts.max() == nx.cut_size(graph, side, weight="weight")
    assert np.array_equal(found.round(seed=3).cuts, rounding.cuts[:1000])


def test_no_guarantee_with_a_negative_weight(torus):
    rounding = cm.solve(cm.MaxCut(torus(4, 5)).relaxation()).round()
    assert rounding.guarantee is None and "no ratio is guaranteed" in str(rounding)


def test_triangle_inequalities_are_those_of_cuts():
    rows = cliques.every_triangle(5)
    T = cliques.operator(rows, 5)
    assert len(rows) == cliques.triangle_count(5) == 40
    for x in itertools.product([-1, 1], repeat=5):
        assert set(1 + T @ np.outer(x, x).ravel()) == {0, 4}
    X = np.corrcoef(np.random.default_rng(0).normal(size=(5, 3)))
    found, amounts = violated_triangles(X)
    assert amounts == pytest.approx(-1 - cliques.operator(found, 5) @ X.ravel())
    assert (
        amounts.max() == pytest.approx(-1 - (T @ X.ravel()).min()) == cliques.triangle_violation(X)
    )


@pytest.mark.parametrize("size", [5, 7])
def test_larger_cliques_are_found_where_triangles_hold(size):
    X = (size * np.eye(size) - 1) / (size - 1)  # the vertices of a simplex, which add to 0
    assert cliques.triangle_violation(X) == 0
    found, amounts = grown_cliques(X, np.array([np.arange(1, size - 1)]))
    assert sorted(abs(found[0])) == list(range(1, size + 1)) and amounts == pytest.approx(0.5)
    assert cliques.limits(found) + cliques.operator(found, size) @ X.ravel() == pytest.approx(-0.5)


def test_renamed_inequalities_keep_their_values():
    rng = np.random.default_rng(1)
    node, sign, rows = rng.permutation(6), rng.choice([-1, 1], 6), cliques.every_triangle(6)
    gamma, Y = rng.random(len(rows)), np.corrcoef(rng.normal(size=(6, 9)))
    X = Y[np.ix_(node, node)] * np.outer(sign, sign)
    renamed = cliques.combination(*cliques.renamed(rows, gamma, node, sign), 6)
    assert np.vdot(renamed, Y) == pytest.approx(np.vdot(cliques.combination(rows, gamma, 6), X))


def test_hierarchy_of_a_wheel_with_a_tail():
    graph = nx.wheel_graph(6)
    graph.add_edge(1, 6)
    rows = cm.hierarchy(cm.MaxCut(graph))
    assert [row.name for row in rows] == [
        "eigenvalue",
        "Goemans-Williamson",
        "odd cycles",
        "triangles",
        "order 2",
    ]
    assert rows[0].bound == pytest.approx(7 * max(nx.laplacian_spectrum(graph)) / 4)
    assert rows[0].bound > rows[1].bound > rows[3].bound + 0.1
    assert [row.tight for row in rows] == [False, False, True, True, True]
    assert {row.best for row in rows} == {8}


def test_higher_orders():
    problem = cm.MaxCut(np.outer([1, 1, 1, 1, 1, 2], [1, 1, 1, 1, 1, 2]))
    second = cm.solve(problem.relaxation(order=2))
    assert 12 <= second.upper <= cm.solve(problem.relaxation(triangles=True)).upper + 1e-4
    assert second.round().value == 12
    assert second.dual["u"].sum() == pytest.approx(second.upper, rel=1e-6)
    assert second.dual["u"][:5] == pytest.approx(second.dual["u"][0], rel=1e-3)
    assert cm.certify(second.problem, second.primal, second.dual).status == "optimal"
    lowered = {**second.dual, "u": 0.999 * second.dual["u"]}
    assert not cm.certify(second.problem, second.primal, lowered).kkt.passed
    assert not cm.certify(second.problem, {**second.primal, "V": np.eye(6)}, second.dual).kkt.passed
    assert cm.solve(cm.MaxCut(nx.complete_graph(5)).relaxation(order=3)).upper == pytest.approx(6)


def test_a_moment_relaxation_counts_the_remainder_of_a_weight():
    problem = cm.MaxCut(Graph([[0, 1], [1, 0]], remainder=[[0, 0.5]]))
    second = cm.solve(problem.relaxation(order=2))
    assert second.lower <= 1.5 <= second.upper


def test_u_of_a_moment_relaxation_is_that_of_goemans_williamson_at_order_1():
    problem = cm.MaxCut(nx.wheel_graph(6))
    first = cm.solve(LasserreCut.of(problem.graph, 1), tol=1e-8)
    assert first.dual["u"] == pytest.approx(cm.solve(problem.relaxation()).dual["u"], rel=1e-3)


def test_relaxations_too_large_are_refused(torus):
    problem = cm.MaxCut(torus(50, 50))
    for options in {"order": 2}, {"triangles": True}:
        with pytest.raises(cm.TooLarge):
            problem.relaxation(**options)


@pytest.mark.parametrize("name", ["G1", "G11", "G14", "G22", "G32", "G48"])
def test_published_relaxations(name, published):
    path, row = published(name)
    found = cm.solve(cm.MaxCut(path).relaxation())
    assert found.proved and found.solver == "low-rank"
    assert found.value == pytest.approx(float(row["sdp_value"]), rel=2e-6)


def test_an_engine_that_is_stopped_at_once_still_leaves_its_random_start(torus):
    model = cm.MaxCut(torus(20, 20)).relaxation()
    engine = LowRank(model.graph.weights, tol=1e-6, seed=0)
    engine.advance(lambda: True)
    assert engine.estimate().u.sum() > cm.solve(model).upper / 2


def test_a_bound_at_the_level_of_rounding_is_proved_again_from_its_file(tmp_path):
    W = 1e-3 * np.array([[0, -1, 0, -1], [0, 0, -1, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    model = cm.MaxCut(W + W.T).relaxation(triangles=True)
    gamma = 2.5e-4 + 1e-17 * np.array([-1, -1, 1, 1])
    triangles = np.array([[1, 2, 3, 3], [0, 1, 3, 3], [0, 1, 2, 1], [0, 2, 3, 3]])
    for noise in 1e-19 * np.random.default_rng(0).normal(size=(20, 4)):
        dual = {"u": np.array([-5e-4, -5e-4, 0, 0]) + noise, "triangles": triangles, "gamma": gamma}
        (found := cm.certify(model, {"V": np.ones((4, 1))}, dual)).save(tmp_path / "bound")
        assert cm.load(tmp_path / "bound").upper == found.upper


def test_an_allowance_for_violated_triangles_adds_nothing_to_the_value():
    model = cm.MaxCut(nx.cycle_graph(5)).relaxation(triangles=True)
    assert cm.certify(model, {"V": np.tile([0.6, 0.8], (5, 1))}, {}).lower == 0


def test_a_moment_relaxation_follows_a_new_graph():
    triangle = 1 - np.eye(3)
    model = cm.MaxCut(triangle).relaxation(order=2)
    solution = cm.solve(model.replace(graph=10 * triangle))
    assert solution.proved and solution.lower <= 20 <= solution.upper
    assert cm.solve(model.replace(graph=1 - np.eye(4))).value == pytest.approx(4)
    assert [model.replace(graph=1 - np.eye(4), order=o).order for o in (None, 2.0)] == [1, 2]
    for order in (-1, "2"):
        with pytest.raises(cm.InvalidInput, match="order must be a whole number"):
            model.replace(graph=triangle, order=order)
    with pytest.raises(cm.InvalidInput, match="follows from the graph"):
        model.replace(program=model.program)


def test_a_remainder_adds_to_that_of_a_mean():
    graph = Graph([[0, 1], [1 + 2**-52, 0]], remainder=[[0, 0.5]])
    assert graph.cut(np.array([1, -1])) == Fraction(3, 2) + Fraction(1, 2**53)


@pytest.mark.parametrize("penalty", [1e8, np.pi * 1e14])
@pytest.mark.parametrize("kind", [{}, {"triangles": True}, {"odd_cycles": True}], ids=str)
def test_no_penalty_hides_a_poor_point_at_an_optimum_of_zero(penalty, kind):
    W = np.diag([-penalty, -1.0], 1)
    best = cm.solve(model := cm.MaxCut(W + W.T).relaxation(**kind))
    assert (best.lower, best.upper, best.proved) == (0, 0, True)
    for angle, status in (np.pi, "bracketed"), (1e-5, "optimal"):
        V = np.array([[1, 0], [1, 0], [np.cos(angle), np.sin(angle)]])
        point = {"x": [0, (1 - V[2, 0]) / 2]} if "odd_cycles" in kind else {"V": V}
        assert cm.certify(model, point, best.dual).status == status


def test_triangles_that_prove_an_optimum_of_zero_pass_again():
    W = np.diag([-1.8, 1.1, -1.8, -2.8, -2], 1) - 2 * np.eye(6, k=5)
    best = cm.solve(model := cm.MaxCut(W + W.T).relaxation(triangles=True), tol=1e-3)
    assert best.upper == 0 and cm.certify(model, best.primal, best.dual).status == "optimal"
    assert cm.certify(model, {"X": np.ones((6, 6))}, best.dual).status == "optimal"


def test_order_two_judges_a_gap_around_zero_by_the_lightest_cut():
    W = np.triu(draw_near_zero(np.random.default_rng(80), most=4)["W"], 1)
    step = -runners_up(oracle.graph_of(oracle.entries(W)), len(W))[1][0]
    best = cm.solve(cm.MaxCut(W + W.T).relaxation(order=2))
    assert best.lower <= 0 <= best.upper and best.certificate.scale <= float(step)
