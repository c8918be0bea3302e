"""Engines for kernel machines and their linear special cases."""
