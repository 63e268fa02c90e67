"""The tab with the controls of the overlay."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from slicer.i18n import tr as _

from anatreg import colours
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import show_error, show_text
from anatreg.scene.deformation import DEFORMATIONS
from anatreg.scene.overlay import COLOURINGS, MAPS, Look
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.scans import SCAN_MODES
from anatreg.scene.structure_colours import colour_of

MOST_IN_KEY = 12


class CompareTab:
    def __init__(self, ui: Any, logic: RegistrationLogic) -> None:
        self._ui, self._logic, self._refreshing = ui, logic, False
        self._others: list[SavedResult | None] = []
        ui.beforeButton.clicked.connect(lambda: self._change(morph=0.0))
        ui.afterButton.clicked.connect(lambda: self._change(morph=1.0))
        ui.morphSlider.valueChanged.connect(lambda value: self._change(morph=value / 100))
        ui.opacitySlider.valueChanged.connect(lambda value: self._change(opacity=value / 100))
        ui.sideBySideCheck.toggled.connect(lambda checked: self._change(side_by_side=checked))
        ui.colouringCombo.connect("currentIndexChanged(int)", lambda i: self._colour_by(COLOURINGS[i]))
        ui.deformationCombo.connect("currentIndexChanged(int)", lambda i: self._change(deformation=DEFORMATIONS[i]))
        ui.scansCombo.connect("currentIndexChanged(int)", lambda i: self._change(scans=SCAN_MODES[i]))
        ui.compareCombo.connect("currentIndexChanged(int)", lambda i: self._act(lambda: self._compare_with(i)))
        ui.showButton.clicked.connect(lambda: self._change())

    def refresh(self, result: SavedResult) -> None:
        ui, results = self._ui, self._logic.workspace.results
        look, self._refreshing = result.overlay.look, True
        ui.morphSlider.value = round(100 * look.morph)
        ui.opacitySlider.value = round(100 * look.opacity)
        ui.sideBySideCheck.checked = look.side_by_side
        ui.colouringCombo.currentIndex = COLOURINGS.index(look.colouring)
        by_structure = ui.colouringCombo.model().item(COLOURINGS.index("structures"))
        by_structure.setEnabled(result.overlay.has_several_structures)
        ui.deformationCombo.currentIndex = DEFORMATIONS.index(look.deformation)
        ui.scansCombo.currentIndex = SCAN_MODES.index(look.scans)
        self._others = [None, *results.comparable()]
        names = [one.name if one else _("Before") for one in self._others]
        if names != [ui.compareCombo.itemText(index) for index in range(ui.compareCombo.count)]:
            ui.compareCombo.clear()
            ui.compareCombo.addItems(names)
        ui.compareCombo.currentIndex = self._others.index(results.compared)
        self._refreshing = False
        ui.scansLabel.visible = ui.scansCombo.visible = all(result.scans)
        ui.compareLabel.visible = ui.compareCombo.visible = len(names) > 1
        ui.sideBySideCheck.enabled = not results.compared
        show_text(ui.keyLabel, _structure_key(result) if look.colouring == "structures" else _key(look))

    def _compare_with(self, index: int) -> None:
        self._logic.compareWith(self._others[index])
        self._logic.showResult()

    def _colour_by(self, colouring: str) -> None:
        """A map's colours match its legend only while it is opaque."""
        self._change(colouring=colouring, **({"opacity": 1.0} if colouring in MAPS else {}))

    def _change(self, **look: Any) -> None:
        self._act(partial(self._logic.showResult, **look))

    def _act(self, action: Callable[[], object]) -> None:
        if not self._refreshing:
            try:
                action()
            except Exception as error:
                show_error(self._ui.resultMessage, error)


def _structure_key(result: SavedResult) -> str:
    """Rich text, so the user's names are escaped."""
    names = [one["name"] for one in result.report["structures"]]
    entries = [
        f'<span style="color: rgb{colour_of(number)}">&#9632;</span>&nbsp;{escape(name)}'
        for number, name in enumerate(names[:MOST_IN_KEY])
    ]
    entries += [_("and more under Figures")] * (len(names) > MOST_IN_KEY)
    return " &nbsp; ".join(entries) + "<br>" + _("Moving is in full colour, and fixed is pale.")


def _key(look: Look) -> str:
    """Rich text, with none of the user's in it."""
    if look.colouring == "distance":
        return _("How far the moving structure lies from the fixed one.")
    if look.colouring == "error":
        return _("How far off a carried point is likely to be. The slices show it inside and around the structure.")
    fixed = (
        (_("Fixed"), "&#9633;", "") if look.fixed_is_white else (_("Fixed"), "&#9632;", f"color: rgb{colours.FIXED}")
    )
    entries = [
        (_("Moving"), "&#9632;", f"color: rgb{colours.MOVING}"),
        fixed,
        (_("No counterpart"), "&#9632;", f"color: rgb{colours.UNMATCHED}"),
    ]
    return " &nbsp; ".join(f'<span style="{style}">{square}</span>&nbsp;{name}' for name, square, style in entries)
