"""Polynomials with exact coefficients, and problems made of them."""
