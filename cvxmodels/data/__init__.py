"""What users bring: validated arrays, kernels, operators, graphs, polynomials and files."""
