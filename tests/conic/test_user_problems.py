"""`solve`, `certify` and `dualize` on users' own CVXPY problems."""

import copy
import pickle
import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import cvxmodels as cm
from tests.conic.catalog import PROBLEMS, least, most
from tests.conic.planted import CONES, planted


def parts(value):
    return list(value) if isinstance(value, tuple | list) else [value]


def scaled(point, factor):
    return {
        name: tuple(factor * part for part in value) if isinstance(value, tuple) else factor * value
        for name, value in point.items()
    }


@pytest.mark.parametrize("name", PROBLEMS)
def test_agrees_with_cvxpy_and_with_the_dual(name):
    problem = PROBLEMS[name]()
    solution, dual = cm.solve(problem), cm.dualize(problem)
    assert problem.status is None and all(v.value is None for v in problem.variables())
    assert all(part is None for c in problem.constraints for part in parts(c.dual_value))
    assert solution.proved and solution.kkt.passed

    problem.solve(cp.CLARABEL, ignore_dpp=True)
    assert solution.value == pytest.approx(problem.value, rel=1e-6)
    assert dual.solve(cp.CLARABEL) == pytest.approx(problem.value, rel=1e-6)
    assert cm.certify(problem).status == "optimal"
    for constraint in problem.constraints:
        ours, theirs = parts(solution.dual[constraint]), parts(constraint.dual_value)
        for mine, variable, held in zip(
            ours, parts(dual.multipliers[constraint]), theirs, strict=True
        ):
            np.testing.assert_allclose(variable.value, mine, atol=2e-3, rtol=1e-3)
            if held is not None:  # CVXPY has no dual for a complex cone.
                np.testing.assert_allclose(mine, held, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("cone", CONES)
@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(k, marks=pytest.mark.slow) for k in range(2, 12))]
)
def test_planted_optima_in_any_units(cone, seed):
    problem, optimum = planted(cone, seed, decades=9 * (seed % 2))
    comparison = cm.compare(problem)
    solution = comparison.primal
    assert comparison.verdict == "strong"
    assert solution.lower <= optimum <= solution.upper
    assert comparison.dual.value == pytest.approx(optimum, rel=1e-6, abs=0)

    primal, dual = dict(solution.primal), dict(solution.dual)
    assert cm.certify(problem, primal, dual).status == "optimal"
    for wrong in ((primal, scaled(dual, 1.01)), (scaled(primal, 1.01), dual)):
        judged = cm.certify(problem, *wrong)
        assert judged.status == "bracketed" and not judged.kkt.passed
        assert judged.lower <= optimum <= judged.upper


@pytest.mark.parametrize("side", ["primal", "dual"])
@pytest.mark.parametrize("solver", ["clarabel", "ecos", "highs", "scs", "osqp"])
def test_every_solver_on_both_sides(solver, side):
    pytest.importorskip("highspy" if solver == "highs" else solver)
    problem, optimum = planted("linear" if solver == "highs" else "quadratic", 3, decades=6)
    solution = cm.solve(problem, solver=solver, side=side)
    assert (solution.solver, solution.side) == (solver, side)
    assert solution.value == pytest.approx(optimum, rel=1e-6, abs=0)


def test_a_solver_without_the_cone_is_refused():
    with pytest.raises(cm.InvalidInput, match="lacks the exponential cone"):
        cm.solve(PROBLEMS["entropy"](), solver="osqp")


def test_attributes_show_their_multipliers():
    x, X = cp.Variable(2, nonneg=True, name="x"), cp.Variable((2, 2), PSD=True, name="X")
    y = cp.Variable(3, bounds=[-1, np.array([1, 1, np.inf])], name="y")
    distance = cp.sum_squares(x - [-1, 2]) + cp.sum_squares(y - [-3, 4, 5])
    problem = least(distance + cp.sum_squares(X - np.diag([1, -2])))
    solution = cm.solve(problem)
    expected = {
        "x.nonneg": [2, 0],
        "y.lower": [4, 0, 0],
        "y.upper": [0, 6, 0],
        "X.PSD": np.diag([0, 4]),
    }
    assert solution.dual.keys() == expected.keys()
    for label, value in expected.items():
        np.testing.assert_allclose(solution.dual[label], value, atol=1e-5)
    assert solution.dual[x] is solution.dual["x.nonneg"]
    for variable in (x, y, X):
        variable.value = solution.primal[variable]
    np.testing.assert_allclose(cm.certify(problem).dual[X], np.diag([0, 4]), atol=1e-4)


