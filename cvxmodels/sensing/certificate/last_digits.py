"""When an answer may stand without a proof: the data would have to move in their last digits only.

Every answer that rests on these tests carries a caveat.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.linalg import svdvals

from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.round_off import is_round_off, is_short
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.certificate.repair import NEGLIGIBLE
from cvxmodels.sensing.data.least_squares import SVD_WORK, OutOfTime, Pseudoinverse, fits_each_row
from cvxmodels.sensing.data.system import MOST_ROUNDING, System, inner, norm, real_form

# With this condition number, a move in the last digits of b changes x by about 1e-6 of itself.
_MOST_CONDITION = 1e8
_UNSEEN = 1e-6  # A misfit of this share passes the KKT conditions at the default tol.


def move(system: System, x: Array, keep_zeros: bool = False) -> Array | None:
    """How far each entry of b must move for x to be feasible; None if beyond its last digits.

    Those are 100 eps of b's largest entry and of the terms of Ax, each column counting by its
    largest entry. With `keep_zeros`, a row has only the terms of its own nonzeros.
    """
    top, size = np.abs(system.b).max(), np.abs(x)
    if system.has_entries:
        residual = products.accurate_residual(system, x).entries.mid
        size = size * dense(abs(system.A).max(axis=0)).ravel()
        terms = (system.A != 0) @ size + np.abs(system.b) if keep_zeros else size.sum() + top
        limit = np.minimum(LAST_DIGITS * terms, MOST_ROUNDING * top)
    else:
        residual, limit = system.residual(x), system.rounding(x)
    excess = np.abs(residual) * max(1 - system.sigma / (norm(residual) or 1), 0)
    return excess if (excess <= limit).all() else None


def solution(
    system: System, x: Array, keep_zeros: bool, effort: Effort
) -> tuple[Array, Array] | None:
    """x, refined by least squares if need be, and its `move`; None if that stays too large.

    The last digits of a large row can be all the digits of a small one. A move that may hide such
    a misfit is taken only from the fit on all columns, which shows that no x avoids it.
    """
    with contextlib.suppress(OutOfTime):
        for refit, uses_all in _refits(system, x, effort.deadline):
            if (excess := move(system, refit, keep_zeros)) is None:
                continue
            if uses_all or _is_harmless(system, refit, excess, effort.accuracy):
                return refit, excess
    return None


def _refits(system: System, x: Array, deadline: float) -> Iterator[tuple[Array, bool]]:
    """x, and then its refinements on ever larger supports, with whether that is every column."""
    yield x, False
    size = np.abs(x)
    masks = size > NEGLIGIBLE * size.max(), size > 0, size >= 0
    # The masks are nested, so two with the same count are the same.
    for kept in {mask.sum(): mask for mask in masks}.values():
        # Equilibration magnifies a row of round-off, so the rows are also tried as given.
        for rows in dict.fromkeys((system.equilibrated, system)):
            refit = Pseudoinverse(rows, np.flatnonzero(kept), deadline=deadline).refined(x * kept)
            yield np.maximum(refit, 0) if system.nonneg else refit, bool(kept.all())


def _is_harmless(system: System, x: Array, excess: Array, accuracy: float) -> bool:
    """Whether a move is worth little even in the dearest column, or is each row's own rounding."""
    effects = system.regularizer.unweighted(system.column_norms)
    worth = norm(excess) / effects[effects > 0].min(initial=np.inf)
    is_cheap = effects.any() and worth <= accuracy * system.regularizer.value(x)
    return bool(is_cheap) or _is_own_rounding(system, x)


def hidden_misfit(system: System, x: Array) -> float:
    """By how much x misses the constraint, as a share of what its free entries leave of b.

    That is 0 without free entries, and where each row misses only by its own rounding.
    """
    if not len(free := system.regularizer.free):
        return 0.0
    offset = system.zeros()
    offset[free] = x[free]
    excess, rest = norm(system.residual(x)) - system.sigma, norm(system.residual(offset))
    if excess <= _UNSEEN * rest or _is_own_rounding(system, x):
        return 0.0
    return excess / max(rest, excess)


def without_hidden_misfit(system: System, x: Array, deadline: float) -> Array:
    """x, or else a refinement of it that has no `hidden_misfit`, if one is found."""
    with contextlib.suppress(OutOfTime):
        refits = (refit for refit, _ in _refits(system, x, deadline))
        return next((refit for refit in refits if not hidden_misfit(system, refit)), x)
    return x


def _is_own_rounding(system: System, x: Array) -> bool:
    if system.has_entries and move(system, x, keep_zeros=True) is not None:
        return True
    # The test of each row factors the columns that x uses, so a larger misfit is ruled out first.
    return move(system, x) is not None and fits_each_row(system, x, LAST_DIGITS)


