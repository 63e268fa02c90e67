"""The panel: it joins the form, the run and the result's tabs, and follows the scene."""

from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.errors import InputError
from anatreg.gui.carry_tab import CarryTab
from anatreg.gui.compare_tab import CompareTab
from anatreg.gui.correct_tab import CorrectTab
from anatreg.gui.export_tab import ExportTab
from anatreg.gui.figures_tab import FiguresTab
from anatreg.gui.form import Form
from anatreg.gui.input_watcher import InputWatcher
from anatreg.gui.installation import offer_torch
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.map_controls import MapControls
from anatreg.gui.messages import reporting_to, show_banner, show_error, show_message, show_text
from anatreg.gui.result_header import ResultHeader
from anatreg.gui.runner import Runner, Work
from anatreg.gui.stages import stage_name
from anatreg.gui.view_widgets import write_titles
from anatreg.gui.wrapped_labels import WrappedLabels
from anatreg.progress import Progress, part_of
from anatreg.scene.centerlines import CenterlinePreview, centerline_mesh
from anatreg.scene.examples import WITH_VEINS
from anatreg.scene.job import Job
from anatreg.scene.layouts import LAYOUTS
from anatreg.scene.nodes import HELPER, Node, nodes_of
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.selection import Selection
from anatreg.scene.sequences import SequenceJob
from anatreg.scene.solid_organs import without_solid_organs
from anatreg.scene.steps import Steps
from anatreg.scene.structures import structure_of


