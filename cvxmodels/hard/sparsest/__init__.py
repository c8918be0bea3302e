"""The sparsest solution of a linear system."""
