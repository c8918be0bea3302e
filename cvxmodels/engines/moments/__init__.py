"""Solvers for the semidefinite programs of moment problems."""