class Panel:
    def __init__(self, logic: RegistrationLogic) -> None:
        self._logic, scene = logic, slicer.mrmlScene
        self.widget = slicer.util.loadUI(str(Path(__file__).with_name("panel.ui")))
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.runner = Runner(self._show_progress, self._show_failure)
        self._running_on: list[Node] = []
        self._refresh_soon = qt.QTimer()  # one refresh for a burst of scene events
        self._refresh_soon.setSingleShot(True)
        self._refresh_soon.timeout.connect(self.refresh)
        self._followed: tuple[Node, list[Any], tuple[Node, ...]] | None = None  # a result's node, inputs and scans
        self._browser: tuple[Node | None, int] = None, 0  # of a sequence's result, with the tag of its observer
        self._wrapped_labels, self._watcher = WrappedLabels(self.widget), InputWatcher(self._inputs_changed)
        self.form = Form(ui, logic.kind, self._form_changed)
        self._header = ResultHeader(ui, logic, self.form)
        self._correct_tab, self._carry_tab = CorrectTab(ui, logic, self._start), CarryTab(ui, logic, self._start)
        self._map_controls, self.figures_tab = MapControls(ui, logic, self._start), FiguresTab(ui)
        self._tabs: list[tuple[Any, Callable[[SavedResult], None]]] = [
            (ui.comparePage, CompareTab(ui, logic).refresh),
            (ui.figuresPage, self.figures_tab.refresh),
            (ui.correctPage, self._correct_tab.refresh),
            (ui.carryPage, self._carry_tab.refresh),
            (ui.exportPage, self._map_controls.refresh),
        ]
        self.export_tab = ExportTab(ui, logic, self._start)
        self._preview = CenterlinePreview(scene)
        self._selectors = (
            ui.movingSelector,
            ui.fixedSelector,
            ui.movingScan,
            ui.fixedScan,
            ui.movingLandmarks,
            ui.fixedLandmarks,
            ui.initialTransformSelector,
            ui.mapGridSelector,
        )
        for selector in (*self._selectors, ui.regionSelector):
            selector.setMRMLScene(scene)
            selector.connect("nodeAboutToBeRemoved(vtkMRMLNode*)", partial(_let_go, selector))
        for label in (ui.messageLabel, ui.resultMessage):
            label.hide()
        for button in (ui.refitButton, ui.rivalButton, ui.carryButton, ui.exportReportButton):
            _set_primary(button, True)

        ui.exampleButton.connect("clicked()", self.load_example)
        examples = qt.QMenu(ui.exampleButton)
        for name, title in (
            (logic.kind, _("Vessel tree") if logic.kind == "vessels" else _("Liver")),
            (WITH_VEINS, _("Liver with veins")),
        ):
            examples.addAction(title).connect("triggered()", partial(self.load_example, name))
        ui.exampleButton.setMenu(examples)
        ui.registerButton.clicked.connect(self._register)
        ui.cancelButton.clicked.connect(lambda: self._cancel(_("Cancelled. Nothing was changed.")))
        ui.previewButton.clicked.connect(self._preview_centerlines)
        ui.keepButton.clicked.connect(self._keep_centerlines)
        ui.restoreButton.clicked.connect(lambda: logic.restoreViews())
        ui.resultTabs.currentChanged.connect(self._tab_changed)
        logic.onChange = self.refresh
        if manager := slicer.app.layoutManager():
            manager.layoutChanged.connect(self._layout_changed)
        handlers = {
            scene.NodeAddedEvent: self._scene_changed,
            scene.NodeRemovedEvent: self._node_removed,
            scene.StartCloseEvent: self._scene_closing,
            scene.StartImportEvent: lambda *_: self.form.pause(),
            scene.EndCloseEvent: self._load,
            scene.EndImportEvent: self._load,
        }
        self._observers = [scene.AddObserver(event, handler) for event, handler in handlers.items()]
        self._load()

    def close(self) -> None:
        self.runner.close()
        self._refresh_soon.stop()
        if manager := slicer.app.layoutManager():
            manager.layoutChanged.disconnect(self._layout_changed)
        self._watcher.watch([])
        self._watch_browser(None)
        self._correct_tab.close()
        self.form.moving.close()
        self.form.fixed.close()
        for tag in self._observers:
            slicer.mrmlScene.RemoveObserver(tag)

    def leave(self) -> None:
        """Or a click in another module would place a landmark."""
        self._correct_tab.end_task()

    def load_example(self, name: str | None = None) -> None:
        with reporting_to(self.ui.messageLabel):
            example = self._logic.loadExample(name)
            self.form.set_to_example(example)
            self._logic.restoreViews()
            for node in example.structures:
                node.CreateClosedSurfaceRepresentation()
            if manager := slicer.app.layoutManager():
                manager.resetThreeDViews()
            show_message(self.ui.messageLabel, _("The example is loaded. Press Register."))

    def refresh(self) -> None:
        ui = self.ui
        if self.form.is_paused or self.runner.is_stepping:
            return  # half of a scene would pass for a new result
        self._hide_helpers_from_selectors()
        try:
            self.form.show_pairs()
            result = self._logic.workspace.results.current
            self._follow(result)
            self._correct_tab.follow_views()
            self._refresh_buttons()
            ui.resultSection.visible = bool(result)
            objection = self._header.objection(result) if result else ""
            _set_primary(ui.registerButton, bool(objection) or not result)
            if result:
                self._refresh_result(result, objection)
        except Exception as error:
            ui.resultSection.hide()
            show_error(ui.messageLabel, error)

    def _refresh_result(self, result: SavedResult, objection: str) -> None:
        ui = self.ui
        write_titles(self._logic.workspace)
        self._header.refresh(result, objection)
        for page in (ui.correctPage, ui.carryPage, ui.exportPage):
            page.enabled = not objection
        ui.correctPage.enabled = not (objection or result.is_sequence)
        is_in_doubt = result.verdict != "good" and not (objection or self._logic.workspace.task)
        _set_primary(ui.showMeButton, is_in_doubt and ui.resultTabs.currentWidget() == ui.compareTab)
        for index, (page, refresh) in enumerate(self._tabs):
            page.visible = is_open = index == ui.resultTabs.currentIndex  # or every tab is as tall as the tallest
            if is_open or page == ui.comparePage:
                refresh(result)

    def _follow(self, result: SavedResult | None) -> None:
        """A result that has just become the current one, here or in the console, brings its inputs into the form."""
        earlier, self._followed = self._followed, (result.node, result.inputs, result.scans) if result else None
        self._watcher.watch([result.node, *(node for node, _segments in result.inputs if node)] if result else [])
        self._watch_browser(result and result.browser)
        if not (result and self._followed):
            if earlier:
                self.ui.inputsSection.collapsed = False
            return
        is_another = not earlier or earlier[0] is not result.node
        if not earlier or earlier[1] != result.inputs:
            self._carry_tab.forget()
        if is_another or (earlier and earlier[2] != result.scans and self.form.is_set_to(result)):
            self.form.set_to(result)
        if is_another:
            self._correct_tab.load(result)
            show_banner(self.ui.resultMessage, "")

    def _watch_browser(self, browser: Node | None) -> None:
        if browser is not self._browser[0]:
            if self._browser[0]:
                self._browser[0].RemoveObserver(self._browser[1])
            self._browser = browser, browser.AddObserver("ModifiedEvent", self._browser_changed) if browser else 0
            self._browser_changed()

    def _browser_changed(self, *ignored: object) -> None:
        """The views follow at once. The banner and the tables wait until the frames stop changing."""
        if not (self.form.is_paused or slicer.mrmlScene.IsBatchProcessing()):
            with slicer.util.RenderBlocker():
                self._logic.workspace.follow_browser()

    def _hide_helpers_from_selectors(self) -> None:
        nodes = nodes_of(slicer.mrmlScene, "vtkMRMLDisplayableNode")
        helpers = [node.GetID() for node in nodes if node.GetAttribute(HELPER)]
        for selector in self._selectors:
            if list((proxy := selector.sortFilterProxyModel()).hiddenNodeIDs) != helpers:
                proxy.hiddenNodeIDs = helpers

    def _form_changed(self) -> None:
        """A scan that is picked after the run is shown at once, as it does not affect the fit."""
        self._refresh_buttons()
        self._refresh_soon.start()
        result = self._logic.workspace.results.current
        is_followed = result and self._followed and self._followed[0] is result.node
        if result and is_followed and self.form.is_set_to(result) and self.form.scans != result.scans:
            self._logic.setScans(*self.form.scans)

    def _inputs_changed(self) -> None:
        """Telling whether a segment has changed takes a moment, which is not spent while nobody looks."""
        if self.widget.visible or self._logic.workspace.is_on_show:
            self.refresh()

    def _refresh_buttons(self) -> None:
        ui, running, obstacle = self.ui, self.runner.is_running, self.form.obstacle()
        for widget in (ui.inputsSection, ui.resultSection):
            widget.enabled = not running
        ui.registerButton.visible, ui.progressFrame.visible = not running, running
        ui.registerButton.enabled = ui.previewButton.enabled = not (obstacle or running)
        ui.registerButton.toolTip = obstacle
        show_text(ui.obstacleLabel, obstacle)
        ui.previewButton.visible = self._logic.kind == "vessels" and not (
            self.form.pairs.inputs or self.form.is_sequence
        )
        ui.keepButton.visible = self._logic.kind == "vessels" and self._preview.exists
        workspace = self._logic.workspace
        ui.restoreButton.visible = workspace.views.owner is not None and not running
        ui.showButton.visible = bool(self._followed) and not (workspace.is_on_show or running)

    def _register(self) -> None:
        show_banner(self.ui.messageLabel, "")
        try:
            offer_torch()
        except Exception as error:
            show_error(self.ui.messageLabel, error)
            return
        with reporting_to(self.ui.messageLabel):
            if self.form.is_sequence:
                node = self.form.moving.node
                self._start(
                    self._logic.readingFrames(node, **self.form.sequence_arguments()), self._follow_frames, [node]
                )
                return
            job = self._logic.prepare(self.form.moving.node, self.form.fixed.node, **self.form.arguments())
            self._start(
                job.run, partial(self._folding, self._logic.publishing, job), [side.node for side in job.selections]
            )

    def _follow_frames(self, job: SequenceJob) -> None:
        nodes = [job.playback.proxy, job.playback.browser]
        self._start(job.run, partial(self._folding, self._logic.publishingFrames, job), nodes)

    def _folding(self, publishing: Callable[[Any, Any], Steps[Any]], job: Job | SequenceJob, found: Any) -> Steps[None]:
        """The settings fold away, so that the result has the room."""
        yield from publishing(job, found)
        self.ui.inputsSection.collapsed = True

    def _preview_centerlines(self) -> None:
        with reporting_to(self.ui.messageLabel):
            sides = {"moving": self.form.moving, "fixed": self.form.fixed}
            selections = [Selection.of(side.node, role, side.ticked) for role, side in sides.items()]
            structures = [structure_of(without_solid_organs(one)) for one in selections]

            def extract(progress: Progress) -> list[Any]:
                return [centerline_mesh(one, part_of(progress, i / 2, (i + 1) / 2)) for i, one in enumerate(structures)]

            nodes = [side.node for side in sides.values()]
            self._start(extract, partial(self._logic.previewCenterlines, nodes), nodes)

    def _keep_centerlines(self) -> None:
        names = ", ".join(model.GetName() for model in self._preview.keep())
        show_banner(self.ui.messageLabel, _("Added: {names}").format(names=names))

    def _start(self, work: Work, on_done: Callable[[Any], object], nodes: list[Node]) -> None:
        def finish(value: Any) -> None:
            with reporting_to(self.ui.messageLabel):
                if isinstance(rest := on_done(value), Generator):  # it changes the scene, and is not to be cut short
                    self._running_on, self.ui.cancelButton.enabled = [], False
                    self.runner.start(rest, lambda _value: self.refresh())
            if not self.runner.is_running:
                self.refresh()

        if self.ui.progressFrame.isHidden():  # otherwise this is the next part of a job
            self._show_progress("Starting", 0.0)
        self._running_on, self.ui.cancelButton.enabled = nodes, True
        self.runner.start(work, finish)
        self._refresh_buttons()

    def _cancel(self, message: str) -> None:
        if self.runner.is_running:
            self.runner.cancel()
            self._logic.workspace.end_preview()
            show_banner(self.ui.messageLabel, message)
            self._refresh_buttons()
            self._refresh_soon.start()

    def _show_progress(self, stage: str, done: float) -> None:
        self.ui.progressBar.format = f"{stage_name(stage)}  %p%"
        self.ui.progressBar.value = round(100 * done)

    def _show_failure(self, error: Exception) -> None:
        self._logic.workspace.end_preview()
        show_error(self.ui.messageLabel, error)
        self._refresh_buttons()
        self._refresh_soon.start()

    def _load(self, *ignored: object) -> None:
        for label in (self.ui.messageLabel, self.ui.resultMessage):
            show_banner(label, "")
        self._followed = None
        self._hide_helpers_from_selectors()  # at once, as the next scene gives the same IDs to other nodes
        try:
            self.form.load()
            self._map_controls.forget()
            if result := self._logic.workspace.results.current:  # the saved form stands, even if it has moved on
                self._followed = result.node, result.inputs, result.scans
                self._correct_tab.load(result)
                self.ui.inputsSection.collapsed = True
                if self.form.is_set_to(result):
                    self.form.set_to(result)
                qt.QTimer.singleShot(0, self._draw_again)
        except Exception as error:
            show_error(self.ui.messageLabel, error)
        self._scene_changed()

    def _draw_again(self) -> None:
        """A scene's file has neither the moved scans nor all of the legend."""
        workspace = self._logic.workspace
        with suppress(InputError):  # `refresh` reports it
            if workspace.is_drawn:
                self._logic.showResult()
                workspace.views.unclip()

    def _tab_changed(self, index: int) -> None:
        show_banner(self.ui.resultMessage, "")
        self._correct_tab.end_task()
        self._map_controls.put_away()
        if self.ui.resultTabs.currentWidget() != self.ui.correctTab:  # there a cross tells where to click
            self._logic.workspace.marks.point_out(None)
        self.refresh()

    def _scene_closing(self, *ignored: object) -> None:
        self._cancel("")
        self.form.pause()
        self._carry_tab.forget()
        self._logic.workspace.restore_views()
        self.ui.inputsSection.collapsed = False

    def _layout_changed(self, layout: int) -> None:
        """Picking another layout from the toolbar is as good as the button that restores the user's views."""
        if layout not in LAYOUTS and not slicer.mrmlScene.IsBatchProcessing():
            self._logic.workspace.clear_views()
        self._scene_changed()

    def _node_removed(self, *ignored: object) -> None:
        if self.runner.is_running and not all(node.GetScene() for node in self._running_on):
            self._cancel(_("Stopped, because an input was removed from the scene."))
        self._scene_changed()

    def _scene_changed(self, *ignored: object) -> None:
        self._refresh_soon.start()


def _let_go(selector: Any, node: Node) -> None:
    """Slicer would choose the next node in its place, which may be another patient's."""
    if selector.currentNode() is node:
        selector.setCurrentNode(None)


def _set_primary(button: Any, is_primary: bool) -> None:
    """The one button to press next is bold."""
    font = button.font
    font.setBold(is_primary)
    button.font = font
