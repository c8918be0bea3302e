"""Kernel machines in fractions: both objectives at a solution's witnesses, and the optimum itself.

A kernel is a tuple: ("linear",), ("matrix",), ("constant", value), ("rbf", γ),
("polynomial", degree, γ, coef0), ("sum", a, b) or ("product", a, b). Only the values of an RBF
kernel are not exact. They are right to 2⁻⁴⁰⁰, which is far below anything that is compared here.
"""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np

from tests.oracle.rational import exact, linear_program, solve

_BITS = 400
_mp = mpmath.mp.clone()
_mp.prec = _BITS + 40


def gram(kernel, X):
    X = exact(X)
    match kernel:
        case ("matrix",):
            return (X + X.T) / 2
        case ("linear",):
            return X @ X.T
        case ("constant", value):
            return exact(np.full((len(X), len(X)), value))
        case ("polynomial", degree, gamma, coef0):
            return (Fraction(gamma) * (X @ X.T) + Fraction(coef0)) ** degree
        case ("rbf", gamma):
            exponents = Fraction(gamma) * ((X[:, None] - X) ** 2).sum(axis=2)
            return np.vectorize(_exp_of_minus, otypes=[object])(exponents)
        case ("sum", a, b):
            return gram(a, X) + gram(b, X)
        case ("product", a, b):
            return gram(a, X) * gram(b, X)


def monomials(X, degree, gamma, coef0):
    """The polynomial kernel's features, in the documented order. Their roots are right to 2⁻⁴⁰⁰."""
    X, squares = exact(X), [Fraction(gamma)] * len(X[0])
    if coef0:
        X, squares = np.c_[exact(np.ones(len(X))), X], [Fraction(coef0), *squares]
    columns = []
    for factors in itertools.combinations_with_replacement(range(len(squares)), degree):
        square = len(set(itertools.permutations(factors))) * math.prod(squares[j] for j in factors)
        mantissa, exponent = _mp.sqrt(_mp.mpf(square.numerator) / square.denominator).man_exp
        columns.append(int(mantissa) * Fraction(2) ** exponent * X[:, factors].prod(axis=1))
    return np.column_stack(columns)


def _exp_of_minus(t):
    value = _mp.exp(-_mp.mpf(t.numerator) / t.denominator) if t < _BITS else 0
    return Fraction(int(_mp.ldexp(value, _BITS)), 2**_BITS)


def tube_optimum(K, y, C, weights, epsilon):
    """A regression's optimum where only its highest and its lowest target matter, or else None.

    Some optimum f of those two rows has f(top) within half the `miss` of the targets' midpoint. At
    another row, f differs from that by at most ‖w‖ times their distance, and ‖w‖² ≤ 2·optimum.
    """
    weights = np.ones(len(y)) if weights is None else weights
    used = np.flatnonzero(weights)
    pair = top, bottom = [used[y[used].argmax()], used[y[used].argmin()]]
    high, low, half = Fraction(y[top]), Fraction(y[bottom]), Fraction(epsilon)
    if (miss := high - low - 2 * half) <= 0:
        return Fraction(0)
    best = Machine("SVR", K[np.ix_(pair, pair)], y[pair], C, weights[pair], epsilon).optimum()
    for i in set(used) - set(pair):
        room = half - abs(Fraction(y[i]) - (high + low) / 2) - miss
        if room < 0 or 2 * best * (K[i, i] + K[top, top] - 2 * K[i, top]) > room**2:
            return None
    return best


