"""The weakest direction behind the scale around 0, against known spectra."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.conic.certificate.near_zero import spectrum
from tests.conic.catalog import least


def with_singular_values(values, m, n):
    rng = np.random.default_rng(m + n)
    U, V = (np.linalg.qr(rng.normal(size=(k, len(values))))[0] for k in (m, n))
    return U * values @ V.T, V * values @ V.T


@pytest.mark.parametrize("shape", [(30, 12), (12, 30), (40, 40)])
@pytest.mark.parametrize("weak", [1.0, 1e-3, 1e-6])
@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_the_null_space_is_passed_over_and_the_weakest_direction_is_not(shape, weak, kind):
    M, P = with_singular_values([2.0] * 11 + [weak], *shape)
    assert weak / 3 < spectrum.least_singular_value(kind(M)) < 2 * weak
    assert weak / 3 < spectrum.least_eigenvalue(kind(P)) < 2 * weak
    independent = spectrum.least_singular_value(kind(M), of_full_rank=True)
    assert (independent > 0) == (shape[1] == 12)


@pytest.mark.parametrize("weak", [1e-8, 1e-10, 1e-12])
def test_an_ill_conditioned_direction_hides_no_weaker_one(weak):
    M, P = with_singular_values([1.0] * 8 + [1e-6, weak], 30, 20)
    assert spectrum.least_singular_value(M) <= max(weak, 1e-9)
    assert spectrum.least_eigenvalue(P) <= 2 * weak


def test_a_long_path_with_a_full_column():
    n = 5000
    differences = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(n - 1, n)).tocsr()
    assert spectrum.least_singular_value(differences) == pytest.approx(np.pi / n, rel=0.1)
    bordered = sp.hstack([sp.eye_array(n), np.ones((n, 1))], format="csr")
    assert 0.3 < spectrum.least_singular_value(bordered) < 2


def test_a_matrix_that_is_too_costly_to_factor_counts_as_the_weakest_there_could_be(monkeypatch):
    monkeypatch.setattr(spectrum, "_MOST_ORDER", 5)
    M, P = with_singular_values(np.ones(12), 30, 12)
    assert spectrum.least_singular_value(M) < 2e-9 and spectrum.least_eigenvalue(P) < 1e-15


def test_a_huber_fit_is_solved_along_its_weak_direction():
    B, x, exact = np.array([[1, 1], [1, 1 + 1e-5]]), cp.Variable(2), np.array([2.0, -1.0])
    found = cm.solve(least(cp.sum(cp.huber(B @ x - B @ exact)), cp.abs(x) <= 5))
    np.testing.assert_allclose(found.primal[x], exact, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_chebyshev_fit_that_is_far_off_along_its_weak_direction_is_not_optimal(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(6)
    V, U = np.linalg.qr(rng.normal(size=(2, 6, 6)))[0]
    exact, B = rng.normal(size=6), U * np.array([1, 1, 1, 1, 1, 1e-7]) @ V
    problem = least(cp.norm_inf(B @ x - B @ exact), cp.abs(x) <= 5)
    assert cm.certify(problem, {x: exact + V[-1]}).status == "bracketed"
