"""The modules' logic, for the Python console and for the panel alike."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from anatreg.progress import Progress, silent
from anatreg.scene.steps import Steps, Value, finished

if TYPE_CHECKING:
    import numpy as np

    from anatreg.motion.series import Series
    from anatreg.scene.carrying import CarryJob
    from anatreg.scene.examples import Example
    from anatreg.scene.job import Job, Outcome
    from anatreg.scene.maps import MapJob
    from anatreg.scene.nodes import Node
    from anatreg.scene.results import SceneResult, SceneSeries
    from anatreg.scene.saved_result import SavedResult
    from anatreg.scene.sequences import SequenceJob
    from anatreg.scene.target_errors import PointError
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
        """Takes the options of `anatreg.register`, as `pairByName` or `pair_by_name`, and blocks until done.

        Landmarks are point lists or (N, 3) arrays. `initialTransform` may be a linear transform node that moves the
        moving side onto the fixed one. With `show=False` the views stay as they are.

        `furtherPairs` lists (moving, fixed) or (moving, fixed, treatment), where a side is a node or (node, segment).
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
        return finished(self.publishing(job, outcome, show=show))

    def publishing(self, job: "Job", outcome: "Outcome", *, show: bool = True) -> "Steps[SceneResult]":
        return self._presenting(partial(self.workspace.publish, job, outcome), show)

    def registerSequence(
        self, node: "Node", *, show: bool = True, progress: Progress = silent, **options: Any
    ) -> "SceneSeries":
        """Follows a sequence, given as itself or its proxy node, from frame 0 through all frames.

        Takes the options of `anatreg.register_sequence`, such as `cyclic` and `segment`, and the `scan` to show.
        """
        job = finished(self.readingFrames(node, **options))
        return finished(self.publishingFrames(job, job.run(progress), show=show))

    def readingFrames(self, node: "Node", **options: Any) -> "Steps[SequenceJob]":
        from anatreg.gui.installation import require_torch
        from anatreg.scene.sequences import reading_frames

        require_torch()
        with slicer.util.RenderBlocker():
            return (yield from reading_frames(node, **_snake_case(options)))

    def publishingFrames(
        self, job: "SequenceJob", found: "tuple[Series, list[Outcome]]", *, show: bool = True
    ) -> "Steps[SceneSeries]":
        from anatreg.scene.frames import making_frames
        from anatreg.scene.results import SceneSeries

        series, outcomes = found
        frames = yield from making_frames(job, outcomes)
        saved = yield from self._presenting(partial(self.workspace.publish_frames, job.job, outcomes, frames), show)
        if show and slicer.util.mainWindow():
            slicer.modules.sequences.showSequenceBrowser(job.playback.browser)
        return SceneSeries(series, saved.transformNode, saved.sequenceNode)

    def correct(self, *, show: bool = True, progress: Progress = silent, **corrections: Any) -> "SceneResult":
        """Fits the current result's inputs again, with these corrections in place of any earlier ones.

        They are `movingLandmarks` and `fixedLandmarks`; `leaveOut` (a box, segmentation or label map) with
        `leaveOutSegment` and `leaveOutOf` ("fixed" or "moving"); and `initialTransform`.
        """
        job = self.prepareCorrection(**corrections)
        return self.publish(job, job.run(progress), show=show)

    def prepareCorrection(self, **corrections: Any) -> "Job":
        from anatreg.gui.installation import require_torch

        job = self.workspace.prepare_correction(**_snake_case(corrections))
        require_torch()
        return job

    def results(self) -> "list[SavedResult]":
        """Oldest first. Each has `name`, `verdict`, `report`, `transformNode`, `landmarks` and `changedInputs`."""
        return self.workspace.results.all

    def currentResult(self) -> "SavedResult":
        return self.workspace.current

    def selectResult(self, result: object) -> None:
        """Here and below, a result is given as itself, by its name, or by its transform node."""
        with self._changing_views():
            self.workspace.select(result)

    def renameResult(self, result: object, name: str) -> None:
        self.workspace.results.find(result).node.SetName(name)
        self._changed()

    def compareWith(self, result: object) -> None:
        """Shows another result of the same pair in the left views. None brings back Before."""
        with self._changing_views():
            self.workspace.compare_with(result)

    def removeResult(self, result: object) -> None:
        """With its transform, its overlay and the copies that it carried."""
        with self._changing_views():
            self.workspace.remove(result)

    def setScans(self, movingScan: "Node | None", fixedScan: "Node | None") -> None:
        """The scans that the current result is shown over."""
        with self._changing_views():
            self.workspace.set_scans(movingScan, fixedScan)

    def beginTask(self, task: str) -> None:
        with self._changing_views():
            self.workspace.begin_task(task)

    def showWorstFit(self) -> "np.ndarray":
        """Takes the views to where the two sides still lie farthest apart, and returns that place."""
        return self._point_out(self.workspace.worst_fit())

    def showMe(self) -> "np.ndarray":
        """Takes the views to what the verdict doubts, or else to the highest error, and returns that place."""
        return self._point_out(self.workspace.place_to_look_at())

    def showAdvice(self, place: "np.ndarray | None" = None) -> "np.ndarray":
        """Marks the place where one more pair would cut the error at the carried targets most, and returns it."""
        return self._point_out(self.workspace.prepare_advice().run() if place is None else place, _("Next pair"))

    def showRival(self, number: int = 0) -> "np.ndarray":
        """Shows another pose that fits, beside the result, and returns it for `correct(initialTransform=...)`."""
        with self._changing_views():
            self.workspace.weigh_rival(number)
        return slicer.util.arrayFromTransformMatrix(self.workspace.marks.handle)

    def makeMap(self, name: str, *, show: bool = True, progress: Progress = silent, **options: Any) -> "Node":
        """A volume of "jacobian", "strain_max", "strain_mid", "strain_min", "displacement" or "expected_error", or a
        model with its "signed_change". It lies on the `side` "fixed" or "moving".

        `on` is the volume whose grid to take, which `spacing` refills, or the surface's node, with its `segment`.
        """
        job = self.prepareMap(name, **options)
        return self.publishMap(job, job.run(progress), show=show)

    def prepareMap(
        self,
        name: str,
        *,
        side: str = "fixed",
        on: "Node | None" = None,
        segment: Any = None,
        spacing: float | None = None,
    ) -> "MapJob":
        from anatreg.gui.installation import require_torch
        from anatreg.scene.maps import MapJob

        require_torch()
        return MapJob.of(self.workspace.up_to_date(), name, side, on, segment, spacing)

    def publishMap(self, job: "MapJob", values: Any, *, show: bool = True) -> "Node":
        with slicer.util.RenderBlocker():
            node = job.add_to_scene(values)
            if show:
                look: dict[str, Any] = {"morph": 1.0, "colouring": "sides"}  # another scale would pass for the map's
                if job.side == "moving" and not self.workspace.overlay.look.side_by_side:
                    look["side_by_side"] = True
                self.beginTask("")
                self.showResult(**look)
                self.workspace.presentation.show_map(node)
            job.add_legend(node)
            if self.workspace.is_drawn:
                self.workspace.presentation.show_map(node) if show else self.workspace.presentation.sort_users_data()
        return node

    def showResult(self, **look: Any) -> None:
        """Shows the overlay, changing any of sideBySide, morph, colouring, deformation, opacity and scans."""
        with slicer.util.RenderBlocker():
            needs_framing = self.workspace.views.owner != self.kind or "side_by_side" in _snake_case(look)
            self.workspace.change_look(**_snake_case(look))
            if needs_framing:
                self._frame(self.workspace.presentation.frame)
        self._changed()

    def restoreViews(self) -> None:
        """Brings back the user's own layout and display settings."""
        self.workspace.restore_views()
        self._changed()

    def carry(
        self,
        nodes: "Sequence[Node] | Node",
        *,
        to: str = "fixed",
        live: bool = False,
        grid: str = "scan",
        progress: Progress = silent,
    ) -> "list[Node]":
        """Copies on the "fixed" or the "moving" side: hardened, or with `live` under the transform.

        A hardened volume lands on the grid of that side's "scan" if there is one, or else keeps its "own" voxels.
        """
        job = self.workspace.prepare_carry(
            nodes if isinstance(nodes, Sequence) else [nodes], to=to, live=live, grid=grid
        )
        return finished(self.publishingCarry(job, job.run(progress)))

    def publishingCarry(self, job: "CarryJob", images: list[Any]) -> "Steps[list[Node]]":
        copies = self.workspace.publish_carry(job, images)
        yield "Carrying", 1.0
        yield from self.workspace.measuring_targets()
        self._changed()
        return copies

    def pointErrors(self, node: "Node") -> "list[PointError]":
        """The expected error and its 90% bound at markups, or over a model or each segment, on the fixed side."""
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
        from anatreg.gui.exporting import exporting

        finished(exporting(self, path))

    def loadExample(self, name: str | None = None) -> "Example":
        """The module's own, or "liver with veins"."""
        from anatreg.scene.examples import add_example

        return add_example(slicer.mrmlScene, name or self.kind)

    def _presenting(self, publish: Callable[[], Value], show: bool) -> Steps[Value]:
        with slicer.util.RenderBlocker():
            subject, value = self._subject(), publish()
            yield "Drawing", 1.0
            if show or subject:
                yield from self.workspace.showing()
                yield "Drawing", 1.0
                self._frame_unless(subject)
            yield from self.workspace.measuring_targets()
            yield "Drawing", 1.0
            self._changed()
            yield "Drawing", 1.0
        return value

    def _point_out(self, place: "np.ndarray", label: str = "") -> "np.ndarray":
        with slicer.util.RenderBlocker():
            if self.workspace.task:
                self.beginTask("")
            self.showResult(morph=1.0)
            self.workspace.point_out(place, label)
        return place

    @contextmanager
    def _changing_views(self) -> Iterator[None]:
        with slicer.util.RenderBlocker():
            subject = self._subject()
            yield
            self._frame_unless(subject)
        self._changed()

    def _subject(self) -> object:
        """What the cameras are set for. While it stays the same, as on a second try, the user's own angle is kept."""
        workspace = self.workspace
        if not workspace.is_drawn:
            return None
        shown = workspace.presentation
        return workspace.current.inputs, shown.is_far_apart() and (shown.task,), workspace.views.arrangement

    def _frame_unless(self, old_subject: object) -> None:
        if self._subject() not in (None, old_subject):
            self._frame(self.workspace.presentation.frame)

    def _frame(self, frame: Callable[[], None]) -> None:
        from anatreg.gui.view_widgets import aspect_of_3d_view, settle_layout

        settle_layout()
        self.workspace.views.aspect = aspect_of_3d_view()
        frame()

    def _changed(self) -> None:
        from anatreg.gui.view_widgets import write_titles

        write_titles(self.workspace)
        self.onChange()


def _snake_case(options: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("[A-Z]", r"_\g<0>", name).lower(): value for name, value in options.items()}