def dependency(system: System) -> Array | None:
    """A random combination y of the rows with yᴴA ≈ 0, which is 0 if they are independent.

    It is None if A is ill conditioned in a way that redundant rows do not explain: its singular
    values fade into rounding error; or rows that were never rounded are nearly dependent, and not
    exactly; or it holds a recurrence such as xᵢ = 2xᵢ₋₁, whose y decays so fast that yᴴA is tiny
    though some column does not cancel at all.
    """
    system = system.equilibrated
    inverse = Pseudoinverse(system, np.arange(system.n), unit_columns=True)
    if inverse.svd is not None:
        U, s, Vh = inverse.svd
        rank = _rank(s, system)
        if rank and s[0] > _MOST_CONDITION * s[rank - 1]:
            return None
        if rank < min(system.m, system.n) and _is_nearly_singular_as_given(system, system.A):
            return None
        inverse.svd = U[:, :rank], s[:rank], Vh[:rank]
    y = np.random.default_rng(0).standard_normal(system.m).astype(system.dtype)
    y = inverse.reject(inverse.reject(y))
    y[np.abs(y) < 1 / _MOST_CONDITION] = 0
    terms, entries = np.abs(y) @ abs(system.A), np.abs(y) @ (system.A != 0)
    if terms[system.column_norms == 0].any():  # Such a column is too small for the SVD to see.
        return None
    if inverse.svd is None and y.any() and not _may_be_dependent(system, y):
        return None
    rest = system.adjoint(y)
    is_spread = is_round_off(rest, terms, system.A[y != 0])
    round_off = LAST_DIGITS * entries * system.column_norms * is_spread
    return y if (np.abs(rest) <= 1e-5 * terms + round_off).all() else None


def _rank(singular_values: Array, system: System) -> int:
    """The numerical rank. Entries such as exp(-2πi jk/n) have errors that grow with the order."""
    floor = 4 * max(system.m, system.n) * EPS * singular_values.max(initial=0)
    return int(np.count_nonzero(singular_values > floor))


def _never_rounded(A: Matrix) -> Array:
    """Which rows have only entries whose last digits are 0, as integers do."""
    parts = sp.csr_array(A)
    parts.data = 1.0 * ~(is_short(parts.data.real) & is_short(parts.data.imag))
    return parts.sum(axis=1) == 0


def _is_nearly_singular_as_given(system: System, A: Matrix) -> bool:
    """Whether those of these rows that were never rounded only seem to be dependent."""
    A = A[_never_rounded(A)]
    used = np.flatnonzero(((A != 0).sum(axis=0) > 0) & (system.column_norms > 0))
    if not 0 < A.shape[0] * len(used) * min(A.shape[0], len(used)) <= SVD_WORK:
        return False
    rows = dense(A[:, used])
    if (rank := _rank(svdvals(rows / system.column_norms[used]), system)) == min(rows.shape):
        return False
    from cvxmodels.numerics.verified.exact_least_squares import independent_columns

    parts = 2 if system.is_complex else 1
    return len(independent_columns(dense(real_form(rows)))) > parts * rank


def _may_be_dependent(system: System, y: Array) -> bool:
    """For a large A: whether any dependence among y's rows that were never rounded is exact.

    If they cancel exactly, a tiny change of y takes yᴴA far below the level of rounding.
    """
    A, y = system.A[y != 0], y[y != 0]
    if _is_nearly_singular_as_given(system, A):
        return False
    if not (exact := _never_rounded(A)).any():
        return True
    rows, y = System(A[exact], y[exact]), y[exact]
    inverse = Pseudoinverse(rows, np.arange(system.n), unit_columns=True, direct=False)
    if not exact.all():
        y = inverse.reject(inverse.reject(y))
        if np.abs(y).max() < 1 / _MOST_CONDITION:
            return True
    rest = accurate_product(rows.adjoint_rows(np.arange(system.n)), y).mid
    floor, change = 1e-4 * EPS * norm(y), 0 * y
    for _ in range(2):
        change += inverse.multiplier(rest - rows.adjoint(change), floor / 10)
    left = (rest - rows.adjoint(change)) * inverse.scale
    return norm(left) <= floor and norm(change) <= 1e-5 * norm(y)


def is_beyond(system: System, nu: Array) -> bool:
    """Whether a ray stays one however b moves in its last digits."""
    margin = LAST_DIGITS * np.abs(system.b).max() * np.abs(nu).sum()
    return bool(-inner(system.b, nu) - system.sigma * norm(nu) > margin)


def is_ray(system: System, nu: Array) -> bool:
    """Whether ν proves infeasibility for an operator within rounding of the user's."""
    g = products.correlations(system, nu)
    margin = (system.sigma + MOST_ROUNDING * system.b_norm) * norm(nu)
    is_null = (system.dual_magnitude(g.mid) <= g.rad).all() and not _fades(system, nu)
    return bool(is_null and -inner(system.b, nu) > margin)


def hides_recurrence(system: System, deadline: float) -> bool:
    """Whether a user's operator is seen to be singular to rounding in the way of a recurrence."""
    if system.m > system.n or system.has_orthonormal_rows:
        return False
    y = np.random.default_rng(0).standard_normal(system.m).astype(system.dtype)
    inverse = Pseudoinverse(system, np.arange(system.n), direct=False, deadline=deadline)
    with contextlib.suppress(OutOfTime):
        # The part of y along a null vector is below this floor once in a thousand times.
        y = y - system.forward(inverse.fit(y, floor := 1e-3))
        return norm(y) > floor and _fades(system, y)
    return False


def _fades(system: System, y: Array) -> bool:
    """Whether Aᴴy is small only thanks to the tiniest entries of y, for an A that is not tall."""
    g, cut = products.correlations(system, y), y * (np.abs(y) > 1e-9 * np.abs(y).max())
    changed = np.abs(system.adjoint(cut)) > 100 * np.abs(g.mid).max() + g.rad
    return system.m <= system.n and bool(changed.any())
