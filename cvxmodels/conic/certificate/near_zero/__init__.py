"""How narrow an interval that contains 0 must be, since it has no size of its own to be judged by.

    last_digits   the width that rounding at the point explains
    variation     the weakest variation of the objective, which the width is relative to
    face_slopes   the weak costs that are left on the face of the active constraints
    spectrum      the weakest direction of a matrix, at any size
    terms         what the two measures both read from a program

Neither measure grows with an offset in the data or with a penalty, beyond what rounding does. They
are computed in plain floating point, and no bound depends on them.
"""

from cvxmodels.conic.certificate.near_zero.last_digits import Rounding, rounding
from cvxmodels.conic.certificate.near_zero.variation import weakest_variation

__all__ = ["Rounding", "rounding", "weakest_variation"]
