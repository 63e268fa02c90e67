"""Every structure in the scene that can be one side of a further pair."""

from dataclasses import dataclass

import slicer

from anatreg.files.segments import Segment
from anatreg.scene.carrying import users_data
from anatreg.scene.nodes import Node
from anatreg.scene.selection import INPUT_CLASSES, segments_of


@dataclass(frozen=True)
class Choice:
    node: Node
    identifiers: tuple[str, ...] = ()  # of its segments, if it has any


class StructureChoices:
    def __init__(self) -> None:
        self._labels: dict[str, tuple[int, list[Segment]]] = {}  # by node ID, with the time of its voxels

    def all(self) -> dict[Choice, str]:
        """Each with its title."""
        choices: dict[Choice, str] = {}
        for node in users_data(slicer.mrmlScene):
            if node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLLabelMapVolumeNode"):
                segments = self._segments_of(node)
                choices |= {Choice(node, (one.identifier,)): _title(node, [one], len(segments)) for one in segments}
            elif any(map(node.IsA, INPUT_CLASSES)):
                choices[Choice(node)] = node.GetName()
        return choices

    def segments(self, choice: Choice) -> list[Segment]:
        return [one for one in self._segments_of(choice.node) if one.identifier in choice.identifiers]

    def exists(self, choice: Choice) -> bool:
        return bool(choice.node.GetScene()) and len(self.segments(choice)) == len(choice.identifiers)

    def title(self, choice: Choice) -> str:
        return _title(choice.node, self.segments(choice), len(self._segments_of(choice.node)))

    def _segments_of(self, node: Node) -> list[Segment]:
        """Finding a label map's labels reads all of its voxels, so they are remembered."""
        if not (node.IsA("vtkMRMLLabelMapVolumeNode") and (image := node.GetImageData())):
            return segments_of(node)
        if self._labels.get(node.GetID(), (None,))[0] != image.GetMTime():
            self._labels[node.GetID()] = image.GetMTime(), segments_of(node)
        return self._labels[node.GetID()][1]


def _title(node: Node, chosen: list[Segment], offered: int) -> str:
    """The segment comes first, as a narrow cell cuts off the end."""
    return node.GetName() if offered < 2 else f"{', '.join(one.name for one in chosen)} ({node.GetName()})"
