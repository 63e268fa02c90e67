"""The views as far as they need Qt: their size, their translated titles, and pictures of them."""

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from anatreg.scene.centerlines import PREVIEW
from anatreg.scene.layouts import AFTER_3D
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.steps import Steps
from anatreg.scene.workspace import Workspace


def settle_layout() -> None:
    """New views get their size from the event loop, and a slice's field of view depends on it."""
    slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)


def write_titles(workspace: Workspace) -> None:
    if workspace.views.owner == PREVIEW:
        workspace.views.set_titles(_("Moving"), _("Fixed"))
    elif workspace.is_on_show and workspace.results.current:
        workspace.views.set_titles(*_titles(workspace))


def _titles(workspace: Workspace) -> tuple[str, str]:
    if workspace.task == "placing":
        return _("Moving"), _("Fixed")
    if workspace.task == "aligning":
        return _("By hand"), _("By hand")
    if workspace.task == "weighing" and (pose := workspace.marks.handle):
        return _("This result"), pose.GetName()
    result, other = workspace.current, None if workspace.task else workspace.results.compared
    morph = result.overlay.look.morph
    right = (result.name if other else _("After")) if morph == 1 else _("Between") if morph else _("Before")
    if result.is_sequence and morph == 1 and not other:
        right = _("Frame {number}").format(number=result.frame)
    left = _unless_out_of_date(other, other.name) if other else _("Before")
    return left, _unless_out_of_date(result, right)


def _unless_out_of_date(result: SavedResult, title: str) -> str:
    return _("Out of date") if result.changedInputs else title


def aspect_of_3d_view() -> float:
    manager = slicer.app.layoutManager()
    widget = manager and manager.threeDWidget(AFTER_3D)
    return widget.threeDView().width / max(widget.threeDView().height, 1) if widget else 1.0


def picturing_views(stage: tuple[str, float]) -> Steps[qt.QImage]:
    settle_layout()
    manager = slicer.app.layoutManager()
    views = [manager.threeDWidget(index).threeDView() for index in range(manager.threeDViewCount)]
    for view in (*views, *(manager.sliceWidget(name).sliceView() for name in manager.sliceViewNames())):
        if view.visible:
            yield stage
            view.forceRender()
    yield stage
    return ctk.ctkWidgetsUtils.grabWidget(manager.viewport())
