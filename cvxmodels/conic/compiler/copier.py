"""A copy of a user's expressions, with plain variables, and with numbers for Parameters.

The copy also takes each exponent as it was given, and holds each quadratic form in a way that the
certificate can relate to the user's matrix. Atoms of constants become numbers. Constraints on
constants stay constraints, for the certificate to decide.
"""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from operator import is_
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.wraps import nonneg_wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.power import Power, PowerApprox
from cvxpy.atoms.geo_mean import GeoMeanApprox
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.pnorm import PnormApprox
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms.partial_optimize import PartialProblem

from cvxmodels.conic.compiler.constants import is_corrected, outside_domain, value_of
from cvxmodels.conic.compiler.parametrization import Parametrization
from cvxmodels.conic.compiler.quadratic import factor, is_nearly_semidefinite
from cvxmodels.conic.compiler.refusals import NotConvex, shown
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.rounding import EPS

# A factor's relative error widens the interval by about as much. One above this, a tenth of the
# default tol, is bounded in absolute terms instead.
_MOST_RELATIVE_ERROR = 1e-7
# Second-order cones are easier to solve than a power cone, while a fraction takes only a few.
_MOST_PARTS = 8


class FactoredByIds(NamedTuple):
    """A `Factored` before compiling: the ids of its cone and of the variable that holds its x."""

    cone: int
    relative: float
    variable: int | None = None
    absolute: Array = np.zeros(0)


