"""CVXPY expressions multiplied out, in rational arithmetic.

An expression becomes an array of FLINT's polynomials. Each float stands for its exact value.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import binary_operators as binary
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.prod import Prod
from cvxpy.atoms.quad_form import QuadForm
from flint import fmpq

from cvxmodels.conic.compiler.constants import value_of
from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.errors import InvalidInput, TooLarge
from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.polynomial.algebra.expansion import MAX_DEGREE, MAX_PRODUCTS

_COPIES_A_PRODUCT = 50  # A sum copies terms, which is about so much quicker than multiplying them.
# These atoms only copy entries of their arguments, or put zeros. No entry is complex.
_REARRANGING = (
    *(index, special_index, cp.reshape, cp.transpose, Promote, broadcast_to, Wrap),
    *(Hstack, Vstack, Concatenate, diag_mat, diag_vec, cp.upper_tri, cp.conj, cp.real),
)


def rational(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


class NotPolynomial(InvalidInput):
    """Its message is the clause that names the offending expression."""


class _Entry:
    """One polynomial in an array. NumPy would take FLINT's own for a sequence of terms."""

    __slots__ = ("owner", "value")

    def __init__(self, value: Any, owner: Expansion) -> None:
        self.value, self.owner = value, owner

    def __add__(self, other: _Entry) -> _Entry:
        if not other.value:
            return self
        self.owner.spend((len(self.value) + len(other.value)) / _COPIES_A_PRODUCT)
        return _Entry(self.value + other.value, self.owner)

    def __mul__(self, other: _Entry) -> _Entry:
        if not (self.value and other.value):
            return other if self.value else self
        self.owner.spend(len(self.value) * len(other.value))
        return _Entry(self.value * other.value, self.owner)

    def __truediv__(self, other: _Entry) -> _Entry:
        if not other.value:
            raise InvalidInput("problem divides by 0. Check its constants and Parameters.")
        return _Entry(self.value / other.value, self.owner)

    def __neg__(self) -> _Entry:
        return _Entry(-self.value, self.owner)


class Expansion:
    """Given 0 and the unknowns, and by id each variable's places among them."""

    def __init__(self, unknowns: list[Any], places: dict[int, Array]) -> None:
        self._unknowns = np.array([_Entry(unknown, self) for unknown in unknowns])
        self._zero, self._places, self._work = self._unknowns[0], places, 0.0
        # Holding each node keeps its address from being reused.
        self._done: dict[int, tuple[Any, Array]] = {}

    def __call__(self, expression: Any) -> Array:
        entries = self._entries(expression)
        return np.fromiter((entry.value for entry in entries.flat), object).reshape(entries.shape)

    def spend(self, products: float) -> None:
        # A term holds an exponent for each unknown, so its cost grows with their number.
        self._work += products * math.ceil(len(self._unknowns) / 200)
        if self._work > MAX_PRODUCTS:
            raise TooLarge(
                "problem would have millions of terms once multiplied out. Give the parts of its "
                "long products variables of their own, tied by equality constraints."
            )

    def _entries(self, node: Any) -> Array:
        if id(node) not in self._done:
            self._done[id(node)] = node, np.asarray(self._expanded(node)).reshape(node.shape)
        return self._done[id(node)][1]

    def _expanded(self, node: Any) -> Any:
        if isinstance(node, cp.Variable):
            return self._unknowns[self._places[node.id]]
        if isinstance(node, cp.Constant | cp.Parameter):
            return self._constant(node)
        try:
            return self._rearranged(node) if isinstance(node, _REARRANGING) else self._atom(node)
        except NotPolynomial:
            if node.variables():
                raise
        return self._constant(node)  # Such as cp.sqrt(2), which stands for its float.

    def _atom(self, node: Any) -> Any:
        args = map(self._entries, node.args)
        match node:
            case Prod() | binary.MulExpression() | QuadForm() if not node.args[0].size:
                return self._constant(cp.Constant(np.full(node.shape, isinstance(node, Prod))))
            case AddExpression():
                return reduce(np.add, args)
            case NegExpression():
                return -next(args)
            case Sum():
                return np.sum(next(args), node.axis, initial=self._zero)
            case cp.cumsum():
                return np.cumsum(next(args), node.axis)
            case Trace():
                return np.trace(next(args), axis1=-2, axis2=-1)
            case Prod():
                return np.prod(next(args), node.axis)
            case binary.multiply():
                return next(args) * next(args)
            case binary.MulExpression():
                return next(args) @ next(args)
            case binary.DivExpression() if not node.args[1].variables():
                return next(args) / next(args)
            case cp.kron():
                return np.kron(*args)
            case Power() if (p := float(value_of(node.p))).is_integer() and 0 <= p <= MAX_DEGREE:
                return self._power(node.args[0], int(p))
            case QuadForm():
                x = next(args).ravel()
                return x @ np.atleast_2d(next(args)) @ x
            case cp.quad_over_lin() if not node.args[1].variables() and node.args[1].value > 0:
                x = next(args)
                return np.sum(np.divide(x * x, next(args)), node.axis, initial=self._zero)
        raise NotPolynomial(f"{shown(node)} is not a polynomial")

    def _power(self, base: Any, p: int) -> Any:
        if p and p % 2 == 0 and is_size(base):
            x = self._entries(base.args[0])
            square = np.sum(x * x, getattr(base, "axis", ()), initial=self._zero)
            return reduce(np.multiply, [square] * (p // 2))
        one = self._constant(cp.Constant(np.ones(base.shape)))
        return reduce(np.multiply, [self._entries(base)] * p, one)

    def _constant(self, node: Any) -> Array:
        self.spend(node.size / _COPIES_A_PRODUCT)
        values = dense(value_of(node))
        if values.dtype.kind == "c":
            raise NotPolynomial(f"{shown(node)} is complex")
        if not np.isfinite(values).all():
            raise InvalidInput(f"problem has NaN or infinite data in {shown(node)}. Replace them.")
        entries = np.full(values.size, self._zero)
        for k in np.flatnonzero(values):
            entries[k] = _Entry(self._zero.value + rational(values.flat[k]), self)
        return entries.reshape(values.shape)

    def _rearranged(self, node: Any) -> Any:
        """The atom is applied to the numbers of the entries, with 0 for a zero."""
        entries, numbers = [self._zero], []
        for arg in node.args:
            numbers.append(len(entries) + np.arange(float(arg.size)).reshape(arg.shape))
            entries.extend(self._entries(arg).flat)
        return np.fromiter(entries, object)[dense(node.numeric(numbers)).astype(int)]


def is_size(node: Any) -> bool:
    """Whether this is a modulus or a Euclidean norm, whose square is a polynomial."""
    return isinstance(node, cp.abs) or (isinstance(node, Pnorm) and node.original_p == 2)
