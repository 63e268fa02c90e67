"""Whatever the user gives, as a checked `Structure` in LPS."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.errors import InputError
from anatreg.files.arrays import point_array
from anatreg.files.curves import read_markups, read_swc
from anatreg.files.images import IMAGE_READERS, read_image
from anatreg.files.masks import mask_of, segments_in
from anatreg.files.models import MODEL_READERS, model_in_lps, read_model
from anatreg.files.reading import readable_extension
from anatreg.files.segments import SegmentChoice, choose_segments
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure

Source: TypeAlias = str | PathLike[str] | np.ndarray | sitk.Image | vtkPolyData | Structure

CURVE_READERS = {".swc": read_swc, ".mrk.json": read_markups}
EXTENSIONS = (*IMAGE_READERS, *MODEL_READERS, *CURVE_READERS)


def load_structure(source: Source, *, role: str, segment: SegmentChoice = None, space: str = "LPS") -> Structure:
    """Reads and checks one input, or raises `InputError`.

    `role` names an input that has no file name. `segment` picks from a label map by name or label; several are
    joined, and an input without labels ignores it. `space` is that of a bare array or a `vtkPolyData`: files and
    images state their own.
    """
    if isinstance(source, Structure):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return Structure(str(path), _read_file(path, segment))
    if isinstance(source, sitk.Image):
        name = f"The {role} image"
        return Structure(name, mask_of(name, source, segment))
    if isinstance(source, vtkPolyData):
        name = f"The {role} model"
        return Structure(name, model_in_lps(name, source, space))
    name = f"The {role} point array"
    return Structure(name, model_in_lps(name, polyline_model(point_array(name, source), np.empty(0)), space))


def load_segments(source: Source, *, role: str, segment: SegmentChoice = None) -> list[tuple[str, Structure]]:
    """The chosen segments of a label map, or all of them, each apart and under its name or else its label."""
    name, image = f"The {role} image", source
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        name, extension = str(path), readable_extension(path, EXTENSIONS)
        image = read_image(path, extension) if extension in IMAGE_READERS else None
    if not isinstance(image, sitk.Image) or image.GetDimension() < 3:
        raise InputError(f"The {role} input is not a 3D label map, so it has no segments to pair by name.")
    segments = segments_in(name, image)
    return [
        (one.name or f"{one.label:.10g}", Structure(name, mask_of(name, image, one)))
        for one in (segments if segment is None else choose_segments(name, segments, segment))
    ]


def _read_file(path: Path, segment: SegmentChoice) -> sitk.Image | vtkPolyData:
    name, extension = str(path), readable_extension(path, EXTENSIONS)
    if extension in IMAGE_READERS:
        return mask_of(name, read_image(path, extension), segment)
    if extension in MODEL_READERS:
        return model_in_lps(name, *read_model(path, extension))
    return model_in_lps(name, CURVE_READERS[extension](path), "LPS")
