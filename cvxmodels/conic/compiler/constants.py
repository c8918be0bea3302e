"""The values of constant expressions, refused where CVXPY's value is not that of the atoms.

CVXPY replaces an atom of constants by its `.value`. That ignores the atom's domain, and for a few
atoms it comes from a solver or allows a tolerance.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.core.lazy import cp
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

# A computed inverse is symmetric only to eps times its condition number.
_MOST_ASYMMETRY = 1e-8
# The least eigenvalue of a matrix with a unit diagonal. Its inverse then has a relative error of
# about eps over this, which is below the default tol.
_LEAST_EIGENVALUE = 1e-9


def value_of(node: Any) -> Any:
    """The value that a variable, parameter or constant expression holds now."""
    if not isinstance(node, cp.Variable | cp.Parameter | cp.Constant):
        return _of_atom(node)
    value = node.value_sparse if node.sparse_idx is not None else node.value
    if value is None and not isinstance(node, cp.Variable):
        raise InvalidInput(
            f"problem has a Parameter with no value in {shown(node)}. Set its .value."
        )
    return value


def is_corrected(node: Any) -> bool:
    """Whether CVXPY's own value of a constant differs from `value_of` beyond its last digits."""
    ours, theirs = dense(value_of(node)), dense(node.value)
    return bool((abs(ours - theirs) > LAST_DIGITS * abs(ours)).any())


def outside_domain(node: Any) -> InvalidInput:
    return InvalidInput(
        f"problem has {shown(node)}, where a constant or a Parameter is outside the atom's domain. "
        "Check its value, or compute that term with NumPy."
    )


@np.errstate(all="ignore")
def _of_atom(node: Any) -> Any:
    from cvxpy.atoms.atom import Atom
    from cvxpy.atoms.elementwise.power import Power
    from cvxpy.atoms.suppfunc import SuppFuncAtom

    if not isinstance(node, Atom) or isinstance(node, SuppFuncAtom):
        raise InvalidInput(
            f"problem has the constant {shown(node)} in a place where CVXPY evaluates it only to a "
            "tolerance. Write its value, or state its constraints as those of the problem."
        )
    args = [_as_constant(arg) for arg in node.args]
    # A whole power of a negative number is meant as it is in a polynomial.
    whole = isinstance(node, Power) and (p := float(value_of(node.p))) >= 0 and p.is_integer()
    try:
        atom = node.copy(args)
        if not (whole or all(map(_holds, atom._domain()))):
            raise ValueError("A constraint of the domain fails.")
        value = _evaluated(atom)
    except np.linalg.LinAlgError as error:
        raise InvalidInput(
            f"problem has {shown(node)}, whose matrix is singular or too nearly so for an accurate "
            "value. Add a multiple of the identity to it, or compute that term with NumPy."
        ) from error
    except ValueError as error:  # Some atoms have a test of their own, as for symmetry.
        raise outside_domain(node) from error
    if isinstance(node, cp.ceil | cp.floor | cp.length) and _is_misread(atom, value):
        raise InvalidInput(
            f"problem has {shown(node)}, which CVXPY evaluates only after rounding its argument. "
            "Compute it with NumPy."
        )
    return value


def _as_constant(node: Any) -> Any:
    """An argument with its atoms replaced by their value, so that CVXPY does not evaluate them."""
    value = value_of(node)
    if not node.args or node.variables():
        return node
    return cp.Constant(value if sp.issparse(value) else np.reshape(value, node.shape))


def _evaluated(atom: Any) -> Any:
    """CVXPY reads one triangle of a matrix, or takes its rounding for a step out of the domain."""
    inverts = isinstance(atom, cp.tr_inv | cp.log_det | cp.MatrixFrac)
    if not (inverts or isinstance(atom, cp.lambda_max | cp.von_neumann_entr)):
        return atom.value
    *others, given = (dense(arg.value) for arg in atom.args)
    matrix = (given + given.conj().mT) / 2
    if abs(given - matrix).max() > _MOST_ASYMMETRY / 2 * abs(given).max():
        raise ValueError("The matrix is not symmetric.")
    if inverts and np.isfinite(matrix).all() and not _is_safely_definite(matrix):
        raise np.linalg.LinAlgError("The matrix is nearly singular.")
    if isinstance(atom, cp.von_neumann_entr):
        return cp.entr(np.linalg.eigvalsh(matrix).clip(0)).value.sum()
    if isinstance(atom, cp.tr_inv):  # CVXPY would drop the imaginary part.
        return np.linalg.inv(matrix).trace().real
    return atom.numeric([*others, matrix])


def _is_safely_definite(matrix: Array) -> bool:
    if not ((diagonal := matrix.diagonal().real) > 0).all():
        return False
    roots = np.sqrt(diagonal)
    return bool(np.linalg.eigvalsh(matrix / roots / roots[:, None])[0] > _LEAST_EIGENVALUE)


def _is_misread(node: Any, value: Any) -> bool:
    """Whether CVXPY's tolerance changed this value. It may take 0.3/0.1 for the 3 that is meant."""
    argument = dense(node.args[0].value)
    if isinstance(node, cp.length):
        return bool(len(np.trim_zeros(argument, "b")) != value)
    exact = np.ceil(argument) if isinstance(node, cp.ceil) else np.floor(argument)
    return bool(((exact != value) & (abs(argument - value) > LAST_DIGITS * abs(value))).any())


def _holds(constraint: Any) -> bool:
    """A matrix need be symmetric or semidefinite only to rounding. NaN is refused later."""
    value = dense(constraint.expr.value)
    if isinstance(constraint, cp.constraints.Inequality) or not value.size:
        return not (value > 0).any()
    if isinstance(constraint, cp.constraints.PSD) and np.isfinite(value).all():
        value = np.minimum(np.linalg.eigvalsh((value + value.conj().mT) / 2), 0.0)
    share = LAST_DIGITS if isinstance(constraint, cp.constraints.PSD) else _MOST_ASYMMETRY
    return not abs(value).max() > share * abs(dense(constraint.args[0].value)).max()
