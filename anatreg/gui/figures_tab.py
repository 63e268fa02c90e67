"""The tab with a result's tables and histogram."""

from typing import Any

import qt
from slicer.i18n import tr as _

from anatreg.files.exports import STAGES, listed_structures, number, table_rows
from anatreg.gui.histogram import histogram_picture
from anatreg.gui.messages import show_text
from anatreg.gui.tables import fill_table, widen_to_fit
from anatreg.scene.saved_result import SavedResult

HISTOGRAM_SIZE = 320, 130


class FiguresTab:
    def __init__(self, ui: Any) -> None:
        self._ui = ui

    def refresh(self, result: SavedResult) -> None:
        ui, report = self._ui, result.report
        paired = ", ".join(report["paired_segments"])
        show_text(ui.subjectLabel, paired and _("Paired by name: {names}").format(names=paired))
        header, *rows = table_rows(report)
        fill_table(ui.figuresTable, header, rows)
        widen_to_fit(ui.figuresTable)
        structures = [
            [one["name"], *(number(one[stage]["mean_surface_distance"]) for stage in STAGES)]
            for one in listed_structures(report)
        ]
        fill_table(ui.structureTable, [_("Mean distance (mm)"), _("Before"), _("After")], structures, most_rows=6)
        ink = ui.histogramLabel.palette.color(qt.QPalette.WindowText)
        picture = histogram_picture(result.histogram, *HISTOGRAM_SIZE, ink, qt.QColor(0, 0, 0, 0))
        ui.histogramLabel.setPixmap(qt.QPixmap.fromImage(picture))
