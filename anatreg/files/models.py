"""Surface, polyline and point files, placed where Slicer places them."""

import re
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from anatreg.errors import InputError
from anatreg.files.arrays import check_finite
from anatreg.files.cut_short import check_not_cut_short
from anatreg.files.limits import check_point_count
from anatreg.files.model_checks import check_model_file
from anatreg.files.quiet import quiet_libraries
from anatreg.geometry.polylines import RADIUS_ARRAYS
from anatreg.geometry.structure import FEWEST_POINTS
from anatreg.space import to_lps

MODEL_READERS = {
    ".stl": vtkSTLReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
    ".vtk": vtkDataSetReader,
    ".vtp": vtkXMLPolyDataReader,
}


def read_model(path: Path, extension: str) -> tuple[vtkPolyData, str]:
    """The model, and the coordinate system that it is in."""
    check_model_file(path, extension)
    reader = MODEL_READERS[extension]()
    reader.SetFileName(str(path))
    if extension == ".vtk":
        reader.ReadAllScalarsOn()  # or it keeps only the first array
    with quiet_libraries() as messages:
        reader.Update()
        model = reader.GetOutput()  # tries to read again if that failed
    if model is None or re.search("ERROR: |Error reading", messages.GetOutput()):
        raise InputError(f"{path} is damaged or is not a {extension} file.")
    if extension == ".obj":
        check_not_cut_short(path, model)
    if model.IsA("vtkUnstructuredGrid"):
        boundary = vtkGeometryFilter()
        boundary.SetInputData(model)
        boundary.Update()
        model = boundary.GetOutput()
    if not model.IsA("vtkPolyData"):
        raise InputError(f"{path} holds a volume, not a model: save it as NRRD or NIfTI.")
    return model, _declared_space(reader, extension)


def model_in_lps(name: str, model: vtkPolyData, space: str) -> vtkPolyData:
    """A checked copy, with the model's cells, normals and radii."""
    check_point_count(name, model.GetNumberOfPoints())
    if not model.GetNumberOfPoints():
        raise InputError(f"{name} is empty.")
    positions = to_lps(vtk_to_numpy(model.GetPoints().GetData()), space)
    _check_positions(name, positions, 2 if model.GetNumberOfLines() else FEWEST_POINTS)

    copy, points = vtkPolyData(), vtkPoints()
    points.SetData(numpy_to_vtk(positions, deep=True))
    copy.SetPoints(points)
    for kind in ("Verts", "Lines", "Polys", "Strips"):
        cells = getattr(model, f"Get{kind}")()
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        if len(corners) and not 0 <= corners.min() <= corners.max() < len(positions):
            raise InputError(f"{name} is damaged: its cells refer to points that it does not have.")
        own_cells = cells.NewInstance()
        own_cells.DeepCopy(cells)
        getattr(copy, f"Set{kind}")(own_cells)
    if normals := model.GetPointData().GetNormals():
        copy.GetPointData().SetNormals(numpy_to_vtk(to_lps(vtk_to_numpy(normals), space), deep=True))
    for array_name in RADIUS_ARRAYS:
        if radii := model.GetPointData().GetArray(array_name):
            own_radii = radii.NewInstance()
            own_radii.DeepCopy(radii)
            copy.GetPointData().AddArray(own_radii)
    return copy


def _check_positions(name: str, positions: np.ndarray, fewest: int) -> None:
    check_finite(name, positions)
    others = positions
    for count in range(fewest):
        if not len(others):
            raise InputError(f"{name} has too few distinct points ({count}; at least {fewest} are needed).")
        others = others[(others != others[0]).any(axis=1)]


def _declared_space(reader: vtkAlgorithm, extension: str) -> str:
    """LPS unless the file says RAS, in the one place per format where vtkMRMLModelStorageNode looks."""
    if extension == ".vtp":
        field = reader.GetOutput().GetFieldData().GetAbstractArray("SPACE")
        is_text = field is not None and field.IsA("vtkStringArray") and field.GetNumberOfValues()
        return "RAS" if is_text and "RAS" in field.GetValue(0) else "LPS"
    if extension == ".ply":
        notes = [reader.GetComments().GetValue(index) for index in range(reader.GetComments().GetNumberOfValues())]
    else:
        notes = [reader.GetComment() if extension == ".obj" else reader.GetHeader()]
    return next((space for note in notes for space in ("RAS", "LPS") if f"SPACE={space}" in str(note)), "LPS")
