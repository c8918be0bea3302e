"""A solution's numbers in CVXPY's own objects: evaluating expressions, and assigning values."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.elementwise.power import PowerApprox
from cvxpy.atoms.geo_mean import GeoMeanApprox
from cvxpy.atoms.pnorm import PnormApprox
from cvxpy.transforms.partial_optimize import PartialProblem

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.compiler.copier import Copier
from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.conic.symbolic.trees import nodes
from cvxmodels.conic.user_points import NamedPoint
from cvxmodels.core.certificate import Point
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import dense

_NEAR_ZERO = 1e-6  # The margins of a solve leave an active bound nearer than this.


def evaluate(expression: Any, point: NamedPoint, parameters: dict[int, Any]) -> Any:
    """The value of a copy of the expression, whose variables hold the point."""
    if isinstance(expression, cp.Minimize | cp.Maximize):
        expression = expression.expr
    if not isinstance(expression, cp.Expression):
        raise InvalidInput(
            "expression must be a CVXPY expression, but its type is "
            f"{type(expression).__name__}. For a constraint's left side less its right, "
            "give constraint.expr."
        )
    leaves = {id(v): cp.Variable(v.shape, **v.attributes) for v in expression.variables()}
    leaves |= {id(v): _holding(v, _value_in(point, v)) for v in _free_variables(expression)}
    for parameter in expression.parameters():
        value = parameters[parameter.id] if parameter.id in parameters else value_of(parameter)
        leaves[id(parameter)] = cp.Constant(value)
    copy = _copied(expression, leaves)
    for parameter in copy.parameters():  # Some atoms keep one outside their arguments.
        if not np.array_equal(parameter.value, parameters.get(parameter.id, parameter.value)):
            raise InvalidInput(
                f"expression has the Parameter {parameter.name()} in an exponent or a similar "
                "place, and its value has changed since the solve. Restore it, or solve again."
            )
    value = dense(value) if sp.issparse(value := copy.value) else np.array(value)
    return value if expression.shape else value.item()


def binding_domains(problem: cp.Problem, value: Callable[[Any], Any]) -> list[str]:
    """A note if a whole power, which algebra defines everywhere, is at the end of its domain."""
    for node in nodes(problem.objective, *problem.constraints):
        if not isinstance(node, PowerApprox) or node.args[0].is_nonneg() or node.p.parameters():
            continue
        p, base = float(node.p.value), node.args[0]
        if base.variables() and p > 2 and p.is_integer() and not math.log2(p).is_integer():
            entries = np.asarray(value(base))
            if entries.min() <= _NEAR_ZERO * max(1.0, entries.max()):
                return [
                    f"CVXPY defines {shown(node)} only where its base is at least 0, and this "
                    f"point is at or near that limit. For any base, write cp.abs(base)**{p:g}."
                ]
    return []


def _value_in(point: NamedPoint, variable: cp.Variable) -> Any:
    """A saved file has none of CVXPY's ids, so there a name that the user chose identifies it."""
    layout, name = point.layout, variable.name()
    if layout.name_of(variable) is not None:
        return point[variable]
    if name in layout.numbers and name != f"{cp.settings.VAR_PREFIX}{variable.id}":
        slot = layout.slots[layout.numbers[name]]
        if slot.id < 0 and slot.shapes == (variable.shape,):
            return point[name]
    raise InvalidInput(
        f"expression has the variable {name}, which this problem does not have. "
        "After cm.load, a variable must have the name= and the shape that it was saved with."
    )


def _free_variables(node: Any) -> list[cp.Variable]:
    """Those that no `partial_optimize` optimizes over."""
    if isinstance(node, PartialProblem):
        return list(node.dont_opt_vars)
    if not node.args:
        return list(node.variables())
    return list({v.id: v for arg in node.args for v in _free_variables(arg)}.values())


def _holding(variable: cp.Variable, value: Any) -> cp.Variable:
    """A like variable with this value. It is dense, since CVXPY warns of reading a sparse one."""
    twin = cp.Variable(variable.shape, **variable.attributes | {"sparsity": False, "bounds": None})
    twin.save_value(np.array(value))
    return twin


def _copied(node: Any, leaves: dict[int, Any]) -> Any:
    """With the leaves replaced, and with exponents as given, which is how they were solved."""
    if not node.args or isinstance(node, PartialProblem):
        return leaves[id(node)] if id(node) in leaves else node.tree_copy(leaves)
    args = [_copied(arg, leaves) for arg in node.args]
    if isinstance(node, GeoMeanApprox | PnormApprox) and not args[0].is_complex():
        argument = _holding(cp.Variable(args[0].shape), args[0].value)
        return Copier({})(node.copy([argument]))
    return node.copy(args)


def assign_variables(problem: cp.Problem, primal: Point) -> None:
    """`save_value` is what CVXPY's own solves use. Unlike `.value`, it accepts rounding errors."""
    for variable in problem.variables():
        value = np.array(primal[variable])
        variable.save_value(
            sp.diags_array(value.diagonal()) if variable.attributes["diag"] else value
        )


def assign(problem: cp.Problem, primal: Point, dual: Point) -> None:
    assign_variables(problem, primal)
    for constraint in problem.constraints:
        value = dual[constraint]
        parts = value if isinstance(value, tuple) else (value,)
        for multiplier, part in zip(constraint.dual_variables, parts, strict=True):
            multiplier.save_value(np.array(part)[()])
