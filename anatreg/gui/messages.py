"""The line of text that tells the user what just happened."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from anatreg.errors import AnatregError
from anatreg.gui.wrapped_labels import fit_height

LAYOUT_DELAY = 100  # ms, until a new label has its place
# Okabe and Ito's colours. Every banner also says in words what its colour means.
TINTS = {
    "good": "0, 158, 115",
    "check": "230, 159, 0",
    "failed": "213, 94, 0",
    "note": "86, 180, 233",
    "stale": "140, 140, 140",
}


def show_banner(label: Any, text: str, tint: str = "note") -> None:
    """The labels show plain text only, so a node's name cannot be taken for markup."""
    rgb = TINTS[tint]
    style = f"QLabel {{ background: rgba({rgb}, 45); border-left: 5px solid rgb({rgb}); padding: 6px; }}"
    if label.styleSheet != style:
        label.styleSheet = style
    show_text(label, text)


def show_message(label: Any, text: str, tint: str = "note") -> None:
    """A banner that answers a click. On a small screen the panel scrolls to it."""
    show_banner(label, text, tint)
    area = label
    while area and not area.inherits("QScrollArea"):
        area = area.parentWidget()
    if area and text:
        qt.QTimer.singleShot(LAYOUT_DELAY, lambda: label.visible and area.ensureWidgetVisible(label, 0, 0))


def show_text(label: Any, text: str) -> None:
    """For a label that wraps. With no text it is hidden."""
    is_new, label.text = label.text != text, text
    label.visible = bool(text)
    if is_new:
        fit_height(label)


def show_error(label: Any, error: Exception) -> None:
    if isinstance(error, AnatregError | OSError):
        show_message(label, str(error), "failed")
        return
    logging.error("AnatomyRegistration stopped unexpectedly", exc_info=error)
    cause = _("There is not enough memory.") if isinstance(error, MemoryError) else repr(error)
    show_message(
        label, _("Something went wrong: {cause} The application log has the details.").format(cause=cause), "failed"
    )


@contextmanager
def reporting_to(label: Any) -> Iterator[None]:
    """For what a button does: the last message goes, the cursor waits, and an error is shown in the label."""
    show_banner(label, "")
    try:
        with slicer.util.WaitCursor():
            yield
    except Exception as error:
        show_error(label, error)
