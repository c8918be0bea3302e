"""What `proved`, "optimal" and "infeasible" mean where rounding could decide them."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import block_diag, hilbert
from scipy.sparse.linalg import aslinearoperator

import cvxmodels as cm
from cvxmodels.sensing import cosine_rows, fourier_rows, gaussian, samples
from tests import hard_cases
from tests.campaign.claims import Claims
from tests.oracle import sensing as oracle
from tests.oracle.rational import exact, linear_program, solve

A = gaussian(20, 50, seed=1)
X = np.zeros(50)
X[[3, 17, 40]] = 1.5, 1.0, 2.0
B = A @ X


def attempted(problem, **options):
    return Claims().solve(problem, **options)


def is_proved(solution, status="optimal"):
    return solution.status == status and solution.proved


def doubling(n):
    return np.eye(n) - 2 * np.eye(n, k=-1)


@pytest.mark.parametrize(
    ("problem", "truth"),
    [
        (cm.LeastNorm(doubling(50), doubling(50) @ np.ones(50)), 50),
        (cm.LeastNorm(aslinearoperator(doubling(60)), doubling(60) @ np.ones(60)), 60),
        (cm.BasisPursuit(doubling(50), np.eye(50)[0]), 2**50 - 1),
        (cm.BasisPursuit(doubling(50), doubling(50) @ np.ones(50), nonneg=True), 50),
        (cm.BasisPursuit([[1.0]], [1e14], sigma=1e14 - 1), 1),
    ],
)
def test_the_interval_holds_the_optimum_of_the_data_as_given(problem, truth):
    solution = attempted(problem)
    assert solution.lower <= truth <= solution.upper < np.inf


@pytest.mark.parametrize("n", [300, 1500])
def test_a_recurrence_too_long_for_exact_arithmetic_gets_no_wrong_upper_bound(n):
    M = sp.csr_array(doubling(n))
    solution = attempted(cm.LeastNorm(M, M @ np.ones(n)), solver="lsqr")
    assert solution.lower <= n <= solution.upper


@pytest.mark.parametrize("ratio", [2, 10])
def test_a_recurrence_inside_an_operator_is_neither_infeasible_nor_solved_wrongly(ratio):
    M = aslinearoperator(sp.csr_array(np.eye(300) - ratio * np.eye(300, k=-1)))
    solution = attempted(cm.LeastNorm(M, M @ np.ones(300)), solver="lsqr")
    assert solution.lower <= 300 <= solution.upper
    assert attempted(cm.LeastNorm(M, np.eye(300)[0]), solver="svd").status == "bracketed"


def test_an_operator_with_repeated_rows_is_solved_or_infeasible():
    M = aslinearoperator(gaussian(150, 500)[np.r_[:150, :9]])
    assert cm.solve(cm.LeastNorm(M, b := M @ np.ones(500))).status == "optimal"
    assert cm.solve(cm.LeastNorm(M, b + np.eye(159)[0])).status == "infeasible"


@pytest.mark.parametrize("padding", [0, 150])
@pytest.mark.parametrize(("model", "optimum"), [(cm.BasisPursuit, 3), (cm.LeastNorm, 5)])
def test_a_residual_at_rounding_level_hides_no_change_in_x(model, optimum, padding):
    # The one solution is (-1, 2), and (0, 1) misses b by only 2⁻⁴².
    M = block_diag([[1, 1], [1, 1 + 2.0**-42]], np.eye(padding))
    b, x = np.r_[1, 1 + 2.0**-41, np.zeros(padding)], np.r_[0, 1, np.zeros(padding)]
    checked = cm.certify(model(M, b), {"x": x})
    assert checked.proved and checked.upper == pytest.approx(optimum) and checked.upper >= optimum


@pytest.mark.parametrize(
    ("M", "x"),
    [
        (np.triu(np.ones((50, 50))) @ doubling(50), np.ones(50)),
        (np.triu(np.ones((50, 50))) @ doubling(50) * (1 + 2j), np.ones(50)),
        (np.array([[1e8, 1e8 + 1], [1e8 - 1, 1e8]]), np.array([-1, 2])),
        (np.array([[1, 1], [1, 1 + 2.0**-47]]), np.array([-1, 2])),
    ],
)
def test_rows_that_were_never_rounded_are_not_dependent_to_rounding(M, x):
    large, z = sp.block_diag([M, sp.eye_array(8000)], "csr"), np.r_[x, np.zeros(8000)]
    solution = attempted(cm.LeastNorm(large, large @ z), solver="lsqr")
    assert solution.lower <= z @ z <= solution.upper
    M, x = block_diag(M, A[:2, :2]), np.r_[x, 0, 0]
    for model, truth in ((cm.LeastNorm, x @ x), (cm.BasisPursuit, abs(x).sum())):
        solution = attempted(model(M, M @ x), solver="l1" if model is cm.BasisPursuit else "svd")
        assert solution.lower <= truth <= solution.upper and solution.proved


@pytest.mark.parametrize("tiny", [0, 2e-17])
def test_one_tiny_entry_does_not_make_a_row_redundant(tiny):
    A, b = np.array([[1, 1, 1e-17], [1, 1, tiny], [1, -1, 1]]), np.array([1 + 2.0**-52, 1, 0])
    solution = attempted(cm.BasisPursuit(A, b))
    assert solution.lower <= linear_program(np.ones(6), np.c_[A, -A], b) <= solution.upper


@pytest.mark.parametrize("held", [np.array, sp.csr_array])
def test_tiny_entries_in_separate_rows_do_not_add_up_to_round_off(held):
    A = np.kron(np.eye(3), [[1, 1, 1e-17], [1, 1, 0], [1, -1, 1]])
    b = np.tile([1 + 2.0**-52, 1, 0], 3)
    solution = attempted(cm.BasisPursuit(held(A), b))
    assert solution.lower <= linear_program(np.ones(18), np.c_[A, -A], b) <= solution.upper


def test_conjugate_rows_of_a_computed_fourier_matrix_are_redundant():
    n = 1024
    rows = np.random.default_rng(0).choice(n, 150, replace=False)
    F = np.exp(-2j * np.pi * np.outer(rows, range(n)) / n)
    solution = cm.solve(cm.BasisPursuit(F, F[:, [3, 9, 20]] @ [1, 2, 3], nonneg=True))
    assert solution.value == pytest.approx(6) and "rows of A are dependent" in solution.caveats[0]


def test_a_hilbert_matrix_is_feasible():
    b = np.cos(np.arange(14.0))
    solution = attempted(cm.BasisPursuit(hilbert(14), b), solver="l1")
    assert solution.lower <= sum(abs(solve(hilbert(14), b))) <= solution.upper < np.inf


@pytest.mark.parametrize("model", [cm.BasisPursuit, cm.LeastNorm])
@pytest.mark.parametrize("n", [8, 24])
def test_fourier_samples_are_feasible(model, n):
    x = np.zeros(n)
    x[[2, 5]] = 1, -2
    y, F = np.fft.fft(x), np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n)
    problem = model(np.vstack([F.real, F.imag]), np.r_[y.real, y.imag])
    solution = cm.solve(problem)
    np.testing.assert_allclose(solution.x, x, atol=1e-13)
    assert not solution.proved and "b within" in solution.caveats[0]
    assert cm.certify(problem, solution).status == "optimal"


def test_a_contradiction_is_infeasible_only_beyond_the_last_digits():
    close = cm.solve(cm.BasisPursuit(np.eye(2), [1e14, -1], nonneg=True))
    assert close.status == "optimal" and "within 1.0e+00" in close.caveats[0]
    assert is_proved(cm.solve(cm.BasisPursuit(np.eye(2), [1e14, -9], nonneg=True)), "infeasible")
    assert not cm.solve(cm.BasisPursuit(np.vstack([A, 0 * A[0]]), np.r_[B, 1e-20])).proved
    assert is_proved(cm.solve(cm.LeastNorm([[1], [1]], [1e9, 1e9 + 1e-3])), "infeasible")


def test_rows_that_are_dependent_but_for_rounding_are_never_called_infeasible():
    case = hard_cases.bp_redundant_rows()
    solution = cm.solve(cm.BasisPursuit(case["A"], case["y"]))
    assert not solution.proved and "rows of A are dependent" in solution.caveats[0]
    assert "read exactly may have another optimum" in solution.caveats[0]
    # The sums of rows were rounded, so a huge x meets any b.
    case = hard_cases.bp_inconsistent()
    solution = attempted(cm.BasisPursuit(case["A"], case["y"]), solver="l1")
    assert solution.status == "bracketed" and 1e9 < solution.upper < np.inf


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("is_complex", [False, True])
def test_exactly_dependent_rows_are_proved(form, is_complex):
    M = gaussian(200, 500, complex=is_complex)
    b, rows = M[:, :20] @ np.linspace(1, 2, 20), np.r_[:200, 7, 90]
    for model in (cm.BasisPursuit, cm.LeastNorm):
        assert is_proved(cm.solve(model(form(M[rows]), b[rows])))
    wrong = b[rows] + np.eye(202)[-1] / 1e6
    assert is_proved(cm.solve(cm.BasisPursuit(form(M[rows]), wrong)), "infeasible")


def test_tall_systems():
    rng = np.random.default_rng(0)
    whole, real = rng.integers(-9, 10, (300, 12)), rng.normal(size=(3000, 40))
    assert is_proved(cm.solve(cm.BasisPursuit(3 * whole, whole @ np.arange(12))))
    assert cm.solve(cm.BasisPursuit(real, real @ np.arange(40))).value == pytest.approx(780)
    noise = rng.normal(size=3000)
    for sigma, status in ((0, "infeasible"), (50, "infeasible"), (60, "optimal")):
        assert is_proved(cm.solve(cm.BasisPursuit(real, real[:, 0] + noise, sigma)), status)


def test_a_network_beyond_rational_arithmetic_has_redundant_rows():
    n, rng = 4000, np.random.default_rng(0)
    nodes = sp.eye_array(n, format="csr")
    incidence = sp.hstack([nodes - nodes[rng.permutation(n)] for _ in range(3)], "csr")
    solution = cm.solve(cm.LeastNorm(incidence, incidence @ rng.normal(size=3 * n)))
    assert solution.status == "optimal" and "rows of A are dependent" in solution.caveats[0]


def test_a_flow_in_a_network_is_proved():
    ring = np.eye(60) - np.roll(np.eye(60), 1, axis=0)
    incidence = sp.csr_array(np.c_[ring, np.eye(60) - np.roll(np.eye(60), 7, axis=0)])
    solution = cm.solve(cm.BasisPursuit(incidence, (np.eye(60)[0] - np.eye(60)[23]) / 3))
    assert is_proved(solution) and solution.lower <= 5 * Fraction(1 / 3) <= solution.upper


@pytest.mark.parametrize(
    "M",
    [
        gaussian(300, 1000),
        sp.random_array((1200, 4000), density=0.01, rng=0, format="csr"),
        cosine_rows(4096, 700),
        fourier_rows((40, 50), 400),
        samples(2053, 500, "fourier"),
    ],
    ids=["dense", "sparse", "cosine", "Fourier", "prime length"],
)
def test_large_systems_are_proved_when_the_solve_returns(M):
    x = np.zeros(M.shape[1])
    x[np.random.default_rng(1).choice(len(x), 15, replace=False)] = np.linspace(1, 2, 15)
    for model in (
        cm.BasisPursuit(M, M @ x),
        cm.BasisPursuit(M, M @ x, 1e-3),
        cm.LeastNorm(M, M @ x),
    ):
        assert is_proved(cm.solve(model))


@pytest.mark.parametrize(
    "M", [A, gaussian(200, 700), cosine_rows(2048, 400, seed=1), fourier_rows(2048, 300, seed=1)]
)
def test_a_sparse_point_with_a_sign_constraint_is_proved(M):
    x = np.zeros(M.shape[1])
    x[[3, 17, 40]] = 1.5, 1.0, 2.0
    solution = cm.solve(cm.BasisPursuit(M, M @ x, nonneg=True))
    assert is_proved(solution) and np.flatnonzero(solution.x).tolist() == [3, 17, 40]


def test_conjugate_rows_must_agree_for_a_real_x():
    F, x = fourier_rows(16, [1, 2, 5, 15]), np.abs(np.sin(np.arange(16.0)))
    assert is_proved(cm.solve(cm.BasisPursuit(F, b := F @ x, nonneg=True)))
    assert not cm.solve(cm.BasisPursuit(F, b * [1 + 4e-16, 1, 1, 1], nonneg=True)).proved


def test_a_large_operator_of_your_own_is_optimal_but_not_proved():
    M = gaussian(200, 500)
    b = M[:, :9].sum(axis=1)
    for model in (cm.BasisPursuit(aslinearoperator(M), b), cm.Lasso(aslinearoperator(M), b, 0.1)):
        solution = cm.solve(model)
        assert solution.status == "optimal" and "operator of your own" in solution.caveats[0]
    verdict = cm.solve(cm.LeastNorm(aslinearoperator(M.T), np.ones(500)))
    assert verdict.status == "infeasible" and not verdict.proved


def house_prices():
    rng, n = np.random.default_rng(0), 500
    area, rooms = rng.normal(1800, 500, n), rng.integers(1, 6, n)
    M = np.c_[area, rooms, rng.integers(1950, 2020, n), rng.lognormal(9, 0.5, n)]
    return M, M @ [150, 8000, 40, 2] + rng.normal(size=n) * 4e4, 1.0 * n


def mixed_units(unit):
    rng = np.random.default_rng(0)
    M = rng.normal(size=(3000, 6)) * [1, 1, 1, 1, unit, unit / 2]
    return M, M @ [0.1, 0.1, 0, 0, 0.1 / unit, 0.1 / unit] + 0.2 * rng.normal(size=3000), 300.0


@pytest.mark.parametrize("data", [house_prices(), *map(mixed_units, (1e7, 1e13, 1e20))])
def test_a_lasso_in_raw_units_is_proved_by_the_first_step(data):
    solution = cm.solve(cm.Lasso(*data))
    assert is_proved(solution) and [a.step for a in solution.attempts] == ["working set"]
    assert cm.certify(solution.problem, solution).status == "optimal"
    assert cm.certify(solution.problem, {"x": solution.x}).status == "optimal"
    judge = oracle.L1(exact(data[0]), exact(data[1]), penalty=data[2])
    assert solution.lower <= judge.upper(exact(solution.x)) <= solution.upper


@pytest.mark.parametrize("unit", [1, -1j])
@pytest.mark.parametrize("small", [1.0, 1e-200])
def test_a_noise_level_that_rounds_to_the_length_of_b_costs_only_the_difference(unit, small):
    # ‖b‖ - σ is small²/1e15, and a unit of x shortens the residual by 1e-4.
    A, b = unit * np.array([[0.0], [1e-4]]), [small, 5e14]
    solution = cm.solve(cm.BasisPursuit(A, b, 5e14))
    assert is_proved(solution) and solution.lower <= 1.000001e-11 * small**2
    assert solution.value == pytest.approx(1e-11 * small**2, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("steps", [0, 1, 20])
@pytest.mark.parametrize(
    "form",
    [
        gaussian(64, 2048),
        gaussian(64, 2048, complex=True),
        aslinearoperator(gaussian(64, 2048)),
        cosine_rows(2048, 64),
        fourier_rows(2048, 64),
    ],
)
@pytest.mark.parametrize("more", [{}, {"nonneg": True}, {"groups": np.arange(2048) // 4}])
def test_a_noise_level_just_below_the_length_of_b_has_its_exact_price(form, steps, more):
    b = np.r_[5e14, np.ones(63)]
    problem = cm.BasisPursuit(form, b, sigma := 5e14 - steps / 16, **more)
    g = aslinearoperator(form).H @ (b / 5e14)
    peak = np.linalg.norm(g.reshape(-1, 4 if "groups" in more else 1), axis=1).max()
    price = (63e-15 + (5e14 - sigma)) / (g.real.max() if "nonneg" in more else peak)
    solution = cm.solve(problem)
    assert solution.status == "optimal" and solution.value == pytest.approx(price, rel=1e-9, abs=0)
    assert cm.certify(problem, solution).status == "optimal"
    assert solution.x.any() == (steps == 20)
    costly = 3 * price * np.eye(1, 2048, g.real.argmax())[0]
    assert cm.certify(problem, {"x": costly}).status == "bracketed"


def test_an_operator_moves_no_digits_of_b_that_decide_the_optimum():
    # Both columns are nearly orthogonal to b, and the optimum is 3e19.
    M = sp.csr_array(([1e-4, 1.2e-20, 1.2e-20, -2.4e-20], [0, 1, 0, 1], [0, 2, 4]), (2, 2**16))
    problem = cm.BasisPursuit(aslinearoperator(M), [0, 2e15], 2e15 - 0.75)
    assert cm.certify(problem, {"x": np.zeros(2**16)}).upper > 1e19


@pytest.mark.parametrize("column", [[1, 0, 0], [1, 1, 1]])
@pytest.mark.parametrize("level", [{}, {"sigma": 0.1}, {"penalty": 0.01}])
def test_an_unpenalized_offset_hides_no_misfit(column, level):
    A = np.c_[column, [0, 1, -1], [0, 1, 1]] * 1.0
    model = cm.Lasso if "penalty" in level else cm.BasisPursuit
    problem = model(A, A @ [1e14, 1, 0], weights=[0, 1, 1], **level)
    assert cm.certify(problem, {"x": [1e14, 0, 0]}).status == "bracketed"
    solution = attempted(problem)
    assert solution.status == "bracketed" or solution.x[1] > 0.9


@pytest.mark.parametrize(
    ("problem", "poor", "optimum"),
    [
        (cm.BasisPursuit(np.eye(2), [1e8, 1], weights=[0, 1]), [1e8, 0], 1),
        (cm.BasisPursuit(np.eye(2), [1e8, 1], weights=[1e-8, 1]), [1e8, 0.5], 2),
        (cm.BasisPursuit(np.eye(2), [1e8, 1], 0.25, weights=[0, 1]), [1e8, 0.5], 0.75),
        (cm.BasisPursuit(np.eye(2), [1e8, 1], weights=[0, 0]), [1e8, 0.5], 0),
        (cm.BasisPursuit(np.eye(2), [[1e9, 0], [0, 1]], weights=[0, 1]), [[1e9, 0], [0, 0]], 1),
        (cm.BasisPursuit([[1]], [1e14], 1e14 - 1), [0], 1),
        (cm.ExactPenalty(np.diag([1e15, 1]), [1e15, 1], 10), [1, 0], 2),
        (cm.LeastNorm([[1e9, 1], [1e9, -1]], [1e9 + 1, 1e9 - 1]), [1, 0.9995], 2),
        (cm.Lasso([[1, 1], [0, 1], [0, 1]], [1e14 + 1, 1, 1], 1, [0, 0]), [1e14, 1.01], 0),
    ],
)
def test_a_large_term_hides_no_poor_point_from_a_good_dual(problem, poor, optimum):
    best = cm.solve(problem)
    assert is_proved(best) and best.value == pytest.approx(optimum)
    assert cm.certify(problem, best).status == "optimal"
    assert cm.certify(problem, {"x": poor}, best.dual).status == "bracketed"


@pytest.mark.parametrize("sigma", [0, 0.1])
def test_a_large_column_of_b_leaves_no_small_one_unsolved(sigma):
    problem = cm.BasisPursuit(np.eye(2), [[0.5, 1e15], [0.5, 0]], sigma, weights=[0, 0])
    repaired = cm.certify(problem, {"x": [[0.5, 1e15], [0, 0]]})
    assert repaired.status == "bracketed" and repaired.x[1, 0] >= 0.4


@pytest.mark.parametrize("padding", [0, 2**15])
def test_b_does_not_move_in_the_last_digits_of_an_offset_to_hide_a_signal(padding):
    M = np.array([[1, 0, 0], [0, 1, 1], [0, 1, -1], [0, 0.4, -0.2]])[: 3 if padding else 4]
    b, x = M @ [1e14, 0.7, 0.1], np.r_[1e14, np.zeros(2 + padding)]
    M = aslinearoperator(np.c_[M, np.zeros((3, padding))]) if padding else M
    checked = cm.certify(cm.BasisPursuit(M, b, weights=1.0 * (x == 0)), {"x": x})
    assert checked.status == "bracketed" and checked.upper == pytest.approx(0.8)


@pytest.mark.parametrize("model", [cm.BasisPursuit, lambda *data, **w: cm.Lasso(*data, 0.1, **w)])
@pytest.mark.parametrize("m", [12, 300])
def test_an_exact_fit_by_unpenalized_columns_is_optimal(model, m):
    t, rng = np.linspace(0, 1, m), np.random.default_rng(m)
    dummies = np.c_[np.ones(m), np.eye(3)[np.arange(m) % 3]]
    for free in (np.ones((m, 1)), np.vander(t, 2), np.vander(t, 7), dummies, gaussian(m, m // 3)):
        k = free.shape[1]
        for x in (rng.normal(size=k), np.eye(k)[0] / 3, 10.0 ** rng.uniform(-6, 6, k)):
            A, weights = np.c_[free, gaussian(m, m + 5, seed=1)], np.r_[np.zeros(k), np.ones(m + 5)]
            solution = cm.solve(model(A, free @ x, weights=weights))
            assert is_proved(solution) and not solution.x[k:].any()


@pytest.mark.parametrize("model", [cm.BasisPursuit, lambda *data, **w: cm.Lasso(*data, 0.1, **w)])
@pytest.mark.parametrize("A", [cosine_rows(128, 20), samples(128, 60, "haar")])
def test_an_exact_fit_by_unpenalized_entries_of_a_transform_is_optimal(model, A):
    x = np.r_[0.3, 0.7, 0.2, np.zeros(125)]
    solution = cm.solve(model(A, A @ x, weights=1.0 * (x == 0)))
    assert is_proved(solution) and np.allclose(solution.x, x) and not solution.x[3:].any()


@pytest.mark.parametrize("seed", range(6))
def test_the_length_of_a_centred_b_as_the_noise_level_is_solved_with_an_intercept(seed):
    b = np.random.default_rng(seed).normal(size=4)
    b -= b.mean()
    A, w, sigma = np.c_[np.ones(4), gaussian(4, 2)], [0, 1, 1], np.linalg.norm(b)
    solution = cm.solve(cm.BasisPursuit(A, b, sigma, weights=w))
    least, most = oracle.L1(exact(A), exact(b), sigma, costs=w).optimum(0)
    assert is_proved(solution) and solution.lower <= most and least <= solution.upper


def test_the_modules_that_only_choose_make_no_evidence_of_their_own():
    made = {
        (path.stem, name)
        for path in Path(cm.sensing.__file__).parent.rglob("*.py")
        for name in re.findall(
            r"\b(Enclosure|Gains|Multiplier|Residual)\(", path.read_text("utf-8")
        )
        if path.stem not in ("products", "enclosures", "multipliers")
    }
    assert made == {("feasibility", "Enclosure")}  # That one is for a moved b, with its caveat.


def test_a_repair_that_overflows_leaves_the_interval_open():
    # The least x is about 2e339. The second row keeps A within the range that is accepted.
    problem = cm.BasisPursuit([[0, 5e-324], [1, 0]], [-1e29, 0], sigma=1e29 * (1 - 1e-13))
    assert cm.certify(problem, {"x": [0, -5e-310]}).upper == np.inf


@pytest.mark.parametrize("seed", range(12))
def test_an_exact_fit_from_lapack_is_optimal(seed):
    rng, m = np.random.default_rng(seed), (12, 50, 200)[seed % 3]
    F = np.vander(np.linspace(0, 1, m), 3)
    b = F @ ([1000, 1, 1] * rng.uniform(1, 2, 3))
    A, weights = np.c_[F, rng.normal(size=(m, 5))], [0] * 3 + [1] * 5
    x = np.r_[np.linalg.lstsq(F, b)[0], np.zeros(5)]
    for model in (cm.BasisPursuit(A, b, weights=weights), cm.Lasso(A, b, 0.1, weights=weights)):
        assert cm.certify(model, {"x": x}).status == "optimal"


def test_an_error_in_x_that_leaves_the_objective_is_accepted():
    A = np.array([[1.0, 0, 0], [0, 1e-3, 0]])
    model = cm.LeastNorm(A, A @ [1, 1, 0])
    assert cm.certify(model, {"x": [1 - 5e-7, 1 + 5e-7, 0]}).status == "optimal"
    assert cm.certify(model, {"x": [1, 1 - 1e-4, 0]}).status == "bracketed"


@pytest.mark.slow
def test_rounded_rows_do_not_excuse_nearly_singular_integer_rows_in_a_large_matrix():
    rng, identity = np.random.default_rng(0), sp.eye_array(1500, format="csr")
    edges = sp.hstack([identity - identity[rng.permutation(1500)] for _ in range(3)])
    R = rng.normal(size=(2, 5))
    blocks = [[1e8, 1e8 + 1], [1e8 - 1, 1e8]], edges, np.r_[R, [0.3 * R[0] + 0.7 * R[1]]]
    large = sp.block_diag(blocks, "csr")
    z = np.r_[-1, 2, np.zeros(large.shape[1] - 2)]
    solution = attempted(cm.LeastNorm(large, large @ z), solver="lsqr")
    assert solution.lower <= 5 <= solution.upper
