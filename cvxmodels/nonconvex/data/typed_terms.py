"""A CVXPY objective as the text of a polynomial, with its terms and its powers kept apart.

Multiplied out, a sum of squares no longer shows that it is not negative, and a penalty hides the
terms beside it. The polynomial problem reads both from the text.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import binary_operators as binary
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from flint import fmpq

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.nonconvex.data.expansion import Expansion, is_size
from cvxmodels.numerics.arrays import Array

# Reading the text takes these products of two terms, in about a tenth of a second. Each term of
# the text costs as much as several more.
_MAX_PRODUCTS, _OVERHEAD = 20_000, 20


def typed_text(objective: Any, expand: Expansion) -> str:
    """The text of a scalar expression that `expand` has accepted, or "" if it is slow to read."""
    terms, products = [], 0
    for weights, bases, power in _terms(objective, np.array(fmpq(1)), expand):
        for weight, base in np.broadcast(weights, bases):
            if not (weight and base):
                continue
            products += len(base) ** power + _OVERHEAD
            if products > _MAX_PRODUCTS:
                return ""
            terms.append(f"({weight})*({base})^{power}")
    return " + ".join(terms)


def _terms(node: Any, weights: Array, expand: Expansion) -> Iterator[tuple[Array, Array, int]]:
    """The sum of `weights` times the entries of `node`, in groups (weights, bases, power)."""
    args, weights = node.args, np.asarray(weights, object)
    varying = [arg for arg in args if arg.variables()]
    fixed = [arg for arg in args if not arg.variables()]
    no_broadcast = all(arg.shape == node.shape for arg in varying)
    entrywise, vectors = isinstance(node, binary.multiply), all(arg.ndim == 1 for arg in args)
    match node if varying else None:
        case AddExpression() if all(arg.shape == node.shape for arg in args):
            for arg in args:
                yield from _terms(arg, weights, expand)
        case NegExpression():
            yield from _terms(args[0], -weights, expand)
        case Sum() if node.size == 1:
            yield from _terms(args[0], weights.item(), expand)
        case binary.DivExpression() if no_broadcast:
            yield from _terms(args[0], weights / _numbers(args[1], expand), expand)
        case binary.multiply() | binary.MulExpression() if fixed and (
            no_broadcast if entrywise else vectors
        ):
            yield from _terms(varying[0], weights * _numbers(fixed[0], expand), expand)
        case cp.quad_over_lin() if node.size == 1:
            yield np.array(weights.item() / _numbers(args[1], expand).item()), expand(args[0]), 2
        case Power() if not is_size(args[0]):
            yield weights, expand(args[0]), int(value_of(node.p))
        case Power() if value_of(node.p) == 2 and node.size == 1:
            yield np.array(weights.item()), expand(args[0].args[0]), 2
        case _:
            yield weights, expand(node), 1


def _numbers(constant: Any, expand: Expansion) -> Array:
    values = expand(constant)
    return np.reshape([sum(p.coeffs(), fmpq(0)) for p in values.flat], values.shape)
