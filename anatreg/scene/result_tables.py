"""A result's targets and landmarks as rows of text, for the panel and the report. Each has its header."""

import math
from collections.abc import Sequence

from anatreg.scene.landmark_pairs import LandmarkPair
from anatreg.scene.target_errors import PointError, SegmentError
from anatreg.scene.translation import tr as _

Rows = list[list[str]]


def target_rows(errors: Sequence[PointError]) -> Rows:
    """The volume has a column only if there is a segment."""
    rows = [[_("Carried"), _("Error"), _("Margin"), _("Volume")]]
    rows += [[one.name, millimetres(one.expected), millimetres(one.bound), _volume_change(one)] for one in errors]
    return rows if any(isinstance(one, SegmentError) for one in errors) else [row[:-1] for row in rows]


def landmark_rows(pairs: Sequence[LandmarkPair]) -> Rows:
    uses = {"check": _("measures"), "guide": _("guides"), "correction": _("corrects")}
    rows = [[pair.name, uses[pair.use], "" if pair.residual is None else millimetres(pair.residual)] for pair in pairs]
    return [[_("Landmark"), _("Use"), _("Still apart")], *rows]


def millimetres(value: float) -> str:
    """Rounded up, so that it never promises no error at all."""
    return _("unknown") if math.isnan(value) else _("{value:.1f} mm").format(value=math.ceil(10 * value) / 10)


def _volume_change(error: PointError) -> str:
    return (
        f"{round(100 * (error.fixed_volume / error.moving_volume - 1)):+d}%" if isinstance(error, SegmentError) else ""
    )
