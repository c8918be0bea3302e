"""What counts as round-off in the data, what does not, and what CVXPY would round by itself."""

import math
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from cvxmodels.conic.certificate import feasibility
from cvxmodels.numerics.verified.ball import Ball
from tests.conic.catalog import least, most
from tests.conic.test_honesty import attempt
from tests.oracle.rational import linear_program

x, v = cp.Variable(name="x"), cp.Variable(3, name="v")


def bounded_by(far):
    """A quadratic program with its missing bounds written as `far`. The optimum is 1e4."""
    A = np.vstack([np.eye(3), [[1e3, 2e3, 0], [1, -1, 0]]])
    lower, upper = np.array([0, -far, 0, 5e4, -far]), np.array([far, far, far, 5e4, far])
    return least(20 * cp.sum_squares(v), A @ v >= lower, A @ v <= upper)


@pytest.mark.parametrize("far", [1e12, 1e20, 1e30])
def test_a_huge_number_for_a_missing_bound(far):
    solution = cm.solve(bounded_by(far))
    assert solution.proved and 9999.98 < solution.lower <= 1e4 <= solution.upper < 10000.02
    assert cm.solve(least(x, x >= 2, x <= 1, v <= far, v >= -far)).status == "infeasible"
    assert cm.solve(most(x, x >= 1, x <= far)).value == pytest.approx(far)


def test_a_multiplier_on_a_far_bound_does_not_widen_what_counts_as_zero():
    low, high = x >= 0, x <= 1e20
    judged = cm.certify(least(x, low, high, v == 1), {x: 5e3, v: np.ones(3)}, {low: 2, high: 1})
    assert judged.gap > 0.1


@pytest.mark.parametrize("relation", [np.equal, np.less_equal])
def test_a_column_in_small_units_is_not_round_off(relation):
    tiny = v[0] + v[2] + 1e-17 * v[1]
    first = tiny == 1 if relation is np.equal else tiny <= 1
    solution = attempt(most(v[1], first, v[0] + v[2] == 1, v[1] <= 1, v >= 0), solver="clarabel")
    assert solution.lower <= 0 <= solution.upper


def test_a_constant_that_is_all_round_off_is_no_contradiction():
    A, b = np.array([[1.0, 2, 0], [0, 0, 1]]), np.array([0.3 - 0.1 - 0.2, 4])
    for problem in (cm.LinearProgram([1, 1, -1], A, b), least(-v[2], A @ v <= b, v >= 0)):
        solution = cm.solve(problem)
        assert solution.value == pytest.approx(-4) and "last digits" in solution.caveats[0]
    assert cm.solve(cm.LinearProgram([1, 1, -1], A, [-1e-12, 4])).status == "infeasible"
    assert cm.solve(least(x, x >= 2e-30, x <= 1e-30)).status == "infeasible"


def test_fourier_samples_can_still_be_infeasible():
    z, F = cp.Variable(8), np.exp(-2j * np.pi * np.outer(range(8), range(8)) / 8)
    samples = F @ z == np.fft.fft(np.arange(8.0))
    solution = cm.solve(least(cp.norm1(z), samples, z >= 1))
    assert solution.status == "infeasible" and solution.proved
    assert cm.solve(least(cp.norm1(z), samples)).certificate.proves("lower")


def test_a_slightly_indefinite_constraint_bounds_nothing():
    Q = np.array([[1, 1], [1, 1 - 1e-11]])  # Far along (1, -1) the form outweighs the norm.
    form = cp.quad_form(v[:2], Q, assume_PSD=True)
    solution = attempt(most(v[0] - v[1], form + cp.norm1(v[:2]) <= 1), solver="clarabel")
    assert solution.upper == math.inf


@pytest.mark.parametrize("p", [6, 10, 16])
def test_an_even_power_keeps_the_domain_that_cvxpy_gives_it(p):
    problem = least(cp.power(x, p), x <= -1)
    assert cm.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-5)


def test_an_exponent_that_cvxpy_would_round_out_of_sight_is_refused():
    s, y = cp.Variable(nonneg=True), cp.Variable()
    for hidden in (
        cp.perspective(cp.power(x, 1.2345678), s),
        cp.suppfunc(y, [cp.power(y, 1.2345678) <= 100])(x),
    ):
        with pytest.raises(cm.InvalidInput, match="rounds its exponent"):
            cm.solve(least(hidden, x == 100, s == 1))
    exact = least(cp.perspective(cp.power(x, 1.5), s), x == 100, s == 4)
    assert cm.solve(exact).value == pytest.approx(500)


def test_a_geometric_program_with_a_matrix_of_exponents():
    g = cp.Variable(2, pos=True)
    problem = least(cp.sum(cp.gmatmul(np.array([[0.31415, 1]]), g)), g >= [100, 10])
    assert cm.solve(problem).value == pytest.approx(10 * 100**0.31415)


