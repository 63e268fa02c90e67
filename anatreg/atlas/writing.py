"""The files of an atlas, other than each subject's result."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from anatreg.atlas import folder as layout
from anatreg.atlas.entries import Entry, with_doubts
from anatreg.atlas.page import write_atlas_page
from anatreg.atlas.statistics import Modes, aligned_shapes, principal_modes, rms
from anatreg.atlas.template import Template
from anatreg.cohort.file_names import file_name_for
from anatreg.cohort.summary import cell
from anatreg.files.carrying.models import write_model
from anatreg.files.exports import as_text, write_csv
from anatreg.files.models import add_array

FORMAT_VERSION = 1
FIGURES = "size", "distance_from_mean", "fit_distance", "coverage"


def write_atlas(
    folder: Path,
    template: Template,
    entries: Sequence[Entry],
    shapes: Mapping[str, np.ndarray],
    index: Mapping[str, Any],
) -> None:
    """`shapes` holds the corresponding vertices of the subjects that were kept."""
    vertices, by_name = np.array(list(shapes.values()), float), {one.name: one for one in entries}
    aligned = aligned_shapes(vertices, template, index["ignore_size"])
    modes = principal_modes(aligned, template.areas)
    measured = zip(shapes, rms(aligned - modes.mean, template.areas).tolist(), strict=True)
    kept = with_doubts([replace(by_name[name], distance_from_mean=far) for name, far in measured])
    entries = list((by_name | {one.name: one for one in kept}).values())

    _write_meshes(folder, template, shapes, modes)
    _write_tables(folder, entries, dict(zip(shapes, modes.scores, strict=True)), modes)
    write_atlas_page(folder / layout.PAGE, template, entries, modes, index["ignore_size"])
    contents = {"format_version": FORMAT_VERSION, **index, "structures": template.names}
    (folder / layout.INDEX).write_text(json.dumps(contents | {"subjects": list(map(asdict, entries))}, indent=2))


def _write_meshes(folder: Path, template: Template, shapes: Mapping[str, np.ndarray], modes: Modes) -> None:
    write_model(template.model(), folder / layout.TEMPLATE, "LPS")
    if len(template.names) > 1:
        (folder / layout.STRUCTURES).mkdir(exist_ok=True)
        for name, surface in template.surfaces().items():
            write_model(surface, folder / layout.STRUCTURES / f"{file_name_for(name)}.vtp", "LPS")
    (folder / layout.MESHES).mkdir(exist_ok=True)
    for name, vertices in shapes.items():
        write_model(template.model(vertices), folder / layout.MESHES / f"{file_name_for(name)}.vtp", "LPS")
    mean = template.model(modes.mean)
    for number, vectors in enumerate(modes.vectors, 1):
        add_array(mean, f"mode_{number}", vectors.astype(np.float32))
    write_model(mean, folder / layout.MODES, "LPS")


def _write_tables(folder: Path, entries: Sequence[Entry], scores: Mapping[str, np.ndarray], modes: Modes) -> None:
    numbers = range(1, len(modes.shares) + 1)
    rows = [["name", "status", "reason", "verdict", *FIGURES, *(f"mode_{number}" for number in numbers)]]
    for one in entries:
        words = as_text(one.name), one.status, as_text(" ".join([one.reason, *one.notes]).strip()), one.verdict
        values = *(getattr(one, name) for name in FIGURES), *scores.get(one.name, [None] * len(numbers))
        rows.append([*words, *map(cell, values)])
    write_csv(folder / layout.SUBJECT_TABLE, rows)
    columns = zip(numbers, modes.deviations, modes.shares, modes.shares.cumsum(), strict=True)
    header = ["mode", "standard_deviation", "share_of_variance", "cumulative_share"]
    write_csv(folder / layout.MODE_TABLE, [header, *(list(map(cell, row)) for row in columns)])
