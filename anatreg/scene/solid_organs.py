"""Tells a liver from the vessels beside it, by its volume and spread, which cost next to nothing."""

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataSet
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

from anatreg.files.segments import Segment
from anatreg.geometry.triangles import area_vectors, arrays_of
from anatreg.scene.filters import filtered
from anatreg.scene.label_images import LABELMAP, ijk_to_ras, placement_of
from anatreg.scene.label_summary import summarise
from anatreg.scene.nodes import Node
from anatreg.scene.selection import Selection
from anatreg.scene.structures import CLOSED_SURFACE

ELLIPSOID = 4 / 3 * np.pi * 5**1.5  # its volume, over the product of its three standard deviations
SOLID_OVER_SHELL = (3 / 5) ** 0.5  # a ball's standard deviation, over that of its surface
LEAST_FILL = 0.35  # of that ellipsoid; a tree or an arch fills far less
LEAST_WIDTH = 0.25  # over its length; a straight aorta fills its ellipsoid, but is slender
LEAST_VOLUME = 50_000  # cubic mm; a stub of a vessel is round too
MOST_FACES = 50_000


def is_solid(selection: Selection) -> bool:
    """Whether it is the model of a solid organ, or has segments that all are."""
    if selection.node.IsA("vtkMRMLModelNode"):
        return _encloses_an_organ(selection.node.GetMesh())
    return bool(selection.segments) and all(_is_solid_organ(selection.node, one) for one in selection.segments)


def without_solid_organs(selection: Selection) -> Selection:
    """All of it if nothing else would remain."""
    if len(selection.segments) < 2:
        return selection
    rest = tuple(one for one in selection.segments if not _is_solid_organ(selection.node, one))
    return Selection(selection.node, rest or selection.segments)


def _is_solid_organ(node: Node, segment: Segment) -> bool:
    is_label_map = node.IsA("vtkMRMLLabelMapVolumeNode")
    if is_label_map:
        image = node.GetImageData()
    else:
        own = node.GetSegmentation().GetSegment(segment.identifier)
        if not (image := own.GetRepresentation(LABELMAP)):
            return _encloses_an_organ(own.GetRepresentation(CLOSED_SURFACE))
    if not (image and (summary := summarise(image, segment.label)).count):
        return False
    spacing = np.linalg.norm((ijk_to_ras(node) if is_label_map else placement_of(image))[:3, :3], axis=0)
    return _is_bulky(summary.count * spacing.prod(), summary.spread * spacing)


def _encloses_an_organ(mesh: vtkDataSet | None) -> bool:
    """An open surface counts with the cone from its middle, so that the seen half of a liver is an organ too."""
    if not (mesh and mesh.GetNumberOfCells()):
        return False
    mesh = mesh if mesh.IsA("vtkPolyData") else filtered(mesh, vtkGeometryFilter())
    if mesh.GetNumberOfStrips() or mesh.GetPolys().IsHomogeneous() not in (0, 3):
        mesh = filtered(mesh, vtkTriangleFilter())
    vertices, faces = arrays_of(mesh)
    some = faces[np.random.default_rng(0).choice(len(faces), min(len(faces), MOST_FACES), replace=False)]
    vectors, centres = area_vectors(vertices, some), vertices[some].mean(axis=1)
    if not 0 < (areas := np.linalg.norm(vectors, axis=1)).sum() < np.inf:
        return False
    offsets = centres - np.average(centres, axis=0, weights=areas)
    spread = SOLID_OVER_SHELL * np.sqrt(np.average(offsets**2, axis=0, weights=areas))
    return _is_bulky(abs(np.vdot(vectors, offsets)) / 3 * len(faces) / len(some), spread)


def _is_bulky(volume: float, spread: np.ndarray) -> bool:
    is_full = volume > max(LEAST_VOLUME, LEAST_FILL * ELLIPSOID * spread.prod())
    return bool(is_full and spread.min() > LEAST_WIDTH * spread.max())
