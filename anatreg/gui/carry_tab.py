"""The tab that carries the user's data across, and lists how far off it may be."""

import math
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_banner
from anatreg.gui.tables import fill_table, fill_ticks, ticked_rows
from anatreg.scene.carrying import CARRIED_BY, PointError, users_data
from anatreg.scene.nodes import Node

SEE_THROUGH = 0.3  # the overlay's opacity once something has been carried into it


class CarryTab:
    def __init__(self, ui: Any, logic: RegistrationLogic) -> None:
        self._ui, self._logic = ui, logic
        self._offered: list[tuple[str, str]] = []  # IDs and names
        self._errors: list[PointError] = []
        ui.carryList.itemChanged.connect(lambda _: self._update_button())
        ui.carryButton.clicked.connect(self._carry)
        ui.errorTable.cellClicked.connect(self._jump_to)

    def refresh(self) -> None:
        """The list is rebuilt only when the scene's data has changed, and keeps its ticks."""
        originals = [node for node in users_data(slicer.mrmlScene) if not node.GetNodeReference(CARRIED_BY)]
        offered = [(node.GetID(), node.GetName()) for node in originals]
        if offered != self._offered:
            ticked = self._ticked()
            fill_ticks(self._ui.carryList, ((name, key in ticked) for key, name in offered), most_rows=6)
            self._offered = offered
        self._update_button()
        self._errors = [error for node in self._logic.workspace.carried() for error in self._logic.pointErrors(node)]
        rows = [[error.name, _millimetres(error.expected), _millimetres(error.bound)] for error in self._errors]
        fill_table(self._ui.errorTable, [_("Carried point"), _("Expected error"), _("90% within")], rows, most_rows=6)

    def _ticked(self) -> list[str]:
        return [self._offered[row][0] for row in ticked_rows(self._ui.carryList)]

    def _update_button(self) -> None:
        report = self._logic.workspace.report
        failed = bool(report and report["verdict"] == "failed")
        self._ui.carryButton.enabled = bool(self._ticked()) and not failed
        self._ui.carryHint.text = (
            _("A failed result is not applied to your data.") if failed else _("Tick what to carry:")
        )

    def _carry(self) -> None:
        ui = self._ui
        with reporting_to(ui.resultMessage):
            nodes = [slicer.mrmlScene.GetNodeByID(identifier) for identifier in self._ticked()]
            to = ("fixed", "moving")[ui.directionCombo.currentIndex]
            copies = self._logic.carry(nodes, to=to, live=ui.liveCheck.checked)
            for row in range(ui.carryList.count):
                ui.carryList.item(row).setCheckState(qt.Qt.Unchecked)
            self._reveal(copies, to)
            show_banner(ui.resultMessage, _("Added: {names}").format(names=", ".join(one.GetName() for one in copies)))

    def _reveal(self, copies: list[Node], to: str) -> None:
        """A tumour inside an opaque organ would seem not to have arrived."""
        workspace = self._logic.workspace
        if workspace.views.owner != workspace.kind:
            return
        for copy in copies:
            if copy.IsA("vtkMRMLVolumeNode"):
                workspace.views.blend(copy, after=to == "fixed")
                continue
            if workspace.kind == "shape" and workspace.overlay.look.opacity == 1:
                self._logic.showResult(opacity=SEE_THROUGH)
            for error in self._logic.pointErrors(copy)[:1]:
                workspace.views.jump_to(np.array(error.position))

    def _jump_to(self, row: int, column: int) -> None:
        self._logic.workspace.views.jump_to(np.array(self._errors[row].position))


def _millimetres(value: float) -> str:
    """Rounded up, so that it never promises no error at all."""
    return _("unknown") if math.isnan(value) else _("{value:.1f} mm").format(value=math.ceil(10 * value) / 10)
