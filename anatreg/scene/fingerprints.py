"""What an input was, and where, in a form that survives saving the scene. It tells when a result is out of date."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPointSet
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from anatreg.scene.label_images import LABELMAP, Image, ijk_to_ras, placement_of
from anatreg.scene.label_summary import summarise
from anatreg.scene.nodes import Node, ancestors_of
from anatreg.scene.structures import CLOSED_SURFACE, placed_points
from anatreg.scene.transforms import through

PROBES = 16  # of a mesh's vertices
TOLERANCE = 0.002  # mm; files round less than this
Fingerprint = list[dict[str, Any]]  # for each segment: its voxels or points, counted, and a few places in world RAS


def fingerprint_of(node: Node, segments: Sequence[str], own_transforms: Sequence[Node] = ()) -> Fingerprint:
    """`segments` are the IDs of the chosen ones. Being put under one of the result's `own_transforms` is no change."""
    if node.IsA("vtkMRMLMarkupsNode"):
        points = np.reshape([tuple(node.GetNthControlPointPosition(index)) for index in placed_points(node)], (-1, 3))
        parts = [(len(points), _probes(points))]
    elif node.IsA("vtkMRMLModelNode"):
        parts = [_of_mesh(node.GetMesh())]
    elif node.IsA("vtkMRMLLabelMapVolumeNode"):
        parts = [_of_label(node.GetImageData(), float(label), ijk_to_ras(node)) for label in segments]
    else:
        parts = [_of_segment(node.GetSegmentation(), identifier) for identifier in segments]
    above = next((parent for parent in ancestors_of(node) if parent in own_transforms), None)
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        node.GetParentTransformNode(), above, way := vtkGeneralTransform()
    )
    return [{"count": count, "probes": through(way, probes).tolist()} for count, probes in parts]


def is_same(old: Fingerprint, new: Fingerprint) -> bool:
    """The places may come in any order, since Slicer turns a left-handed image over as it loads it."""
    if [part["count"] for part in old] != [part["count"] for part in new]:
        return False
    for first, second in zip(old, new, strict=True):
        gaps = np.linalg.norm(np.reshape(first["probes"], (-1, 1, 3)) - np.reshape(second["probes"], (-1, 3)), axis=2)
        if gaps.size and gaps.min(axis=1).max() > TOLERANCE:
            return False
    return True


def _of_segment(segmentation: Any, identifier: str) -> tuple[int, np.ndarray]:
    segment = segmentation.GetSegment(identifier)
    if segment and segmentation.GetSourceRepresentationName() == CLOSED_SURFACE:
        return _of_mesh(segment.GetRepresentation(CLOSED_SURFACE))
    layer = segment and segment.GetRepresentation(LABELMAP)
    return _of_label(layer, segment.GetLabelValue(), placement_of(layer)) if layer else _of_mesh(None)


def _of_label(image: Image | None, label: float, placement: np.ndarray) -> tuple[int, np.ndarray]:
    if not (image and (summary := summarise(image, label)).count):
        return _of_mesh(None)
    indices = summary.middle + np.vstack([np.zeros(3), np.diag(summary.spread), -np.diag(summary.spread)])
    return summary.count, indices @ placement[:3, :3].T + placement[:3, 3]


def _of_mesh(mesh: vtkPointSet | None) -> tuple[int, np.ndarray]:
    points = vtk_to_numpy(mesh.GetPoints().GetData()) if mesh and mesh.GetNumberOfPoints() else np.empty((0, 3))
    return len(points), _probes(points)


def _probes(points: np.ndarray) -> np.ndarray:
    """The mean of each run of points, so that every point counts."""
    runs = np.array_split(points, PROBES)
    return np.reshape([run.mean(axis=0, dtype=float) for run in runs if len(run)], (-1, 3))
