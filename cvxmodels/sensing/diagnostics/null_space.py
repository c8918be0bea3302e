"""The null space property, which holds exactly when L1 recovers every vector with k nonzeros."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxmodels.core.dispatch import attempt
from cvxmodels.core.job import Job
from cvxmodels.core.solution import Solution
from cvxmodels.core.table import Table
from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.numerics.verified.rounding import gamma
from cvxmodels.sensing.basis_pursuit import BasisPursuit
from cvxmodels.sensing.data.least_squares import truncated_svd
from cvxmodels.sensing.data.system import System, real_form
from cvxmodels.sensing.diagnostics.recovery import Constant, dense_matrix, order_of, subsets

_TITLE = "Null space constant"
_MOST_WORK = 5e8  # multiplications in an exact method, a few seconds
_ACCURACY = 1e-9  # allowed for the rounding of a null vector, on top of the conditioning of A
_MOST_CONDITION = 1e6  # beyond which the conditioning would cost more than that


class NullSpaceProperty(Constant):
    """Bounds on αₖ, the largest share of ‖v‖₁ that k entries of a v with Av = 0 can hold."""

    @property
    def holds(self) -> bool | None:
        """Whether αₖ < ½; None if the bounds leave it open.

        Where it fails, L1 does not single out the k largest entries of `witness`. A share of
        exactly ½, as with two equal columns, is a tie and so a failure.
        """
        if self.lower >= 0.5:
            return False
        return True if self.upper < 0.5 else None

    def tables(self) -> Sequence[Table]:
        verdict = {True: "holds", False: "fails", None: "is undecided"}[self.holds]
        note = f"The property of order {self.k}, that the constant is below 0.5, {verdict}."
        return [dataclasses.replace(super().tables()[0], notes=[note])]


def null_space_property(A: Any, k: int) -> NullSpaceProperty:
    """Whether ‖v_S‖₁ < ‖v_rest‖₁ for every v ≠ 0 with Av = 0 and every S of k entries.

    For a small real A the constant is exact, from all the vertices of {Av = 0, ‖v‖₁ ≤ 1} or from a
    basis pursuit for each S and its signs. Otherwise a local search gives `lower`, and `upper` is
    Juditsky and Nemirovski's: v = (I - YA)v for any Y, so no v beats the columns of that matrix.

    A is read exactly. Rational arithmetic decides its null space where it is nearly singular, and
    a share within rounding of ½. Where it is too slow or finds no tie, the bounds stay apart.
    """
    A = dense_matrix(A)
    n = A.shape[1]
    k = order_of(k, n)
    Q, condition, is_whole = _row_space(A)
    rank, real = len(Q), not np.iscomplexobj(A)
    programs = _MOST_WORK / (5e5 + rank * rank * n / 2)
    if rank in (0, n):
        witness = np.eye(1, n)[0] * (rank == 0)
        return NullSpaceProperty(_TITLE, k, witness[0], witness[0], "the rank", witness)
    if real and math.comb(n, rank + 1) * (min(rank + 1, n - rank) ** 3 + 20 * n) <= _MOST_WORK:
        witness, method = _best_vertex(Q, k), "every vertex"
        upper = _shares(witness, k)
    elif (real or k == 1) and math.comb(n, k) * 2 ** (k - 1) <= programs:
        (witness, upper), method = _best_pattern(Q, k), "every support and sign"
    else:
        witness, upper = _bracket(Q, k, n <= programs)
        method = "local search; Juditsky-Nemirovski"
    margin = _ACCURACY + 2 * gamma(n + 2) * condition
    lower, upper = max(float(_shares(witness, k)) - margin, 0.0), min(float(upper) + margin, 1.0)
    if not is_whole:  # The true null space is only a part of the one that was searched.
        lower = 0.0
    if lower < 0.5 <= _shares(witness, k) + margin and _reaches_half(A, witness, k):
        lower = 0.5
    return NullSpaceProperty(_TITLE, k, lower, upper, method, witness)


def _row_space(A: Array) -> tuple[Array, float, bool]:
    """Orthonormal rows in A's row space, the growth of their errors, and whether they span it."""
    _, s, Q = truncated_svd(System(A, np.zeros(len(A))).equilibrated.dense)
    n, condition = A.shape[1], float(s[0] / s[-1]) if len(s) else 1.0
    if len(s) == n or (len(s) == len(A) and condition <= _MOST_CONDITION):
        return Q, condition, True
    from cvxmodels.numerics.verified import exact
    from cvxmodels.numerics.verified.exact_least_squares import independent_columns
    from cvxmodels.sensing.certificate.projection import Projection

    form = dense(real_form(columns := A.conj().T))
    quick = exact.is_quick(np.vstack([form] * 4))
    pivots = exact.echelon(exact.rational(form))[1] if quick else independent_columns(form)
    rows = np.unique(np.array(pivots, int) * n // len(form))
    if len(rows) == n:
        return np.eye(n), 1.0, True
    is_whole = len(rows) == len(s)
    if (is_whole and condition <= _MOST_CONDITION) or not quick:
        return Q, condition, is_whole
    # The projections of the unit vectors span the null space, and are well conditioned.
    null = Projection(columns[:, rows]).directions(np.eye(n, dtype=A.dtype))
    U, s, _ = np.linalg.svd(null)
    nullity = n - len(rows)
    return U[:, nullity:].conj().T, float(s[0] / s[nullity - 1]), True


def _reaches_half(A: Array, witness: Array, k: int) -> bool:
    """Whether an exact null vector on the columns that the witness uses has a share of ½."""
    from cvxmodels.numerics.verified.exact import null_vector

    support = np.flatnonzero(np.abs(witness) > _ACCURACY * np.abs(witness).max())
    if (v := null_vector(real_form(A[:, support]))) is None:
        return False
    sizes = sorted(map(abs, v), reverse=True)
    return len(support) <= 2 * k or (np.isrealobj(A) and sum(sizes[:k]) >= sum(sizes[k:]))


def _largest_sums(V: Array, k: int) -> Array:
    return -np.partition(-np.abs(V), k - 1)[..., :k].sum(axis=-1)


def _shares(V: Array, k: int) -> Any:
    return _largest_sums(V, k) / np.maximum(np.abs(V).sum(axis=-1), 1e-300)


def _best_vertex(Q: Array, k: int) -> Array:
    """A vertex is a null vector on rank + 1 columns, which is to say 0 on all the others."""
    rank, n = Q.shape
    null = np.linalg.qr(Q.T, mode="complete")[0][:, rank:]
    best = null[:, 0]
    by_support = rank + 1 < n - rank
    for chosen in subsets(n, rank + 1 if by_support else n - rank - 1) if n > rank + 1 else ():
        blocks = Q.T[chosen] if by_support else null[chosen].transpose(0, 2, 1)
        last = np.linalg.qr(blocks, mode="complete")[0][:, :, -1]
        V = np.zeros((len(chosen), n)) if by_support else last @ null.T
        if by_support:
            np.put_along_axis(V, chosen, last, axis=1)
        best = max(best, V[_shares(V, k).argmax()], key=lambda v: _shares(v, k))
    return best


def _least_with(Q: Array, support: Any, signs: Any) -> Solution:
    """The least ‖v‖₁ of a null vector whose entries on `support`, with these signs, add up to 1."""
    row = np.zeros(Q.shape[1], Q.dtype)
    row[list(support)] = np.conj(signs)
    model = BasisPursuit(np.vstack([Q, row]), np.r_[np.zeros(len(Q)), 1])
    return attempt(model, Job(tol=1e-7))


def _null_vector(Q: Array, solution: Solution) -> Array:
    return solution.certificate.primal.get("x", np.zeros(Q.shape[1], Q.dtype))


def _best_pattern(Q: Array, k: int) -> tuple[Array, float]:
    best, least = np.zeros(Q.shape[1]), math.inf
    for support in itertools.combinations(range(Q.shape[1]), k):
        for signs in itertools.product((1, -1), repeat=k - 1):
            solution = _least_with(Q, support, (1, *signs))
            best = max(best, _null_vector(Q, solution), key=lambda v: _shares(v, k))
            least = min(least, solution.lower)
    return best, 1 / max(least, 1)


def _bracket(Q: Array, k: int, by_programs: bool) -> tuple[Array, float]:
    rank, n = Q.shape
    # With Y = Qᴴ, the columns of I - YQ are null vectors themselves, and start the local search.
    Y, starts, upper = Q.conj().T.copy(), [], 0.0
    for first in range(0, n, 256):
        block = np.eye(min(256, n - first), n, first) - Q[:, first : first + 256].T @ Y.T
        upper = max(upper, _largest_sums(block, k).max())
        starts.extend(block[np.argsort(-_shares(block - block @ Q.T @ Y.T, k))[:3]])
    starts = [v - Y @ (Q @ v) for v in starts]
    if by_programs:
        for j in range(n):
            solution = _least_with(Q, [j], [1])
            starts.append(_null_vector(Q, solution))
            nu = solution.certificate.dual.get("nu")
            if nu is not None and nu[-1]:
                Y[j] = -(nu[:-1] / nu[-1]).conj()
        upper = min(upper, _largest_sums((np.eye(n) - Y @ Q).T, k).max())
    starts = [v for v in starts if np.abs(v).max() > 1e-6]
    starts.sort(key=lambda v: -_shares(v, k))
    searches = int(min(8, 2e9 / (rank * rank * n)))
    found = [starts[0], *(_local_search(Q, k, v) for v in starts[:searches])]
    return max(found, key=lambda v: _shares(v, k)), upper


def _local_search(Q: Array, k: int, v: Array) -> Array:
    """Keep the k largest entries' places and signs, and find the best null vector for those."""
    for _ in range(5):
        support = np.argsort(-np.abs(v))[:k]
        better = _null_vector(Q, _least_with(Q, support, np.sign(v[support])))
        if _shares(better, k) <= _shares(v, k) * (1 + 1e-6):
            break
        v = better
    return v
