"""The histogram of distances before and after, for the panel and the report."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

BEFORE, AFTER = qt.QColor(150, 150, 150), qt.QColor(0, 158, 115)
LEFT, RIGHT, GAP, KEY_WIDTH = 44, 4, 4, 80  # pixels


def histogram_picture(histogram: Mapping[str, Any], width: int, height: int, ink: Any, paper: Any) -> qt.QImage:
    """At twice the given size, to be sharp on dense screens."""
    picture = qt.QImage(2 * width, 2 * height, qt.QImage.Format_ARGB32)
    picture.setDevicePixelRatio(2)
    picture.fill(paper)
    painter = qt.QPainter(picture)
    painter.setPen(ink)
    line = qt.QFontMetrics(painter.font()).height()
    top, bottom, span = line + GAP, height - 2 * line - GAP, width - LEFT - RIGHT
    tallest, bin_width = max(histogram["before"] + histogram["after"]), span / len(histogram["before"])

    def write(text: str, x: float, y: float, room: float, alignment: int = qt.Qt.AlignHCenter) -> None:
        painter.drawText(qt.QRect(int(x), int(y), int(room), line), alignment, text)

    for side, (key, label, colour) in enumerate((("before", _("Before"), BEFORE), ("after", _("After"), AFTER))):
        for index, share in enumerate(histogram[key]):
            left, bar = LEFT + (index + 0.1 + 0.4 * side) * bin_width, (bottom - top) * share / tallest
            painter.fillRect(qt.QRectF(left, bottom - bar, 0.4 * bin_width, bar), colour)
        left = width - (2 - side) * KEY_WIDTH
        painter.fillRect(qt.QRectF(left, 3, line - 6, line - 6), colour)
        write(label, left + line, 0, KEY_WIDTH - line, qt.Qt.AlignLeft)
    painter.drawLine(LEFT, bottom, LEFT + span, bottom)
    write(f"{tallest:.0%}", 0, top - line / 2, LEFT - GAP, qt.Qt.AlignRight)
    write("0%", 0, bottom - line, LEFT - GAP, qt.Qt.AlignRight)
    for index, edge in enumerate([0, *histogram["edges"]]):
        write(f"{edge:g}", LEFT + (index - 0.5) * bin_width, bottom + GAP, bin_width)
    write(_("Distance to the other structure (mm)"), LEFT, bottom + GAP + line, span)
    painter.end()
    return picture
