"""The natural picture of any result."""

from cvxmodels.study.plots.choice import plot

__all__ = ["plot"]
