"""Where the points can lie at which given polynomials are all small.

If f - γ is a sum of squares and of terms that are not negative, then each square is at most the gap
wherever f ≤ γ + gap. For the vector m(u) of monomials up to some degree, that reads |R·m(u)| ≤
noise, so m(u) lies near the right singular vectors of R that have small singular values. Products
with the variables add rows to R. Once that span is determined by its monomials of lower degree, it
holds only finitely many m(u), which are eigenvectors of the multiplication matrices (Stetter,
Numerical Polynomial Algebra, 2004). All of this is in floats, and no bound rests on it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import Polynomial

# Monomials times their degree. Up to here, one degree takes a few tenths of a second at most.
_MAX_SIZE = 1000
_MAX_DEGREE = 8  # Only one or two variables get this far within that size.
_MAX_ENTRIES = 4e6  # of a matrix from which terms are eliminated: 2,000² is an SVD of seconds


class Rows(NamedTuple):
    """Polynomials, as a row of coefficients each, with a column for each of the monomials."""

    monomials: Array
    coefficients: Array

    @classmethod
    def of(cls, polynomials: Sequence[Polynomial], weights: Sequence[float]) -> Iterator[Rows]:
        """The weighted polynomials, together if they are few enough, and otherwise one by one."""
        if not polynomials:
            return
        table, places = mono.distinct(mono.stacked([p.monomials for p in polynomials]))
        parts = [w * p.coefficients for p, w in zip(polynomials, weights, strict=True)]
        if len(parts) * max(len(parts), len(table)) > _MAX_ENTRIES:
            yield from (cls(p.monomials, c[None]) for p, c in zip(polynomials, parts, strict=True))
            return
        matrix = np.zeros((len(parts), len(table)))
        matrix[np.repeat(np.arange(len(parts)), [*map(len, parts)]), places] = np.concatenate(parts)
        yield cls(table, matrix)

    def times(self, g: Polynomial) -> Rows:
        table, places = mono.distinct(mono.products(self.monomials, g.monomials))
        matrix = np.zeros((len(self.coefficients), len(table)))
        for columns, value in zip(places.reshape(-1, len(g)).T, g.coefficients, strict=True):
            np.add.at(matrix.T, columns, value * self.coefficients.T)
        return Rows(table, matrix)

    def within(self, basis: Array, degree: int) -> Array:
        """The combinations that have no term above this degree, in the monomials of `basis`."""
        low = mono.degrees(self.monomials) <= degree
        kept = _eliminated(self.coefficients, low)
        matrix = np.zeros((len(kept), len(basis)))
        if low.any():
            np.add.at(matrix.T, mono.find(mono.trimmed(self.monomials[low]), basis), kept.T)
        return matrix


class Small(NamedTuple):
    """Polynomials in the variables of `frame`, whose squares add up to little at certain points."""

    frame: Frame
    groups: Sequence[Rows]


class Roots(NamedTuple):
    """Complex points, a row each, and about how far from one of them a confined point can be."""

    points: Array
    radius: float


def on_a_flat(small: Sequence[Small], frame: Frame, u: Array, along: Array, soft: float) -> bool:
    """Whether the points are confined to u plus the span of the columns of `along`.

    Singular values below `soft` confine nothing.
    """
    R = _matrix(small, frame, mono.up_to(range(1, len(u) + 1), 1), 1)
    if along.size:
        across = np.linalg.qr(along, "complete")[0][:, along.shape[1] :]
        R = _eliminated(R[:, 1:] @ np.hstack([across, along]), np.arange(len(u)) < across.shape[1])
    else:
        R = R[:, 1:]  # The differences from u, which is itself one of the points, lack a constant.
    sizes = np.linalg.svd(R, compute_uv=False)
    return bool((sizes > max(soft, LAST_DIGITS * sizes.max(initial=0))).sum() == R.shape[1])


def roots(small: Sequence[Small], frame: Frame, soft: float, noise: float) -> Iterator[Roots]:
    """Finite sets to which the points are confined, from ever higher degrees."""
    n = len(frame.centre)
    for degree in range(2, _MAX_DEGREE + 1):
        size = math.comb(n + degree, n)
        if size * degree > _MAX_SIZE:
            return
        basis = mono.up_to(range(1, n + 1), degree)
        R, shifts = _matrix(small, frame, basis, degree), _shifts(basis, n, degree)
        R, low = _triangular([R]), np.arange(size) < len(shifts)
        # The noise may grow like |u|, and by that factor in each round, so never faster than m(u).
        for _ in range(degree - 1):
            lower = _triangular([_eliminated(R, low)])
            products = np.zeros((n, len(lower), size))
            for i in range(n):
                products[i][:, shifts[:, i]] = lower
            R = _triangular([R, *products])
        _, sizes, vectors = np.linalg.svd(R)
        error = max(noise, LAST_DIGITS * sizes[0])
        # A singular value within a factor 10 of the error confines to no less than 1/10.
        stiff = int((sizes > max(soft, 10 * error)).sum())
        if not 0 < size - stiff <= len(shifts):
            continue
        span = vectors[stiff:].T
        if (least := np.linalg.svd(span[low], compute_uv=False)[-1]) > error / sizes[stiff - 1]:
            times = np.linalg.pinv(span[low]) @ span[shifts.T]
            common = np.linalg.eig(np.tensordot(np.cos(np.arange(1, n + 1)), times, 1))[1]
            if (condition := np.linalg.cond(common)) * LAST_DIGITS < 1:
                diagonal = np.linalg.solve(common, times @ common)
                points = np.einsum("ikk->ki", diagonal)
                left = abs(diagonal * (1 - np.eye(len(points)))).max()
                yield Roots(points, max(left, condition * error / sizes[stiff - 1] / least))


def _triangular(parts: Sequence[Array]) -> Array:
    """A square matrix that gives each vector the same length as these rows do."""
    size = parts[0].shape[1]
    missing = np.zeros((max(size - sum(map(len, parts)), 0), size))
    return np.asarray(np.linalg.qr(np.vstack([*parts, missing]), "r"))


def _eliminated(matrix: Array, kept: Array) -> Array:
    """The rows' orthonormal combinations that vanish outside the columns `kept`, on those."""
    if not (others := matrix[:, ~kept]).any():
        return matrix[:, kept]
    left, sizes, _ = np.linalg.svd(others, full_matrices=len(others) > others.shape[1])
    return left[:, (sizes > LAST_DIGITS * sizes[0]).sum() :].T @ matrix[:, kept]


