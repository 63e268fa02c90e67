"""Landmark pairs by mouse: two clicks make one, and either point can be dragged later."""

from collections.abc import Callable

import numpy as np
import qt
import slicer

from anatreg.scene.arrays import distance_to, size_of
from anatreg.scene.nodes import Node
from anatreg.scene.structures import world_points
from anatreg.scene.workspace import Workspace

NEAR_ENOUGH = 0.01  # of the structure's size


class LandmarkTool:
    """Its callbacks come from the event loop, once Slicer has finished with the click that caused them."""

    def __init__(self, workspace: Workspace, on_step: Callable[[], None], on_pairs_changed: Callable[[], None]) -> None:
        self._workspace, self._on_step, self._on_pairs_changed = workspace, on_step, on_pairs_changed
        self.awaited = ""  # the side whose point the next click places: "moving", "fixed" or none
        self.has_missed = False  # whether the last click went past the structure
        self._complete = 0  # how many pairs there were before this one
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
        self._complete, self.has_missed = len(self._workspace.marks.pairs()), False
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
        workspace = self._workspace
        moving, fixed = map(world_points, self._lists)
        placed = fixed if self.awaited == "fixed" else moving
        self.has_missed = len(placed) > self._complete and self._is_in_thin_air(placed[-1])
        if self.has_missed:
            self._lists[self.awaited == "fixed"].RemoveNthControlPoint(len(placed) - 1)
            self._await(self.awaited)
            self._on_step()
            return
        if self.awaited == "moving" and len(moving) > len(fixed):
            self._await("fixed")
            self._on_step()
            return
        is_complete = workspace.task == "placing" and self.awaited == "fixed" and len(fixed) > self._complete
        if workspace.task == "pinning" and len(fixed) > len(moving):
            workspace.marks.pin(workspace.current)
        self.stop()
        self._on_pairs_changed() if is_complete else self._on_step()

    def _is_in_thin_air(self, point: np.ndarray) -> bool:
        """Slicer gives a click in 3D that hits nothing the depth of the view's middle. On a slice any place will do."""
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        if crosshair.GetCursorPositionXYZ([0.0] * 3):
            return False
        role = "After" if self._workspace.task == "pinning" else {"moving": "Before", "fixed": "Fixed"}[self.awaited]
        mesh = self._workspace.overlay.models[role].GetPolyData()
        return distance_to(mesh, point) > NEAR_ENOUGH * size_of(mesh)

    def _dragged(self, *ignored: object) -> None:
        if not self.awaited:
            qt.QTimer.singleShot(0, self._on_pairs_changed)
