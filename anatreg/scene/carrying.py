"""Copies of the user's data on the other side of a registration."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from anatreg.errors import InputError
from anatreg.scene.hardening import harden, wind_for_parent
from anatreg.scene.nodes import HELPER, Node, Scene, ancestors_of, displays_of, nodes_of, remove, savable
from anatreg.scene.structures import placed_points, world_points
from anatreg.scene.views import release

CARRIED_CLASSES = ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode", "vtkMRMLModelNode", "vtkMRMLMarkupsNode")
ORIGINAL, CARRIED_BY = "AnatomyRegistration.Original", "AnatomyRegistration.CarriedBy"  # a copy's references


class ErrorModel(Protocol):
    def expected_error(self, points: np.ndarray) -> np.ndarray: ...
    def error_bound(self, points: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class PointError:
    """How far off a carried point may be, in mm. NaN where that is not known."""

    name: str
    position: tuple[float, ...]  # world RAS, on the fixed side
    expected: float
    bound: float  # holds 9 times out of 10


def users_data(scene: Scene) -> list[Node]:
    """Every node that could be carried."""
    nodes = [node for node in nodes_of(scene, "vtkMRMLDisplayableNode") if any(map(node.IsA, CARRIED_CLASSES))]
    return [node for node in nodes if not (node.GetHideFromEditors() or node.GetAttribute(HELPER))]


def check_carriable(node: Node, transform: Node) -> None:
    if not (hasattr(node, "IsA") and any(map(node.IsA, CARRIED_CLASSES)) and node.GetScene()):
        raise InputError("Only volumes, segmentations, models and markups in the scene can be carried across.")
    if transform in ancestors_of(node) or node.GetNodeReference(CARRIED_BY) is transform:
        raise InputError(f"{node.GetName()} has already been moved by this registration.")


def carried_copy(node: Node, transform: Node, suffix: str, *, live: bool) -> Node:
    """A live copy stays under the transform, and so follows later runs. It replaces an earlier live copy."""
    scene = node.GetScene()
    for earlier in copies_by(transform) if live else ():
        if earlier.GetNodeReference(ORIGINAL) is node and earlier.GetParentTransformNode() is transform:
            remove(earlier)
    copy = scene.AddNewNodeByClass(node.GetClassName())
    copy.CopyContent(node)
    copy.SetName(scene.GenerateUniqueName(savable(f"{node.GetName()} {suffix}")))
    copy.CreateDefaultDisplayNodes()
    for display, original in zip(displays_of(copy)[:1], displays_of(node), strict=False):
        display.CopyContent(original)
        release(display)
        display.SetVisibility(True)
        display.SetVisibility2D(True)
    copy.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    harden(copy)  # the result maps world to world
    copy.SetAndObserveTransformNodeID(transform.GetID())
    if live:
        wind_for_parent(copy)
    else:
        harden(copy)
    copy.SetNodeReferenceID(ORIGINAL, node.GetID())
    copy.SetNodeReferenceID(CARRIED_BY, transform.GetID())
    return copy


def copies_by(transform: Node | None) -> list[Node]:
    candidates = nodes_of(transform.GetScene(), "vtkMRMLDisplayableNode") if transform else []
    return [node for node in candidates if node.GetNodeReference(CARRIED_BY) is transform]


def update_copies(transform: Node | None) -> None:
    """For when the transform changes. Its new error estimates say nothing about where the old one put hardened ones."""
    for copy in copies_by(transform):
        if copy.GetParentTransformNode() is transform:
            wind_for_parent(copy)
        else:
            copy.RemoveNodeReferenceIDs(CARRIED_BY)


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
