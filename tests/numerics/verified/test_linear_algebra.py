"""Definiteness and enclosures of solutions, against elimination in fractions."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp

from cvxmodels.numerics import machine
from cvxmodels.numerics.verified import definite, exact
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.independence import independent_rows
from cvxmodels.numerics.verified.krawczyk import enclose_root
from cvxmodels.numerics.verified.linear import FullRowRank

rationals = np.vectorize(Fraction, otypes=[object])


def eliminated(M):
    """Gaussian elimination without pivoting, in fractions. None at a pivot of 0."""
    M = M.copy()
    for k in range(len(M)):
        if not M[k, k]:
            return None
        M[k + 1 :] -= np.outer(M[k + 1 :, k] / M[k, k], M[k])
    return M


def is_definite(M):
    return (U := eliminated(M)) is not None and (U.diagonal() > 0).all()


def solution(A, b):
    U, x = eliminated(np.c_[A, b]), np.zeros(len(b), object)
    for k in reversed(range(len(b))):
        x[k] = (U[k, -1] - U[k, :-1] @ x) / U[k, k]
    return x


def nearly_singular(rng, n):
    B = rng.normal(size=(n, n - 1))
    return B @ B.T + rng.choice([-1, 1]) * 10.0 ** rng.uniform(-18, -11) * np.eye(n)


def test_each_row_of_a_ball_needs_only_its_own_margin():
    rng = np.random.default_rng(0)
    for _ in range(40):
        L = rng.integers(-3, 4, (4, 3)) * 2.0 ** rng.integers(-20, 20, (4, 1))
        size = np.sqrt((L * L).sum(axis=1) + 1)
        A, radii = L @ L.T, 1e-13 * np.outer(size, size)
        radii[0, 0] *= 1e11
        margins = definite.diagonal_margins(Ball(A + np.eye(4), radii))
        assert (margins[1:] < 1e-11 * size[1:] ** 2).all()
        for share in (0.01, 0.3, 1, 3):
            raised = A + np.diag(share * margins)
            verdict = definite.is_semidefinite(Ball(raised, radii))
            v = np.sign(np.linalg.svd(L)[0][:, -1])
            assert not verdict or is_definite(rationals(raised) - rationals(radii * np.outer(v, v)))
            assert verdict or share < 3 or not L.any(axis=1).all()


def test_no_indefinite_matrix_is_called_semidefinite():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(60):
        scale = 2.0 ** rng.integers(-500, 500, (5, 5, 1))
        stack = np.array([nearly_singular(rng, 5) for _ in range(5)]) * scale * scale.mT
        for matrix, verdict in zip(stack, definite.is_semidefinite(stack), strict=True):
            assert verdict == definite.is_semidefinite(matrix)
            assert not verdict or is_definite(rationals(matrix))
            passed += verdict
    assert passed > 30


@pytest.mark.parametrize(
    ("matrix", "verdict"),
    [
        (np.array([[1, 2, 0], [2, 1, 0], [0, 0, 1e13]]), False),
        (np.diag([1e-300, 0, 1e300]), True),
        (np.array([[0, 1e-200], [1e-200, 1]]), False),
        (np.array([[1, np.nan], [np.nan, 1]]), False),
        (np.array([[1, 0], [0, np.inf]]), False),
        (Ball(np.eye(2), 0.49), True),
        (Ball(np.eye(2), 0.51), False),
        (Ball(np.diag([1.0, 0]), 1e-300), False),
    ],
)
def test_semidefinite_edge_cases(matrix, verdict):
    assert definite.is_semidefinite(matrix) == verdict


@pytest.mark.parametrize("sparse", [False, True])
def test_an_eigenvalue_bound_is_below_the_eigenvalue_and_close_to_it(sparse):
    rng = np.random.default_rng(1)
    bound = definite.sparse_least_eigenvalue_bound if sparse else definite.least_eigenvalue_bound
    for _ in range(40):
        A = np.triu(rng.normal(size=(7, 7)) * (rng.random((7, 7)) < 0.5))
        A = A + A.T
        least, given = np.linalg.eigvalsh(A)[0], sp.csr_array(A) if sparse else A
        assert bound(given, least - 1e-9) > least - 1.1e-9
        assert bound(given, least + 1e-9) == -np.inf
        for shift in least + np.arange(-3, 4) * 3e-16:
            if (found := bound(given, shift)) > -np.inf:
                assert is_definite(rationals(A) - Fraction(found) * np.eye(7, dtype=int))


@pytest.mark.parametrize("digits", [0, 5, 9, 13])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_ball_holds_the_only_solution(digits, form):
    rng = np.random.default_rng(digits)
    for _ in range(10):
        U, V = (np.linalg.qr(rng.normal(size=(6, 6)))[0] for _ in range(2))
        A = 10.0 ** rng.integers(-99, 99, (6, 1)) * (U * np.logspace(0, -digits, 6) @ V)
        b = A @ rng.normal(size=6)
        extra = rng.normal(size=(6, 2)) * abs(A).max(axis=1, keepdims=True)
        proof = FullRowRank.prove(form(np.c_[A, extra]), np.r_[np.ones(6), 0, 0])
        ball = proof.enclose(np.r_[rng.normal(size=6), 0, 0], b)
        truth = np.r_[solution(rationals(A), rationals(b)), 0, 0]
        assert (abs(truth - rationals(ball.mid)) <= rationals(ball.rad)).all()
        assert ball.rad.max() < 1e-7 and not ball.rad[6:].any()
        rough = np.r_[np.linalg.solve(A, b), 0, 0]
        distance = proof.distance(Ball(np.c_[A, extra]) @ rough - b)
        assert (abs(truth - rationals(rough)) <= rationals(distance)).all()


def test_dependent_rows_are_never_proved_independent():
    rng = np.random.default_rng(0)
    for m in [*[4] * 50, 300]:
        A = rng.integers(-99, 99, (m, 2 * m)) * (rng.random((m, 2 * m)) < 4 / m) * 1.0
        A[-1] = 3 * A[0] - 7 * A[1]
        assert FullRowRank.prove(A) is None and FullRowRank.prove(sp.csr_array(A)) is None


def test_a_large_sparse_system_is_enclosed():
    n = 20_000  # Differences have the least singular value 2 sin(π/2n).
    A = sp.csr_array(sp.eye_array(n - 1, n) - sp.eye_array(n - 1, n, k=1))
    proof = FullRowRank.prove(A)
    assert 0.1 < proof.least / proof.rows[0] / (2 * np.sin(np.pi / (2 * n))) < 1
    assert proof.enclose(np.zeros(n), np.full(n - 1, 0.1)).rad.max() < 1e-10


def bordered(n, *columns):
    """The n × (n - 1) transpose of the differences, which lacks one rank, beside full columns."""
    path = sp.eye_array(n, n - 1) - sp.eye_array(n, n - 1, k=-1)
    return sp.hstack([path, np.column_stack(columns)], format="csr")


def test_a_full_column_that_completes_the_rank_is_proved_sparsely():
    n = 20_000  # The column is orthogonal to the rest, whose least singular value is 2 sin(π/2n).
    proof = FullRowRank.prove(bordered(n, np.ones(n)), by_inverse=False)
    assert 1e-3 < proof.least / proof.rows[0] / (2 * np.sin(np.pi / (2 * n))) < 1
    b = np.r_[1.0, np.zeros(n - 1)]
    ball = proof.enclose(np.zeros(n), b)
    for k, truth in [(-1, Fraction(1, n)), (0, 1 - Fraction(1, n)), (6, 1 - Fraction(7, n))]:
        assert abs(Fraction(ball.mid[k]) - truth) <= ball.rad[k] < 1e-10


@pytest.mark.parametrize("added", [0.0, 2.0**-10, 1.0])
def test_full_columns_add_only_the_rank_that_they_have(added):
    signs = np.resize([1.0, -1.0], n := 700)  # Both of these are in the span of the path.
    A = bordered(n, signs, np.repeat([1.0, -1.0], n // 2) + added)
    assert independent_rows(A).sum() == n - (not added)
    proof = FullRowRank.prove(A, by_inverse=False)
    assert proof.least <= scipy.linalg.svdvals(proof.B.toarray())[-1] if added else proof is None


def test_krawczyk_encloses_a_point_of_a_circle_and_no_point_of_an_empty_one():
    def enclosure(x, square, weights=None):
        return enclose_root(
            x, (Ball(x).sum_of_squares() - np.array([square])), lambda X: 2.0 * X[None], weights
        )

    ball = enclosure(np.array([1.0, 2**0.5]), 3.0, np.array([0.0, 1.0]))
    assert ball.rad[0] == 0 and ball.rad[1] < 1e-14
    assert Fraction(ball.lower[1]) ** 2 <= 2 <= Fraction(ball.upper[1]) ** 2
    for size in 10.0 ** np.arange(-200, 1, 7):
        assert enclosure(np.array([size, size]), -1e-40) is None


def test_exact_solutions_and_their_absence():
    A = scipy.linalg.hilbert(14)
    assert exact.solve(A, np.ones(14)) == list(solution(rationals(A), rationals(np.ones(14))))
    A = np.array([[1, 1, 0], [2, 2, 0], [0, 0.1, 1]])
    assert exact.echelon(exact.rational(sp.csr_array(A.T)))[1] == [0, 2]
    x = exact.solve(A, np.array([1, 2, 0.3]), near=np.array([0, 0, 5.0]))
    assert x[2] == 5 and exact.fractions(exact.rational(A) * exact.rational(x)) == [
        1,
        2,
        Fraction(0.3),
    ]
    b = np.array([1, np.nextafter(2, 3), 0])
    assert exact.solve(A, b) is None


@pytest.mark.parametrize("seed", range(30))
def test_the_quick_proof_of_full_rank_bounds_the_distance_to_a_solution(seed):
    rng = np.random.default_rng(seed)
    n, unit = rng.integers(1, 6), 10.0 ** rng.integers(-100, 100)
    U, _, Vt = np.linalg.svd(rng.normal(size=(n, n)))
    columns, depth = 10 ** rng.uniform(-9, 9, n), 9 if seed % 5 == 0 and n > 1 else 3.5
    A, r = unit * U * np.logspace(0, -depth, n) @ Vt / columns, U[:, -1] * 1e-30
    proof = FullRowRank.quickly(A, columns)
    assert (proof is None) == (depth == 9)
    if proof:
        solution = np.array(exact.solve(A, r))
        assert (abs(solution) <= rationals(proof.distance(Ball(r)))).all()
        assert -proof.step(r) == pytest.approx(solution.astype(float), rel=1e-6, abs=0)


def test_a_full_column_does_not_get_a_dense_factor_past_the_memory_limit(monkeypatch):
    m, limit = 4000, 5e7
    random = sp.random_array((m, m), density=4 / m, rng=np.random.default_rng(0))
    B = sp.hstack([sp.eye_array(m), random, sp.csr_array(np.ones((m, 1)))], format="csr")
    monkeypatch.setattr(machine, "memory_limit", lambda: limit)
    tracemalloc.start()
    try:
        FullRowRank.prove(B)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
