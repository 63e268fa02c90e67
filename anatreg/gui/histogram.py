"""The histogram of distances before and after, for the panel and the report."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

from anatreg.files.exports import number

BEFORE, AFTER = qt.QColor(150, 150, 150), qt.QColor(0, 158, 115)
LEFT, RIGHT, GAP = 44, 12, 4  # pixels


def histogram_picture(histogram: Mapping[str, Any], width: int, height: int, ink: Any, paper: Any) -> qt.QImage:
    """At twice the given size, to be sharp on dense screens."""
    picture = qt.QImage(2 * width, 2 * height, qt.QImage.Format_ARGB32)
    picture.setDevicePixelRatio(2)
    picture.fill(paper)
    painter = qt.QPainter(picture)
    painter.setPen(ink)
    line = painter.fontMetrics().height()
    top, bottom, span = line // 2, height - 2 * line - GAP, width - LEFT - RIGHT
    tallest, bin_width = max(histogram["before"] + histogram["after"]), span / len(histogram["before"])

    def write(text: str, x: float, y: float, room: float, alignment: int) -> None:
        painter.drawText(qt.QRect(int(x), int(y), int(room), line), alignment, text)

    for side, (key, label, colour) in enumerate((("before", _("Before"), BEFORE), ("after", _("After"), AFTER))):
        for index, share in enumerate(histogram[key]):
            bar = (bottom - top) * share / tallest
            painter.fillRect(
                qt.QRectF(LEFT + (index + 0.45 * side) * bin_width, bottom - bar, 0.45 * bin_width, bar), colour
            )
        painter.fillRect(qt.QRectF(width - 100, top + side * line + 3, line - 6, line - 6), colour)
        write(label, width - 100 + line, top + side * line, 100 - line, qt.Qt.AlignLeft)
    painter.drawLine(LEFT, bottom, LEFT + span, bottom)
    write(f"{tallest:.0%}", 0, 0, LEFT - GAP, qt.Qt.AlignRight)
    write("0%", 0, bottom - line, LEFT - GAP, qt.Qt.AlignRight)
    write("0", LEFT, bottom + GAP, span, qt.Qt.AlignLeft)
    write(number(histogram["top"] / 2), LEFT, bottom + GAP, span, qt.Qt.AlignHCenter)
    write(f"{number(histogram['top'])}+", LEFT, bottom + GAP, span, qt.Qt.AlignRight)
    write(_("Distance to the other structure (mm)"), LEFT, bottom + GAP + line, span, qt.Qt.AlignHCenter)
    painter.end()
    return picture
