"""Sensing problems in rational numbers: bounds from witnesses, and the optimum of small ones."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np

from tests.oracle.rational import exact, linear_program, solve, square_root

EPS = Fraction(1, 2**52)


def real_matrix(A):
    """The exact real matrix of a complex one, for vectors with real parts before imaginary ones."""
    return exact(np.block([[A.real, -A.imag], [A.imag, A.real]]))


def real_vector(v):
    return exact(np.r_[np.real(v), np.imag(v)])


def length(v):
    """Fractions just below and just above the Euclidean norm."""
    return square_root(Fraction(v @ v))


def cosine_matrix(n):
    """The orthonormal DCT-II, to 60 digits."""
    with mpmath.workdps(60):
        scale = [mpmath.sqrt(mpmath.mpf(2 if k else 1) / n) for k in range(n)]
        angle = mpmath.mpf(1) / (2 * n)
        rows = [
            [scale[k] * mpmath.cospi(k * (2 * j + 1) * angle) for j in range(n)] for k in range(n)
        ]
        return np.array([[Fraction(int(v * 2**200), 2**200) for v in row] for row in rows])


def least_norm(A, b):
    """The least xᵀx with Ax = b, for exact real data; inf if there is no solution."""
    y = solve(A @ A.T, b)
    return math.inf if y is None else y @ b


def least_squares(A, b):
    """A minimizer of ‖Ax - b‖, and its residual."""
    x = solve(A.T @ A, A.T @ b)
    return x, A @ x - b if len(x) else -b


def fitted_terms(A, x):
    """Each row's terms in Ax, plus those that a fit on the support of x brings from other rows."""
    B, terms = A[:, np.flatnonzero(x)], abs(A) @ abs(x)
    projection = [least_squares(B, row)[1] + row for row in exact(np.eye(len(A)))]
    return terms + abs(np.array(projection)) @ terms


class L1:
    """Basis pursuit with `sigma`, the lasso with `penalty`, or the exact penalty with `weight`.

    The data are exact and real. The norm adds the lengths of x on `groups`, lists of indices, so
    that the two parts of a complex entry make one group. Each group's cost is in `costs`.
    """

    def __init__(self, A, b, sigma=0, penalty=0, weight=0, nonneg=False, groups=None, costs=None):
        self.A, self.b, self.nonneg = A, b, nonneg
        self.sigma, self.penalty, self.weight = map(Fraction, (sigma, penalty, weight))
        self.groups = groups or [[j] for j in range(A.shape[1])]
        self.costs = exact(np.ones(len(self.groups)) if costs is None else costs)

    def upper(self, x):
        """The objective at x, rounded up; inf if x is not feasible."""
        r = self.A @ x - self.b
        size = sum(cost * length(x[g])[1] for cost, g in zip(self.costs, self.groups, strict=True))
        if self.penalty or self.weight:
            return (
                r @ r / 2 + self.penalty * size
                if self.penalty
                else size + self.weight * length(r)[1]
            )
        return math.inf if r @ r > self.sigma**2 or (self.nonneg and min(x) < 0) else size

    def lower(self, nu):
        """The dual objective at ν scaled into its constraints, rounded down."""
        g, t = self.A.T @ nu, Fraction(1)
        g = np.maximum(-g, 0) if self.nonneg else g
        for cost, group in zip(self.costs, self.groups, strict=True):
            if size := length(g[group])[1]:
                t = min(t, cost * (self.penalty or 1) / size)
        if self.weight and nu.any():
            t = min(t, self.weight / length(nu)[1])
        rest = t * (nu @ nu) / 2 if self.penalty else self.sigma * length(nu)[1]
        return max(t * (-self.b @ nu - rest), Fraction(0))

    def from_witnesses(self, x, nu):
        """Bounds on the optimum from floating-point witnesses, each first made exactly feasible."""
        free = [j for c, g in zip(self.costs, self.groups, strict=True) if not c for j in g]
        lower = self.lower(-least_squares(self.A[:, free], nu)[1])
        if x is None:
            return lower, math.inf
        points = [x, x * (1 + Fraction(1, 2**40))]
        if self.upper(x) == math.inf:
            y = solve(self.A @ self.A.T, self.b - self.A @ x)
            points += [] if y is None else [x + self.A.T @ y]
        return lower, min(map(self.upper, points))

    def optimum(self, hint):
        """Bounds that agree to 40 digits, for groups of one. Both are inf if nothing is feasible.

        Some minimizer has independent columns, so every support and its signs are tried, the
        nearest to `hint` first. With them fixed, the lasso's solution is linear in its penalty.
        """
        n, lower, upper = self.A.shape[1], Fraction(0), math.inf
        patterns = np.array(
            list(itertools.product((0, 1) if self.nonneg else (0, 1, -1), repeat=n))
        )
        for signs in patterns[np.argsort(abs(patterns - hint).sum(axis=1), kind="stable")]:
            support = np.flatnonzero(signs)
            B, slopes = self.A[:, support], (signs * self.costs)[support]
            if len(support) > len(B) or (u := solve(B.T @ B, slopes)) is None:
                continue
            fit, r = least_squares(B, self.b)
            turn, q = B @ u if len(u) else 0 * r, slopes @ u if len(u) else 0
            lam = self.penalty
            if self.sigma and q and self.sigma**2 > r @ r:
                lam = square_root((self.sigma**2 - r @ r) / q)[0]
            elif self.weight**2 > q:
                lam = square_root(r @ r / (self.weight**2 - q))[0]
            x = exact(np.zeros(n))
            x[support] = fit - lam * u
            nu = r - lam * turn if self.penalty else r / lam - turn if lam else -turn
            lower, upper = max(lower, self.lower(nu)), min(upper, self.upper(x))
            if upper < math.inf and upper - lower <= upper / 10**40:
                break
        return (math.inf, math.inf) if upper == math.inf else (lower, upper)


