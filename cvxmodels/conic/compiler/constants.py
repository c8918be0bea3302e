"""The values of constant expressions, refused where CVXPY's value is not that of the atoms.

CVXPY replaces an atom of constants by its `.value`. That ignores the atom's domain, and for a few
atoms it comes from a solver or allows a tolerance.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxmodels.conic.compiler.refusals import shown
from cvxmodels.core.lazy import cp
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.arrays import dense
from cvxmodels.numerics.verified.rounding import LAST_DIGITS


def value_of(leaf: Any) -> Any:
    """The value that a variable, parameter or constant expression holds now."""
    if not isinstance(leaf, cp.Variable | cp.Parameter | cp.Constant):
        return _of_atom(leaf)
    value = leaf.value_sparse if leaf.sparse_idx is not None else leaf.value
    if value is None and not isinstance(leaf, cp.Variable):
        raise InvalidInput(
            f"problem has a Parameter with no value in {shown(leaf)}. Set its .value."
        )
    return value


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
    values = [value_of(arg) for arg in node.args]
    # A whole power of a negative number is meant as it is in a polynomial.
    whole = isinstance(node, Power) and (p := float(value_of(node.p))) >= 0 and p.is_integer()
    if not (whole or all(map(_holds, node._domain()))):
        raise outside_domain(node)
    try:
        value = node.value
    except ValueError as error:  # Some atoms have a test of their own, as for symmetry.
        raise outside_domain(node) from error
    exactly: Any = {cp.ceil: np.ceil, cp.floor: np.floor, cp.length: _length}.get(type(node))
    if exactly and not np.array_equal(exactly(dense(values[0])), value, equal_nan=True):
        raise InvalidInput(
            f"problem has {shown(node)}, which CVXPY evaluates only after rounding its argument. "
            "Compute it with NumPy."
        )
    return value


def _length(values: Any) -> int:
    return len(np.trim_zeros(values, "b"))


def _holds(constraint: Any) -> bool:
    """A matrix need be symmetric or semidefinite only to its last digits. NaN is refused later."""
    value = dense(constraint.expr.value)
    if isinstance(constraint, cp.constraints.Inequality) or not value.size:
        return not (value > 0).any()
    if isinstance(constraint, cp.constraints.PSD) and np.isfinite(value).all():
        value = np.minimum(np.linalg.eigvalsh((value + value.conj().mT) / 2), 0.0)
    return not abs(value).max() > LAST_DIGITS * abs(dense(constraint.args[0].value)).max()
