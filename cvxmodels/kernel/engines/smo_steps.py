"""The compiled loops of SMO. `Violation` explains the terms rise, fall and level."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from cvxmodels.kernel.engines.fused import stored_row
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled

# An index into a working set takes the place of a float32's lowest bits, so this is also a mask.
MOST_VARIABLES = 2**13 - 1


def _keys(signed: bool) -> Any:
    """`key(value, index)`, an int32 that sorts as `value` does and ends in `index`.

    It makes argmax a max, which vectorizes. Keys of values that are never negative cost less.
    """

    @intrinsic
    def key(_: Any, value: Any, index: Any) -> Any:
        def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
            word = ir.IntType(32)
            bits = builder.bitcast(args[0], word)
            if signed:
                bits = builder.xor(bits, builder.lshr(builder.ashr(bits, word(31)), word(1)))
            leading = builder.and_(bits, word(~MOST_VARIABLES))
            return builder.or_(leading, builder.trunc(args[1], word))

        return types.int32(types.float32, types.intp), build

    return key


_key, _size_key = _keys(signed=True), _keys(signed=False)


@compiled(_nrt=False, no_cpython_wrapper=True)
def _slopes(
    beta: float, lower: float, upper: float, gradient: float, epsilon: float
) -> tuple[float, float]:
    """The gradient with what ε|β| and the bounds add to it, for a rise and for a fall."""
    rise = gradient + (epsilon if beta >= 0 else -epsilon)
    fall = gradient + (epsilon if beta > 0 else -epsilon)
    return (rise if beta < upper else np.inf), (fall if beta > lower else -np.inf)


@compiled(fastmath={"reassoc", "nsz"}, _nrt=False)
def slopes(
    beta: Array, gradient: Array, lower: Array, upper: Array, epsilon: float, out: Array
) -> tuple[int, float]:
    """Fill `out` with the rises and the falls. Return the free variables' count and mean slope.

    The mean is weighted by the distance to a bound, so one that is nearly there counts little.
    """
    free, total, weight = 0, 0.0, 0.0
    for i in range(len(beta)):
        rise, fall = _slopes(beta[i], lower[i], upper[i], gradient[i], epsilon)
        out[0, i], out[1, i] = rise, fall
        room = min(beta[i] - lower[i], upper[i] - beta[i], abs(beta[i]))
        free += room > 0
        total += room * rise if room > 0 else 0.0
        weight += room if room > 0 else 0.0
    return free, total / weight if free else 0.0


@compiled(fastmath={"reassoc", "nsz"}, _nrt=False)
def linearized_gap(
    beta: Array, lower: Array, upper: Array, slope: Array, level: float
) -> tuple[float, float]:
    """The duality gap if the bias is -level, and ‖β‖₁."""
    gap, mass = 0.0, 0.0
    for i in range(len(beta)):
        up, down = level - slope[0, i], slope[1, i] - level
        gap += up * (upper[i] - beta[i] if beta[i] >= 0 else -beta[i]) if up > 0 else 0.0
        gap += down * (beta[i] - lower[i] if beta[i] <= 0 else beta[i]) if down > 0 else 0.0
        mass += abs(beta[i])
    return gap, mass


@compiled(fastmath={"contract", "arcp", "nsz"}, _nrt=False)
def pair_steps(
    K: Array,
    table: Array,
    box: Array,
    epsilon: float,
    goal: float,
    limit: int,
    source: Any,
) -> int:
    """Second-order SMO (Fan, Chen and Lin, 2005), in place, until no violation exceeds `goal`.

    `box` holds β, its bounds and the gradient at the start. `table` is 0, and gets the gradient's
    change and three rows of workspace, in K's precision. Kept apart, the change is rounded only
    relative to itself. K and the violation are of the order of 1. Returns the steps, at most
    `limit`. With a `source` (see `FusedColumns.source`), K gets each row when it is needed.
    """
    change, rise, fall, half = table[0], table[1], table[2], table[3]
    beta, lower, upper, start, n, real = box[0], box[1], box[2], box[3], len(K), K.dtype.type
    zero, flat = real(0), real(1e-7 if K.itemsize == 4 else 1e-15)
    best = _key(-np.inf, 0)
    for t in range(n):
        rise[t], fall[t] = _slopes(beta[t], lower[t], upper[t], start[t], epsilon)
        half[t] = (K[t, t] if source is None else source[0][t]) / 2
        best = max(best, _key(-change[t] - rise[t], t))
    for count in range(limit):
        i = best & MOST_VARIABLES
        least, own = change[i] + rise[i], half[i]
        if not least < np.inf:  # Nothing can rise, so i may be padding, which `source` lacks.
            return count
        row = K[i if source is None else stored_row(source, K, i)]
        best = worst = _size_key(zero, 0)
        for t in range(n):
            excess = change[t] + fall[t] - least
            excess = excess if excess > zero else zero
            curve = own + half[t] - row[t]
            best = max(best, _size_key(excess * excess / (curve if curve > flat else flat), t))
            worst = max(worst, _size_key(excess, t))
        j, k = best & MOST_VARIABLES, worst & MOST_VARIABLES
        excess = change[j] + fall[j] - least
        if not (change[k] + fall[k] - least > goal and excess > 0):
            return count
        top = upper[i] if beta[i] >= 0 else 0.0
        bottom = lower[j] if beta[j] <= 0 else 0.0
        step = min(
            excess / (2 * max(own + half[j] - row[j], flat)), top - beta[i], beta[j] - bottom
        )
        beta[i] = top if step == top - beta[i] else beta[i] + step
        beta[j] = bottom if step == beta[j] - bottom else beta[j] - step
        rise[i], fall[i] = _slopes(beta[i], lower[i], upper[i], start[i], epsilon)
        rise[j], fall[j] = _slopes(beta[j], lower[j], upper[j], start[j], epsilon)
        length, other = real(step), K[j if source is None else stored_row(source, K, j)]
        best = _key(-np.inf, 0)
        for t in range(n):  # The index leaves a key 10 bits, so it holds a small difference.
            change[t] += length * (row[t] - other[t])
            best = max(best, _key(least - change[t] - rise[t], t))
    return limit
