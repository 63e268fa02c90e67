"""The selector of one side: a node, and the ticked ones of its segments."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.files.segments import Segment
from anatreg.gui.tables import fill_ticks, ticked_rows
from anatreg.scene.further_pairs import structure_name
from anatreg.scene.nodes import Node
from anatreg.scene.selection import INPUT_CLASSES, Selection, segments_of
from anatreg.scene.sequences import Playback

MOST_ROWS = 4
MOST_TICKED_AT_FIRST = 5  # more are a whole-body segmentation, of which the user means one or two
CONTENT_EVENTS = {
    "vtkMRMLSegmentationNode": [
        slicer.vtkSegmentation.SegmentAdded,
        slicer.vtkSegmentation.SegmentRemoved,
        slicer.vtkSegmentation.SegmentModified,
    ],
    "vtkMRMLLabelMapVolumeNode": [slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent],
}


class SidePicker:
    def __init__(
        self, selector: Any, segment_list: Any, on_change: Callable[[], None], classes: Collection[str] = INPUT_CLASSES
    ) -> None:
        self._selector, self._list, self._on_change = selector, segment_list, on_change
        self._segments: list[Segment] = []
        self._ticked_names: set[str] = set()
        self._observed: list[tuple[Node, int]] = []
        selector.nodeTypes = classes
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self._node_changed)
        segment_list.itemChanged.connect(lambda _item: on_change())
        segment_list.contextMenuPolicy = qt.Qt.ActionsContextMenu
        for title, is_ticked in ((_("Tick all"), True), (_("Untick all"), False)):
            action = qt.QAction(title, segment_list)
            action.connect("triggered()", partial(self._tick_all, is_ticked))
            segment_list.addAction(action)
        segment_list.hide()

    @property
    def node(self) -> Node | None:
        return self._selector.currentNode()

    @property
    def has_segments(self) -> bool:
        return bool(self._segments)

    @property
    def ticked(self) -> list[Segment]:
        return [self._segments[row] for row in ticked_rows(self._list)]

    @property
    def identifiers(self) -> list[str]:
        return [segment.identifier for segment in self.ticked]

    @property
    def structure_name(self) -> str:
        """Of the ticked segments joined."""
        return structure_name(Selection(self.node, tuple(self.ticked)), len(self._segments))

    def select(self, node: Node | None, identifiers: Collection[str] | None = None) -> None:
        self._selector.setCurrentNode(node)
        if identifiers is not None:
            self._fill(self._segments, identifiers)
            self._on_change()

    def close(self) -> None:
        for node, tag in self._observed:
            node.RemoveObserver(tag)
        self._observed = []

    def _tick_all(self, is_ticked: bool) -> None:
        self.select(self.node, [one.identifier for one in self._segments if is_ticked])

    def _node_changed(self, node: Node | None) -> None:
        self.close()
        self._ticked_names = set()
        if node:
            events = CONTENT_EVENTS.get(node.GetClassName(), [])
            self._observed = [(node, node.AddObserver(event, self._content_changed)) for event in events]
        segments = segments_of(node) if node else []
        self._fill(segments, [one.identifier for one in segments] if len(segments) <= MOST_TICKED_AT_FIRST else [])
        self._on_change()

    def _content_changed(self, node: Node, event: str) -> None:
        if (segments := segments_of(node)) != self._segments:
            # A sequence's next frame comes a segment at a time, and may give the same segments other IDs.
            self._ticked_names -= {one.name for one in self._segments}
            self._ticked_names |= {one.name for one in self.ticked}
            returning = [one.identifier for one in segments if one.name in self._ticked_names and Playback.of(node)]
            self._fill(segments, [*self.identifiers, *returning])
            self._on_change()

    def _fill(self, segments: list[Segment], ticked: Collection[str]) -> None:
        fill_ticks(
            self._list, ((one.name, one.identifier in ticked or len(segments) == 1) for one in segments), MOST_ROWS
        )
        self._segments = segments
        self._list.visible = len(segments) > 1
