"""Polynomial minimization: local search below, a ladder of relaxations above."""