def test_repeated_names_and_constraints():
    a, b = cp.Variable(name="a"), cp.Variable(name="a")
    twice, first, second = a >= 1, (b >= 2).set_label("c"), (b <= 9).set_label("c")
    problem = least(a**2 + b**2, twice, twice, first, second)
    solution = cm.solve(problem)
    assert [solution.primal[a], solution.primal[b]] == pytest.approx([1, 2])
    assert dict(solution.dual) == pytest.approx({"constraints[0]": 2, "c": 4, "c (2)": 0}, abs=1e-6)
    with pytest.raises(KeyError, match="constraints"):
        solution.dual[a >= 0]
    problem.solve(cp.CLARABEL)
    assert cm.certify(problem).status == "optimal"


def test_a_solution_keeps_its_parameter_values_and_survives_copying():
    x, target = cp.Variable(), cp.Parameter(value=3.0)
    problem = least(cp.abs(x) + 1, x >= target)
    solution = cm.solve(problem)
    target.value = 5.0
    for kept in (pickle.loads(pickle.dumps(solution)), copy.deepcopy(solution)):
        again = kept.problem.certificate(kept.primal, kept.dual)
        assert again.status(1e-6) == "optimal" and again.upper == pytest.approx(4)
        assert kept.primal[x] == pytest.approx(3)
    assert cm.solve(problem).value == pytest.approx(6)


def test_the_conic_sides_have_the_problems_value():
    problem = PROBLEMS["sparse_data"]()
    problem = cp.Problem(problem.objective + cp.Maximize(7), problem.constraints)
    solution = cm.solve(problem)
    for side in (solution.problem.primal(), solution.problem.dual()):
        assert side.solve(cp.CLARABEL) == pytest.approx(solution.value)


def test_certify_names_the_worst_constraint_and_index():
    X = cp.Variable((2, 3))
    cap = (cp.square(X) <= 1).set_label("cap")
    problem = most(cp.sum(X), cap, (X >= -5).set_label("floor"))
    problem.solve(cp.CLARABEL)
    X.value = X.value + 0.1 * (np.arange(6).reshape(2, 3) == 5)
    judged = cm.certify(problem)
    kind, name, _, index = judged.kkt.worst
    assert (judged.status, name, index) == ("bracketed", "cap", (1, 2))
    assert kind in ("primal_feasibility", "complementarity")
    assert judged.proved and judged.lower <= 6 <= judged.upper


@pytest.mark.parametrize("name", ["basis_pursuit", "entropy", "nuclear", "complex_lasso"])
def test_certify_rejects_a_wrong_multiplier_beside_atoms(name):
    problem = PROBLEMS[name]()
    problem.solve(cp.CLARABEL)
    problem.constraints[0].save_dual_value(1.1 * problem.constraints[0].dual_value)
    assert not cm.certify(problem).kkt.passed


def test_certify_needs_values():
    problem = PROBLEMS["linear"]()
    with pytest.raises(cm.InvalidInput, match="needs a value for the variable"):
        cm.certify(problem)
    with pytest.raises(cm.InvalidInput, match="has shape"):
        cm.certify(problem, {problem.variables()[0]: [1, 2]})


def test_atoms_that_need_special_handling():
    from cvxpy.transforms.partial_optimize import partial_optimize

    x, t, s = cp.Variable(), cp.Variable(), cp.Variable(nonneg=True)
    inner = partial_optimize(least(cp.abs(t - x) + t**2, t >= 1), [t], [x])
    for problem, optimum in [
        (least(inner + x**2), 1.75),
        (least(cp.perspective(x**2, s) + s, x >= 1), 2),
        (least(cp.power(x, np.pi), x >= 2), 2**np.pi),
        (least(cp.power(x, cp.Parameter(value=3.0, pos=True)), x >= 2), 8),
        (least(x**2, x >= 1, x <= np.inf), 1),
        (least(3 + 0 * x), 3),
    ]:
        assert cm.solve(problem).value == pytest.approx(optimum, rel=1e-6)


