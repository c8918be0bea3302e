"""Measurements of a vector against a product of cones, in plain floating point. They prove nothing.

Each takes a value for each row, and gives one for each row.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.conic.data.cones import Block, Cones
from cvxmodels.numerics.arrays import Array


def inward(cones: Cones) -> Array:
    """A direction inside both the cones and their duals. It is 0 on equalities."""
    return 1.0 * (cones.signed | cones.rows_of("entropy"))


def extent(cones: Cones, values: Array) -> Array:
    """How large each row can be, given the signed rows of its cone."""
    if cones.polyhedral:
        return abs(values)
    (first, second, share), size = cones.bounding_rows, abs(values)
    return np.maximum(size, size[first] ** share * size[second] ** (1 - share))


def largest(cones: Cones, values: Array) -> Array:
    """The largest magnitude in each row's cone."""
    result = abs(values)
    for block in cones.blocks:
        if block.rows.shape[1] > 1:
            result[block.rows] = result[block.rows].max(axis=1, keepdims=True)
    return result


def total(cones: Cones, values: Array) -> Array:
    """The sum over each row's cone."""
    result = values.copy()
    for block in cones.blocks:
        if block.rows.shape[1] > 1:
            result[block.rows] = values[block.rows].sum(axis=1, keepdims=True)
    return result


def shortfall(cones: Cones, values: Array) -> Array:
    """The least step `inward` that brings each row's cone to hold it; |value| for an equality."""
    result = np.zeros(cones.size)
    for block in cones.blocks:
        # At a size of 1, squares neither underflow nor overflow.
        size = np.maximum(abs(values[block.rows]).max(axis=1, keepdims=True), 1e-300)
        step = _shortfall(block, values[block.rows] / size)
        result[block.rows] = size * np.maximum(step, 0.0)[:, None]
    return result


def matrices(block: Block, triangles: Array) -> Array:
    """The symmetric matrices of a semidefinite block, from a row of entries for each."""
    i, j = np.triu_indices(block.order)
    full = np.empty((len(triangles), block.order, block.order))
    full[:, i, j] = full[:, j, i] = triangles
    return full


def _shortfall(block: Block, S: Array) -> Array:
    if block.kind == "zero":
        return abs(S[:, 0])
    if block.kind in ("nonneg", "soc"):
        return np.linalg.norm(S[:, 1:], axis=1) - S[:, 0]
    if block.kind == "rotated":
        u, w, q = S[:, 0], S[:, 1], (S[:, 2:] ** 2).sum(axis=1) / 2
        root = np.sqrt((u - w) ** 2 + 4 * q)
        # The root of (u + t)(w + t) = q, in the form that does not cancel.
        return np.divide(2 * (q - u * w), root + u + w, out=(root - u - w) / 2, where=u + w > 0)
    if block.kind == "psd":
        least = np.linalg.eigvalsh(matrices(block, np.where(np.isfinite(S), S, 0.0)))[:, 0]
        return np.where(np.isfinite(S).all(axis=1), -least, np.inf)
    # Bisect on the step's exponent, to about 1%.
    step, outside = np.zeros(len(S)), ~_contains(block, S)
    block, S = block.some(outside), S[outside]
    direction = np.array([1.0, 1.0, block.kind == "entropy"])
    enough = 4 * abs(S).max(axis=1)
    for bits in 2.0 ** np.arange(6, -7, -1) if len(S) else ():
        less = enough * 2.0**-bits
        enough = np.where(_contains(block, S + less[:, None] * direction), less, enough)
    step[outside] = enough
    return step


@np.errstate(all="ignore")
def _contains(block: Block, S: Array) -> Array:
    x, y, z = S.T
    if (a := block.alpha) is None:
        return (y >= 0) & (z >= 0) & (np.where(y > 0, y * (np.log(y) - np.log(z)), 0.0) <= x)
    x, y = (x, y) if block.kind == "power" else (x / a, y / (1 - a))
    return (x >= 0) & (y >= 0) & (abs(z) <= x**a * y ** (1 - a))
