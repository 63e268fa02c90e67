"""Whether a structure is an organ or a vessel tree, judged by its shape.

A tube of radius r and length L has the volume V = pi r^2 L, the area A = 2 pi r L, and M = 2 pi L as the integral of
its two curvatures. So any solid has a radius 2 V / A and a length M / 2 pi. Bumps cancel out of M; tunnels lower it.
"""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from anatreg.geometry.arrays import lengths_of
from anatreg.geometry.clouds import quick_tree
from anatreg.geometry.rasterise import capped
from anatreg.geometry.structure import Structure
from anatreg.geometry.triangles import Surface, area_vectors, arrays_of, vertices_of, volume_of
from anatreg.geometry.vertex_normals import vertex_normals_and_areas

ROUND = 0.45  # M r / A is 1 for a tube, and less for a wall such as the myocardium or a skull
SLENDER = 60.0  # L / r. An aorta or a pancreas has less, and its wall says more than its centerline would
SLENDER_BESIDE_CENTERLINES = 20.0
CLOUD_PROBES, NEIGHBOURS = 1000, 20
THIN, WIDE = 0.4, 0.6  # a surface's neighbourhoods: depth over width, and width over length


def is_vessel_tree(structures: Sequence[Structure], surfaces: Sequence[Surface]) -> bool:
    """For one structure as each side has it. The side that shows most of its shape decides."""
    has_lines = any(not isinstance(one.data, sitk.Image) and one.data.GetNumberOfLines() for one in structures)
    if meshes := [surface for surface in surfaces if surface.GetNumberOfPolys()]:
        largest = max(meshes, key=lambda mesh: _area(*arrays_of(mesh)))
        return _is_tubular(largest, SLENDER_BESIDE_CENTERLINES if has_lines else SLENDER)
    return has_lines or not _lies_on_a_surface(max(map(vertices_of, surfaces), key=len))


def _is_tubular(surface: Surface, slender: float) -> bool:
    if not surface.outward:
        return False
    vertices, faces = capped(*arrays_of(surface))
    normals, areas = vertex_normals_and_areas(vertices, faces)
    area = areas.sum()
    radius = 2 * volume_of(vertices, faces) / area
    if not radius:
        return False
    # Steiner's formula: M is the rate at which the area grows as the surface moves outward.
    step = 1e-3 * radius
    curvature = (_area(vertices + step * normals, faces) - area) / step
    least_length = slender * max(radius, surface.slice_thickness / 2)  # smoothing shrinks a speck of voxels to a thread
    return bool(curvature * radius / area > ROUND and curvature / (2 * np.pi) > least_length)


def _area(vertices: np.ndarray, faces: np.ndarray) -> float:
    return float(lengths_of(area_vectors(vertices, faces)).sum())


def _lies_on_a_surface(points: np.ndarray) -> bool:
    """Points on vessels have neighbourhoods that are long, or where branches crowd, as deep as they are wide."""
    probes = np.random.default_rng(0).permutation(points)[:CLOUD_PROBES]
    groups = probes[quick_tree(probes).query(probes, range(1, min(NEIGHBOURS, len(probes)) + 1))[1]]
    length, width, depth = np.linalg.svd(groups - groups.mean(axis=1, keepdims=True), compute_uv=False).T
    return bool(np.mean((depth < THIN * width) & (width > WIDE * length)) > 0.5)
