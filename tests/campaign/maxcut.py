"""Awkward graphs, QUBOs and Ising problems. W is an upper triangle: each edge is listed once."""

import itertools
import tempfile
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import networkx as nx
import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from tests.campaign import awkward
from tests.campaign.search import Kind
from tests.oracle import maxcut as oracle
from tests.oracle.rational import exact


def pattern(rng, n):
    block, node = rng.integers(0, 3, n), np.arange(n)
    twin = rng.integers(0, max(n // 2, 1), n)
    shapes = [
        rng.random((n, n)) < 0.6,
        rng.random((n, n)) < 3 / n,
        np.ones((n, n)),
        np.ones((n, n)),
        block[:, None] == block,
        block[:, None] != block,
        node[:, None] == rng.integers(0, np.maximum(node, 1)),  # a tree
        np.isin(node - node[:, None], (1, n - 1)),  # a cycle
        (rng.random((n, n)) < 0.7)[np.ix_(twin, twin)],  # duplicate nodes
    ]
    return shapes[rng.integers(len(shapes))]


def penalized(rng, n):
    """A penalty on an equation in whole numbers, which dwarfs a few other entries."""
    a = rng.integers(-2, 3, n)
    a[-1] -= a.sum() * rng.integers(2)
    small = rng.integers(-5, 6, (n, n)) if rng.integers(2) else rng.normal(size=(n, n))
    return awkward.penalty(rng) * np.outer(a, a) + small * (rng.random((n, n)) < 0.4)


def weights(rng, n):
    """An upper triangle, at any scale and perhaps with outsized entries."""
    if rng.random() < 0.2:
        return np.triu(penalized(rng, n), 1)
    points, sizes = rng.normal(size=(n, 2)), rng.integers(1, 4, n)
    kinds = [
        np.ones((n, n)),
        rng.choice([-1, 1], (n, n)),
        rng.integers(-3, 9, (n, n)),
        rng.integers(-30, 30, (n, n)) / 10,
        np.outer(sizes, sizes),
        1e6 + rng.random((n, n)),
        rng.normal(size=(n, n)) - rng.choice([0, 0.5, 1]),
        np.exp(3 * rng.normal(size=(n, n))) * rng.choice([-1, 1, 1], (n, n)),
        np.exp(-rng.choice([1, 100]) * np.square(points[:, None] - points).sum(axis=2)),
        awkward.vector(rng, n * n).reshape(n, n),
        awkward.matrix(rng, n, n).T,
    ]
    W = np.triu(1.0 * pattern(rng, n) * kinds[rng.integers(len(kinds))], 1)
    if W.any():
        W /= min(np.abs(W).max(), 1.0)
        if rng.random() < 0.25:
            outsized = rng.choice(np.flatnonzero(W), rng.integers(1, 3))
            W.flat[outsized] = rng.choice([-1, 1]) * awkward.penalty(rng)
    return W * 10.0 ** rng.choice([-90, -9, -3, 0, 0, 0, 0, 4, 9])


def options(rng):
    return {"tol": rng.choice(["1e-6", "1e-6", "1e-3", "1e-9"]), "seed": int(rng.integers(99))}


def solutions(claims, problem, tol, seed):
    """The solve, then that solution from a file, and then `certify` at disturbed points."""
    # The oracle needs thin graphs. Elimination would solve them all, and no relaxation be tested.
    thin = "cvxmodels.maxcut.search.exact.LARGEST_TABLE"
    eliminates = find_spec("cvxmodels.maxcut") is not None  # Release 0.1.0 does not.
    with mock.patch(thin, 0) if eliminates and seed % 5 < 3 else nullcontext():
        found, rng = claims.solve(problem, tol=float(tol), seed=seed), np.random.default_rng(seed)
    yield found
    again = cm.certify(problem, found.primal, found.dual, tol=found.tol)
    claims.require(again.status == found.status, f"certify says {again.status}")
    if seed % 3 == 0:
        with tempfile.TemporaryDirectory() as folder:
            found.save(path := Path(folder, "found.cvx"))
            yield (loaded := cm.load(path))
        claims.require((loaded.status, loaded.proved) == (found.status, found.proved), "load")
    size = 10.0 ** rng.integers(-16, 1)

    def disturbed(point):
        noise = {name: 1 + size * rng.normal(size=np.shape(v)) for name, v in point.items()}
        return {k: v * noise[k] if v.dtype.kind == "f" else v for k, v in point.items()}

    blank = {name: np.zeros_like(values) for name, values in found.primal.items()}
    yield cm.certify(problem, disturbed(found.primal), disturbed(found.dual))
    yield cm.certify(problem, blank, found.dual)


def judge_cuts(claims, given, graph, **options):
    best = oracle.best_cut(graph)
    whole = all(w.denominator == 1 for w in graph.values()) and best < 2**52
    for found in solutions(claims, cm.MaxCut(given), **options):
        claims.optimum(found, best)
        claims.at_most(found.lower, oracle.cut(graph, found.partition), "the cut's weight")
        if whole and found.status == "optimal":
            claims.require(found.lower == found.upper, "the ends of an integer optimum differ")


def cuts(claims, W, **options):
    W = np.triu(W, 1)
    judge_cuts(claims, W + W.T, oracle.graph_of(oracle.entries(W)), **options)


def draw_cuts(rng, most=12):
    return {"W": weights(rng, rng.integers(2, most + 1)), **options(rng)}


def draw_band(rng):
    """Too many nodes to enumerate, but with edges only between those that are near in a row."""
    n = rng.integers(21, 34)
    return {"W": np.tril(weights(rng, n), rng.integers(3, 8)), **options(rng)}


def draw_sparse(rng):
    """A grid, a tree with a few more edges, or small blocks that hang on each other."""
    n, seed = int(rng.integers(24, 60)), int(rng.integers(2**31))
    match rng.integers(4):
        case 0:
            graph = nx.grid_2d_graph(n // 5, 5, periodic=(False, bool(rng.integers(2))))
        case 1:
            graph = nx.strong_product(nx.path_graph(n // 4), nx.path_graph(4))
        case 2:
            graph = nx.compose(
                nx.random_labeled_tree(n, seed=seed), nx.gnm_random_graph(n, n // 2, seed)
            )
        case _:
            graph = nx.empty_graph(1)
            while len(graph) < n:
                nodes = [
                    rng.integers(len(graph)),
                    *range(len(graph), len(graph) + rng.integers(1, 7)),
                ]
                graph.add_edges_from(nx.complete_graph(nodes).edges)
    W = np.triu(nx.to_numpy_array(graph))
    pool = (drawn := weights(rng, 16))[drawn != 0] if rng.integers(3) else rng.choice([-1, 1], 9)
    W[W != 0] = rng.choice(np.r_[pool, pool[:1] if len(pool) else 1], np.count_nonzero(W))
    return {"W": W, **options(rng)}


def parallel_edges(claims, layers, **options):
    edges = [edge for layer in layers for edge in oracle.entries(layer)]
    given = nx.empty_graph(layers.shape[1], nx.MultiGraph)
    given.add_weighted_edges_from((i, j, float(w)) for i, j, w in edges)
    judge_cuts(claims, given, oracle.graph_of(edges), **options)


def draw_layers(rng):
    layers = [weights(rng, 6) for _ in range(2)]
    return {"layers": np.array([*layers, -layers[0] * rng.integers(2)]), **options(rng)}


def nearly_symmetric(claims, W, **options):
    W = np.triu(W, 1) * (np.abs(W) > 1e-300)
    W = W + np.nextafter(W, 2 * W).T
    mean = oracle.graph_of((i, j, w / 2) for i, j, w in oracle.entries(W))
    judge_cuts(claims, W, mean, **options)


def judge_binary(claims, problem, products, linear, values, offset=0, **options):
    best = offset + oracle.quadratic(products, linear, values, problem.maximize)
    for found in solutions(claims, problem, **options):
        claims.optimum(found, best)
        x = found.x.tolist()
        value = offset + sum(a * x[i] * x[j] for i, j, a in products)
        value += sum(Fraction(b) * x[i] for i, b in enumerate(linear))
        claims.at_most(found.lower, value, "the point's value")
        claims.at_most(value, found.upper, "the point's value")


def qubo(claims, A, h, maximize, **options):
    Q = A + np.diag(h)
    judge_binary(claims, cm.graphs.QUBO(Q, maximize), oracle.entries(Q), (), (0, 1), **options)


def terms(claims, A, h, maximize, **options):
    """Terms by label, with an offset that may cancel the optimum, in a dict or a model."""
    values, products = [(0, 1), (1, -1)][options["seed"] % 2], oracle.entries(np.triu(A, 1))
    best = oracle.quadratic(products, h, values, maximize)
    offset = [0.0, 0.1, -float(best), 3 - float(best)][options["seed"] // 2 % 4]
    linear, quadratic = dict(enumerate(h.tolist())), {(i, j): float(a) for i, j, a in products}
    if options["seed"] % 4:
        vartype = "SPIN" if -1 in values else "BINARY"
        model = SimpleNamespace(linear=linear, quadratic=quadratic, offset=offset, vartype=vartype)
        problem = cm.graphs.QUBO(model, maximize)
    else:
        problem = cm.graphs.QUBO(
            quadratic | {(i, i): b for i, b in linear.items()}, maximize, offset
        )
    judge_binary(claims, problem, products, h, values, Fraction(offset), **options)


def ising(claims, A, h, maximize, **options):
    problem = cm.graphs.Ising(sp.csr_array(A), h, maximize)
    judge_binary(claims, problem, oracle.entries(A), h, (1, -1), **options)


def draw_binary(rng, least=2, most=10):
    n, maximize = rng.integers(least, most + 1), bool(rng.integers(2))
    A, h = weights(rng, n), awkward.vector(rng, n)
    match rng.integers(4):
        case 0:
            A, h = penalized(rng, n) * (-1) ** maximize, rng.integers(-8, 9, n) / rng.choice([1, 7])
        case 1:  # the heaviest independent set
            A = awkward.penalty(rng) * np.triu(pattern(rng, n), 1) * (-1) ** maximize
            h = -rng.choice([np.ones(n), rng.random(n)]) * (-1) ** maximize
    A = np.triu(np.tril(A, 6), -6) if n > 12 else A  # A band keeps the oracle quick.
    return {"A": A, "h": h, "maximize": maximize, **options(rng)}


def relaxation(claims, W, triangles, **options):
    W = np.triu(W, 1)
    graph = oracle.graph_of(oracle.entries(W))
    best, model = oracle.best_cut(graph), cm.MaxCut(W + W.T).relaxation(triangles=triangles)
    checked = list(solutions(claims, model, **options))
    for found in checked:
        claims.at_most(best, found.upper, "the bound on the best cut")
        claims.at_most(found.lower, checked[0].upper, "another point's value")
        if found.status == "optimal" and found.lower == 0:
            claims.require(best == 0, "optimal at 0, which a cut exceeds")
    for found in checked[0], checked[-2]:
        value = oracle.relaxed_value(graph, found.V, triangles)
        claims.at_most(found.lower, value, "the objective at V")
        claims.require(oracle.is_dual_bound(graph, found.upper, **found.dual), "u is infeasible")


def odd_cycles(claims, W, **options):
    W = np.triu(W, 1)
    graph = oracle.graph_of(oracle.entries(W))
    best, model = oracle.best_cut(graph), cm.MaxCut(W + W.T).relaxation(odd_cycles=True)
    for found in solutions(claims, model, **options):
        reduced, constant = oracle.with_cycles(graph, found.dual["cycles"], found.dual["y"])
        claims.at_most(constant + oracle.positive_weight(reduced), found.upper, "the bound of y")
        claims.at_most(best, found.upper, "the bound on the best cut")
        x = dict(zip(sorted(graph), exact(found.x), strict=True))
        claims.at_most(oracle.cycle_violation(graph, x), 1e-14, "the violation of x")
        value, size = (sum(f(w) * x[e] for e, w in graph.items()) for f in (Fraction, abs))
        claims.at_most(found.lower, value + size / 10**15, "the objective at x")
        if len(W) <= 4:  # With no K₅ minor, the relaxation is exact.
            claims.optimum(found, best)


def moments(claims, W, R):
    """Order 2 on a graph that holds a part R of each weight as its remainder."""
    i, j = np.triu_indices(len(W := np.triu(W, 1)), 1)
    rows = list(enumerate(R[i, j][W[i, j] != 0]))
    given = cm.graphs.Graph(W + W.T, remainder=np.reshape(rows, (-1, 2)))
    best = oracle.best_cut(oracle.graph_of([*oracle.entries(W), *oracle.entries(R * (W != 0))]))
    found = claims.solve(cm.MaxCut(given).relaxation(order=2))
    claims.optimum(found, best)  # Order 2 is exact on up to four nodes.


def draw_moments(rng):
    W, R = rng.normal(size=(2, 4, 4))
    return {"W": W + 1, "R": R * 10.0 ** rng.choice([-17, -5, -1])}


def draw_near_zero(rng, most=8):
    """P·penalty + h, where the penalty is 0 at the sides `x` and has unequal coefficients."""
    n = rng.integers(3, most + 1)
    P, small = (10 ** rng.uniform(0, 15), 1.0) if rng.random() < 0.7 else (1.0, 1e-8)
    a, h = rng.integers(1, 8, n) * rng.choice([-1.0, 1], n), rng.integers(-1, 6, (n, n)) * small
    if rng.integers(2):  # Every coefficient has 17 digits.
        a, h = a * rng.uniform(1, 2, n), h * rng.uniform(1, 2, (n, n))
    else:
        P = np.rint(P)
    x, pairs = np.where(rng.random(n) < rng.choice([0, 0.5]), -1, 1), rng.random((n, n)) < 0.3
    a[-1] -= a @ x * x[-1]
    # It is either the square of aᵀx, or a cost on each of some pairs that differ from x.
    penalty = np.outer(a, a) if rng.integers(2) else -abs(np.outer(a, a)) * np.outer(x, x) * pairs
    return {"W": np.triu(P * penalty - h * (rng.random((n, n)) < 0.6), 1), **options(rng)}


def runners_up(graph, n):
    """The best cut, and one cut for each of the next three weights, with those weights."""
    sides = ((1, *x) for x in itertools.product((1, -1), repeat=n - 1))
    by_weight = {oracle.cut(graph, x): np.array(x) for x in sides}
    return sorted(by_weight.items(), key=lambda pair: -pair[0])[:4]


def near_zero(claims, W, tol, seed):
    """A cut, spins or bits, whose offset cancels the optimum. `certify` gets the next best too."""
    W, n = np.triu(W, 1), len(W)
    ranked = runners_up(oracle.graph_of(oracle.entries(W)), n)
    if seed % 3 == 0:
        problem, best = cm.MaxCut(W + W.T), ranked[0][0]
        points = [{"partition": x} for _, x in ranked]
    else:
        spins, values = seed % 3 == 1, [(0, 1), (1, -1)][seed % 3 == 1]
        A = W if spins else W + W.T - np.diag((W + W.T).sum(axis=1))
        best = oracle.quadratic(oracle.entries(A), (), values, False)
        offset = float(seed % 2 * np.abs(W[W != 0]).min(initial=1) - best)
        problem = (cm.graphs.Ising if spins else cm.graphs.QUBO)(A, offset=offset)
        best, points = best + Fraction(offset), [{"x": x if spins else x < 0} for _, x in ranked]
    checked = list(solutions(claims, problem, tol, seed))
    for found in *checked, *(cm.certify(problem, point, checked[0].dual) for point in points):
        claims.optimum(found, best)


def relaxed_near_zero(claims, W, tol, seed):
    """No relaxation may accept a cut that is not the best, whatever dual point comes with it."""
    W, n = np.triu(W, 1), len(W)
    ranked = runners_up(graph := oracle.graph_of(oracle.entries(W)), n)
    kind = [{}, {"triangles": True}, {"odd_cycles": True}][seed % 3]
    kind = {"order": 2} if n <= 4 and seed % 8 == 0 else kind  # It takes far longer.
    found = claims.solve(model := cm.MaxCut(W + W.T).relaxation(**kind), tol=float(tol))
    best = ranked[0][0]
    claims.at_most(best, found.upper, "the bound on the best cut")
    if "order" in kind or ("odd_cycles" in kind and n <= 4):
        # It is exact, and its weakest variation is the step to the next cut.
        least = min((best - weight for weight, _ in ranked[1:]), default=1)
        for each in found, cm.certify(model, {}, found.dual) if found.dual else found:
            claims.optimum(each, best, near_zero=each.tol * least)
    for weight, x in ranked[1:]:
        if "order" in kind:
            point = {"moments": np.prod(1.0 * x**model.exponents, axis=1), "point": 1.0 * x}
        elif "odd_cycles" in kind:
            point = {"x": [float(x[i] != x[j]) for i, j in sorted(graph)]}
        else:
            point = {"V": x[:, None]}
        poor = cm.certify(model, point, found.dual)
        close = best - weight <= 3 * poor.tol * best
        claims.require(close or poor.status != "optimal", f"a cut of {float(weight):g} is optimal")


KINDS = {
    "cut": Kind(draw_cuts, cuts),
    "band": Kind(draw_band, cuts),
    "sparse": Kind(draw_sparse, cuts),
    "terms": Kind(draw_binary, terms),
    "odd cycles": Kind(partial(draw_cuts, most=6), odd_cycles),
    "parallel edges": Kind(draw_layers, parallel_edges),
    "nearly symmetric": Kind(partial(draw_cuts, most=8), nearly_symmetric),
    "qubo": Kind(draw_binary, qubo),
    "presolved qubo": Kind(partial(draw_binary, least=20, most=40), qubo),
    "near 0": Kind(draw_near_zero, near_zero),
    "relaxed near 0": Kind(partial(draw_near_zero, most=6), relaxed_near_zero),
    "ising": Kind(draw_binary, ising),
    "order 2": Kind(draw_moments, moments),
    "goemans-williamson": Kind(partial(draw_cuts, most=8), partial(relaxation, triangles=False)),
    "triangles": Kind(partial(draw_cuts, most=7), partial(relaxation, triangles=True)),
}
