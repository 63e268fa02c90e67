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
from anatreg.gui.view_widgets import picturing_views
from anatreg.scene.report_page import write_report
from anatreg.scene.steps import Steps
from anatreg.scene.workspace import Workspace


class Presenter(Protocol):
    """What puts a result into the views."""

    @property
    def workspace(self) -> Workspace: ...
    def showResult(self, **look: Any) -> None: ...
    def beginTask(self, task: str) -> None: ...
    def restoreViews(self) -> None: ...


def exporting(logic: Presenter, destination: str | PathLike[str]) -> Steps[None]:
    path, workspace = Path(destination), logic.workspace
    result = workspace.up_to_date()
    match path.suffix.lower():
        case ".h5":
            with whole_file(path) as staged:
                slicer.util.exportNode(result.transformNode, str(staged))
        case ".csv":
            write_table(path, result.report)
        case ".html":
            with slicer.util.RenderBlocker():  # so that the views are drawn one at a time
                pictures = yield from _picturing(logic)
            yield "Writing", 1.0
            write_report(path, workspace.up_to_date(), workspace.target_errors(), pictures)
        case _:
            raise InputError(_("{path} must end in .h5, .csv or .html.").format(path=path))
    result.settle()


def _picturing(logic: Presenter) -> Steps[dict[str, bytes]]:
    workspace, pictures = logic.workspace, {}
    captions = {
        "sides": _("Moving in orange, fixed in blue or white, and parts with no counterpart in pink"),
        "distance": _("Distance from the moving structure to the fixed one"),
        "error": _("Expected error"),
    }
    if slicer.app.layoutManager() and workspace.overlay.models:
        if workspace.task:
            logic.beginTask("")
        if browser := workspace.current.browser:
            browser.SetPlaybackActive(False)
        workspace.marks.point_out(None)
        look, was_on_show = workspace.overlay.look, workspace.views.owner == workspace.kind
        layout = {} if look.side_by_side else {"side_by_side": True}  # changing it would reset the user's camera
        try:
            for number, (colouring, caption) in enumerate(captions.items()):
                yield (stage := ("Taking pictures", number / len(captions)))
                logic.showResult(
                    colouring=colouring, morph=1.0, opacity=look.opacity if colouring == "sides" else 1.0, **layout
                )
                picture = yield from picturing_views(stage)
                yield stage
                pictures[caption] = _png(picture)
        finally:
            if workspace.is_drawn:  # the user may have left, or closed the scene
                logic.showResult(
                    **{name: old for name, old in asdict(look).items() if layout or name != "side_by_side"}
                )
            if not was_on_show:
                logic.restoreViews()
    return pictures


def _png(picture: qt.QImage) -> bytes:
    buffer = qt.QBuffer()
    buffer.open(qt.QIODevice.WriteOnly)
    picture.save(buffer, "PNG")
    return bytes(buffer.data().data())
