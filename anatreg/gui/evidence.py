"""The verdict, the figures, and the controls of the overlay."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

from anatreg import colours
from anatreg.files.exports import number, table_rows
from anatreg.gui.histogram import histogram_picture
from anatreg.gui.logic import RegistrationLogic
from anatreg.gui.messages import show_banner, show_error
from anatreg.gui.tables import fill_table
from anatreg.scene.deformation import DEFORMATIONS
from anatreg.scene.overlay import COLOURINGS

HISTOGRAM_SIZE = 340, 130


class Evidence:
    def __init__(self, ui: Any, logic: RegistrationLogic) -> None:
        self._ui, self._logic, self._refreshing = ui, logic, False
        self._shown: Mapping[str, Any] | None = None
        ui.beforeButton.clicked.connect(lambda: self._change(morph=0.0))
        ui.afterButton.clicked.connect(lambda: self._change(morph=1.0))
        ui.morphSlider.valueChanged.connect(lambda value: self._change(morph=value / 100))
        ui.opacitySlider.valueChanged.connect(lambda value: self._change(opacity=value / 100))
        ui.sideBySideCheck.toggled.connect(lambda checked: self._change(side_by_side=checked))
        ui.colouringCombo.connect("currentIndexChanged(int)", lambda i: self._colour_by(list(COLOURINGS)[i]))
        ui.deformationCombo.connect("currentIndexChanged(int)", lambda i: self._change(deformation=DEFORMATIONS[i]))
        ui.showButton.clicked.connect(lambda: self._change())

    def refresh(self, report: Mapping[str, Any]) -> None:
        ui, workspace = self._ui, self._logic.workspace
        look, self._refreshing = workspace.overlay.look, True
        ui.morphSlider.value = round(100 * look.morph)
        ui.opacitySlider.value = round(100 * look.opacity)
        ui.sideBySideCheck.checked = look.side_by_side
        ui.colouringCombo.currentIndex = list(COLOURINGS).index(look.colouring)
        ui.deformationCombo.currentIndex = DEFORMATIONS.index(look.deformation)
        self._refreshing = False
        ui.keyLabel.text = _key(look.colouring)
        ui.showButton.visible = workspace.views.owner != workspace.kind
        if report != self._shown:
            self._show_figures(report, workspace.histogram)
            self._shown = report

    def _colour_by(self, colouring: str) -> None:
        """A map's colours match its legend only while it is opaque."""
        self._change(colouring=colouring, **({} if colouring == "sides" else {"opacity": 1.0}))

    def _change(self, **look: Any) -> None:
        if not self._refreshing:
            try:
                self._logic.showResult(**look)
            except Exception as error:
                show_error(self._ui.resultMessage, error)

    def _show_figures(self, report: Mapping[str, Any], histogram: Mapping[str, Any]) -> None:
        ui, workspace = self._ui, self._logic.workspace
        verdicts = {"good": _("Good."), "check": _("Check this result."), "failed": _("Failed, and not applied.")}
        distances = _("Mean distance {before} mm before, {after} mm after.").format(
            **{when: number(report[when]["mean_surface_distance"]) for when in ("before", "after")}
        )
        lines = [f"{verdicts[report['verdict']]} {report['reason']}", distances, *report["notes"]]
        show_banner(ui.verdictLabel, "\n".join(lines), report["verdict"])
        show_banner(ui.resultMessage, "")
        ui.subjectLabel.text = _("{moving} onto {fixed}").format(moving=report["moving"], fixed=report["fixed"])
        if report["paired_segments"]:
            ui.subjectLabel.text += "\n" + _("Paired by name: {names}").format(
                names=", ".join(report["paired_segments"])
            )
        if workspace.overlay.is_mirrored:
            ui.subjectLabel.text += "\n" + _("Mirrored: left and right are exchanged.")
        header, *rows = table_rows(report)
        fill_table(ui.figuresTable, header, rows)
        ink = ui.histogramLabel.palette.color(qt.QPalette.WindowText)
        picture = histogram_picture(histogram, *HISTOGRAM_SIZE, ink, qt.QColor(0, 0, 0, 0))
        ui.histogramLabel.setPixmap(qt.QPixmap.fromImage(picture))


def _key(colouring: str) -> str:
    """Rich text, with none of the user's in it."""
    if colouring == "distance":
        return _("How far the moving structure lies from the fixed one.")
    if colouring == "error":
        return _("How far off a carried point is likely to be. The slices show it inside and around the structure.")
    entries = {_("Moving"): colours.MOVING, _("Fixed"): colours.FIXED, _("No counterpart"): colours.UNMATCHED}
    return " &nbsp; ".join(f'<span style="color: rgb{rgb}">&#9632;</span>&nbsp;{name}' for name, rgb in entries.items())
