"""A private copy of a user's expressions: plain real variables, and numbers for Parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.quadratic import factor, is_semidefinite
from cvxmodels.conic.refusals import shown
from cvxmodels.data.arrays import Matrix
from cvxmodels.errors import InvalidInput
from cvxmodels.lazy import cp

_SYMMETRIC = ("PSD", "NSD", "hermitian", "symmetric")


class StandIn(NamedTuple):
    """What replaces a variable: an `expression` whose entries are `basis @ coordinates`.

    The basis has orthogonal columns, and rows for the real and then the imaginary entries.
    It is None where the coordinates are the entries.
    """

    coordinates: Any
    expression: Any
    basis: Matrix | None


def stand_in(variable: cp.Variable) -> StandIn:
    """A variable without attributes, since those hide multipliers and reject inexact values."""
    from cvxpy.atoms.affine import wraps

    if not variable.num_attributes:
        return StandIn(variable, variable, None)
    has, n, basis = variable.attributes, variable.size, _basis(variable)
    if basis is None:
        coordinates = expression = cp.Variable(variable.shape)
    else:
        coordinates = cp.Variable(basis.shape[1])
        real, *imaginary = (
            cp.reshape(basis[start : start + n] @ coordinates, variable.shape, order="F")
            for start in range(0, basis.shape[0], n)
        )
        expression = real + 1j * imaginary[0] if imaginary else real
    # The wraps keep what the attributes tell CVXPY's rules of composition.
    if variable.ndim == 2 and any(has[key] for key in (*_SYMMETRIC, "diag")):
        wrap = wraps.hermitian_wrap if variable.is_complex() else wraps.symmetric_wrap
        expression = wrap(expression)
    if variable.is_nonneg():
        expression = wraps.nonneg_wrap(expression)
    elif variable.is_nonpos():
        expression = wraps.nonpos_wrap(expression)
    return StandIn(coordinates, expression, basis)


def _basis(variable: cp.Variable) -> Matrix | None:
    has, n = variable.attributes, variable.size
    place = np.arange(n).reshape(variable.shape, order="F")
    real = imaginary = same = sp.eye_array(n, format="csc")
    if any(has[key] for key in _SYMMETRIC):
        here, mirror = place.ravel(), np.swapaxes(place, -1, -2).ravel()
        real = (same[:, here] + same[:, mirror])[:, here <= mirror].sign()
        imaginary = (same[:, here] - same[:, mirror])[:, here < mirror]
    elif has["diag"]:
        real = imaginary = same[:, np.diagonal(place, axis1=-2, axis2=-1).ravel()]
    elif has["sparsity"]:
        real = imaginary = same[:, place[tuple(variable.sparse_idx)]]
    elif not variable.is_complex():
        return None
    if not variable.is_complex():
        return sp.csr_array(real)
    return sp.csr_array(sp.block_diag([real[:, :0] if has["imag"] else real, imaginary]))


def implied_constraints(variable: cp.Variable) -> Iterator[tuple[str, Any]]:
    """The constraints that a variable's attributes state, each with the attribute's name."""
    has = variable.attributes
    if variable.is_nonneg():
        yield "nonneg", variable >= 0
    if variable.is_nonpos():
        yield "nonpos", variable <= 0
    if has["PSD"]:
        yield "PSD", variable >> 0
    if has["NSD"]:
        yield "NSD", variable << 0
    if has["bounds"]:
        lower, upper = (
            _dense(value_of(bound) if isinstance(bound, cp.Expression) else bound)
            for bound in has["bounds"]
        )
        if (lower > -math.inf).any():
            yield "lower", variable >= lower
        if (upper < math.inf).any():
            yield "upper", variable <= upper


def value_of(leaf: Any) -> Any:
    """The value that a variable, parameter or constant expression holds now."""
    value = leaf.value_sparse if getattr(leaf, "sparse_idx", None) is not None else leaf.value
    if value is None and not isinstance(leaf, cp.Variable):
        raise InvalidInput(
            f"problem has a Parameter with no value in {shown(leaf)}. Set its .value."
        )
    return value


def _dense(value: Any) -> Any:
    return value.toarray() if sp.issparse(value) else np.asarray(value, dtype=float)


def _awkward(atom: Any, exponent: Any) -> bool:
    """Whether second-order cones express a power only roughly, or only in large numbers."""
    p = Fraction(exponent)
    parts = max(abs(p.numerator), p.denominator, abs(p.numerator - p.denominator))
    return atom.approx_error > 1e-12 or parts > 8


def _subject_to(original: Any, expression: Any, constraints: list[Any]) -> Any:
    """An expression that carries constraints with it, and is as convex as `original`."""
    if not constraints:
        return expression
    barrier = cp.transforms.indicator(constraints)
    return expression + barrier if original.is_convex() else expression - barrier


class Copier:
    """Copies expressions with the stand-ins in place. Parts with nothing to replace are shared."""

    def __init__(self, stand_ins: dict[int, StandIn]) -> None:
        from cvxpy.atoms.affine.affine_atom import AffAtom
        from cvxpy.atoms.elementwise.power import PowerApprox
        from cvxpy.atoms.pnorm import PnormApprox
        from cvxpy.atoms.quad_form import QuadForm
        from cvxpy.transforms.partial_optimize import PartialProblem

        self._stand_ins, self._affine, self._quad_form = stand_ins, AffAtom, QuadForm
        self._variable, self._parameter = cp.Variable, cp.Parameter
        self._partial, self._perspective = PartialProblem, cp.perspective
        self._power, self._pnorm = PowerApprox, PnormApprox
        # Holding each original keeps its address from being reused.
        self._done: dict[tuple[int, bool], tuple[Any, Any]] = {}

    def __call__(self, node: Any, outermost: bool = False) -> Any:
        """`outermost` marks a term of the objective, where solvers take a quadratic form whole."""
        key = id(node), outermost
        if key not in self._done:
            self._done[key] = node, self._copy(node, outermost)
        return self._done[key][1]

    def _copy(self, node: Any, outermost: bool) -> Any:
        if isinstance(node, self._partial):
            inner = node.args[0]
            return _subject_to(node, self(inner.objective.expr), list(map(self, inner.constraints)))
        if isinstance(node, self._variable):
            return self._stand_ins[node.id].expression if node.id in self._stand_ins else node
        if isinstance(node, self._parameter):
            return cp.Constant(value_of(node))
        args = [self(arg, outermost and isinstance(node, self._affine)) for arg in node.args]
        if isinstance(node, self._quad_form) and args[1].is_constant() and node.variables():
            return self._quadratic(node, args[0], args[1].value, outermost)
        if isinstance(node, self._power) and node.p.parameters():
            node = cp.power(node.args[0], float(value_of(node.p)), node.max_denom)
        if isinstance(node, self._power) and _awkward(node, node.p_used):
            return cp.power(args[0], float(node.p.value), approx=False)
        if isinstance(node, self._pnorm) and _awkward(node, node.p):
            return cp.pnorm(args[0], node.original_p, node.axis, node.keepdims, approx=False)
        same = all(a is b for a, b in zip(args, node.args, strict=True))
        if isinstance(node, self._perspective) and not same:
            # It takes only variables.
            twins = [cp.Variable(v.shape, **v.attributes) for v in node.args]
            ties = [twin == arg for twin, arg in zip(twins, args, strict=True)]
            return _subject_to(node, node.copy(twins), ties)
        return node if same else node.copy(args)

    def _quadratic(self, node: Any, x: Any, Q: Any, outermost: bool) -> Any:
        Q = sp.csr_array(Q) if sp.issparse(Q) else np.atleast_2d(Q)
        Q = (Q + Q.conj().T) / 2
        if not np.isfinite(Q.data if sp.issparse(Q) else Q).all():
            raise InvalidInput(f"problem has NaN or infinite data in {shown(node)}. Replace them.")
        sign = next((sign for sign in (1, -1) if is_semidefinite(sign * Q)), None)
        if sign is None:
            raise InvalidInput(
                f"problem is not convex: the matrix of {shown(node)} is indefinite. Clip its "
                "negative eigenvalues, or use cm.PolynomialProblem to bracket the minimum."
            )
        if outermost and x.is_affine() and not (x.is_complex() or np.iscomplexobj(Q)):
            form = self._quad_form(x, cp.psd_wrap(cp.Constant(sign * Q)))
        else:
            form = cp.sum_squares(factor(sign * Q) @ cp.vec(x, order="F"))
        return form if sign > 0 else -form
