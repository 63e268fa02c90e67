"""Landmark pairs by mouse: two clicks make one, and either point can be dragged later."""

from collections.abc import Callable

import qt
import slicer

from anatreg.scene.nodes import Node
from anatreg.scene.structures import world_points
from anatreg.scene.workspace import Workspace


class LandmarkTool:
    """Its callbacks come from the event loop, once Slicer has finished with the click that caused them."""

    def __init__(self, workspace: Workspace, on_step: Callable[[], None], on_pairs_changed: Callable[[], None]) -> None:
        self._workspace, self._on_step, self._on_pairs_changed = workspace, on_step, on_pairs_changed
        self.awaited = ""  # the side whose point the next click places: "moving", "fixed" or none
        self._tags: list[tuple[Node, int]] = []
        self._lists: list[Node] = []
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._mode_tag = self._interaction.AddObserver(
            self._interaction.InteractionModeChangedEvent, self._mode_changed
        )

    def follow_lists(self) -> None:
        """Call it whenever the scene may have new ones."""
        if (lists := self._workspace.marks.lists) != self._lists:
            self._ignore_lists()
            self._lists = lists
            self._tags = [(node, node.AddObserver(node.PointEndInteractionEvent, self._dragged)) for node in lists]

    def begin(self) -> None:
        """For the workspace's task: "placing" takes a click on each side, and "pinning" one on the result."""
        self._workspace.marks.make_lists()
        self._workspace.marks.drop_unpaired()
        self.follow_lists()
        self._await("moving" if self._workspace.task == "placing" else "fixed")

    def stop(self) -> None:
        if self.awaited:
            self.awaited = ""
            self._interaction.SwitchToViewTransformMode()
            self._workspace.marks.drop_unpaired()

    def close(self) -> None:
        self.stop()
        self._ignore_lists()
        self._interaction.RemoveObserver(self._mode_tag)

    def _ignore_lists(self) -> None:
        for node, tag in self._tags:
            node.RemoveObserver(tag)

    def _await(self, side: str) -> None:
        self.awaited, node = side, self._lists[side == "fixed"]
        selection = slicer.app.applicationLogic().GetSelectionNode()
        selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
        selection.SetActivePlaceNodeID(node.GetID())
        self._interaction.SwitchToSinglePlaceMode()

    def _mode_changed(self, *ignored: object) -> None:
        if self.awaited:
            qt.QTimer.singleShot(0, self._after_click)

    def _after_click(self) -> None:
        if not self.awaited or self._interaction.GetCurrentInteractionMode() == self._interaction.Place:
            return
        workspace, pairs = self._workspace, self._workspace.marks.pairs()
        moving, fixed = map(world_points, self._lists)
        if self.awaited == "moving" and len(moving) > len(fixed):
            self._await("fixed")
            self._on_step()
            return
        is_complete = workspace.task == "placing" and self.awaited == "fixed" and len(moving) == len(pairs)
        if workspace.task == "pinning" and len(fixed) > len(moving):
            workspace.marks.pin(workspace.current)
        self.stop()
        self._on_pairs_changed() if is_complete else self._on_step()

    def _dragged(self, *ignored: object) -> None:
        if not self.awaited:
            qt.QTimer.singleShot(0, self._on_pairs_changed)
