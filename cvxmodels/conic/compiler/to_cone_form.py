"""From a user's CVXPY problem to a cone program that remembers its names."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.compiler.assembly import assembled
from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.compiler.copier import Copier
from cvxmodels.conic.compiler.labels import Labelled, distinctly_named, labelled_constraints
from cvxmodels.conic.compiler.parametrization import implied_constraints, parametrized
from cvxmodels.conic.compiler.reduction import reduce_to_cones
from cvxmodels.conic.compiler.refusals import not_convex, refuse_discrete, shown
from cvxmodels.conic.compiler.statements import Statement, statement
from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.layout import Layout, Slot
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import sizes_in_doubt
from cvxmodels.core.lazy import cp
from cvxmodels.errors import InvalidInput


class Precompiled(NamedTuple):
    """The program that a problem of scalar variables and scalar constraints would compile to.

    A reader that has it sets it as the problem's attribute `precompiled`, which saves CVXPY a
    millisecond for each row. The columns follow `variables`, and the rows the constraints.
    """

    program: Program
    variables: list[Any]


def to_cone_form(problem: cp.Problem) -> ConeForm:
    """Compile a private copy, at the values that the Parameters have now."""
    try:
        refuse_discrete(problem)
        for parameter in problem.parameters():
            value_of(parameter)
        variables = [Labelled(v.name(), v.id, v) for v in problem.variables()]
        constraints = {each.id: each for each in labelled_constraints(problem)}
        if precompiled := getattr(problem, "precompiled", None):
            return _named(precompiled, problem, list(constraints.values()))
        sort_sparse_constants(problem)
        positive = all(each.node.attributes["pos"] for each in variables)
        if positive and not problem.is_dcp() and problem.is_dgp():
            return _geometric(problem, variables, constraints)
        return _convex(problem.objective, variables, list(constraints.values()), [])
    except RecursionError:
        raise InvalidInput(
            "problem has an expression that is nested too deeply for CVXPY. Give its intermediate "
            "results variables of their own, tied by equality constraints."
        ) from None


def sort_sparse_constants(problem: cp.Problem) -> None:
    """Give each sparse constant with unsorted entries a sorted copy, which changes no value.

    CVXPY and SciPy sort in place, in matrices that share only their indices or only their entries
    with another. That permutes the values of the other, which may be the user's own matrix.
    """
    for constant in problem.constants():
        if sp.issparse(value := constant.value) and not value.has_canonical_format:
            constant._value = value.copy()
            constant._value.sum_duplicates()


def _named(precompiled: Precompiled, problem: cp.Problem, constraints: list[Labelled]) -> ConeForm:
    variables = distinctly_named(Labelled(v.name(), v.id, v) for v in precompiled.variables)
    kinds = np.where(precompiled.program.cones.equalities, "zero", "nonneg").tolist()
    rows = zip(distinctly_named(constraints), kinds, strict=True)
    return ConeForm(
        precompiled.program.replace(sizes=sizes_in_doubt(precompiled.program)),
        Layout.plain(*(Slot(name, key, ((),)) for name, key, _ in variables)),
        Layout.plain(*(Slot(name, key, ((),), kind=kind) for (name, key, _), kind in rows)),
        isinstance(problem.objective, cp.Maximize),
    )


def _geometric(
    problem: cp.Problem, variables: list[Labelled], constraints: dict[int, Labelled]
) -> ConeForm:
    """A geometric program is convex in the logarithms of its variables and of its objective."""
    from cvxpy.reductions import Dgp2Dcp, EvalParams

    reduction = Dgp2Dcp()
    convex = reduction.apply(EvalParams().apply(problem)[0])[0]
    logarithms, twins = {v.id: v for v in convex.variables()}, reduction.var_id_map
    variables = [
        named._replace(node=logarithms.get(twins[named.id][0], cp.Variable(named.node.shape)))
        for named in variables
    ]
    stated = {
        c.id: constraints[c.id]._replace(node=c) for c in convex.constraints if c.id in constraints
    }
    support = [c for c in convex.constraints if c.id not in constraints]
    form = _convex(convex.objective, variables, list(stated.values()), support)
    slots = tuple(slot._replace(kind="logarithmic") for slot in form.variables.slots)
    layout = dataclasses.replace(form.variables, slots=slots)
    return dataclasses.replace(form, variables=layout, logarithmic=True)


def _convex(
    objective: Any, variables: list[Labelled], constraints: list[Labelled], support: list[Any]
) -> ConeForm:
    parametrizations = {named.node.id: parametrized(named.node) for named in variables}
    copy, maximizes = Copier(parametrizations), isinstance(objective, cp.Maximize)
    goal = copy(objective.expr, outermost=True)
    goal = cp.real(goal) if goal.is_complex() else goal
    minimize = cp.Minimize(-goal if maximizes else goal)
    if not minimize.is_dcp():
        raise not_convex("the objective", objective)

    variables = distinctly_named(variables)
    implied = [
        Labelled(f"{name}.{attribute}", key, constraint)
        for name, key, variable in variables
        for attribute, constraint in implied_constraints(variable)
    ]
    statements = [
        _checked(named, copy, implied=k >= len(constraints))
        for k, named in enumerate(distinctly_named(constraints + implied))
    ]
    private = [each for _, one in statements for each in (*one.carriers, *one.support)]
    private += [copy(c) for c in support]
    if not any(v.size for part in (minimize, *private) for v in part.variables()):
        minimize = cp.Minimize(minimize.expr + 0 * cp.Variable())  # CVXPY needs a variable.
    try:
        data = reduce_to_cones(minimize, private)
    except (ValueError, NotImplementedError, cp.SolverError, cp.error.DCPError) as error:
        raise InvalidInput(f"CVXPY cannot reduce problem to cones: {shown(error)}") from error

    columns = []
    for name, key, variable in variables:
        twin = parametrizations[variable.id]
        kind = "" if twin.pairs is None else "structured"
        columns.append((Slot(name, key, (variable.shape,), (variable.is_complex(),), kind), twin))
    with np.errstate(all="ignore"):
        return assembled(data, columns, statements, copy.factored, maximizes)


def _checked(named: Labelled, copy: Copier, implied: bool) -> tuple[Slot, Statement]:
    one = statement(named.node, copy)
    inequality = one.cones.kind == "nonneg"
    if not (one.carriers[0].is_dcp() if inequality else all(p.is_affine() for p in one.parts)):
        raise not_convex(named.name, named.node)
    shapes, kinds = zip(*((p.shape, p.is_complex()) for p in one.parts), strict=True)
    return Slot(named.name, named.id, shapes, kinds, one.cones.kind, implied), one
