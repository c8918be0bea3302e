"""Graphs, their files, and the spectral checks on their matrices."""
