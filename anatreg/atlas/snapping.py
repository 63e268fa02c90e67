"""Closes the gap that a smooth transform leaves between the template and a subject.

Without this, detail that is too fine for the transform would stay that of the subject whose mesh began the template.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from anatreg.atlas.template import Template
from anatreg.geometry.vertex_normals import vertex_normals_and_areas
from anatreg.points import Orientation, OrientedPoints

STEPS, NEIGHBOURS, SMOOTHING_PASSES = 4, 6, 3
LEAST_WEIGHT = 0.1
REACH = 0.1  # in radii of the structure; what is further has no counterpart


def snapped(
    template: Template, carried: np.ndarray, subject: Sequence[OrientedPoints]
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices on the subject, and whether each has a counterpart there.

    `carried` is where the transform takes the template's vertices, and `subject` holds the samples of each structure.
    """
    walls = {part: one for part, one in enumerate(subject) if one.orientation is not Orientation.TANGENT}
    trees, vertices = {part: KDTree(one.positions) for part, one in walls.items()}, carried.copy()
    matched = np.ones(len(vertices), bool)
    for _ in range(STEPS):
        normals, shifts = vertex_normals_and_areas(vertices, template.faces)[0], np.zeros_like(vertices)
        for part, samples in walls.items():
            own = template.parts == part
            shifts[own], matched[own] = _ways_to(samples, trees[part], vertices[own], normals[own])
        for _ in range(SMOOTHING_PASSES):  # neighbours move together, so that triangles do not turn over
            shifts = template.neighbour_mean @ shifts
        vertices += shifts
    return vertices, matched


def _ways_to(
    samples: OrientedPoints, tree: KDTree, vertices: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """To the tangent planes of the nearest samples that face the same way; and whether there are any."""
    distances, nearest = tree.query(vertices, range(1, min(NEIGHBOURS, tree.n) + 1))
    directions = samples.directions[nearest]
    facing = np.einsum("vki,vi->vk", directions, normals)
    facing = facing.clip(0) if samples.orientation is Orientation.NORMAL else np.abs(facing)
    closeness = np.exp((distances[:, :1] ** 2 - distances**2) / samples.weights.mean())
    weights = facing**2 * closeness * (distances < REACH * np.linalg.norm(vertices.std(axis=0)))
    heights = np.einsum("vki,vki->vk", samples.positions[nearest] - vertices[:, None], directions)
    total = weights.sum(axis=1)
    return np.einsum("vk,vki->vi", weights * heights, directions) / total.clip(LEAST_WEIGHT)[
        :, None
    ], total > LEAST_WEIGHT
