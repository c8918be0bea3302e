"""A search for a well that is lower than the one in which a given point lies.

It can only narrow what counts as optimal around 0. It depends on the problem and the point alone,
so that `solve` and `certify` judge a point alike.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS
from cvxmodels.polynomial.algebra import newton
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.point import FeasiblePoint
from cvxmodels.polynomial.certificate.restoration import Restorer

# With terms of size T and a curvature λ, Newton's method in floats ends about (eps·T)²/λ above a
# minimum. This share of T covers every λ down to √eps·T.
_NEWTON_ERROR = Fraction(EPS**1.5)
_INSIDE = Fraction(8 * EPS)  # twice the depth inside its constraints at which a point is restored
# The rest are as in the local search of `solve`, where they were measured.
_STARTS = 16  # of each kind
_HOLDING, _TRAVELLING, _STEPS = (1e6,), (30, 300, 30, 3000), 60  # penalties, and Newton steps
_LEVEL = 1e-7  # the difference, in the frame, below which floats cannot rank two ends
_FEASIBLE = 1e-4  # the violation, in the frame, up to which an end is worth restoring


def lower_well(program: PolyProgram, frame: Frame, x: Array) -> FeasiblePoint | None:
    """A point that is lower than the bottom of x's well by more than rounding, if one is found.

    Descents start at random, and from x with one coordinate at an end of its range, since among
    many wells a lower one is likeliest next door.
    """
    restorer, u, n = Restorer(program, frame), frame.inward(x), program.n
    own = _descended(restorer, u[None], _HOLDING)
    if (bottom := restorer.restore(own.points[0])) is None:
        return None
    rng, count = np.random.default_rng(0), restorer.evaluator.affordable(_STARTS)
    moves = rng.permutation(2 * n)[:count]
    neighbours = np.tile(u, (len(moves), 1))
    neighbours[np.arange(len(moves)), moves // 2] = np.where(moves % 2, 1, -1)
    ends = _descended(
        restorer, np.vstack([neighbours, rng.uniform(-1, 1, (count, n))]), _TRAVELLING
    )

    f = program.objective
    level = bottom.value - _INSIDE * f.sensitivity(exact_point(bottom.x))
    level -= _NEWTON_ERROR * abs(f).at(exact_point(abs(bottom.x)))
    found = filter(None, map(restorer.restore, _rivals(ends, own)))
    lower = (point for point in found if point.proved >= bottom.proved and point.upper < level)
    return min(lower, key=lambda point: point.upper, default=None)


def _descended(restorer: Restorer, starts: Array, penalties: tuple[float, ...]) -> newton.Ends:
    starts = restorer.with_whole_values(starts)
    return newton.descend(restorer.evaluator, starts, penalties, _STEPS, expired=lambda: False)


def _rivals(ends: newton.Ends, own: newton.Ends) -> Iterator[Array]:
    """The distinct ends that may be lower than the one in `own`."""
    seen, level = own.points, own.values[0] + _LEVEL * (1 + abs(own.values[0]))
    for u in ends.points[(ends.violations <= _FEASIBLE) & (ends.values <= level)]:
        if abs(seen - u).max(axis=1).min() > _LEVEL**0.5:
            seen = np.vstack([seen, u])
            yield u
