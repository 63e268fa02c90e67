"""What the user picked for one side, and the parts that a node offers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy

from anatreg.errors import InputError
from anatreg.files.names import loose_name
from anatreg.files.segments import Segment, SegmentChoice, choose_segments
from anatreg.scene.nodes import Node

INPUT_CLASSES = (
    "vtkMRMLSegmentationNode",
    "vtkMRMLModelNode",
    "vtkMRMLLabelMapVolumeNode",
    "vtkMRMLMarkupsCurveNode",
    "vtkMRMLMarkupsFiducialNode",
)
VOXELS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Selection:
    node: Node
    segments: tuple[Segment, ...] = ()  # empty for a node that has none

    @classmethod
    def of(cls, node: Node, role: str, choice: SegmentChoice = None, *, all_by_default: bool = False) -> "Selection":
        """`choice` is a segment's name, ID or label, or several of those."""
        if not hasattr(node, "IsA") or not any(map(node.IsA, INPUT_CLASSES)):
            given = node.GetName() if hasattr(node, "GetName") else repr(node)
            raise InputError(
                f"The {role} input, {given}, is not a segmentation, model, label map, curve or point list."
            )
        if node.GetScene() is None:
            raise InputError(f"{node.GetName()} is not in the scene.")
        segments = segments_of(node)
        if isinstance(choice, list) and (ticked := {one.identifier for one in choice if isinstance(one, Segment)}):
            return cls(node, tuple(one for one in segments if one.identifier in ticked))  # even where names repeat
        if segments and not (all_by_default and choice is None):
            segments = list(dict.fromkeys(choose_segments(node.GetName(), segments, choice)))
        return cls(node, tuple(segments))

    @classmethod
    def by_identifiers(cls, node: Node, identifiers: Collection[str]) -> "Selection":
        return cls(node, tuple(one for one in segments_of(node) if one.identifier in identifiers))

    @classmethod
    def by_names(cls, node: Node, names: Collection[str]) -> "Selection":
        """For the frames of a sequence, whose segments may have other IDs in each."""
        wanted = set(map(loose_name, names))
        return cls(node, tuple(one for one in segments_of(node) if loose_name(one.name) in wanted))

    @property
    def identifiers(self) -> list[str]:
        return [one.identifier for one in self.segments]

    @property
    def name(self) -> str:
        """With the segments, where the node has others too."""
        has_others = self.node.IsA("vtkMRMLSegmentationNode") and len(self.segments) < len(segments_of(self.node))
        chosen = ", ".join(segment.name for segment in self.segments)
        return f"{self.node.GetName()} ({chosen})" if has_others else self.node.GetName()


def segments_of(node: Node) -> list[Segment]:
    """A segmentation's segments, or a label map's labels, which are named by their number as in files."""
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        segments = {identifier: segmentation.GetSegment(identifier) for identifier in segmentation.GetSegmentIDs()}
        return [Segment(one.GetLabelValue(), name=one.GetName() or "", identifier=key) for key, one in segments.items()]
    image = node.GetImageData() if node.IsA("vtkMRMLLabelMapVolumeNode") else None
    if not (image and image.GetNumberOfPoints()):
        return []
    voxels, labels = vtk_to_numpy(image.GetPointData().GetScalars()).ravel(), {0}
    for start in range(0, len(voxels), VOXELS_AT_ONCE):
        block = voxels[start : start + VOXELS_AT_ONCE]
        labels.update(np.unique(block[1:][block[1:] != block[:-1]]).tolist(), block[:1].tolist())
    return [Segment(label, name=f"{label:.10g}", identifier=f"{label:.10g}") for label in sorted(labels - {0})]
