"""Which labels of an image the user means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.grid import header_of
from anatreg.files.names import loose_name

MOST_LISTED = 30


@dataclass(frozen=True)
class Segment:
    label: float
    layer: int = 0
    name: str = ""
    identifier: str = ""
    colour: str = field(default="", compare=False)  # red, green and blue, from 0 to 1

    @property
    def label_text(self) -> str:
        return f"{self.label:.10g}"

    def __str__(self) -> str:
        return f"{self.label_text} '{self.name}'" if self.name else self.label_text


SegmentChoice = str | int | Segment | Sequence[str | int | Segment] | None


def declared_segments(image: sitk.Image) -> list[Segment]:
    """The segments in the header of a .seg.nrrd file."""
    header = header_of(image, "Segment")
    numbers = sorted(int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_ID", key)))
    # Before Slicer 4.11 each segment had a layer of its own, and the header gave neither layer nor label.
    return [
        Segment(
            label=int(header.get(f"Segment{number}_LabelValue", 1)),
            layer=int(header.get(f"Segment{number}_Layer", number)),
            name=header.get(f"Segment{number}_Name", ""),
            identifier=header[f"Segment{number}_ID"],
            colour=header.get(f"Segment{number}_Color", ""),
        )
        for number in numbers
    ]


def segment_header(segments: Sequence[Segment]) -> dict[str, str]:
    """The inverse of `declared_segments`. Every format keeps its names this way in memory."""
    header: dict[str, str] = {}
    for number, one in enumerate(segments):
        fields = {"ID": f"Segment_{one.label}", "Name": one.name, "LabelValue": one.label, "Layer": one.layer}
        header |= {f"Segment{number}_{key}": str(value) for key, value in fields.items()}
        header[f"Segment{number}_Color"] = one.colour or "0.5 0.5 0.5"
    return header


def choose_segments(name: str, segments: list[Segment], choice: SegmentChoice) -> list[Segment]:
    wanted = [] if choice is None else np.atleast_1d(np.array(choice, dtype=object)).tolist()
    if wanted:
        return [one if isinstance(one, Segment) else _find(name, segments, one) for one in wanted]
    if len(segments) > 1:
        raise InputError(f"{name} holds several segments, so choose by name or label from {_listed(segments)}.")
    return segments


def _find(name: str, segments: list[Segment], wanted: str | int) -> Segment:
    text = str(wanted)
    by_label = [segment for segment in segments if segment.label_text == text.strip().removesuffix(".0")]
    by_name = [segment for segment in segments if segment.name == text]
    by_loose_name = [segment for segment in segments if segment.name and loose_name(segment.name) == loose_name(text)]
    by_identifier = [segment for segment in segments if segment.identifier and segment.identifier == text]
    found = (by_name or by_loose_name or by_identifier or by_label) if isinstance(wanted, str) else by_label
    if not found:
        raise InputError(f"{name} has no segment {text!r}, only {_listed(segments)}.")
    if len(found) > 1:
        options = ", ".join(f"{segment} (ID {segment.identifier})" for segment in found)
        raise InputError(f"{name} has several segments {text!r}, so choose by name or ID from {options}.")
    return found[0]


def _listed(segments: list[Segment]) -> str:
    more = len(segments) - MOST_LISTED
    return ", ".join(map(str, segments[:MOST_LISTED])) + (f" and {more} more" if more > 0 else "")
