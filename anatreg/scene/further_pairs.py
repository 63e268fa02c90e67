"""Pairs of structures beside the first, from any nodes, and the names that all of them go by in the result."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from anatreg.errors import InputError
from anatreg.files.names import loose_name
from anatreg.files.treatments import checked_treatments
from anatreg.scene.selection import Selection, segments_of
from anatreg.scene.translation import tr as _


@dataclass(frozen=True)
class FurtherPair:
    moving: Selection
    fixed: Selection
    treatment: str | None = None  # None lets its shape decide

    @classmethod
    def of(cls, given: Any) -> "FurtherPair":
        """From (moving, fixed) or (moving, fixed, treatment). A side is a node, or (node, segment)."""
        if not isinstance(given, list | tuple) or len(given) not in (2, 3):
            raise InputError(_("A further pair is written as (moving, fixed), or as (moving, fixed, treatment)."))
        pair = cls(_selection(given[0], "moving"), _selection(given[1], "fixed"), *given[2:])
        if pair.treatment is not None:
            checked_treatments({pair.moving.name: pair.treatment})
        return pair


def structure_name(selection: Selection, offered: int | None = None) -> str:
    """A segment's own name, or the node's for a model, for joined segments, and for a lone one that nobody named.

    `offered` is how many segments the node has, if that is known: counting a label map's takes a moment.
    """
    node, segments = selection.node, selection.segments
    if len(segments) != 1:
        return node.GetName()
    name, is_label = segments[0].name, node.IsA("vtkMRMLLabelMapVolumeNode")
    if re.fullmatch(r"(Segment_)?[\d\s]*", name) and (offered or len(segments_of(node))) == 1:
        return node.GetName()
    return f"{node.GetName()} ({name})" if is_label else name


def unused_name(name: str, taken: Collection[str]) -> str:
    """With a number after it if need be, since structures pair by name."""
    spellings = {"", *map(loose_name, taken)}
    candidates = (name if number == 1 else f"{name} {number}" for number in count(1))
    return next(one for one in candidates if loose_name(one) not in spellings)


def check_used_once(selections: Sequence[Selection]) -> None:
    """For one side. A vein that is also joined to its liver would be pulled two ways."""
    seen = set()
    for selection in selections:
        for segment in selection.segments or [None]:
            if (key := (selection.node.GetID(), segment and segment.identifier)) in seen:
                name = structure_name(Selection(selection.node, (segment,) if segment else ()))
                raise InputError(_("{name} is in two pairs. Untick it, or remove one of them.").format(name=name))
            seen.add(key)


def _selection(side: Any, role: str) -> Selection:
    node, segment = side if isinstance(side, list | tuple) and len(side) == 2 else (side, None)
    return Selection.of(node, role, segment)
