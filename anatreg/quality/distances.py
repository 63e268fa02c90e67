"""Distances from points to sampled anatomy."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from anatreg.points import Orientation, OrientedPoints, parts_of


@dataclass(frozen=True)
class Nearest:
    partners: np.ndarray  # the nearest sample of the same part
    to_sample: np.ndarray
    to_anatomy: np.ndarray  # to the piece of centerline or surface that the sample stands for


def nearest_on(anatomy: OrientedPoints, positions: np.ndarray, parts: np.ndarray) -> Nearest:
    """Each sample stands for a short segment or a small disc, so a perfect fit scores 0 however it was sampled."""
    partners, own_parts = np.empty(len(positions), int), parts_of(anatomy)
    for part in np.unique(parts):
        candidates, asking = np.flatnonzero(own_parts == part), parts == part
        tree = cKDTree(anatomy.positions[candidates], balanced_tree=False, compact_nodes=False)
        partners[asking] = candidates[tree.query(positions[asking], workers=-1)[1]]
    offsets = positions - anatomy.positions[partners]
    to_sample = np.linalg.norm(offsets, axis=1)
    along = np.abs(np.einsum("ni,ni->n", offsets, anatomy.directions[partners]))
    across = np.sqrt((to_sample**2 - along**2).clip(0))
    if anatomy.orientation is not Orientation.TANGENT:
        to_anatomy = np.hypot(along, (across - np.sqrt(anatomy.weights[partners])).clip(0))
    elif anatomy.edges is not None:
        to_anatomy = np.hypot(across, (along - anatomy.weights[partners] / 2).clip(0))
    else:
        to_anatomy = to_sample  # nothing is known of what lies between bare points
    return Nearest(partners, to_sample, to_anatomy)
