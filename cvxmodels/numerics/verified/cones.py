"""Whether every member of a ball lies in a cone. False means only that it is not proved.

Each function takes one cone for each row of its arguments, and returns one answer for each. The
orthant and the second-order and semidefinite cones are their own duals. For the last, see
`definite.is_semidefinite`.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import reciprocal_power_of_two


def is_zero(x: Ball) -> Array:
    return (x.mid == 0) & (x.radii == 0)


def is_nonnegative(x: Ball) -> Array:
    return np.asarray(x.mid >= x.rad) & np.isfinite(x.mid)


@np.errstate(all="ignore")
def in_second_order_cone(t: Ball, x: Ball) -> Array:
    """‖x‖₂ ≤ t."""
    scale = reciprocal_power_of_two(t.mid)  # so that the squares neither underflow nor overflow
    return (x * scale[:, None]).norm(axis=1).upper <= (t * scale).lower


@np.errstate(all="ignore")
def in_rotated_cone(u: Ball, w: Ball, x: Ball) -> Array:
    """‖x‖₂² ≤ 2uw with u, w ≥ 0."""
    of_u, of_w = (reciprocal_power_of_two(np.sqrt(abs(side.mid))) for side in (u, w))
    scaled = x * of_u[:, None] * of_w[:, None]
    inside = (
        scaled.sum_of_squares(axis=1).upper <= (u * of_u * of_u * (w * of_w * of_w) * 2.0).lower
    )
    return is_nonnegative(u) & is_nonnegative(w) & (inside | is_zero(x).all(axis=1))


@np.errstate(all="ignore")
def in_exponential_cone(x: Ball, y: Ball, z: Ball) -> Array:
    """y·exp(x/y) ≤ z with y > 0, or its limit: x ≤ 0, y = 0 and z ≥ 0."""
    # The logarithm of the inequality cannot overflow.
    both = Ball(np.array([y.mid, z.mid]), np.array([y.radii, z.radii]))
    logs = both.log()
    inside = (both.lower > 0).all(axis=0) & (x.upper <= (y * (logs[1] - logs[0])).lower)
    if inside.all():
        return inside
    return inside | (is_zero(y) & is_nonnegative(-x) & is_nonnegative(z))


@np.errstate(all="ignore")
def in_power_cone(x: Ball, z: Ball, exponents: Ball) -> Array:
    """|z| ≤ ∏ xᵢ^αᵢ with x ≥ 0, for positive exponents α that sum to 1."""
    mean = (exponents * x.log()).sum(axis=1)
    inside = Ball(abs(z).upper).log().upper <= mean.lower
    return is_nonnegative(x).all(axis=1) & (inside | is_zero(z))


def in_dual_power_cone(u: Ball, w: Ball, exponents: Ball) -> Array:
    """|w| ≤ ∏ (uᵢ/αᵢ)^αᵢ with u ≥ 0."""
    return in_power_cone(u / exponents, w, exponents)
