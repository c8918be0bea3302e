"""The box that a problem's constraints imply, by bound propagation in rational arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from cvxmodels.numerics.arrays import Array, frozen
from cvxmodels.numerics.verified.rounding import round_down, round_up
from cvxmodels.polynomial.algebra.polynomial import Polynomial

_PASSES = 3


def implied_box(n: int, sides: Sequence[Polynomial]) -> tuple[Array, Array]:
    """Bounds on the n variables wherever every polynomial of `sides` is ≥ 0, rounded outwards.

    They come from the constraints c + Σ (aᵢxᵢ² + bᵢxᵢ) ≥ 0: bounds, half-spaces, balls, spheres
    and two-valued variables. Each variable must make up for the most that the others can add.
    """
    rules = [(g.offset, parts) for g in sides if (parts := _separable(g))]
    rules.sort(key=lambda rule: len(rule[1]))
    low, high = [-math.inf] * (n + 1), [math.inf] * (n + 1)
    for _ in range(_PASSES):
        before = sum(map(math.isinf, low + high))
        for offset, parts in rules:
            peaks = {i: _peak(a, b, low[i], high[i]) for i, (a, b) in parts.items()}
            unbounded = [i for i, peak in peaks.items() if peak is None]
            most = offset + sum(peak for peak in peaks.values() if peak)
            for i in parts if not unbounded else unbounded if len(unbounded) == 1 else ():
                a, b = parts[i]
                left, right = _interval(a, b, most - (peaks[i] or 0))
                low[i], high[i] = max(low[i], left), min(high[i], right)
        if sum(map(math.isinf, low + high)) in (0, 2, before):
            break
    return frozen(np.array(low[1:])), frozen(np.array(high[1:]))


def _separable(g: Polynomial) -> dict[int, list[Fraction]]:
    """The (a, b) of each variable, or nothing if g has another kind of term."""
    parts: dict[int, list[Fraction]] = {}
    if g.degree > 2:
        return {}
    for row, value in g.terms():
        if len(set(row)) > 1:
            return {}
        if row:
            parts.setdefault(row[0], [Fraction(0)] * 2)[2 - len(row)] = value
    return parts


def _peak(a: Fraction, b: Fraction, low: float, high: float) -> Fraction | None:
    """The most that a·x² + b·x reaches between low and high; None if it has no limit."""
    if a < 0 and low <= -b / (2 * a) <= high:
        return -b * b / (4 * a)
    if a < 0:
        ends = [high if -b / (2 * a) > high else low]
    else:
        ends = [low, high] if a else [high if b > 0 else low]
    if any(map(math.isinf, ends)):
        return None
    return max((a * x + b) * x for x in map(Fraction, ends))


def _interval(a: Fraction, b: Fraction, c: Fraction) -> tuple[float, float]:
    """An interval around the solutions of a·x² + b·x + c ≥ 0."""
    if a > 0:
        return -math.inf, math.inf
    if a == 0:
        root = -c / b
        if b > 0:
            return round_down(root), math.inf
        return -math.inf, round_up(root)
    centre = -b / (2 * a)
    radius = root_above(max(centre**2 - c / a, Fraction(0)))
    return round_down(centre - radius), round_up(centre + radius)


def two_values(h: Polynomial) -> tuple[Fraction, Fraction] | None:
    """The centre c and the s > 0 for which h = 0 says (x - c)² = s, if it is of that kind."""
    if h.degree != 2 or len(h.variables) != 1:
        return None
    ((a, b),) = _separable(h).values()
    centre = -b / (2 * a)
    return (centre, square) if (square := centre**2 - h.offset / a) > 0 else None


def whole_roots(h: Polynomial) -> list[int]:
    """The roots of a polynomial in one variable, if all are integers that floats hold exactly."""
    roots: list[Fraction] = []
    if values := two_values(h):
        centre, radius = values[0], root_above(values[1])
        roots = [centre - radius, centre + radius] if radius**2 == values[1] else []
    elif h.degree > 2 and len(h.variables) == 1:
        from flint import fmpz_poly

        by_degree = {len(m): n for (m, _), n in zip(h.terms(), h.numerators, strict=True)}
        found = fmpz_poly([by_degree.get(k, 0) for k in range(h.degree + 1)]).roots()
        if sum(multiplicity for _, multiplicity in found) == h.degree:
            roots = [Fraction(int(root)) for root, _ in found]
    whole = all(root.denominator == 1 and abs(root) <= 2**53 for root in roots)
    return sorted(map(int, roots)) if whole else []


def root_above(square: Fraction) -> Fraction:
    """The square root if it is rational, or else a little more."""
    scaled = square.numerator * square.denominator << 128
    root = math.isqrt(scaled)
    return Fraction(root + (root * root < scaled), square.denominator << 64)