def test_a_nearly_singular_kernel_is_accepted_and_factored_faithfully():
    points = np.random.default_rng(0).normal(size=(40, 2))
    K = 1e9 * np.exp(-1e-3 * ((points[:, None] - points) ** 2).sum(-1))
    a, u = cp.Variable(40), np.linspace(0, 1, 40)
    # By Cauchy-Schwarz in the inner product of K.
    problem = most((K @ u) @ a, cp.quad_form(a, K) <= 1, cp.abs(a) <= 1e-4)
    assert cm.solve(problem).value == pytest.approx(np.sqrt(u @ K @ u), rel=1e-6)


x, n = cp.Variable(2, name="x"), cp.Variable(integer=True, name="n")


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (least(cp.sum(x) + x[0] * x[1]), r"give x\[0\] \* x\[1\] no curvature"),
        (most(cp.norm1(x)), "the objective.*is convex"),
        (least(0, (cp.norm1(x) >= 1).set_label("far")), r"in far.*norm1\(x\) is convex"),
        (least(0, cp.norm1(x) == 1), "affine == affine"),
        (least(n, n >= 0), "n is integer.*relaxation"),
        (least(x[0], cp.FiniteSet(x, [1, 2])), "finite set"),
        (least(cp.quad_form(x, np.diag([1, -1e-3]), assume_PSD=True)), "indefinite"),
        (least(cp.quad_form(x, 1e-12 * np.array([[1, 2], [2, 1]]))), "indefinite"),
        (least(cp.Parameter(name="price") * x[0]), "no value in price"),
        (least(np.array([1, np.nan]) @ x, x >= 0), "NaN"),
    ],
)
def test_refusals_name_the_cause(problem, message):
    # A dual follows a Parameter, which can get its value later.
    # `solve` takes integer variables and polynomial terms.
    solvable = any(word in message for word in ("no curvature", "integer", "indefinite"))
    for verb in (cm.solve, cm.dualize)[solvable : 1 if problem.parameters() else 2]:
        with pytest.raises(cm.InvalidInput, match=message):
            verb(problem)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("*/instances.py")), ids=lambda p: p.parent.name
)
def test_every_builder_gives_user_problems(path):
    instances = [build(1.0) for build in runpy.run_path(str(path))["INSTANCES"].values()]
    models = [each for each in instances if isinstance(each, cm.Model)]
    assert models
    for model in models:
        check_as_user_problems(model)


def check_as_user_problems(model):
    known, problem = cm.solve(model), model.primal()
    optimum = pytest.approx(known.value, rel=3e-6, abs=3e-6 * (known.lower <= 0 <= known.upper))
    solution = cm.solve(problem)
    assert solution.value == optimum and cm.solve(model.dual()).value == optimum

    variable = max(problem.variables(), key=lambda v: v.size)
    roomy = cp.norm(cp.vec(variable, "F")) <= 1 + 2 * np.linalg.norm(solution.primal[variable])
    extended = cm.solve(cp.Problem(problem.objective, [*problem.constraints, roomy]))
    assert extended.value == optimum and extended.dual[roomy] == pytest.approx(0, abs=1e-4)


def test_an_objective_compiled_apart_from_many_constraints():
    x, alone, other = cp.Variable(250), cp.Variable(2), cp.Variable(nonneg=True)
    floors = [x[i] >= i % 2 for i in range(250)]
    goal = cp.sum_squares(x) + cp.sum_squares(alone - 3) / 2 + cp.norm(alone) + 7
    solution = cm.solve(cp.Problem(cp.Minimize(goal), [*floors, cp.exp(other) <= x[1] + 1]))
    assert solution.value == pytest.approx(125 + 3 * 2**0.5 - 0.5 + 7)
    assert solution.dual[floors[3]] == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3)])
@pytest.mark.parametrize("values", ["complex", "imag"])
@pytest.mark.parametrize("structure", ["symmetric", "hermitian", "PSD", "NSD"])
def test_a_complex_matrix_variable_has_the_structure_of_its_attributes(structure, values, shape):
    rng = np.random.default_rng(0)
    T = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    nearest = (T + (T if structure == "symmetric" else T.conj()).swapaxes(-1, -2)) / 2
    if structure in ("PSD", "NSD"):
        sign, (w, Q) = 1 if structure == "PSD" else -1, np.linalg.eigh(nearest)
        nearest = (Q * (w * (sign * w > 0))[..., None, :]) @ Q.conj().swapaxes(-1, -2)
        nearest *= values == "complex"  # With a diagonal of zeros, only 0 is semidefinite.
    nearest = nearest if values == "complex" else 1j * nearest.imag
    X = cp.Variable(shape, **{structure: True, values: True})
    problem = least(cp.sum_squares(cp.abs(X - T)))
    distance = pytest.approx((abs(nearest - T) ** 2).sum(), rel=1e-5)
    assert cm.solve(problem).value == distance
    if len(shape) == 2 and values == "complex":
        assert cm.solve(cm.dualize(problem)).value == distance


