"""Carries models, with their cells and arrays."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from anatreg.errors import InputError
from anatreg.files.arrays import check_finite
from anatreg.files.carrying.crossing import Crossing
from anatreg.files.models import MODEL_READERS, read_model
from anatreg.files.quiet import quiet_libraries
from anatreg.files.reading import readable_extension
from anatreg.files.whole import read_back
from anatreg.space import to_lps

MODEL_WRITERS = {
    ".stl": vtkSTLWriter,
    ".ply": vtkPLYWriter,
    ".obj": vtkOBJWriter,
    ".vtk": vtkPolyDataWriter,
    ".vtp": vtkXMLPolyDataWriter,
}
NORMALS_AT_ONCE = 200_000


def carry_model(source: Path, target: Path, crossing: Crossing) -> str:
    """The copy is in the coordinate system of the original, and says which."""
    model, space = read_model(source, readable_extension(source, tuple(MODEL_READERS)))
    if not model.GetNumberOfPoints():
        raise InputError(f"{source} is empty.")
    extension, stored = target.suffix.lower(), vtk_to_numpy(model.GetPoints().GetData())
    has_faces = model.GetNumberOfPolys() + model.GetNumberOfStrips()
    if (extension == ".stl" and not has_faces) or (extension in (".stl", ".ply") and model.GetNumberOfLines()):
        raise InputError(f"{source} has lines or bare points, which {target.name} cannot hold: write .vtp instead.")
    starts = to_lps(stored, space)
    check_finite(str(source), starts)
    ends = crossing.forth(starts)
    precision = np.promote_types(stored.dtype, np.float32)
    model.GetPoints().SetData(numpy_to_vtk(to_lps(ends, space).astype(precision), deep=True))
    if model.GetPointData().GetNormals():
        normals = vtk_to_numpy(model.GetPointData().GetNormals())
        for first in range(0, len(normals), NORMALS_AT_ONCE):
            some = slice(first, first + NORMALS_AT_ONCE)
            normals[some] = to_lps(crossing.turn_normals(to_lps(normals[some], space), starts[some], ends[some]), space)
    model.GetCellData().SetNormals(None)  # viewers compute these again
    write_model(model, target, space)
    return "a model"


def write_model(model: vtkPolyData, path: Path, space: str) -> None:
    """States the coordinate system where Slicer looks for it."""
    extension, note = path.suffix.lower(), f"SPACE={space}"
    writer = MODEL_WRITERS[extension]()
    if extension == ".stl" or (extension == ".ply" and model.GetNumberOfStrips()):
        triangles = vtkTriangleFilter()
        triangles.SetInputData(model)
        triangles.Update()
        model = triangles.GetOutput()
    if extension in (".stl", ".vtk"):
        writer.SetHeader(note)
        writer.SetFileTypeToBinary()
    elif extension == ".ply":
        writer.AddComment(note)
        writer.SetArrayName("RGBA" if model.GetPointData().HasArray("RGBA") else "RGB")
        writer.SetEnableAlpha(model.GetPointData().HasArray("RGBA"))
    elif extension == ".vtp":
        field = vtkStringArray()
        field.SetName("SPACE")
        field.InsertNextValue(space)
        model.GetFieldData().AddArray(field)
    writer.SetInputData(model)
    lower_case = path.with_suffix(extension)  # the PLY writer adds its extension to any other spelling
    writer.SetFileName(str(lower_case))
    with read_back():
        with quiet_libraries():
            writer.Write()
        if writer.GetErrorCode():
            raise RuntimeError("VTK could not write the file.")
        if extension == ".obj":  # its writer takes no comment; and if that ran out of room, so will this
            lower_case.write_bytes(f"# {note}\n".encode() + lower_case.read_bytes())
        read_model(lower_case, extension)
    lower_case.replace(path)
