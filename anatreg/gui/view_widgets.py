"""The views as far as they need Qt: their size, their translated titles, and pictures of them."""

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from anatreg.scene.centerlines import PREVIEW
from anatreg.scene.workspace import Workspace


def settle_layout() -> None:
    """New views get their size from the event loop, and a slice's field of view depends on it."""
    slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)


def write_titles(workspace: Workspace) -> None:
    if workspace.views.owner == PREVIEW:
        workspace.views.set_titles(_("Moving"), _("Fixed"))
    elif workspace.views.owner == workspace.kind:
        morph = workspace.overlay.look.morph
        workspace.views.set_titles(_("Before"), _("After") if morph == 1 else _("Between") if morph else _("Before"))


def picture_of_views() -> qt.QImage:
    settle_layout()
    slicer.util.forceRenderAllViews()
    return ctk.ctkWidgetsUtils.grabWidget(slicer.app.layoutManager().viewport())
