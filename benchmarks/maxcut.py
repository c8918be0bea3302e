"""MAX-CUT: the relaxation against DSDP, cuts against simulated annealing, and proofs."""

from __future__ import annotations

import csv
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

import cvxmodels as cm
from benchmarks.harness import DATA, Row, best_of, wanted
from cvxmodels.graphs import Graph, read_graph

GSET = ("G1", "G11", "G14", "G22", "G32", "G48", "G55", "G70", "G81")
AGAINST_DSDP = GSET[:5]


def _path(name):
    return DATA / "gset" / f"{name}.txt" if name in GSET else DATA / "biqmac" / name


def _weights(name):
    return read_graph(_path(name)).weights


def _relax(W, triangles=False, **options):
    return cm.solve(cm.MaxCut(W).relaxation(triangles=triangles), **options)


def _cut(W, seconds):
    return cm.solve(cm.MaxCut(W), time_limit=seconds)


def _verdict(solution):
    proved = "proved" if solution.proved else "NOT PROVED"
    return f"{solution.status} [{solution.lower:.9g}, {solution.upper:.9g}], {proved}"


def relaxations() -> Iterator[Row]:
    dsdp = shutil.which("maxcut")  # DSDP's own driver for this relaxation
    for name in GSET:
        group = "gw" if name in AGAINST_DSDP else "gw-alone"
        if wanted(group, name):
            seconds, solution = best_of(partial(_relax, _weights(name)), repeats=5)
            peers = {}
            if dsdp and name in AGAINST_DSDP:
                run = partial(subprocess.run, [dsdp, _path(name)], capture_output=True, check=True)
                peers["DSDP"] = best_of(run)[0]
            yield Row(group, name, seconds, peers, 10, _verdict(solution))


def million_nodes() -> Iterator[Row]:
    if wanted("million", "torus"):
        node = np.arange(10**6).reshape(1000, 1000)
        i, j = np.r_[node, node].ravel(), np.r_[np.roll(node, 1, 0), np.roll(node, 1, 1)].ravel()
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(i))
        W = Graph.from_edges(node.size, i, j, signs).weights
        seconds, solution = best_of(partial(_relax, W, tol=1e-3), repeats=1)
        yield Row("million", "1000x1000 ±1 torus, tol=1e-3", seconds, note=_verdict(solution))


def proofs() -> Iterator[Row]:
    for name in ("g05_100.0", "pm1s_80.2", "w01_100.0", "w01_100.2"):
        if wanted("triangles", name):
            seconds, solution = best_of(partial(_relax, _weights(name), True), budget=1)
            yield Row("triangles", name, seconds, note=_verdict(solution))
    for name in ("g05_60.0", "g05_60.1", "g05_60.2", "g05_80.0", "pm1s_80.2", "w01_100.0"):
        if wanted("search", name):
            seconds, solution = best_of(partial(_cut, _weights(name), 10), budget=1)
            yield Row("search", name, seconds, note=_verdict(solution))


def cuts() -> Iterator[Row]:
    """Our time limit, which covers the bound too, is the time that the peer took to sample."""
    with open(DATA / "reference.csv", encoding="utf-8") as file:
        known = {row["name"]: row["best_cut"] for row in csv.DictReader(file)}
    for name in GSET:
        if wanted("ten-seconds", name):
            seconds, solution = best_of(partial(_cut, _weights(name), 10), repeats=1)
            short = 1 - solution.lower / float(known[name])
            note = f"{solution.lower:.0f} of {known[name]}: {short:.3%} short"
            yield Row("ten-seconds", name, seconds, note=note + " MISSED" * (short > 0.003))
        if wanted("equal-time", name):
            yield from _equal_time(name)


def _equal_time(name) -> Iterator[Row]:
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    graph = read_graph(_path(name))
    spins = dimod.BinaryQuadraticModel.from_numpy_vectors(np.zeros(graph.n), graph.edges, 0, "SPIN")
    for reads, sweeps in (1, 1000), (10, 1000), (1, 10_000):
        sample = partial(SimulatedAnnealingSampler().sample, spins, seed=0)
        limit, found = best_of(partial(sample, num_reads=reads, num_sweeps=sweeps), repeats=1)
        theirs = float(graph.edges[2].sum() - found.first.energy) / 2
        seconds, ours = best_of(partial(_cut, graph.weights, limit), repeats=1)
        note = f"{ours.lower:.0f}, dwave-samplers {theirs:.0f} in {limit:.3f} s"
        note += " MISSED" * (ours.lower < theirs)
        yield Row("equal-time", f"{name}, {reads} x {sweeps} sweeps", seconds, note=note)


def rows() -> Iterator[Row]:
    warm = sp.random_array((300, 300), density=0.02, rng=np.random.default_rng(0))
    cm.solve(cm.MaxCut(warm + warm.T))
    for part in relaxations, proofs, cuts, million_nodes:
        yield from part()
