"""Verbs built on `solve`: comparisons, hierarchies, sweeps, plots and widgets."""
