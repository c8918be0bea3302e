"""Duality theory for any convex CVXPY problem, as things to call."""

from cvxmodels.conic.dualize import DualProblem, dualize
from cvxmodels.study.compare import Comparison, compare
from cvxmodels.study.convexity import ConvexitySearch, Counterexample, find_nonconvexity
from cvxmodels.study.dual_function import DualFunction, dual_function
from cvxmodels.study.sensitivity import Sensitivity, sensitivity
from cvxmodels.study.slater import Slater, slater

__all__ = [
    "Comparison",
    "ConvexitySearch",
    "Counterexample",
    "DualFunction",
    "DualProblem",
    "Sensitivity",
    "Slater",
    "compare",
    "dual_function",
    "dualize",
    "find_nonconvexity",
    "sensitivity",
    "slater",
]
