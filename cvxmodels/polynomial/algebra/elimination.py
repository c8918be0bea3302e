"""Exact simplification of polynomial equations, by python-flint."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx

from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.polynomial import Polynomial

# Equations times terms. Past this, the echelon form takes longer than the solves that it serves.
_MAX_ENTRIES = 2e6


def simpler_equations(equations: Sequence[Polynomial], x: Array) -> list[Polynomial] | None:
    """Equations whose common roots are roots of the given ones, chosen to keep a root near x.

    Three steps are repeated. Each equation is replaced by its irreducible factor that is nearest to
    0 at x. Linearly dependent equations are dropped. Linear equations are substituted in the rest.
    That makes regular systems of complementarity, repeated roots and redundant constraints. The
    result is None if a contradiction arises, or if the system is too large.
    """
    ring = fmpq_mpoly_ctx.get(("x", len(x)), "deglex")
    point = [fmpq(*value.as_integer_ratio()) for value in x.tolist()]

    def distance(h: fmpq_mpoly) -> float:
        """Newton's estimate of how far x is from a root."""
        slope = sum(abs(h.derivative(i)(*point)) for i, degree in enumerate(h.degrees()) if degree)
        return float(abs(h(*point)) / slope) if slope else math.inf if h(*point) else 0.0

    rest = [_in_ring(h, ring) for h in equations]
    linear: list[fmpq_mpoly] = []
    before = None
    while rest and rest != before:
        before, factors = rest, [[factor for factor, _ in h.factor()[1]] for h in rest]
        if not all(factors) or len(rest) * sum(map(len, rest)) > _MAX_ENTRIES:
            return None
        rest = _echelon([min(f, key=distance) if len(f) > 1 else f[0] for f in factors], ring)
        for line in [h for h in rest if h.total_degree() == 1]:
            linear.append(line)
            rest = [remainder for h in rest if (remainder := h % line)]
    return [_polynomial(h) for h in linear + rest]


def remainders(
    polynomials: Sequence[Polynomial], equations: Sequence[Polynomial], n: int
) -> list[Polynomial] | None:
    """Each polynomial times its denominator, less multiples of the equations in n variables.

    A linear equation removes a variable. The result is None if it could be too large.
    """
    degree = max(p.degree for p in polynomials)
    if (len(polynomials) + len(equations)) * math.comb(n + degree, n) > _MAX_ENTRIES:
        return None
    ring = fmpq_mpoly_ctx.get(("x", n), "deglex")
    rest = [_in_ring(p, ring) for p in polynomials]
    for h in _echelon([_in_ring(h, ring) for h in equations], ring):
        rest = [p % h for p in rest]
    return [_polynomial(p) if p else Polynomial.constant(0) for p in rest]


def _in_ring(h: Polynomial, ring: fmpq_mpoly_ctx) -> fmpq_mpoly:
    """h times its denominator."""
    exponents = map(tuple, mono.exponents(h.monomials, ring.nvars()).tolist())
    return ring.from_dict(dict(zip(exponents, h.numerators, strict=True)))


def _echelon(equations: list[fmpq_mpoly], ring: fmpq_mpoly_ctx) -> list[fmpq_mpoly]:
    """A basis of their span, in which as many as possible have low degree."""
    tables = [h.to_dict() for h in equations]
    monomials = sorted(set().union(*tables), key=lambda a: (sum(a), a), reverse=True)
    reduced, rank = fmpq_mat([[table.get(a, 0) for a in monomials] for table in tables]).rref()
    rows = reduced.tolist()[:rank]
    return [ring.from_dict(dict(zip(monomials, row, strict=True))) for row in rows]


def _polynomial(h: fmpq_mpoly) -> Polynomial:
    rows = [
        tuple(np.repeat(np.arange(1, len(a) + 1), np.array(a, int)).tolist()) for a in h.monoms()
    ]
    return Polynomial.of(mono.from_tuples(rows), [Fraction(int(c.p), int(c.q)) for c in h.coeffs()])