def test_a_singular_quadratic_constraint_is_proved_only_with_a_box():
    within = cp.quad_form(v[:2], np.array([[1.0, -1], [-1, 1]])) <= 1
    free, boxed = (cm.solve(most(v[0] - v[1], within, *box)) for box in ((), (v <= 9, v >= -9)))
    assert free.value == pytest.approx(1) and "last digits" in free.caveats[0]
    assert boxed.proved and boxed.lower <= 1 <= boxed.upper


def test_the_caveat_on_dependent_rows_says_that_the_exact_optimum_may_differ():
    A, b = np.array([[1, 1], [1, 1 + 2.0**-50]]), np.array([1, 1 + 2.0**-49])
    solution = cm.solve(
        least(cp.norm1(v[:2]), A @ v[:2] == b)
    )  # Exactly, only (-1, 2) is feasible.
    assert not solution.proved and "may give another optimum" in solution.caveats[0]


GRADED = {
    "an entry beside 0": [[1, 1, 1e-17], [1, 1, 0], [1, -1, 1]],
    "two small entries": [[1, 1, 1e-17], [1, 1, 2e-17], [1, -1, 1]],
    "a small column": [[1, 1, 1e-17], [1, 1, -1e-17], [1, -1, 0]],
    "ill conditioned": [[1, 1, 0], [1, 1 - 2.0**-46, 0], [0, 200, 1]],
}


@pytest.mark.parametrize(
    ("name", "form"),
    [*product(GRADED, ["real", "standard"]), *product(list(GRADED)[:3], ["complex"])],
)
def test_rows_that_differ_in_their_own_digits_are_not_taken_as_dependent(name, form):
    A, b = np.array(GRADED[name]), np.array([1 + 2.0**-52, 1, 0])
    truth = linear_program(np.ones(6), np.c_[A, -A], b)
    problem = {
        "real": least(cp.norm1(v), A @ v == b),
        "complex": least(cp.norm1(v), (1 + 1j) * A @ v == (1 + 1j) * b),
        "standard": cm.LinearProgram(np.ones(6), np.c_[A, -A], b),
    }[form]
    solution = attempt(problem, solver="clarabel", side="primal")
    assert solution.lower <= truth <= solution.upper


@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_combination_of_rows_is_dependent_in_any_units(seed):
    rng, z = np.random.default_rng(seed), cp.Variable(20)
    B, planted = rng.normal(size=(10, 20)), np.eye(20)[1]
    A = np.r_[B, B[:2] + B[2:4], rng.random((1, 10)) @ B]
    A = A * 10 ** rng.uniform(-3, 3, (13, 1)) * (units := 10 ** rng.uniform(-2, 2, 20))
    solution = cm.solve(least(cp.norm1(cp.multiply(units, z)), A @ z == A @ (planted / units)))
    assert solution.value == pytest.approx(1)


def test_fourier_samples_at_opposite_frequencies_are_dependent():
    z, rows, planted = cp.Variable(16), [1, 15, 2, 14, 3, 4, 12, 5, 7], np.eye(16)[3]
    F = np.exp(-2j * np.pi * np.outer(rows, range(16)) / 16)
    solution = cm.solve(least(cp.norm1(z), F @ z == np.fft.fft(planted)[rows]))
    assert solution.value == pytest.approx(1)


@pytest.mark.parametrize("n", [8, 16, 33])
def test_fourier_samples_may_be_stacked_as_real_and_imaginary_parts(n):
    z, rows, planted = cp.Variable(n), [1, n - 1, 2, n - 2, 3, 0], np.eye(n)[3]
    F = np.exp(-2j * np.pi * np.outer(rows, range(n)) / n)
    A = np.r_[F.real, F.imag]
    assert cm.solve(least(cp.norm1(z), A @ z == A @ planted + 1e-16)).value == pytest.approx(1)


def test_rows_that_were_never_rounded_hold_no_round_off():
    A = np.array([[1, 1], [1, 1 + 2.0**-44]])
    solution = attempt(cm.LinearProgram(np.ones(4), np.c_[A, -A], A @ [-1, 2]))
    assert solution.lower <= 3 <= solution.upper


def test_equations_that_fix_every_unknown_may_move_in_the_last_digits_of_their_rows():
    A = np.array([[1, 1, 1e-17], [1, 1, 0], [1, -1, 1], [1, 2, 3]])
    solution = cm.solve(least(cp.norm1(v), A @ v == [2 + 2.0**-51, 2, 1, 6]))
    assert solution.value == pytest.approx(3) and "last digits" in solution.caveats[0]


