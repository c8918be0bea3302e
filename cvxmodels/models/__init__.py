"""A file per model: its CVXPY primal, its CVXPY dual and its certificate. A model never solves."""
