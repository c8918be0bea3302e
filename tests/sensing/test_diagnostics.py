import itertools

import numpy as np
import pytest

import cvxmodels as cm
from cvxmodels.sensing import (
    coherence,
    donoho_tanner,
    gaussian,
    null_space_property,
    restricted_isometry,
)
from cvxmodels.sensing.diagnostics import null_space, recovery


def test_the_curve_has_its_published_values():
    np.testing.assert_allclose(donoho_tanner([0.1, 0.5, 1]), [0.1894, 0.3857, 1], atol=1e-4)
    assert donoho_tanner(0.5, nonneg=True) > donoho_tanner(0.5)
    with pytest.raises(cm.InvalidInput, match="delta"):
        donoho_tanner(0)


def test_spikes_and_sines_have_the_least_coherence():
    A = np.c_[np.eye(16), np.fft.fft(np.eye(16), norm="ortho")]
    assert coherence(A * np.logspace(-9, 9, 32)) == pytest.approx(0.25)
    constant = restricted_isometry(A, 2)
    assert constant.exact and constant.lower <= 0.25 <= constant.upper


@pytest.mark.parametrize("is_complex", [False, True])
def test_isometry_bounds_hold_the_enumerated_constant(is_complex, monkeypatch):
    A = gaussian(12, 14, complex=is_complex)
    spectra = [
        np.linalg.svd(A[:, S], compute_uv=False) for S in itertools.combinations(range(14), 3)
    ]
    truth = np.abs(np.square(spectra) - 1).max()
    assert restricted_isometry(A, 3).upper == pytest.approx(truth)
    monkeypatch.setattr(recovery, "_MOST_ENUMERATION", 0)
    bounds = restricted_isometry(A, 3)
    assert 0.9 * truth <= bounds.lower <= truth <= bounds.upper and not bounds.exact
    assert abs(np.linalg.norm(A @ bounds.witness) ** 2 - 1) == pytest.approx(bounds.lower)


@pytest.mark.parametrize("m", [3, 6, 8])
def test_the_three_methods_for_the_null_space_constant_agree(m):
    A = gaussian(m, 9)
    Q = np.linalg.svd(A, full_matrices=False)[2]
    exact = null_space_property(A, 2)
    assert exact.exact and np.abs(A @ exact.witness).max() < 1e-12
    assert null_space._best_pattern(Q, 2)[1] == pytest.approx(exact.upper, 1e-6)
    for by_programs in (False, True):
        witness, upper = null_space._bracket(Q, 2, by_programs)
        assert np.abs(A @ witness).max() < 1e-12 and exact.lower <= upper


def test_the_property_says_whether_l1_recovers():
    A = gaussian(10, 14, seed=2)
    assert null_space_property(A, 1).holds is True
    for x in np.eye(14):
        np.testing.assert_allclose(cm.solve(cm.BasisPursuit(A, A @ x)).x, x, atol=1e-7)
    failed = null_space_property(A, 4)
    x = failed.witness * (np.abs(failed.witness) >= np.sort(np.abs(failed.witness))[-4])
    assert failed.holds is False
    assert cm.solve(cm.BasisPursuit(A, A @ x)).upper < np.abs(x).sum()
    assert null_space_property(np.c_[np.eye(3), [1, 0, 0]], 1).holds is False
    assert null_space_property(np.eye(3), 3).holds is True


@pytest.mark.parametrize("unit", [1, 1j])
def test_the_null_space_is_that_of_the_matrix_as_given(unit):
    assert null_space_property(unit * np.diag([1, 1e-20]) @ np.tri(2), 1).holds is True
    assert null_space_property(unit * np.array([[1, 1e-20], [1, 2e-20]]), 1).holds is True
    # The null vector is all ones. Without the last digits, the first two columns are opposite.
    A = unit * np.array([[1, -1, 0], [1, 2.0**-52 - 1, -(2.0**-52)]])
    constant = null_space_property(A[[0, 1, 0]], 1)
    assert constant.holds is True and constant.exact and constant.lower <= 1 / 3 <= constant.upper


def test_a_share_just_below_a_half_is_no_tie():
    assert null_space_property(np.c_[np.eye(2), [0.5, 0.5]], 1).holds is False
    assert null_space_property(np.c_[np.eye(2), [0.5, 0.5 + 1e-12]], 1).holds is None
    assert null_space_property([[1, 1j]], 1).holds is False


def test_a_large_matrix_that_is_singular_only_to_rounding_does_not_fail():
    A = gaussian(150, 3) @ gaussian(3, 160, seed=1)
    assert null_space_property(A, 1).holds is not False


def test_complex_bounds_hold_the_exact_constant():
    A = gaussian(5, 9, complex=True)
    exact, Q = null_space_property(A, 1), np.linalg.svd(A, full_matrices=False)[2]
    assert null_space._bracket(Q, 1, True)[1] == pytest.approx(exact.upper, 1e-5)
    assert exact.lower <= null_space._bracket(Q, 1, False)[1]
    assert exact.upper <= null_space_property(A, 2).lower


def test_a_rank_modulo_one_prime_does_not_decide_the_null_space():
    assert null_space_property([[1, 0], [1, (2**31 - 19) * 2.0**-100]], 1).holds is True
