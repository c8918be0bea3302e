"""Engines for least-norm and L1 problems, and the search over supports for L0."""
