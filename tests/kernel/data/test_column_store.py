"""The store of columns, which a proof rests on, against exact arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.kernel.data.column_store import ColumnStore
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines import smo
from cvxmodels.kernel.engines.newton_rounds import NewtonRounds
from cvxmodels.kernels import RBF
from cvxmodels.numerics import machine
from cvxmodels.numerics.threads import WorkerPool
from tests.campaign.kernel import both_kernels
from tests.oracle.kernel import gram as exact_gram
from tests.oracle.rational import exact


@pytest.mark.parametrize("shape", [("rbf", 1, 0), ("polynomial", 3, 1), ("mixed", 2, 1)], ids=str)
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("outlier", "unit"), [(1, 1), (25, 1), (1, 1e-300)])
def test_enclosures_hold_in_any_order_of_loading(shape, form, outlier, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 3))
    X[:2] = outlier * X[0] + 0.1 * X[:2]
    kernel, described = both_kernels(0.3, *shape)
    # Many copies of these rows span several batches, and have a product that is known exactly.
    copies, coef = rng.integers(10, size=1300), unit * rng.normal(size=(1300, 2))
    coef[rng.random(1300) < 0.55] = 0
    sums = np.array([exact(coef[copies == row]).sum(axis=0) for row in range(10)])
    product, gram = (exact_gram(described, X) @ sums)[copies], Gram(kernel, form(X[copies]))
    assert ColumnStore.bytes_for(gram.source.sizes) < np.inf
    with gram.storing_columns(rng.permutation(1300)[:1000]), WorkerPool() as pool:
        store = gram.column_store
        used = rng.permutation(np.flatnonzero(coef[store.order, 0]))
        for columns in used[:1], used[:40], used[20:-50], np.arange(30):
            store.load(columns, pool)
        assert (store.slot_of < 0).sum() > 650
        ball = gram.enclosure(coef)
        assert (store.slot_of[used] >= 0).all()
    assert (ball.lower <= product).all() and (product <= ball.upper).all()
    assert unit < 1 or ball.rad.max() < 1e-7 * float(abs(product).max())


def test_an_entry_loses_no_more_than_the_stated_error():
    rng, n = np.random.default_rng(0), 700
    sizes = 10.0 ** rng.uniform(-5, 10, n)
    K = np.tril(rng.uniform(-1, 1, (n, n)) * 10.0 ** -rng.choice([0, 0, 10, 17, 30], (n, n)))
    K = (K + np.tril(K, -1).T) * np.outer(sizes, sizes)

    def filler(columns, pool):
        return lambda rows, out: np.copyto(out, K[rows][:, columns])

    store, pool = ColumnStore(rng.permutation(n), filler, sizes, 0 * sizes), WorkerPool()
    columns = rng.permutation(n)[:60]
    found = np.array([store.product(np.eye(1, n, j)[0], pool) for j in columns])
    shares = abs(found - K[columns]) / np.outer(sizes[columns], sizes) / store.errors
    assert 0.1 < shares.max() <= 1


@pytest.mark.parametrize("sizes", [[1e-6, 1], [1, 1e11], [1, np.nan]])
def test_entries_beyond_the_range_of_float32_are_not_stored(sizes):
    assert ColumnStore.bytes_for(np.array(sizes)) == np.inf


def test_products_do_not_depend_on_the_threads(monkeypatch):
    rng, results = np.random.default_rng(0), []
    X, coef = rng.normal(size=(2300, 6)), rng.normal(size=2300)
    for cores in (1, 3):
        monkeypatch.setattr(machine, "cores", lambda cores=cores: cores)
        gram = Gram(RBF(0.3), X)
        with gram.storing_columns(np.arange(2300)), WorkerPool() as pool:
            results.append(gram.column_store.product(coef, pool))
    assert (results[0] == results[1]).all()
    np.testing.assert_allclose(results[0], RBF(0.3)(X, X) @ coef, atol=1e-11)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_zeros_of_wide_rows_do_not_widen_an_enclosure(form):
    rng = np.random.default_rng(0)
    X = rng.random((40, 5000)) * (rng.random((40, 5000)) < 0.02)
    gram = Gram(RBF(0.02), form(X))
    with gram.storing_columns(np.arange(40)):
        assert gram.enclosure(np.ones(40)).rad.max() < 1e-11
    assert form is np.array or gram.enclosure(np.ones(40)).rad.max() < 1e-11


@pytest.mark.parametrize("n", [2, 5, 20, 70, 300])
def test_a_store_leaves_room_for_a_newton_round_on_every_row(n, monkeypatch):
    runs, engine = [], smo.smo

    def watched(qp, gram, rows, start, memory, job):
        runs.append((gram.column_store, NewtonRounds(memory, since_interior=np.inf).due(n, n)))
        return engine(qp, gram, rows, start, memory, job)

    monkeypatch.setattr(smo, "smo", watched)
    X = np.random.default_rng(n).normal(size=(n, 250))
    cm.solve(cm.SVR(X, X[:, 0], kernel=RBF(0.004)), solver="smo")
    assert runs and all(store and due and due.order == n for store, due in runs)
