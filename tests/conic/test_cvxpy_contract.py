"""What cvxmodels.conic assumes of CVXPY beyond its documented interface."""

import math
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

from cvxmodels.conic.compiler.reduction import reduce_to_cones


def slack(data, *values):
    """b - Ax, with each variable at its value."""
    x = np.zeros(len(data.c))
    for variable, value in values:
        x[data.columns[variable.id]] = np.ravel(value, order="F")
    return data.b - data.A @ x


def places(data, kind):
    return next(rows.places for rows in data.constraints if rows.kind == kind)


def test_linear_constraints_keep_their_ids_signs_and_column_major_order():
    X, value = cp.Variable((2, 3)), np.arange(6.0).reshape(2, 3)
    constraints = [X <= 7, X == 1, cp.NonNeg(X), cp.Zero(X)]
    data = reduce_to_cones(cp.Minimize(0), constraints)
    rows, by_id = slack(data, (X, value)), {each.id: each.places for each in data.constraints}
    for constraint, expected in zip(
        constraints, [7 - value, 1 - value, value, -value], strict=True
    ):
        np.testing.assert_array_equal(rows[by_id[constraint.id]], expected.ravel(order="F"))


def test_the_shortened_chain_gives_the_program_that_cvxpy_gives_a_solver():
    x, X = cp.Variable(3), cp.Variable((2, 3))
    shared = np.arange(6.0).reshape(2, 3) @ x / 7 - cp.norm(np.ones(2))
    goal = cp.Minimize(cp.sum_squares(shared) + cp.sum(cp.exp(x)) + cp.norm1(shared))
    constraints = [cp.cumsum(x) == 1, cp.norm(X, axis=0) <= x, shared <= X[:, [2]][:, 0]]
    data = reduce_to_cones(goal, constraints)
    theirs = cp.Problem(goal, constraints).get_problem_data(cp.CLARABEL)[0]
    rows = np.concatenate([each.places.ravel() for each in data.constraints])
    np.testing.assert_array_equal(data.A[rows], theirs["A"].toarray())
    np.testing.assert_array_equal(data.b[rows], theirs["b"])
    np.testing.assert_array_equal(data.P, theirs["P"].toarray())
    np.testing.assert_array_equal(data.c, theirs["c"])


def test_the_objective_is_half_a_symmetric_form_plus_an_offset():
    x, Q = cp.Variable(2), np.array([[0.1, 0.03], [0.03, 3]])
    data = reduce_to_cones(cp.Minimize(cp.quad_form(x, cp.psd_wrap(Q)) + x[1] + 5), [])
    np.testing.assert_array_equal(data.P, 2 * Q)
    assert (list(data.c), data.offset) == ([0, 1], 5)


def test_the_rows_of_each_cone_are_its_arguments_unscaled():
    V, S = cp.Variable((3, 2)), cp.Variable((2, 3, 3))
    value, matrices = np.array([[1, 4], [2, 5], [3, 6]]), np.arange(18).reshape(2, 3, 3) / 10
    cones = [cp.PowCone3D(*V, [0.3, 0.4]), cp.ExpCone(*V), S >> 0, cp.SOC(V[0], V[1:])]
    data = reduce_to_cones(cp.Minimize(0), cones)
    rows = slack(data, (V, value), (S, matrices))
    for kind in ("soc", "exp", "power"):
        np.testing.assert_array_equal(rows[places(data, kind)], value.T)
    np.testing.assert_array_equal(rows[places(data, "psd")], matrices)
    assert data.constraints[-1].alpha.tolist() == [0.3, 0.4]


@pytest.mark.parametrize("atom", [cp.square, cp.sum_squares, cp.inv_pos])
def test_a_rotated_cone_leads_with_a_sum_and_a_difference(atom):
    data = reduce_to_cones(cp.Minimize(0), [atom(cp.Variable()) <= 1])
    first, second = data.A[places(data, "soc")[0, :2]]
    assert first.any() and (abs(first) == abs(second)).all()


def test_the_many_term_power_cone_is_reduced_to_three_term_ones():
    data = reduce_to_cones(cp.Minimize(-cp.geo_mean(cp.Variable(4), approx=False)), [])
    assert sum(len(rows.places) for rows in data.constraints if rows.kind == "power") == 3


def test_a_constraint_inside_an_indicator_keeps_its_id():
    t = cp.Variable()
    cone = cp.SOC(t, cp.Variable(2))
    data = reduce_to_cones(cp.Minimize(t + cp.transforms.indicator([cone])), [])
    assert [rows.id for rows in data.constraints] == [cone.id]


def test_a_perspective_compiles_for_our_target():
    s = cp.Variable(nonneg=True)
    data = reduce_to_cones(cp.Minimize(cp.perspective(cp.exp(cp.Variable()), s)), [])
    assert places(data, "exp").shape == (1, 3)


def test_approximating_atoms_keep_the_exponents_that_were_given():
    x = cp.Variable(2)
    power, norm, mean = cp.power(x, math.pi), cp.pnorm(x, math.e), cp.geo_mean(x, [1, math.pi])
    assert (power.p.value, norm.original_p, list(mean.p)) == (math.pi, math.e, [1, math.pi])
    assert all(isinstance(p, Fraction) for p in (power.p_used, norm.p, mean.w[0]))


def test_the_logarithm_of_a_geometric_program_keeps_ids():
    x, reduction = cp.Variable(pos=True), cp.reductions.Dgp2Dcp()
    problem = cp.Problem(cp.Minimize(x), [1 / x + 2 / x <= 1])
    convex = reduction.apply(problem)[0]
    assert problem.constraints[0].id in [c.id for c in convex.constraints]
    assert reduction.var_id_map[x.id] == [convex.variables()[0].id]


def test_compiling_leaves_values_alone():
    x = cp.Variable(value=3.0)
    bound = cp.abs(x) <= 5
    bound.save_dual_value(2.0)
    reduce_to_cones(cp.Minimize(cp.exp(x)), [bound])
    assert (x.value, bound.dual_value) == (3, 2)


def test_signs_of_multipliers():
    x = cp.Variable()
    for objective, constraint, multiplier in [
        (cp.Minimize(x), x == 1, -1),
        (cp.Maximize(x), x == 1, 1),
        (cp.Minimize(x), cp.Constant(1) == x, 1),
        (cp.Minimize(x), x >= 1, 1),
        (cp.Maximize(x), cp.NonNeg(1 - x), 1),
    ]:
        cp.Problem(objective, [constraint]).solve(cp.CLARABEL)
        assert constraint.dual_value == pytest.approx(multiplier)


def test_wraps_keep_a_variables_sign_and_symmetry():
    from cvxpy.atoms.affine import wraps

    assert cp.square(
        cp.exp(wraps.nonneg_wrap(cp.Variable())) + wraps.nonneg_wrap(cp.Variable())
    ).is_dcp()
    assert wraps.nonpos_wrap(cp.Variable()).is_nonpos()
    assert wraps.symmetric_wrap(cp.Variable((2, 2))).is_symmetric()
    assert wraps.hermitian_wrap(1j * cp.Variable((2, 2))).is_hermitian()
