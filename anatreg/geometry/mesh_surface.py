"""A user's mesh, repaired: shared vertices, triangles only, and faces turned outward."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkOrientPolyData, vtkStaticCleanPolyData, vtkTriangleFilter

from anatreg.geometry.arrays import lengths_of, sums_of_each
from anatreg.geometry.clouds import distinct_points
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, pieces_of, vertices_of

# A piece's gap is the length of its mean normal: 0 if it is closed, 0.5 for a hemisphere and 1 for a plane.
CLOSED_GAP, TUBE_GAP = 0.01, 0.2
CLEAR_BULGE = 0.45  # a sphere bulges by 1, a hemisphere by 0.9 and a plane by 0
CLEAR_SHARE = 0.9  # of the area must lie in pieces with a clear outside
SMALLEST_CAVITY = 0.01  # of the area


def mesh_surface(mesh: vtkPolyData) -> Surface:
    """The mesh's faces, wound alike within each piece; its bare points if no face has an area."""
    if mesh.GetNumberOfPolys() + mesh.GetNumberOfStrips():
        vertices, faces = arrays_of(_consistent_triangles(mesh))
        if area_vectors(vertices, faces).any():
            return _turned_outward(vertices, faces)
    return Surface.from_arrays(distinct_points(vertices_of(mesh)), np.empty((0, 3), int))


def _consistent_triangles(mesh: vtkPolyData) -> vtkPolyData:
    bare = vtkPolyData()
    bare.CopyStructure(mesh)
    triangles = vtkTriangleFilter(pass_verts=False, pass_lines=False)(bare)
    merged = vtkStaticCleanPolyData(convert_polys_to_lines=False, convert_lines_to_points=False)(triangles)
    return vtkOrientPolyData(consistency=True, non_manifold_traversal=False)(merged)


def _turned_outward(vertices: np.ndarray, faces: np.ndarray) -> Surface:
    """Flip the pieces whose normals n point at their own centre c.

    bulge = integral of n . (x - c) / integral of |x - c|. Its sign is exact for a closed piece,
    and is trusted for an open one only if the piece is a tube or a deep bowl.
    """
    pieces, vectors = pieces_of(faces), area_vectors(vertices, faces)
    areas = lengths_of(vectors)
    tiny = np.finfo(float).tiny
    piece_areas = np.bincount(pieces, areas) + tiny
    offsets = sum(vertices.take(corner, axis=0) for corner in faces.T) / 3
    offsets -= (sums_of_each(pieces, offsets * areas[:, None]) / piece_areas[:, None])[pieces]
    flux = np.bincount(pieces, np.einsum("ij,ij->i", vectors, offsets))
    bulge = flux / (np.bincount(pieces, areas * lengths_of(offsets)) + tiny)
    gaps = lengths_of(sums_of_each(pieces, vectors)) / piece_areas
    shares = piece_areas / piece_areas.sum()

    solids = np.flatnonzero((gaps < CLOSED_GAP) & (shares > SMALLEST_CAVITY))
    flipped = (bulge < 0) ^ _cavities(vertices, faces, pieces, solids)
    surface = Surface.from_arrays(vertices, np.where(flipped[pieces, None], faces[:, ::-1], faces))
    surface.outward = bool(shares[(gaps < TUBE_GAP) | (np.abs(bulge) > CLEAR_BULGE)].sum() > CLEAR_SHARE)
    return surface


def _cavities(vertices: np.ndarray, faces: np.ndarray, pieces: np.ndarray, solids: np.ndarray) -> np.ndarray:
    """Whether each piece is the inner wall of a hollow organ: inside an odd number of the other `solids`."""
    hollow = np.zeros(pieces.max() + 1, bool)
    if len(solids) < 2:
        return hollow
    corners = {piece: vertices[faces[pieces == piece]] for piece in solids}
    boxes = {piece: (points.min(axis=(0, 1)), points.max(axis=(0, 1))) for piece, points in corners.items()}
    for inner, (low, high) in boxes.items():
        for outer, (outer_low, outer_high) in boxes.items():
            if (low > outer_low).all() and (high < outer_high).all():
                hollow[inner] ^= _encloses(corners[outer], corners[inner][0, 0])
    return hollow


def _encloses(corners: np.ndarray, point: np.ndarray) -> bool:
    """Whether the (F, 3, 3) triangles fill more than half of the point's solid angle."""
    rays = corners - point
    rays /= np.linalg.norm(rays, axis=2, keepdims=True) + np.finfo(float).tiny
    half_angles = np.arctan2(np.linalg.det(rays), 1 + np.einsum("fij,fij->f", rays, np.roll(rays, 1, axis=1)))
    return bool(abs(half_angles.sum()) > np.pi)