class Copier:
    """Copies expressions, with each variable parametrized. Parts that do not change are shared."""

    def __init__(self, parametrizations: dict[int, Parametrization]) -> None:
        self._parametrizations = parametrizations
        # Holding each original keeps its address from being reused.
        self._done: dict[tuple[int, bool], tuple[Any, Any]] = {}
        self.factored: list[FactoredByIds] = []

    def __call__(self, node: Any, outermost: bool = False) -> Any:
        """`outermost` marks a term of the objective, where solvers take a quadratic form whole."""
        if not node.args and not _special(node.__class__):
            return _with_real_part(node)
        key = id(node), outermost
        if key not in self._done:
            self._done[key] = node, _folded(self._copy(node, outermost))
        return self._done[key][1]

    def _copy(self, node: Any, outermost: bool) -> Any:
        if not _special(node.__class__):
            args = [self(arg, outermost and isinstance(node, AffAtom)) for arg in node.args]
            return node if all(map(is_, args, node.args)) else node.copy(args)
        if isinstance(node, cp.Variable):
            twin = self._parametrizations.get(node.id)
            return node if twin is None else twin.expression
        if isinstance(node, PartialProblem):
            inner = node.args[0]
            objective, constraints = self(inner.objective.expr), list(map(self, inner.constraints))
            return _subject_to(objective, constraints, node.is_convex())
        if isinstance(node, cp.Parameter):
            return _with_real_part(cp.Constant(value_of(node)))
        args = [self(arg) for arg in node.args]
        if isinstance(node, cp.transforms.indicator):
            return _indicator(args)
        if isinstance(node, QuadForm) and args[1].is_constant() and node.variables():
            return self._quadratic(node, args[0], args[1].value, outermost)
        if isinstance(node, PowerApprox) and node.p.parameters():
            node = cp.power(node.args[0], float(value_of(node.p)), node.max_denom)
        if _is_zeroth_power(node):
            ones = cp.Constant(np.ones(node.shape))  # CVXPY can take all of them for a single 1.
            if not args[0].is_dcp() and args[0].domain:
                raise InvalidInput(
                    f"problem has {shown(node)}, whose base is not DCP and limits its variables. "
                    "Write it as ones, and state those limits as constraints."
                )
            has_domain = args[0].is_dcp() and not args[0].is_affine()
            return ones + 0 * args[0] if has_domain else ones
        if _is_rounded(node) or _takes_many_cones(node):
            return _with_power_cones(node, args)
        if isinstance(node, PerspectiveAtom | SuppFuncAtom):
            _refuse_altered_data(node)
        same = all(map(is_, args, node.args))
        if isinstance(node, PerspectiveAtom) and not same:  # It takes only variables.
            twins = [cp.Variable(v.shape, **v.attributes) for v in node.args]
        elif isinstance(node, SuppFuncAtom) and args[0].is_constant():  # A solver would value it.
            twins = [cp.Variable(args[0].shape)]
        else:
            return node if same else node.copy(args)
        ties = [twin == arg for twin, arg in zip(twins, args, strict=True)]
        return _subject_to(node.copy(twins), ties, node.is_convex())

    def _quadratic(self, node: Any, x: Any, Q: Any, outermost: bool) -> Any:
        Q = sp.csr_array(Q) if sp.issparse(Q) else np.atleast_2d(Q)
        Q = (Q + Q.conj().T) / 2
        if not np.isfinite(Q.data if sp.issparse(Q) else Q).all():
            raise InvalidInput(f"problem has NaN or infinite data in {shown(node)}. Replace them.")
        x = x if x.ndim == 1 else cp.vec(x, order="F")
        if x.is_complex():
            x, parts = cp.hstack([cp.real(x), cp.imag(x)]), [[Q.real, -Q.imag], [Q.imag, Q.real]]
            Q = sp.block_array(parts, format="csr") if sp.issparse(Q) else np.block(parts)
        Q = Q.real
        sign = next((sign for sign in (1, -1) if is_nearly_semidefinite(sign * Q)), None)
        if sign is None:
            raise NotConvex(
                f"problem is not convex: the matrix of {shown(node)} is indefinite. If it is meant "
                "to be semidefinite, clip its negative eigenvalues."
            )
        if outermost and x.is_affine():
            form = QuadForm(x, cp.psd_wrap(cp.Constant(sign * Q)))
        elif x.is_affine() or node.copy([x, cp.psd_wrap(cp.Constant(sign * Q))]).is_convex():
            form = self._epigraph(x, sign * Q)
        else:
            return node  # It breaks the rules of composition, and is refused with that reason.
        return form if sign > 0 else -form

    def _epigraph(self, x: Any, Q: Matrix) -> Any:
        """xᵀQx as a variable t with ‖Fx‖² ≤ t."""
        (F, absolute, relative), t, ties = factor(Q), cp.Variable(), []
        by_size = not relative <= _MOST_RELATIVE_ERROR
        if by_size or not x.is_affine():
            twin = cp.Variable(x.size)
            ties = [twin == x if x.is_affine() else twin >= x if x.is_convex() else twin <= x]
            x = twin
        cone = cp.SOC(t + 1, cp.hstack([t - 1, (2 * F) @ x]))
        self.factored.append(
            FactoredByIds(cone.id, 0.0, x.id, absolute)
            if by_size
            else FactoredByIds(cone.id, relative)
        )
        return nonneg_wrap(_subject_to(t, [cone, *ties], convex=True))


def _folded(node: Any) -> Any:
    """An atom of constants as its value, which has its true sign: CVXPY takes (-2)³ as positive."""
    if not _is_nonlinear(node.__class__):
        return node
    if node.is_constant() and not node.variables():
        return _with_real_part(cp.Constant(dense(value_of(node)).reshape(node.shape)))
    # Only here does CVXPY leave out the domain of an atom that has variables.
    if type(node) is cp.quad_over_lin and node.args[1].is_constant() and node.args[1].value < 0:
        raise outside_domain(node)
    return node


@cache
def _is_nonlinear(kind: type) -> bool:
    return issubclass(kind, Atom) and not issubclass(kind, AffAtom)


def _with_real_part(leaf: Any) -> Any:
    """CVXPY takes a constant for imaginary, and drops its real part, if that is below 1e-5."""
    if not (isinstance(leaf, cp.Constant) and leaf.is_complex() and leaf.is_imag()):
        return leaf
    real = leaf.value.real
    return cp.Constant(real) + cp.Constant(leaf.value - real) if abs(real).max() else leaf


