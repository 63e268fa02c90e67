"""The template, registered to one subject."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anatreg.atlas.snapping import snapped
from anatreg.atlas.statistics import size_of
from anatreg.atlas.subjects import Subject
from anatreg.atlas.template import Template
from anatreg.atlas.voting import votes_of
from anatreg.errors import InputError
from anatreg.files.outputs import write_result
from anatreg.geometry.structure import Structure
from anatreg.options import VESSELS
from anatreg.registration import register_anatomy
from anatreg.result import Result

UNWRITTEN = "unwritten"


def register_template(template: Template, subject: Subject, options: Mapping[str, Any]) -> Result:
    moving = {name: Structure("The template", surface) for name, surface in template.surfaces().items()}
    return register_anatomy(moving, subject.structures(template.names), space=subject.space, **options)


def fit(
    subject: Subject, template: Template, options: Mapping[str, Any], votes: bool = False, results: Path | None = None
) -> dict[str, Any]:
    """The corresponding vertices, and how well they fit. The result is saved in `results`, if that is given."""
    result = register_template(template, subject, options)
    carried, members, quality = result.warp.to_fixed(template.vertices), result.fixed.members, result.quality
    if lost := [name for name in template.names if name not in members]:
        raise InputError(f"It has no centerline in {', '.join(lost)}.")
    vertices, matched = snapped(template, carried, [members[name].points for name in template.names])
    # A vessel is fitted by its centerline, so its wall says nothing of what matched.
    shares = np.array(
        [quality.structures[name].matched_moving if members[name].kind == VESSELS else 1 for name in template.names]
    )
    if results:
        try:
            write_result(result, results / subject.file_name, overwrite=True)
        except (InputError, OSError) as error:  # no fault of the subject's, so it must not be left out for it
            return {UNWRITTEN: str(error)}
    return {
        "vertices": vertices.astype(np.float32),
        "verdict": quality.verdict,
        "reason": quality.reason,
        "notes": list(result.notes),
        "fit_distance": quality.after.mean_surface_distance,
        "size": float(size_of(vertices, template.areas)),
        "coverage": float(np.average(matched * shares[template.parts], weights=template.areas)),
        **(votes_of(result, template) if votes else {}),
    }
