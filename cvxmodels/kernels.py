"""Kernels, and tools for looking into their feature spaces."""

from cvxmodels.data.kernel.features import Expansion, feature_map, polynomial_features
from cvxmodels.data.kernel.kernels import (
    RBF,
    Constant,
    Custom,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    Product,
    Sum,
)
from cvxmodels.data.kernel.mercer import MercerCheck, mercer_check

__all__ = [
    "RBF",
    "Constant",
    "Custom",
    "Expansion",
    "Kernel",
    "Linear",
    "MercerCheck",
    "Polynomial",
    "Precomputed",
    "Product",
    "Sum",
    "feature_map",
    "mercer_check",
    "polynomial_features",
]
