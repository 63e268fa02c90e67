"""Signs that an OBJ or SWC file ends in the middle of a number, which its reader takes for a shorter one.

Neither format records its length, and many whole files lack the last line break, so that alone proves nothing.
"""

import os
import re
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.errors import InputError
from anatreg.geometry.triangles import vertices_of

FEWEST_LINKS = 100  # among fewer, one long link is nothing strange
STRAY_LENGTH = 2  # times the longest of the other links


def check_not_cut_short(path: Path, model: vtkPolyData) -> None:
    """`model` is what was read from `path`, with its cells in the file's order."""
    if not (model.GetNumberOfPoints() and _ends_in_a_digit(path)):
        return
    has_links = model.GetNumberOfPolys() or model.GetNumberOfLines()
    if _last_link_strays(model) if has_links else _ends_among_normals(path):
        raise InputError(f"{path} looks cut short in its last line. If it is whole, end it with a line break.")


def _ends_in_a_digit(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read().isdigit()


def _last_link_strays(model: vtkPolyData) -> bool:
    """A point's number that has lost a digit names a point in the first tenth of the list, which lies elsewhere."""
    cells = model.GetPolys() if model.GetNumberOfPolys() else model.GetLines()
    corners, offsets = vtk_to_numpy(cells.GetConnectivityArray()), vtk_to_numpy(cells.GetOffsetsArray())
    if len(corners) - cells.GetNumberOfCells() < FEWEST_LINKS or 10 * corners[-2:].min() > model.GetNumberOfPoints():
        return False
    steps = np.linalg.norm(np.diff(vertices_of(model)[corners], axis=0), axis=1)
    lengths = np.delete(steps, offsets[1:-1] - 1)  # those from one cell to the next
    return bool(lengths[-1] > STRAY_LENGTH * lengths[:-1].max())


def _ends_among_normals(path: Path) -> bool:
    """With no faces to assign them, an OBJ file's normals or texture coordinates must be one to a vertex."""
    kinds = re.findall(rb"^(v[nt]?)\s", path.read_bytes(), re.MULTILINE)
    return bool(kinds) and kinds.count(kinds[-1]) != kinds.count(b"v")
