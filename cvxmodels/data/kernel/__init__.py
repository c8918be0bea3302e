"""Kernels, Gram matrices, feature maps and labels."""