@pytest.mark.parametrize("held", [np.array, sp.csr_array, "parameter"])
def test_a_small_real_part_is_kept(held):
    """CVXPY alone takes this matrix for 1.2e-5j times the identity."""
    C, z = (9e-6 + 1.2e-5j) * np.eye(2), cp.Variable(2, complex=True)
    C = cp.Parameter((2, 2), complex=True, value=C) if held == "parameter" else held(C)
    solution = cm.solve(least(cp.norm1(z), C @ z == 1.5e-5))
    assert solution.proved and solution.value == pytest.approx(2)
    assert cm.solve(least(cp.abs(x - (9e-6 + 1.2e-5j)), x <= 0)).value == pytest.approx(1.5e-5)


@pytest.mark.parametrize("c", [9e-6 + 1.2e-5j, cp.Parameter(complex=True, value=9e-6 + 1.2e-5j)])
def test_a_small_real_part_that_no_copy_reaches_is_refused(c):
    s, y = cp.Variable(nonneg=True), cp.Variable(1)
    with pytest.raises(cm.InvalidInput, match="small real part"):
        cm.solve(least(cp.perspective(cp.abs(x - c), s), s == 1, x <= 0))
    split = cp.Constant(9e-6) + 1.2e-5j
    solution = cm.solve(least(cp.perspective(cp.abs(x - split), s), s == 1, x <= 0))
    assert solution.value == pytest.approx(1.5e-5)
    support = cp.suppfunc(y, [cp.abs(y - (9e-6 + 1.2e-5j)) <= 1.5e-5])
    with pytest.raises(cm.InvalidInput, match="small real part"):
        cm.solve(least(support(cp.hstack([x])), x == 1))


def test_tiny_entries_in_separate_rows_do_not_add_up_to_round_off():
    A, z = np.kron(np.eye(3), [[1, 1, 1e-17], [1, 1, 0]]), cp.Variable(9)
    solution = attempt(least(cp.norm1(z), A @ z == np.tile([2 + 2.0**-51, 2], 3)))
    assert solution.lower <= 3 * (2 + 2.0**-51 / 1e-17) <= solution.upper


def test_an_end_for_moved_data_that_the_proved_end_passes_is_infinite(tmp_path):
    A = np.array(
        [
            [
                0.14202130014524528,
                0.10179115814848357,
                -0.10673806748938665,
                -0.15806351277367098,
                -0.4226539411230128,
                0.16155745360302134,
            ],
            [
                -0.23255375870452283,
                -0.16667863486749282,
                0.17477898573050182,
                0.2588221905584909,
                0.6920776146881822,
                -0.2645433680982387,
            ],
        ]
    )
    b, c = np.array([-0.022198420731256375, 0.03634895732596791]), np.array([-2.0, 1, 3, 2, 1, -1])
    (found := attempt(cm.LinearProgram(c, A, b))).save(tmp_path / "saved")
    assert found.lower <= linear_program(c, A, b) <= found.upper
    assert cm.load(tmp_path / "saved").status == found.status


def test_ends_that_cross_are_not_refined_until_the_time_limit():
    problem = cm.LinearProgram([1.0, 2], [[1.0, 1], [1, 1]], [1, 1 + 1e-14])
    with pytest.raises(cm.NotCertified) as caught:
        cm.solve(problem, solver="clarabel", tol=1e-15, time_limit=20)
    assert all(each.outcome != "ran out of time" for each in caught.value.solution.attempts)


@pytest.mark.parametrize("apart", [1e-13, 1e-8])
@pytest.mark.parametrize("integer", [False, True])
def test_planes_that_are_apart_by_more_than_their_last_digits_have_no_common_point(apart, integer):
    k, total = cp.Variable(integer=integer, bounds=[0, 2]), v[0] + v[1]
    solution = cm.solve(least(total + k, total == 1, total == 1 + apart))
    assert solution.status == "infeasible" and solution.proved


def test_a_point_far_along_two_planes_does_not_make_them_agree():
    total = v[0] + v[1]
    problem = least(total, total == 1, total == 1 + 1e-8)
    duals = dict(zip(problem.constraints, [-1.0, 0.0], strict=True))
    assert cm.certify(problem, {v: [1e12, 1 - 1e12, 0]}, duals).upper == math.inf


def test_an_overflow_at_the_least_solution_does_not_make_them_agree(monkeypatch):
    refined = feasibility._refined

    def overflowing(basis, h, centre, movable):
        change, residual = refined(basis, h, centre, movable)
        return change, residual if abs(centre).max() > 1e6 else Ball(residual.mid, math.inf)

    monkeypatch.setattr(feasibility, "_refined", overflowing)
    test_a_point_far_along_two_planes_does_not_make_them_agree()