class Machine:
    """A model by its class's name. `y` holds class indices, or the targets of a regression.

    Each multiplier belongs to a row and has a `direction`: its share in that row's coefficients.
    """

    def __init__(self, name, K, y, C, weights=None, epsilon=0.0):
        self.name, self.K, self.hard, n = name, K, math.isinf(C), len(K)
        weights = exact(np.ones(n) if weights is None else weights)
        used = np.flatnonzero(weights)
        if name == "MulticlassSVM":
            unit = np.eye(max(y) + 1, dtype=int)
            rivals = [(i, k) for i in used for k in range(len(unit)) if k != y[i]]
            entries = [(i, unit[y[i]] - unit[k], 1, ("alpha", (i, k))) for i, k in rivals]
        elif name == "SVR":
            sides = ((1, "alpha_plus"), (-1, "alpha_minus"))
            entries = [
                (i, [s], s * Fraction(y[i]) - Fraction(epsilon), (label, i))
                for i in used
                for s, label in sides
            ]
        elif name == "EnclosingBall":
            entries = [(i, [1], K[i, i], ("alpha", i)) for i in used]
        else:
            entries = [(i, [2 * int(y[i]) - 1], 1, ("alpha", i)) for i in used]
        rows, directions, gains, self.places = zip(*entries, strict=True)
        self.rows, self.directions = list(rows), exact(np.array(directions))
        self.gains = np.array([*map(Fraction, gains)])
        self.costs = None if self.hard else Fraction(C) * weights[self.rows]
        self.ball, self.squares = name == "EnclosingBall", name == "LeastSquaresSVM"
        self.ridge = name == "RegularizedBiasSVM"
        # The dual objective is gainsᵀα - ½αᵀQα.
        inner = K[np.ix_(self.rows, self.rows)] * (1 + self.ball) + self.ridge
        self.Q = inner * (self.directions @ self.directions.T)
        if self.squares:
            self.Q = self.Q + np.diag(1 / self.costs)

    def alpha(self, dual):
        return exact(np.array([dual[name][place] for name, place in self.places]))

    def dual_objective(self, dual):
        """At the given multipliers, once they are made exactly feasible."""
        alpha = self.alpha(dual)
        if not (self.squares or self.hard):
            # A cost that was rounded up is met by shrinking all of α alike.
            alpha = alpha / max(1, *(alpha / self.costs))
        assert self.squares or alpha.min() >= 0
        if self.ball:
            alpha = self._filled(alpha)
        elif self.directions.shape[1] > 1:
            alpha = self._conserved(alpha)
        elif not self.ridge and (excess := (coef := self.directions[:, 0] * alpha).sum()):
            heavy = coef * excess > 0
            alpha[heavy] *= 1 - excess / coef[heavy].sum()
        return self.gains @ alpha - alpha @ self.Q @ alpha / 2

    def _filled(self, alpha):
        if alpha.sum() >= 1:
            return alpha / alpha.sum()
        room = (1 if self.hard else self.costs) - alpha
        return alpha + room * (1 - alpha.sum()) / room.sum()

    def _conserved(self, alpha):
        """Take flow away from a class that sends more than it gets, until none does."""
        while (excess := alpha @ self.directions).any():
            k, path = excess.argmax(), []
            paths, most = {k: []}, excess[k]
            while excess[k] >= 0:  # A search for a class that gets more than it sends.
                edges = np.flatnonzero(alpha)
                ends = (
                    (e, self.directions[e].argmax(), self.directions[e].argmin()) for e in edges
                )
                edge, start, k = next(e for e in ends if e[1] in paths and e[2] not in paths)
                path = paths[k] = [*paths[start], edge]
            alpha[path] -= min(most, -excess[k], *alpha[path])
        return alpha

    def primal_objective(self, scores, square, biases=None):
        """At a vector with these values on the rows. A single offset is chosen here."""
        scores = scores.reshape(len(self.K), -1)[self.rows]
        if self.ball:
            distances = self.gains - 2 * scores[:, 0] + square
            return min(r + self._penalty(distances - r) for r in distances)
        residuals = self.gains - (self.directions * scores).sum(axis=1)
        if biases is not None:
            return square / 2 + self._penalty(residuals - self.directions @ exact(biases))
        signs = self.directions[:, 0]
        if self.squares:
            residuals = residuals - signs * (self.costs @ (signs * residuals)) / self.costs.sum()
            return (square + self.costs @ residuals**2) / 2
        offsets = [0, *(signs * residuals)]
        if self.ridge and not self.hard:  # Between two kinks, b is minus the penalty's slope.
            offsets += [
                (self.costs * signs) @ (signs * (signs * residuals - b) > 0) for b in offsets
            ]
            offsets += [
                (self.costs * signs) @ (signs * (signs * residuals - b) >= 0) for b in offsets
            ]
        costs = (
            self.ridge * b * b / 2 + self._penalty(residuals - signs * b) for b in set(offsets)
        )
        return square / 2 + min(costs)

    def _penalty(self, residuals):
        if self.hard:
            return math.inf if residuals.max() > 0 else 0
        return self.costs @ np.maximum(residuals, 0)

    def is_infeasible(self):
        """Whether a hard margin is impossible, for a positive semidefinite K."""
        A = np.vstack([self.Q, self.directions.T, np.ones(len(self.Q), int)])
        return linear_program(np.zeros(len(self.Q)), A, np.eye(len(A))[-1]) == 0

    def optimum(self):
        """The dual's maximum if it has one, from the stationary point of every face.

        That holds whether or not K is positive semidefinite.
        """
        m, best = len(self.Q), -math.inf
        A = self.directions.T[: 0 if self.ridge else None]
        states = ["free"] if self.squares else ["free", "zero", "cost"][: 3 - self.hard]
        for face in itertools.product(states, repeat=m):
            free, alpha = np.array(face) == "free", exact(np.zeros(m))
            if "cost" in face:
                alpha = np.where(np.array(face) == "cost", self.costs, alpha)
            system = np.block(
                [[self.Q[np.ix_(free, free)], A[:, free].T], [A[:, free], 0 * A @ A.T]]
            )
            right = np.concatenate([(self.gains - self.Q @ alpha)[free], self.ball - A @ alpha])
            if len(right):
                if (found := solve(system, right)) is None:
                    continue
                alpha[free] = found[: free.sum()]
            if self.squares or (alpha.min() >= 0 and (self.hard or (alpha <= self.costs).all())):
                best = max(best, self.gains @ alpha - alpha @ self.Q @ alpha / 2)
        return best
