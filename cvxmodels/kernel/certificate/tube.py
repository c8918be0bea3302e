"""Regressions whose tube holds a constant, or nearly does. No bound depends on these choices.

If the targets' range exceeds 2ε by a small `miss`, the optimum is of the size of that miss or of
its square, whatever ε and C are. It is found to a relative gap like any other.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.kernel.certificate.programs import TubeProgram
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import exact_centre
from cvxmodels.kernel.kernels import squared_norms
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.double_double import LEAST_NORM

_WIDEST = 1e4  # the widest ε that a solver is given, in units of the miss
_SPARE = 1e-9  # the share of the miss by which a solver is kept inside the tube
_NEGLIGIBLE = 1e-8  # the largest share of ε, and of ε²/k(x, x), that is put down to rounding


@np.errstate(all="ignore")
def program(y: Array, epsilon: float, costs: Costs, gram: Gram) -> TubeProgram:
    """The program about a level at which the residuals near the tube's edges keep their digits.

    Targets such as 0.7 and 0.9 miss a tube of ε = 0.1 only in their last digit. What that costs the
    best constant is the program's `rounding`, up to a limit that neither C nor an offset raises.
    The cost of the shift Δ of a user's kernel counts within the same limit.
    """
    used = costs.upper > 0
    low, high = y[used].min(), y[used].max()
    miss = 2 * math.fsum([high / 2, -low / 2, -epsilon])
    level = low + (high / 2 - low / 2) if _WIDEST * miss < epsilon else exact_centre(low, high)
    tube = TubeProgram(y, epsilon, costs, float(level), gram)
    size = epsilon if epsilon or miss else min(abs(high), 1.0) or 1.0  # Equal targets have none.
    last_digit, short = math.ulp(max(high, -low)) + math.ulp(2 * epsilon), miss + tube.room
    if short > 0 and miss <= min(last_digit, _NEGLIGIBLE * size):
        edges = high - y <= short, y - low <= short
        cost = 2 * short * min(float(costs.upper[edge].sum()) for edge in edges)
        most = _NEGLIGIBLE * size * size / max(float(gram.diagonal.max()), LEAST_NORM)
        tube.rounding = float(min(cost, most))
    return tube


def narrowed(
    y: Array, epsilon: float, tube: TubeProgram, least: float = 0.0
) -> tuple[Array, float]:
    """Targets and an ε for solvers, which cannot resolve a miss that is far smaller than ε.

    Each target keeps its distance from the nearer edge of a narrower tube, or goes to the middle.
    That changes no solution whose f varies by less than the new ε, which is at least `least`.
    """
    gains = np.where(tube.costs.upper > 0, tube.gains.mid, -epsilon)
    miss = gains.max(axis=1).sum()
    if not (miss > 0 and (narrow := max(_WIDEST * miss, least)) < epsilon):
        return y, epsilon
    above, below = np.maximum(gains + narrow, 0.0)
    return above - below, narrow - _SPARE * miss


def variation(y: Array, epsilon: float, features: Matrix, C: float) -> float:
    """A generous estimate of how far f varies: that of the best w for the two extreme targets."""
    ends = dense(features[[y.argmax(), y.argmin()]])
    if not (apart := float(np.linalg.norm(ends[0] - ends[1]))):
        return 0.0
    slope = min((float(np.ptp(y)) - 2 * epsilon) / apart, C * apart)
    return 8 * slope * math.sqrt(squared_norms(features).max())
