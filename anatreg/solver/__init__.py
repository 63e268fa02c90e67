"""Finds the most probable field: EM, conjugate gradients and the coarse-to-fine schedule."""
