"""Kernel machines: support vector classification and regression, and the enclosing ball."""
