"""Whatever the user gives, as a checked `Structure` in LPS."""

from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPointSet

from anatreg.errors import EmptyInputError, InputError
from anatreg.files.arrays import check_finite, point_array
from anatreg.files.curves import read_markups, read_swc
from anatreg.files.folders import structure_files, structure_name
from anatreg.files.formats import MODELS, format_of, is_image
from anatreg.files.images import read_image
from anatreg.files.landmarks import POINT_READERS
from anatreg.files.masks import LabelMap, mask_of
from anatreg.files.models import boundary_of, model_in_lps, read_model
from anatreg.files.names import loose_name
from anatreg.files.reading import known_extension
from anatreg.files.segments import Segment, SegmentChoice, choose_segments
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure
from anatreg.points import Item
from anatreg.progress import Progress, silent

Source: TypeAlias = str | PathLike[str] | np.ndarray | sitk.Image | vtkPointSet | Structure
Side: TypeAlias = Source | Mapping[str, Source]

CURVE_READERS = {".swc": read_swc, ".mrk.json": read_markups}
TEXTS = ".txt", ".csv", ".tsv"
STAGE = "Reading"


def load_structure(source: Source, *, role: str, segment: SegmentChoice = None, space: str = "LPS") -> Structure:
    """Reads and checks one input, or raises `InputError`.

    `role` names an input that has no file name. `segment` picks from a label map by name or label; several are
    joined, and an input without labels is taken whole. `space` is that of a bare array or a `vtkPolyData`: files and
    images state their own.
    """
    if isinstance(source, Structure):
        return source
    name, data, space = _opened(source, role, space)
    return Structure(name, mask_of(name, data, segment)) if isinstance(data, sitk.Image) else _model(name, data, space)


def load_named_structures(
    side: Side, *, role: str, segment: SegmentChoice = None, space: str = "LPS", progress: Progress = silent
) -> tuple[dict[str, Structure], list[str]]:
    """All that an input holds, or what `segment` picks of it, by name; and notes on any segment too small to use.

    A segment without a name goes by its label, and a model, a point list or a file in a folder by its file's name
    without the extension, or else by `role`. No two names have the same `loose_name`.
    """
    if isinstance(side, Structure):
        side = {role: side}
    elif (files := files_in(side)) is not None:
        if not files:
            raise InputError(f"{side} holds neither a file for each structure nor DICOM slices.")
        return _folder(_chosen(str(side), files, segment), role, segment is not None, progress)
    elif not isinstance(side, Mapping):
        name, data, space = _opened(side, role, space)
        if isinstance(data, sitk.Image):
            return _segments_of(LabelMap(name, data), role, segment, progress)
        side = {structure_name(Path(side)) if isinstance(side, str | PathLike) else role: _model(name, data, space)}
    sources, structures = _chosen(f"The {role} side", side, segment), {}
    for number, (key, source) in enumerate(sources.items()):
        progress(STAGE, number / len(sources))
        structures[key] = load_structure(source, role=f"{role} {key}", space=space)
    return structures, []


def files_in(side: Side) -> dict[str, Path] | None:
    """None unless the side is a folder with a file for each structure."""
    return structure_files(Path(side).expanduser()) if isinstance(side, str | PathLike) else None


def _chosen(owner: str, sources: Mapping[str, Item], choice: SegmentChoice) -> dict[str, Item]:
    entries, values = [Segment(number, name=str(key)) for number, key in enumerate(sources, 1)], list(sources.values())
    chosen = entries if choice is None else choose_segments(owner, entries, choice)
    return {key: values[int(one.label) - 1] for key, one in _by_name(owner, chosen).items()}


def _folder(
    files: Mapping[str, Path], role: str, is_chosen: bool, progress: Progress
) -> tuple[dict[str, Structure], list[str]]:
    """Segmentation programs write an empty mask for what is out of view, and put tables and licences beside them."""
    structures, empty, notes = {}, [], []
    for number, (key, path) in enumerate(files.items()):
        progress(STAGE, number / len(files))
        try:
            structures[key] = _whole_file(path, role)
        except InputError as error:
            is_empty = isinstance(error, EmptyInputError)
            if is_chosen or len(files) == 1 or not (is_empty or known_extension(path, TEXTS)):
                raise
            empty += [key] if is_empty else []
            notes += [] if is_empty else [f"A file was left out: {error}"]
    if not structures:
        raise InputError(f"No file in {path.parent} holds a structure.")
    if empty:
        notes.append(f"These {role} masks have too few voxels, and were left out: {', '.join(empty)}.")
    return structures, notes


def _whole_file(path: Path, role: str) -> Structure:
    """A file in a folder is one structure, however many segments it has."""
    name, data, space = _opened(path, role, "LPS")
    if not isinstance(data, sitk.Image):
        return _model(name, data, space)
    labels = LabelMap(name, data)
    note = f"The {len(labels.segments)} segments of {name} were joined as one structure."
    return Structure(name, labels.mask(labels.segments), (note,) if len(labels.segments) > 1 else ())


def _segments_of(
    labels: LabelMap, role: str, choice: SegmentChoice, progress: Progress
) -> tuple[dict[str, Structure], list[str]]:
    segments = _by_name(labels.name, labels.segments if choice is None else labels.chosen(choice))
    structures, notes = {}, []
    for number, (key, segment) in enumerate(segments.items()):
        progress(STAGE, number / len(segments))
        try:
            structures[key] = Structure(labels.name, labels.mask([segment]), label=segment.label_text)
        except EmptyInputError:
            if choice is not None or len(segments) == 1:
                raise
            notes.append(f"The {role} segment {key!r} has too few voxels, and was left out.")
    return structures, notes


def _by_name(owner: str, segments: list[Segment]) -> dict[str, Segment]:
    named = [(one.name or one.label_text, one) for one in dict.fromkeys(segments)]
    if repeated := [key for key, count in Counter(loose_name(key) for key, _ in named).items() if count > 1]:
        raise InputError(f"{owner} has several segments named {repeated[0]!r}, so they cannot be paired by name.")
    return dict(named)


def _model(name: str, data: vtkPointSet, space: str) -> Structure:
    model = model_in_lps(name, surface := boundary_of(data), space)
    lost = surface.GetNumberOfPoints() - model.GetNumberOfPoints()
    note = f"{name} has NaN or infinite coordinates at {lost} of its points. They were left out, with their cells."
    return Structure(name, model, (note,) if lost else ())


def _opened(source: Source, role: str, space: str) -> tuple[str, sitk.Image | vtkPointSet, str]:
    """A name for messages, the data, and the coordinate system of a model."""
    if isinstance(source, sitk.Image | vtkPointSet):
        return f"The {role} {'image' if isinstance(source, sitk.Image) else 'model'}", source, space
    if not isinstance(source, str | PathLike):
        check_finite(name := f"The {role} point array", points := point_array(name, source))
        return name, polyline_model(points, np.empty(0)), space
    file_format = format_of(path := Path(source).expanduser())
    if is_image(file_format):
        return str(path), read_image(path), "LPS"
    if file_format in MODELS:
        return str(path), *read_model(path, file_format)
    if file_format in CURVE_READERS:
        return str(path), CURVE_READERS[file_format](path), "LPS"
    points = POINT_READERS[file_format](path).positions
    return str(path), polyline_model(points[np.isfinite(points[:, 0])], np.empty(0)), "LPS"