class Sparsest:
    """The statement with rounding, as the manual gives it, for a real matrix."""

    def __init__(self, A, b, sigma):
        exponents = np.frexp(abs(A).max(axis=1))[1]
        shifts = np.where(A.any(axis=1), np.frexp(abs(A).max())[1] - exponents, 0) * (not sigma)
        scale = np.array([2 ** int(shift) for shift in shifts], object)
        self.A, self.b, self.sigma = exact(A) * scale[:, None], exact(b) * scale, Fraction(sigma)
        self.cap = length(self.b)[0] / 2**33

    def holds(self, x):
        r = self.A @ x - self.b
        excess = np.maximum(abs(r) - 100 * EPS * (abs(self.A) @ abs(x) + abs(self.b)), 0)
        return excess @ excess <= self.sigma**2 and r @ r <= (self.sigma + self.cap) ** 2

    def has_solution(self, support):
        """True only with a solution in hand: the least-squares fit, or a linear program's."""
        B, x = self.A[:, list(support)], exact(np.zeros(self.A.shape[1]))
        x[list(support)], r = least_squares(B, self.b)
        if self.holds(x):
            return True
        if self.sigma or r @ r > self.cap**2 or not support:
            return False
        m, own = len(B), 100 * EPS
        for signs in itertools.product((1, -1), repeat=len(support)):
            C, box = B * np.array(signs), self.cap / m
            rows = np.vstack([C - own * abs(B), -C - own * abs(B), C, -C])
            limits = [self.b + own * abs(self.b), own * abs(self.b) - self.b]
            limits = np.concatenate([*limits, self.b + box, box - self.b])
            table = np.hstack([rows, exact(np.eye(4 * m))])
            if linear_program(np.zeros(table.shape[1]), table, limits) < math.inf:
                return True
        return False

    def has_solution_with(self, count):
        n = self.A.shape[1]
        return any(map(self.has_solution, itertools.combinations(range(n), min(count, n))))
