"""A result's structures, targets and landmarks as rows of text, for the panel and the report. Each has its header."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from anatreg.files.exports import number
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
    """The last column is there only if a pair pulled the fit."""
    uses = {"check": _("measures"), "guide": _("guides"), "correction": _("corrects")}
    rows = [[_("Landmark"), _("Use"), _("Still apart"), _("Without it")]]
    for pair in pairs:
        name = _("{name} (disagrees)").format(name=pair.name) if pair.disagrees else pair.name
        lengths = ("" if one is None else millimetres(one) for one in (pair.residual, pair.left_out))
        rows.append([name, uses[pair.use], *lengths])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def histogram_rows(histogram: Mapping[str, Any]) -> Rows:
    """In per cent of both sides' samples. Bins that are empty before and after are left out."""
    edges = [f"{edge:g}" for edge in (0, *histogram["edges"])]
    names = [_("{low} to {high}").format(low=low, high=high) for low, high in pairwise(edges)]
    columns = [*names, _("over {low}").format(low=edges[-1])], histogram["before"], histogram["after"]
    rows = [
        [name, *(f"{100 * one:.1f}" for one in shares)] for name, *shares in zip(*columns, strict=True) if any(shares)
    ]
    return [[_("Distance (mm)"), _("Before (%)"), _("After (%)")], *rows]


def taken_as(structure: Mapping[str, Any]) -> str:
    """For one of a report's structures."""
    words = {"organ": _("organ"), "vessels": _("vessels"), "rigid": _("rigid"), "measure": _("measure only")}
    return words[structure["kind"] if structure["role"] == "fit" else structure["role"]]


def overview_rows(structures: Sequence[Mapping[str, Any]]) -> Rows:
    """After the registration, and narrow enough for the panel."""
    rows = [
        [one["name"], taken_as(one), *(number(one["after"][key]) for key in ("dice", "mean_surface_distance", "hd95"))]
        for one in structures
    ]
    return [[_("Structure"), _("Taken as"), _("Dice"), _("Mean"), _("HD95")], *rows]


def detail_rows(structure: Mapping[str, Any]) -> Rows:
    """All the figures that apply to one structure."""
    before, after = structure["before"], structure["after"]
    measures = {"dice": _("Dice"), "mean_surface_distance": _("Mean distance (mm)"), "hd95": _("HD95 (mm)")}
    rows = [[words, number(before[key]), number(after[key])] for key, words in measures.items()]
    rows += [
        [_("Volume (mL)"), _millilitres(before["volume"]), _millilitres(after["volume"])],
        [_("Fixed volume (mL)"), "", _millilitres(structure["fixed_volume"])],
        [_("Moving matched (%)"), "", f"{100 * structure['matched_moving']:.0f}"],
        [_("Fixed matched (%)"), "", f"{100 * structure['matched_fixed']:.0f}"],
    ]
    return [[structure["name"], _("Before"), _("After")], *(row for row in rows if row[-1])]


def _millilitres(volume: float | None) -> str:
    return number(volume and volume / 1000)


def millimetres(value: float) -> str:
    """It never promises no error at all."""
    return _("unknown") if math.isnan(value) else _("{value:.1f} mm").format(value=max(value, 0.1))


def _volume_change(error: PointError) -> str:
    return (
        f"{round(100 * (error.fixed_volume / error.moving_volume - 1)):+d}%" if isinstance(error, SegmentError) else ""
    )
