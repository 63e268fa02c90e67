"""How far off carried points and segments may be."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import slicer
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform

from anatreg.scene.label_images import LABELMAP, placement_of
from anatreg.scene.label_summary import summarise
from anatreg.scene.nodes import Node
from anatreg.scene.structures import placed_points, world_points
from anatreg.scene.transforms import through, to_world


class ErrorModel(Protocol):
    def expected_error(self, points: np.ndarray) -> np.ndarray: ...
    def error_bound(self, points: np.ndarray) -> np.ndarray: ...


class UnknownErrors:
    def expected_error(self, points: np.ndarray) -> np.ndarray:
        return np.full(len(points), np.nan)

    error_bound = expected_error


@dataclass(frozen=True)
class PointError:
    """How far off a carried point may be, in mm. NaN where that is not known."""

    name: str
    position: tuple[float, ...]  # world RAS, on the fixed side
    expected: float
    bound: float  # holds 9 times out of 10


@dataclass(frozen=True)
class SegmentError(PointError):
    """`expected` is the mean over the segment, and `bound` the largest in it: the margin to add."""

    moving_volume: float  # mL
    fixed_volume: float


def point_errors(node: Node, model: ErrorModel) -> list[PointError]:
    """At the control points of markups, or the middle of a model, that lie on the fixed side."""
    if node.IsA("vtkMRMLMarkupsNode"):
        names, points = [node.GetNthControlPointLabel(index) for index in placed_points(node)], world_points(node)
    elif node.IsA("vtkMRMLModelNode") and node.GetMesh():
        names, points = [node.GetName()], np.zeros((1, 3))
        node.TransformPointToWorld(node.GetMesh().GetCenter(), points[0])
    else:
        return []
    if not names:
        return []
    columns = points.tolist(), model.expected_error(points).tolist(), model.error_bound(points).tolist()
    return [PointError(name, tuple(point), *errors) for name, point, *errors in zip(names, *columns, strict=True)]


def segment_errors(node: Node, model: ErrorModel, to_moving: vtkAbstractTransform) -> list[SegmentError]:
    """For each segment, other than empty ones, of a segmentation that lies on the fixed side."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return []
    segmentation, errors = node.GetSegmentation(), []
    if not segmentation.ContainsRepresentation(LABELMAP):  # converting the original would change it
        (segmentation := slicer.vtkSegmentation()).DeepCopy(node.GetSegmentation())
        segmentation.CreateRepresentation(LABELMAP)
    for segment in map(segmentation.GetSegment, segmentation.GetSegmentIDs()):
        layer = segment.GetRepresentation(LABELMAP)
        if not (layer and (summary := summarise(layer, segment.GetLabelValue())).count):
            continue
        placement = placement_of(layer)
        corners = (summary.samples[:, None] + np.eye(4, 3, -1)) @ placement[:3, :3].T + placement[:3, 3]
        fixed = through(to_world(node), corners)
        voxel_sizes = (
            np.abs(np.linalg.det(side[:, 1:] - side[:, :1])).mean() for side in (through(to_moving, fixed), fixed)
        )
        middle = through(to_world(node), placement[:3] @ [*summary.middle, 1])
        errors.append(
            SegmentError(
                segment.GetName(),
                tuple(middle.tolist()),
                float(model.expected_error(fixed[:, 0]).mean()),
                float(model.error_bound(fixed[:, 0]).max()),
                *(float(summary.count * size / 1000) for size in voxel_sizes),
            )
        )
    return errors
