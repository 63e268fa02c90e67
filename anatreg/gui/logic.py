"""The modules' logic, for the Python console and for the panel alike."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from anatreg.progress import Progress, silent

if TYPE_CHECKING:
    from anatreg.scene.carrying import PointError
    from anatreg.scene.examples import Example
    from anatreg.scene.job import Job, Outcome
    from anatreg.scene.nodes import Node
    from anatreg.scene.results import SceneResult
    from anatreg.scene.workspace import Workspace


class RegistrationLogic(ScriptedLoadableModuleLogic):
    """Needs no widget. Points are in world RAS, and bad input raises `anatreg.InputError`.

    logic = slicer.util.getModuleLogic("ShapeRegistration")
    result = logic.register(getNode("Liver at planning"), getNode("Liver today"))
    print(result.quality.verdict, result.transformNode.GetName())
    logic.carry([getNode("Tumour")])
    """

    kind: str  # "vessels" or "shape"

    def __init__(self) -> None:
        super().__init__()
        self.onChange: Callable[[], None] = lambda: None  # lets a panel follow what the console does

    @cached_property
    def workspace(self) -> "Workspace":
        from anatreg.scene.workspace import Workspace

        return Workspace(slicer.mrmlScene, self.kind)

    def register(
        self, movingNode: "Node", fixedNode: "Node", *, show: bool = True, progress: Progress = silent, **options: Any
    ) -> "SceneResult":
        """Takes the options of `anatreg.register_vessels`, as `pairByName` or `pair_by_name`, and blocks until done.

        Landmarks are point lists or (N, 3) arrays. `initialTransform` may be a linear transform node that moves the
        moving side onto the fixed one. With `show=False` the views stay as they are.
        """
        job = self.prepare(movingNode, fixedNode, **options)
        return self.publish(job, job.run(progress), show=show)

    def prepare(self, movingNode: "Node", fixedNode: "Node", **options: Any) -> "Job":
        """The first step of `register`. The job's `run` may then go to a thread, and its outcome to `publish`."""
        from anatreg.gui.installation import require_torch

        job = self.workspace.prepare(movingNode, fixedNode, **_snake_case(options))
        require_torch()
        return job

    def publish(self, job: "Job", outcome: "Outcome", *, show: bool = True) -> "SceneResult":
        with slicer.util.RenderBlocker():
            was_on_show, previous = self.workspace.views.owner == self.kind, self.workspace.transform
            result = self.workspace.publish(job, outcome)
            if show or was_on_show:
                self.workspace.show()
                if not was_on_show or result.transformNode is not previous:  # a second try keeps the user's camera
                    self._frame(self.workspace.overlay.frame)
        self._changed()
        return result

    def showResult(self, **look: Any) -> None:
        """Shows the overlay, changing any of sideBySide, morph, colouring, deformation and opacity."""
        with slicer.util.RenderBlocker():
            needs_framing = self.workspace.views.owner != self.kind or "side_by_side" in _snake_case(look)
            self.workspace.change_look(**_snake_case(look))
            if needs_framing:
                self._frame(self.workspace.overlay.frame)
        self._changed()

    def restoreViews(self) -> None:
        """Brings back the user's own layout and display settings."""
        self.workspace.restore_views()
        self._changed()

    def carry(self, nodes: "Sequence[Node] | Node", *, to: str = "fixed", live: bool = False) -> "list[Node]":
        """Copies on the "fixed" or the "moving" side: hardened, or with `live` under the transform."""
        copies = self.workspace.carry(nodes if isinstance(nodes, Sequence) else [nodes], to=to, live=live)
        self._changed()
        return copies

    def pointErrors(self, node: "Node") -> "list[PointError]":
        """The expected error and its 90% bound at markups, or the middle of a model, on the fixed side."""
        return self.workspace.point_errors(node)

    def extractCenterlines(self, node: "Node", segment: Any = None) -> "Node":
        """A model of a vessel tree's centerlines, with the point array "Radius"."""
        from anatreg.scene.centerlines import centerline_mesh, keep_centerlines
        from anatreg.scene.selection import Selection
        from anatreg.scene.structures import structure_of

        return keep_centerlines(node, centerline_mesh(structure_of(Selection.of(node, "vessel", segment))))

    def previewCenterlines(self, nodes: "list[Node]", meshes: list[Any]) -> None:
        from anatreg.scene.centerlines import CenterlinePreview

        preview = CenterlinePreview(slicer.mrmlScene)
        self.workspace.clear_views()
        preview.show(nodes, meshes)
        self._frame(preview.frame)
        self._changed()

    def export(self, path: str | PathLike[str]) -> None:
        """By the file's ending: the transform for ITK tools (.h5), the table (.csv) or the report (.html)."""
        from anatreg.gui.exporting import export

        export(self, path)

    def loadExample(self) -> "Example":
        from anatreg.scene.examples import add_example

        return add_example(slicer.mrmlScene, self.kind)

    def _frame(self, frame: Callable[[], None]) -> None:
        from anatreg.gui.view_widgets import settle_layout

        settle_layout()
        frame()

    def _changed(self) -> None:
        from anatreg.gui.view_widgets import write_titles

        write_titles(self.workspace)
        self.onChange()


def _snake_case(options: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("[A-Z]", r"_\g<0>", name).lower(): value for name, value in options.items()}
