"""A result as files: the transform, the table, and the report with pictures of the views."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.errors import InputError
from anatreg.files.exports import write_table
from anatreg.files.whole import whole_file
from anatreg.gui.histogram import histogram_picture
from anatreg.gui.view_widgets import picture_of_views
from anatreg.scene.report_page import write_report
from anatreg.scene.workspace import Workspace


class Presenter(Protocol):
    """What puts a result into the views."""

    @property
    def workspace(self) -> Workspace: ...
    def showResult(self, **look: Any) -> None: ...
    def beginTask(self, task: str) -> None: ...
    def restoreViews(self) -> None: ...


def export(logic: Presenter, destination: str | PathLike[str]) -> None:
    path, workspace = Path(destination), logic.workspace
    result = workspace.up_to_date()
    match path.suffix.lower():
        case ".h5":
            with whole_file(path) as staged:
                slicer.util.exportNode(result.transformNode, str(staged))
        case ".csv":
            write_table(path, result.report)
        case ".html":
            write_report(path, result, workspace.target_errors(), _pictures(logic))
        case _:
            raise InputError(_("{path} must end in .h5, .csv or .html.").format(path=path))
    result.settle()


def _pictures(logic: Presenter) -> dict[str, bytes]:
    workspace, pictures = logic.workspace, {}
    captions = {
        "sides": _("Moving in orange, fixed in blue or white, and parts with no counterpart in pink"),
        "distance": _("Distance from the moving structure to the fixed one"),
        "error": _("Expected error"),
    }
    if slicer.app.layoutManager() and workspace.overlay.models:
        if workspace.task:
            logic.beginTask("")
        look, was_on_show = workspace.overlay.look, workspace.views.owner == workspace.kind
        layout = {} if look.side_by_side else {"side_by_side": True}  # changing it would reset the user's camera
        try:
            for colouring, caption in captions.items():
                logic.showResult(
                    colouring=colouring, morph=1.0, opacity=look.opacity if colouring == "sides" else 1.0, **layout
                )
                pictures[caption] = _png(picture_of_views())
        finally:
            logic.showResult(**{name: old for name, old in asdict(look).items() if layout or name != "side_by_side"})
            if not was_on_show:
                logic.restoreViews()
    histogram = histogram_picture(workspace.current.histogram, 480, 200, qt.QColor("black"), qt.QColor("white"))
    return pictures | {_("Distances before and after"): _png(histogram)}


def _png(picture: qt.QImage) -> bytes:
    buffer = qt.QBuffer()
    buffer.open(qt.QIODevice.WriteOnly)
    picture.save(buffer, "PNG")
    return bytes(buffer.data().data())
