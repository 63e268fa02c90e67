"""Labels of several lines that get the height they need."""

from typing import Any

import qt


class WrappedLabels(qt.QObject):
    """Slicer's collapsible sections do not ask how tall a wrapped label is, and squeeze its neighbours instead."""

    def __init__(self, panel: Any) -> None:
        super().__init__(panel)
        for label in panel.findChildren("QLabel"):
            if label.wordWrap:
                label.installEventFilter(self)

    def eventFilter(self, label: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.Resize, qt.QEvent.Show):
            fit_height(label)
        return False


def fit_height(label: Any) -> None:
    """Call it when the text has changed."""
    if label.visible:
        label.minimumHeight = 0  # Qt never answers with less than this
        label.minimumHeight = max(label.heightForWidth(label.width), 0)
