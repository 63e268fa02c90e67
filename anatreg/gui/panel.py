"""The panel: it joins the form, the run and the result's tabs, and follows the scene."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.gui.carry_tab import CarryTab
from anatreg.gui.evidence import Evidence
from anatreg.gui.export_tab import ExportTab
from anatreg.gui.form import Form
from anatreg.gui.installation import offer_torch
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_banner, show_error
from anatreg.gui.runner import Runner
from anatreg.gui.stages import stage_name
from anatreg.gui.view_widgets import write_titles
from anatreg.progress import Progress, part_of
from anatreg.scene.centerlines import CenterlinePreview, centerline_mesh
from anatreg.scene.layouts import LAYOUTS
from anatreg.scene.nodes import HELPER, Node, nodes_of
from anatreg.scene.selection import Selection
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
        self.form = Form(ui, logic.kind, self._refresh_buttons)
        self._evidence, self._carry_tab = Evidence(ui, logic), CarryTab(ui, logic)
        self._export_tab = ExportTab(ui, logic)
        self._preview = CenterlinePreview(scene)
        for selector in (
            ui.movingSelector,
            ui.fixedSelector,
            ui.movingLandmarks,
            ui.fixedLandmarks,
            ui.initialTransformSelector,
        ):
            selector.setMRMLScene(scene)
        for label in (ui.messageLabel, ui.resultMessage):
            label.hide()
        ui.previewButton.visible = logic.kind == "vessels"

        ui.exampleButton.clicked.connect(self.load_example)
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
        self.form.moving.close()
        self.form.fixed.close()
        for tag in self._observers:
            slicer.mrmlScene.RemoveObserver(tag)

    def load_example(self) -> None:
        with reporting_to(self.ui.messageLabel):
            example = self._logic.loadExample()
            self.form.moving.select(example.moving)
            self.form.fixed.select(example.fixed)
            self.ui.movingLandmarks.setCurrentNode(example.moving_landmarks)
            self.ui.fixedLandmarks.setCurrentNode(example.fixed_landmarks)
            self.form.reset_start()
            self._logic.restoreViews()
            for node in (example.moving, example.fixed):
                node.CreateClosedSurfaceRepresentation()
            if manager := slicer.app.layoutManager():
                manager.resetThreeDViews()
            show_banner(self.ui.messageLabel, _("The example is loaded. Press Register."))

    def refresh(self) -> None:
        ui, workspace = self.ui, self._logic.workspace
        helpers = [node.GetID() for node in nodes_of(slicer.mrmlScene, "vtkMRMLModelNode") if node.GetAttribute(HELPER)]
        for proxy in (ui.movingSelector.sortFilterProxyModel(), ui.fixedSelector.sortFilterProxyModel()):
            if list(proxy.hiddenNodeIDs) != helpers:
                proxy.hiddenNodeIDs = helpers
        try:
            self._refresh_buttons()
            ui.resultSection.visible = bool(report := workspace.report)
            if report:
                write_titles(workspace)
                self._evidence.refresh(report)
                for index, page in enumerate((ui.comparePage, ui.figuresPage, ui.carryPage, ui.exportPage)):
                    page.visible = index == ui.resultTabs.currentIndex  # or every tab is as tall as the tallest
                if ui.resultTabs.currentWidget() == ui.carryTab:
                    self._carry_tab.refresh()
        except Exception as error:
            ui.resultSection.hide()
            show_error(ui.messageLabel, error)

    def _refresh_buttons(self) -> None:
        ui, running, obstacle = self.ui, self.runner.is_running, self.form.obstacle()
        for widget in (ui.inputsSection, ui.landmarksSection, ui.advancedSection, ui.resultSection):
            widget.enabled = not running
        ui.registerButton.visible, ui.progressFrame.visible = not running, running
        ui.registerButton.enabled = ui.previewButton.enabled = not (obstacle or running)
        ui.registerButton.toolTip = ui.obstacleLabel.text = obstacle
        ui.obstacleLabel.visible = bool(obstacle)
        ui.keepButton.visible = self._logic.kind == "vessels" and self._preview.exists
        ui.restoreButton.visible = self._logic.workspace.views.owner is not None

    def _register(self) -> None:
        show_banner(self.ui.messageLabel, "")
        try:
            offer_torch()
        except Exception as error:
            show_error(self.ui.messageLabel, error)
            return
        with reporting_to(self.ui.messageLabel):
            job = self._logic.prepare(self.form.moving.node, self.form.fixed.node, **self.form.arguments())
            self._start(job.run, partial(self._logic.publish, job))

    def _preview_centerlines(self) -> None:
        with reporting_to(self.ui.messageLabel):
            sides = {"moving": self.form.moving, "fixed": self.form.fixed}
            structures = [structure_of(Selection.of(side.node, role, side.ticked)) for role, side in sides.items()]

            def extract(progress: Progress) -> list[Any]:
                return [centerline_mesh(one, part_of(progress, i / 2, (i + 1) / 2)) for i, one in enumerate(structures)]

            self._start(extract, partial(self._logic.previewCenterlines, [side.node for side in sides.values()]))

    def _keep_centerlines(self) -> None:
        names = ", ".join(model.GetName() for model in self._preview.keep())
        show_banner(self.ui.messageLabel, _("Added: {names}").format(names=names))

    def _start(self, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        def finish(value: Any) -> None:
            with reporting_to(self.ui.messageLabel):
                on_done(value)
            self.refresh()

        self._running_on = [self.form.moving.node, self.form.fixed.node]
        self.runner.start(work, finish)
        self._show_progress("Starting", 0.0)
        self._refresh_buttons()

    def _cancel(self, message: str) -> None:
        if self.runner.is_running:
            self.runner.cancel()
            show_banner(self.ui.messageLabel, message)
            self._refresh_buttons()

    def _show_progress(self, stage: str, done: float) -> None:
        self.ui.progressBar.format = f"{stage_name(stage)}  %p%"
        self.ui.progressBar.value = round(100 * done)

    def _show_failure(self, error: Exception) -> None:
        show_error(self.ui.messageLabel, error)
        self._refresh_buttons()

    def _load(self, *ignored: object) -> None:
        with reporting_to(self.ui.messageLabel):
            self.form.load()
        self._scene_changed()

    def _tab_changed(self, index: int) -> None:
        show_banner(self.ui.resultMessage, "")
        self.refresh()

    def _scene_closing(self, *ignored: object) -> None:
        self._cancel("")
        self.form.pause()
        self._logic.workspace.views.restore_layout()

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
