"""How far off carried points, models and segments may be."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np
import slicer
from vtkmodules.vtkCommonTransforms import vtkAbstractTransform

from anatreg.scene.arrays import points_of
from anatreg.scene.label_images import LABELMAP, placement_of
from anatreg.scene.label_summary import summarise
from anatreg.scene.nodes import Node
from anatreg.scene.structures import placed_points, world_points
from anatreg.scene.transforms import through, to_world

MOST_VERTICES = 400
SAME_PLACE = 0.01  # mm; files round less than this


class ErrorModel(Protocol):
    def expected_error(self, points: np.ndarray) -> np.ndarray: ...
    def error_bound(self, points: np.ndarray) -> np.ndarray: ...


class UnknownErrors:
    def expected_error(self, points: np.ndarray) -> np.ndarray:
        return np.full(len(points), np.nan)

    error_bound = expected_error


@dataclass(frozen=True)
class PointError:
    """In mm, and NaN where not known. For a model they are the mean and the largest over its surface."""

    name: str
    position: tuple[float, ...]  # world RAS, on the fixed side
    expected: float
    bound: float  # holds 9 times out of 10: the margin to add
    size: int = field(default=1, kw_only=True, repr=False)  # in vertices or voxels


@dataclass(frozen=True)
class SegmentError(PointError):
    """`expected` is the mean over the segment's surface, and `bound` the largest there."""

    moving_volume: float  # mL
    fixed_volume: float


class Estimator:
    """A target that is among the `known` ones and has not changed keeps its figures, which a saved map only nears."""

    def __init__(self, model: ErrorModel, to_moving: vtkAbstractTransform, known: Sequence[dict[str, Any]]) -> None:
        self._model, self._to_moving = model, to_moving
        self._known = {(one["name"], one["size"], *np.round(one["position"])): one for one in known}

    def errors_of(self, node: Node) -> Iterator[PointError]:
        """For markups, a model or a segmentation that lies on the fixed side."""
        if node.IsA("vtkMRMLMarkupsNode"):
            yield from self._of_markups(node)
        elif node.IsA("vtkMRMLModelNode") and node.GetMesh() and node.GetMesh().GetNumberOfPoints():
            yield self._of_model(node)
        elif node.IsA("vtkMRMLSegmentationNode"):
            yield from self._of_segments(node)

    def _of_markups(self, node: Node) -> list[PointError]:
        names, points = [node.GetNthControlPointLabel(index) for index in placed_points(node)], world_points(node)
        recalled = [one for name, point in zip(names, points, strict=True) if (one := self._recalled(name, point, 1))]
        if len(recalled) == len(names):
            return recalled
        columns = points.tolist(), self._model.expected_error(points).tolist(), self._model.error_bound(points).tolist()
        return [PointError(name, tuple(point), *errors) for name, point, *errors in zip(names, *columns, strict=True)]

    def _of_model(self, node: Node) -> PointError:
        name, vertices, way = node.GetName(), points_of(node.GetMesh()), to_world(node)
        middle, size = through(way, np.array(node.GetMesh().GetCenter())), len(vertices)
        if recalled := self._recalled(name, middle, size):
            return recalled
        surface = through(way, vertices[:: 1 + size // MOST_VERTICES])
        return PointError(name, tuple(middle.tolist()), *self._over(surface), size=size)

    def _of_segments(self, node: Node) -> Iterator[PointError]:
        segmentation, way = node.GetSegmentation(), to_world(node)
        if not segmentation.ContainsRepresentation(LABELMAP):  # converting the original would change it
            (segmentation := slicer.vtkSegmentation()).DeepCopy(node.GetSegmentation())
            segmentation.CreateRepresentation(LABELMAP)
        for segment in map(segmentation.GetSegment, segmentation.GetSegmentIDs()):
            layer = segment.GetRepresentation(LABELMAP)
            if not (layer and (summary := summarise(layer, segment.GetLabelValue())).count):
                continue
            steps, origin = placement_of(layer)[:3, :3].T, placement_of(layer)[:3, 3]
            name, middle = segment.GetName(), through(way, summary.middle @ steps + origin)
            if recalled := self._recalled(name, middle, summary.count):
                yield recalled
                continue
            corners = through(way, (summary.samples[:, None] + np.eye(4, 3, -1)) @ steps + origin)
            moving, fixed = (
                float(summary.count * np.abs(np.linalg.det(side[:, 1:] - side[:, :1])).mean() / 1000)
                for side in (through(self._to_moving, corners), corners)
            )
            errors = self._over(through(way, summary.surface @ steps + origin))
            yield SegmentError(name, tuple(middle.tolist()), *errors, moving, fixed, size=summary.count)

    def _over(self, surface: np.ndarray) -> tuple[float, float]:
        return float(self._model.expected_error(surface).mean()), float(self._model.error_bound(surface).max())

    def _recalled(self, name: str, position: np.ndarray, size: int) -> PointError | None:
        one = self._known.get((name, size, *np.round(position)))
        if not (one and np.allclose(one["position"], position, rtol=0, atol=SAME_PLACE)):
            return None
        fields: dict[str, Any] = one | {"position": tuple(one["position"])}
        return (SegmentError if "fixed_volume" in one else PointError)(**fields)


def records_of(errors: Sequence[PointError]) -> list[dict[str, Any]]:
    """Ready for JSON, and for an `Estimator` to know."""
    return [asdict(one) | {"position": list(one.position)} for one in errors if np.isfinite(one.bound)]
