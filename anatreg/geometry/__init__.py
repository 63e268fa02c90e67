"""Masks and meshes to oriented points."""
