"""The controls that make a map of the deformation."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from anatreg.gui.installation import offer_torch
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import reporting_to, show_message
from anatreg.gui.runner import Starter
from anatreg.maps.names import DISPLACEMENT, EXPECTED_ERROR, JACOBIAN, SIGNED_CHANGE
from anatreg.scene.maps import MapJob, MapValues, map_titles
from anatreg.scene.saved_result import SavedResult

SIDES = "fixed", "moving"


class MapControls:
    def __init__(self, ui: Any, logic: RegistrationLogic, start: Starter) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        self._has_shown_one = False
        ui.mapCombo.addItems(list(map_titles().values()))
        for combo in (ui.mapCombo, ui.mapSideCombo):
            combo.connect("currentIndexChanged(int)", lambda _index: self.refresh(logic.currentResult()))
        ui.mapGridSelector.noneDisplay = _("Automatic")
        ui.mapButton.clicked.connect(self._make)

    def refresh(self, result: SavedResult) -> None:
        ui = self._ui
        ui.mapGridLabel.visible = ui.mapGridSelector.visible = self._name != SIGNED_CHANGE
        ui.mapButton.enabled = result.verdict != "failed"

    def forget(self) -> None:
        """Slicer chooses a node by itself as a scene opens."""
        self._ui.mapGridSelector.setCurrentNode(None)

    def put_away(self) -> None:
        """The other tabs speak of the overlay."""
        if self._has_shown_one and self._logic.workspace.is_drawn:
            self._logic.showResult()
        self._has_shown_one = False

    @property
    def _name(self) -> str:
        return list(map_titles())[self._ui.mapCombo.currentIndex]

    @property
    def _side(self) -> str:
        return SIDES[self._ui.mapSideCombo.currentIndex]

    def _make(self) -> None:
        with reporting_to(self._ui.resultMessage):
            offer_torch()
            grid = None if self._name == SIGNED_CHANGE else self._ui.mapGridSelector.currentNode()
            job = self._logic.prepareMap(self._name, side=self._side, on=grid)
            self._start(job.run, partial(self._arrive, job), [job.result.node])

    def _arrive(self, job: MapJob, values: MapValues) -> None:
        node, self._has_shown_one = self._logic.publishMap(job, values), True
        meanings = {
            JACOBIAN: _("Above 1, tissue is larger on the other side."),
            DISPLACEMENT: _("Each voxel holds its way to the other side."),
            EXPECTED_ERROR: "",
            SIGNED_CHANGE: _("Above 0, the other side lies outside this surface."),
        }
        meaning = meanings.get(job.name, _("At 0.1, tissue is a tenth longer on the other side."))
        added = _("Added: {names}").format(names=node.GetName())
        show_message(self._ui.resultMessage, f"{added}\n{meaning}".strip())
