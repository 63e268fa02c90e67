"""What each vertex of a mesh stands for."""

import numpy as np

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.geometry.triangles import area_vectors


def vertex_normals_and_areas(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex stands for a third of the faces around it."""
    vectors = area_vectors(vertices, faces)
    sums = [np.bincount(faces.ravel(), one.repeat(3), len(vertices)) for one in (*vectors.T, lengths_of(vectors))]
    return unit(np.column_stack(sums[:3])), sums[3] / 3
