"""The rims of an open surface, such as a ventricle's valve rings."""

import numpy as np

from anatreg.geometry.arrays import lengths_of, unit
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of
from anatreg.points import OrientedPoints

SHORTEST_RIM = 0.1  # of the square root of the area; pinholes are not anatomy


def rim_of(surface: Surface, samples: OrientedPoints) -> OrientedPoints | None:
    """Points on the free edges, facing off the surface, so that a rim slides along its partner but not across it."""
    if surface.slice_thickness or not surface.GetNumberOfPolys():  # a mask's boundary is closed
        return None
    vertices, faces = arrays_of(surface)
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)
    ordered = np.sort(keys)
    free = np.flatnonzero(
        np.isin(keys, ordered[(np.diff(ordered, prepend=-1) > 0) & (np.diff(ordered, append=-1) != 0)])
    )
    spans = vertices[ends[free]] - vertices[starts[free]]
    outward = np.cross(spans, area_vectors(vertices, faces[free // 3]))
    lengths = lengths_of(spans) * outward.any(axis=1)
    if lengths.sum() < SHORTEST_RIM * np.sqrt(samples.weights.sum()):
        return None
    step, reached = np.sqrt(samples.weights.mean()) / 2, np.cumsum(lengths)
    stops = np.arange(step / 2, reached[-1], step)
    edge = np.searchsorted(reached, stops)
    positions = vertices[ends[free[edge]]] - spans[edge] * ((reached[edge] - stops) / lengths[edge])[:, None]
    return OrientedPoints(positions, unit(outward[edge]), np.full(len(edge), step**2), samples.orientation)
