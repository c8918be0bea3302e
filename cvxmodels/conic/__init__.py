"""The CVXPY solvers, and duality for any CVXPY problem."""
