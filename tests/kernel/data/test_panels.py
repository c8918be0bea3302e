"""The compiled loops, which a proof rests on in float64, against exact arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.sparse as sp

from cvxmodels.kernel.data import gram as gram_module
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.panel_loops import load
from cvxmodels.kernel.data.panels import panels_of
from cvxmodels.kernels import RBF
from cvxmodels.numerics import machine
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.simd import LN2, VECTOR_BYTES, exp2, store
from cvxmodels.numerics.threads import WorkerPool
from tests.campaign.kernel import both_kernels
from tests.oracle.kernel import gram as exact_gram
from tests.oracle.rational import exact


def test_exp2_is_within_its_stated_error():
    @compiled()
    def powers(x):
        for start in range(0, len(x), VECTOR_BYTES // 8):
            store(x, start, exp2(load(x, start)))

    rng = np.random.default_rng(0)
    halves = rng.integers(-120, 3, 512) + 0.5 + rng.normal(size=512) * 1e-9
    x = np.concatenate([rng.uniform(-124, 2, 1532), halves, [0, -1e-320, -125, -1e300]])
    powers(values := x.copy())
    with localcontext(prec=40):
        assert float(Decimal(2).ln()) == LN2
        truth = [2 ** Decimal(max(t, -124)) for t in x]
        assert max(abs(Decimal(v) / t - 1) for v, t in zip(values, truth, strict=True)) < 9 * 2**-53


@pytest.mark.parametrize(
    "shape", [("rbf", 1, 0), ("polynomial", 3, 1), ("polynomial", 2, 0)], ids=str
)
@pytest.mark.parametrize(
    ("density", "form"), [(1, np.array), (0.3, np.array), (0.1, np.array), (0.3, sp.csr_array)]
)
@pytest.mark.parametrize(("unit", "outlier"), [(1, 1), (1, 25), (1e-155, 1), (1e150, 1)])
@np.errstate(all="ignore")
def test_entries_and_enclosures_hold(shape, density, form, unit, outlier, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14, 9)) * (rng.random((14, 9)) < density)
    X[:2] = outlier * X[0] + 0.1 * X[:2]  # Distances cancel most between close, distant rows.
    X = unit * (X + 1e6 * (density == 1 and shape[0] == "rbf"))
    kernel, described = both_kernels(min(0.3 / unit / unit, 1e307), *shape)
    gram, K, index = Gram(kernel, form(X)), exact_gram(described, X), np.arange(14)
    panels, computed, sizes = gram.panels(np.float64), np.empty((14, 14)), gram.blocks.sizes
    gram.filler(index, WorkerPool(), panels)(index, computed)
    allowed = np.minimum.outer(panels.errors, panels.errors) * np.outer(sizes, sizes)
    assert (abs(exact(computed) - K) <= allowed).all()
    # Many copies of these rows span several tiles, and have a product that is known exactly.
    copies, coef = rng.integers(14, size=900), rng.normal(size=(900, 2))
    coef[rng.random(900) < 0.1] = 0
    large = Gram(kernel, form(X[copies]))
    assert large.panels(np.float64)
    monkeypatch.setattr(gram_module, "_product", None)  # Only the compiled loops are left.
    sums = np.array([exact(coef[copies == row]).sum(axis=0) for row in index])
    ball, product = large.enclosure(coef), (K @ sums)[copies]
    assert (ball.lower <= product).all() and (product <= ball.upper).all()
    assert unit < 1 or ball.rad.max() < 1e-7 * float(abs(product).max())


@pytest.mark.parametrize("n", [769, 1024, 2300])
def test_products_on_any_rows_do_not_depend_on_the_threads(n, monkeypatch):
    rng = np.random.default_rng(n)
    X, coef = rng.normal(size=(n + 70, 6)), np.append(rng.normal(size=n), np.zeros(70))
    gram, results = Gram(RBF(0.3), X), []
    gram.panels(np.float64)
    picks = np.arange(n + 70), rng.integers(n + 70, size=900)
    for cores in (1, 3):
        monkeypatch.setattr(machine, "cores", lambda cores=cores: cores)
        with WorkerPool() as pool:
            results.append(np.concatenate([gram.tiled_product(coef, rows, pool) for rows in picks]))
    assert (results[0] == results[1]).all()
    expected = RBF(0.3)(X, X) @ coef
    np.testing.assert_allclose(results[0], expected[np.concatenate(picks)], atol=1e-11)


@pytest.mark.parametrize("shape", [("rbf", 1, 0), ("polynomial", 3, 1)], ids=str)
@pytest.mark.parametrize("outlier", [1, 25, 1e6])
def test_a_small_stored_matrix_encloses_products_by_itself(shape, outlier, monkeypatch):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(14, 3)), rng.normal(size=14)
    X[:2] = outlier * X[0] + 0.1 * X[:2]
    kernel, described = both_kernels(0.3, *shape)
    gram, product = Gram(kernel, X), exact_gram(described, X) @ exact(coef)
    with gram.stored():
        monkeypatch.setattr(gram_module, "_expansion", None)
        ball = gram.enclosure(coef)
    assert (ball.lower <= product).all() and (product <= ball.upper).all()


def test_rows_too_far_apart_for_norms_are_refused():
    X = np.random.default_rng(0).normal(size=(50, 3))
    assert panels_of(RBF(1e4), X, np.float64) is None
    assert panels_of(RBF(1.0), 1e200 * X, np.float64) is None