@pytest.mark.parametrize("H", [np.array([[2, 1j], [-1j, 3]]), np.diag([2.0, 5.0])])
def test_a_quadratic_form_can_be_bounded_in_a_complex_problem(H):
    z, g = cp.Variable(2, complex=True), np.array([1, 2 - 1j])
    solution = cm.solve(most(cp.real(g.conj() @ z), cp.quad_form(z, H) <= 1))
    assert solution.proved
    assert solution.value == pytest.approx(np.vdot(g, np.linalg.solve(H, g)).real ** 0.5)


def test_a_sparse_constant_with_unsorted_entries_is_left_as_it_was():
    def unsorted(entries):
        return sp.csc_array((np.array(entries), [1, 0, 1, 0], [0, 2, 4]))

    x = cp.Variable(2)
    problem = least(cp.quad_form(x, unsorted([70.0, 100, 120, 70])) + np.array([30, -50]) @ x)
    assert cm.solve(cm.dualize(problem)).value == pytest.approx(-20)
    assert cm.solve(problem).value == pytest.approx(-20)
    for side in (lambda problem: problem, cm.dualize):
        problem = most(cp.real(unsorted(1j + np.array([1, 2, 3, 4])) @ x)[0], x == [1, 0])
        assert cm.solve(side(problem)).value == pytest.approx(2)


@pytest.mark.parametrize("kind", [int, np.float32, float])
@pytest.mark.parametrize(
    "verb",
    [
        cm.solve,
        cm.dualize,
        cm.derive,
        lambda problem: cm.certify(problem, {"x": [1, 0]}),
        lambda problem: cm.solve(most(problem.objective.expr, problem.variables()[0] ** 2 <= 1)),
    ],
)
def test_a_matrix_that_shares_its_indices_with_a_constant_is_left_as_it_was(verb, kind):
    indices, starts = np.int32([1, 0, 1, 0]), np.int32([0, 2, 4])
    P = sp.csc_array((np.array([70, 100, 120, 70], kind), indices, starts))
    x = cp.Variable(2, name="x")
    verb(least(cp.quad_form(x, P), x == [1, 0]))
    assert P.toarray().tolist() == [[100, 70], [70, 120]]


@pytest.mark.parametrize("kind", [int, np.float32, float])
@pytest.mark.parametrize("verb", [cm.solve, cm.dualize, cm.derive])
def test_an_unsorted_sparse_matrix_in_a_parameter_is_left_as_it_was(verb, kind):
    indices, starts = np.int32([1, 0, 1, 0]), np.int32([0, 2, 4])
    P = sp.csc_array((np.array([70, 100, 120, 70], kind), indices, starts))
    x, Q = cp.Variable(2), cp.Parameter((2, 2), value=P)
    verb(problem := least(cp.quad_form(x, cp.psd_wrap(Q)), x == [1, 0]))
    assert P.toarray().tolist() == [[100, 70], [70, 120]]
    assert cm.solve(problem).value == pytest.approx(100)


@pytest.mark.parametrize("kind", [sp.csc_matrix, sp.dia_array, sp.bsr_array])
def test_the_dual_of_a_problem_with_an_indexed_sparse_parameter(kind):
    x, Q = cp.Variable(2), cp.Parameter((2, 2), value=kind(np.array([[5.0, 2], [0, 3]])))
    problem = cp.Problem(cp.Minimize(Q[0] @ x), [x == [1, 0]])
    assert cm.solve(cm.dualize(problem)).value == pytest.approx(5)


def test_a_whole_power_says_when_its_domain_binds():
    x = cp.Variable(name="x")
    for objective, noted in ((x**6 + x, True), (x**6 - x, False), (cp.abs(x) ** 6 + x, False)):
        solution = cm.solve(cp.Problem(cp.Minimize(objective)))
        assert ("cp.abs(base)**6" in " ".join(solution.notes())) == noted
