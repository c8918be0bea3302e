"""A copy of a user's expressions, with stand-ins for variables and numbers for Parameters."""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from operator import is_
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.elementwise.power import PowerApprox
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.pnorm import PnormApprox
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.transforms.partial_optimize import PartialProblem

from cvxmodels.conic.quadratic import factor, is_semidefinite
from cvxmodels.conic.refusals import shown
from cvxmodels.conic.stand_ins import StandIn, value_of
from cvxmodels.errors import InvalidInput


class Copier:
    """Copies expressions with the stand-ins in place. Parts with nothing to replace are shared."""

    def __init__(self, stand_ins: dict[int, StandIn]) -> None:
        self._stand_ins = stand_ins
        # Holding each original keeps its address from being reused.
        self._done: dict[tuple[int, bool], tuple[Any, Any]] = {}

    def __call__(self, node: Any, outermost: bool = False) -> Any:
        """`outermost` marks a term of the objective, where solvers take a quadratic form whole."""
        if not node.args and not _special(node.__class__):
            return node
        key = id(node), outermost
        if key not in self._done:
            self._done[key] = node, self._copy(node, outermost)
        return self._done[key][1]

    def _copy(self, node: Any, outermost: bool) -> Any:
        if not _special(node.__class__):
            args = [self(arg, outermost and isinstance(node, AffAtom)) for arg in node.args]
            return node if all(map(is_, args, node.args)) else node.copy(args)
        if isinstance(node, PartialProblem):
            inner = node.args[0]
            return _subject_to(node, self(inner.objective.expr), list(map(self, inner.constraints)))
        if isinstance(node, cp.Variable):
            return self._stand_ins[node.id].expression if node.id in self._stand_ins else node
        if isinstance(node, cp.Parameter):
            return cp.Constant(value_of(node))
        args = [self(arg) for arg in node.args]
        if isinstance(node, QuadForm) and args[1].is_constant() and node.variables():
            return self._quadratic(node, args[0], args[1].value, outermost)
        if isinstance(node, PowerApprox) and node.p.parameters():
            node = cp.power(node.args[0], float(value_of(node.p)), node.max_denom)
        if isinstance(node, PowerApprox) and _awkward(node, node.p_used):
            return cp.power(args[0], float(node.p.value), approx=False)
        if isinstance(node, PnormApprox) and _awkward(node, node.p):
            return cp.pnorm(args[0], node.original_p, node.axis, node.keepdims, approx=False)
        same = all(map(is_, args, node.args))
        if isinstance(node, PerspectiveAtom) and not same:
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
            form = QuadForm(x, cp.psd_wrap(cp.Constant(sign * Q)))
        else:
            form = cp.sum_squares(factor(sign * Q) @ cp.vec(x, order="F"))
        return form if sign > 0 else -form


@cache
def _special(kind: type) -> bool:
    """Asked once for each class, because tests against CVXPY's abstract classes are slow."""
    atoms = QuadForm, PowerApprox, PnormApprox, PerspectiveAtom, PartialProblem
    return issubclass(kind, (cp.Variable, cp.Parameter, *atoms))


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