@cache
def _special(kind: type) -> bool:
    """Asked once for each class, because tests against CVXPY's abstract classes are slow."""
    atoms = QuadForm, Power, PnormApprox, GeoMeanApprox, PerspectiveAtom, SuppFuncAtom
    others = cp.Variable, cp.Parameter, PartialProblem, cp.transforms.indicator
    return issubclass(kind, (*others, *atoms))


def _is_zeroth_power(node: Any) -> bool:
    return isinstance(node, Power) and value_of(node.p) == 0


def _is_rounded(node: Any) -> bool:
    """Whether CVXPY's fractions differ from an atom's exponents. The nearest float to ⅓ is ⅓."""
    if isinstance(node, PowerApprox) and not node.p.parameters():
        pair = node.p.value, node.p_used
    elif isinstance(node, PnormApprox):
        pair = node.original_p, node.p
    elif isinstance(node, GeoMeanApprox):
        pair = np.divide(node.p, sum(node.p)), node.w
    else:
        return False
    given, used = np.array(pair, float)
    return bool((abs(given - used) > 2 * EPS * abs(given)).any())


def _takes_many_cones(node: Any) -> bool:
    if not isinstance(node, PowerApprox | PnormApprox):
        return False
    p = Fraction(node.p_used if isinstance(node, PowerApprox) else node.p)
    if isinstance(node, PowerApprox) and p % 2 == 0:
        return False  # CVXPY's power cone would drop the atom's domain, x ≥ 0.
    return max(abs(p.numerator), p.denominator, abs(p.numerator - p.denominator)) > _MOST_PARTS


def _with_power_cones(node: Any, args: list[Any]) -> Any:
    if isinstance(node, PowerApprox):
        return cp.power(args[0], float(node.p.value), approx=False)
    if isinstance(node, PnormApprox):
        return cp.pnorm(args[0], node.original_p, node.axis, node.keepdims, approx=False)
    weights, _, axis, keepdims = node.get_data()
    return cp.geo_mean(args[0], weights, approx=False, axis=axis, keepdims=keepdims)


def _refuse_altered_data(node: Any) -> None:
    """CVXPY compiles what these two atoms hold by itself, so no copy can correct its reading."""
    inner = [node.f] if isinstance(node, PerspectiveAtom) else list(node._parent.constraints)
    while inner:
        if _is_rounded(part := inner.pop()):
            raise InvalidInput(
                f"problem has {shown(part)} in a perspective or a support function, where CVXPY "
                "rounds its exponent. Give the exponent as a Fraction, and raise max_denom."
            )
        if _is_zeroth_power(part):
            raise InvalidInput(
                f"problem has {shown(part)} in a perspective or a support function, where CVXPY "
                "miscounts its entries. Write it as an array of ones."
            )
        is_constant = isinstance(part, cp.Expression) and not part.variables()
        leaf = cp.Constant(value_of(part)) if is_constant else part
        if is_constant and isinstance(part, Power) and not leaf.is_nonneg():
            raise outside_domain(part)
        if is_constant and part.args and is_corrected(part):
            raise InvalidInput(
                f"problem has the constant {shown(part)} in a perspective or a support function, "
                "where CVXPY evaluates it inaccurately. Write its value."
            )
        if not part.args and _with_real_part(leaf) is not leaf:
            raise InvalidInput(
                f"problem has {shown(part)} in a perspective or a support function, where CVXPY "
                "drops its small real part. Write it as cp.Constant(c.real) + 1j * c.imag."
            )
        inner += part.args


def _subject_to(expression: Any, constraints: list[Any], convex: bool) -> Any:
    """A convex or a concave expression that carries constraints with it."""
    if not constraints:
        return expression
    barrier = _indicator(constraints)
    return expression + barrier if convex else expression - barrier


def _indicator(constraints: list[Any]) -> Any:
    """It always has a variable. CVXPY takes constraints without one as met to within 1e-3."""
    barrier = cp.transforms.indicator(constraints)
    return _indicator([*constraints, cp.Variable() == 0]) if barrier.is_constant() else barrier
