"""Tells the panel when the inputs of its result may have changed."""

from collections.abc import Callable, Sequence

import qt
import slicer
import vtk

from anatreg.scene.nodes import Node

SETTLING = 150  # ms; a drag or a brush stroke sends many events
EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLModelNode.MeshModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
)


class InputWatcher:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._nodes: list[Node] = []
        self._tags: list[tuple[Node, int]] = []
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(on_change)

    def watch(self, nodes: Sequence[Node]) -> None:
        """In place of those before."""
        if list(nodes) == self._nodes:
            return
        for node, tag in self._tags:
            node.RemoveObserver(tag)
        self._timer.stop()
        self._nodes = list(nodes)
        self._tags = [(node, node.AddObserver(event, self._heard)) for node in nodes for event in EVENTS]

    def _heard(self, *ignored: object) -> None:
        self._timer.start(SETTLING)