def _shifts(basis: Array, n: int, degree: int) -> Array:
    """The place in a graded basis of each monomial below the top degree times each variable."""
    low, variables = basis[mono.degrees(basis) < degree], np.arange(1, n + 1, dtype=np.int32)
    return mono.find(mono.trimmed(mono.products(low, variables[:, None])), basis).reshape(-1, n)


def _matrix(small: Sequence[Small], frame: Frame, basis: Array, degree: int) -> Array:
    """R, for the monomials of `basis` in the variables of `frame`."""
    parts = [np.zeros((0, len(basis)))]
    for own, groups in small:
        R = np.vstack([parts[0], *(rows.within(basis, degree) for rows in groups)])
        parts.append(R if own is frame else R @ _change(own, frame, basis, degree))
    return np.nan_to_num(np.vstack(parts), posinf=0, neginf=0)


def _change(own: Frame, frame: Frame, basis: Array, degree: int) -> Array:
    """Each monomial in the variables of `own`, as a row of coefficients in those of `frame`."""
    n = len(frame.centre)
    shifts, origin = _shifts(basis, n, degree), own.inward(frame.centre)
    slopes = Frame(0 * origin, own.scale, own.axes).inward(np.diag(frame.scale)).T
    change = np.zeros((len(basis), len(basis)))
    change[0, 0] = 1
    for k, targets in enumerate(shifts):
        row = change[k, : len(shifts)]
        products = np.outer(origin, change[k])
        for j in range(n):
            products[:, shifts[:, j]] += np.outer(slopes[:, j], row)
        change[targets] = products
    return change
