"""Compressed sensing: operators to measure with, and tests of how well they recover."""

from cvxmodels.data.sensing.transforms import (
    TransformRows,
    cosine_rows,
    fourier_rows,
    gaussian,
    samples,
)
from cvxmodels.study.null_space import null_space_property
from cvxmodels.study.recovery import coherence, donoho_tanner, restricted_isometry

__all__ = [
    "TransformRows",
    "coherence",
    "cosine_rows",
    "donoho_tanner",
    "fourier_rows",
    "gaussian",
    "null_space_property",
    "restricted_isometry",
    "samples",
]
