"""Carries surfaces and volume meshes, with their cells and arrays."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkDataSetAttributes, vtkPointSet
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkCellCenters, vtkReverseSense, vtkTriangleFilter
from vtkmodules.vtkFiltersGeneral import vtkReflectionFilter
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from anatreg.errors import InputError
from anatreg.files.carrying.directed_warp import DirectedWarp, turned_vectors
from anatreg.files.carrying.in_place import carry_obj, carry_ply
from anatreg.files.libraries import calling_vtk, refusing
from anatreg.files.models import boundary_of, cell_array, read_model, sizes_and_corners
from anatreg.files.whole import read_back
from anatreg.geometry.triangles import vertices_of

MODEL_WRITERS = {
    ".stl": vtkSTLWriter,
    ".ply": vtkPLYWriter,
    ".obj": vtkOBJWriter,
    ".vtk": vtkDataSetWriter,
    ".vtp": vtkXMLPolyDataWriter,
    ".vtu": vtkXMLUnstructuredGridWriter,
}
IN_PLACE = {".ply": carry_ply, ".obj": carry_obj}
NOT_A_VECTOR = re.compile("rgb|colou?r|coord", re.IGNORECASE)


def carry_model(source: Path, target: Path, directed: DirectedWarp) -> str:
    """The copy is in the coordinate system of the original. Returns what was turned, and what could not be kept."""
    original, extension = source.suffix.lower(), target.suffix.lower()
    model, space = read_model(source, original)
    if not model.GetNumberOfPoints():
        raise InputError(f"{source} is empty.")
    directed = replace(directed, space=space)
    if extension == original and extension in IN_PLACE:
        with refusing(source, ValueError):  # VTK passes over a misspelt number
            IN_PLACE[extension](source, target, directed)
        return "a model"
    lost = []
    if extension not in (".vtk", ".vtu") and not model.IsA("vtkPolyData"):
        model, lost = boundary_of(model), ["the inside"]
    has_faces = model.IsA("vtkPolyData") and model.GetNumberOfPolys() + model.GetNumberOfStrips()
    if (extension == ".stl" and not has_faces) or (extension in (".stl", ".ply") and model.GetNumberOfLines()):
        raise InputError(f"{source} has lines or bare points, which {target.name} cannot hold: write .vtp instead.")
    starts, precision = vertices_of(model), np.promote_types(vtk_to_numpy(model.GetPoints().GetData()).dtype, "f4")
    vectors = _turn_arrays(model.GetPointData(), starts, directed)
    if model.GetCellData().GetNumberOfArrays():
        vectors += _turn_arrays(model.GetCellData(), vertices_of(vtkCellCenters()(model)), directed)
    ends = directed.forth(starts)
    if directed.mirrors(starts):
        model = _inside_out(model)
    model.GetPoints().SetData(numpy_to_vtk(ends.astype(precision), deep=True))
    written = write_model(model, target, space)
    lost += [name for name in _array_names(model) if name not in (*_array_names(written), "Normals", "vtkGhostType")]
    remarks = {"vectors turned": vectors, f"{extension} cannot hold": lost}
    return "; ".join(["a model", *(f"{what}: {', '.join(names)}" for what, names in remarks.items() if names)])


def write_model(model: vtkPointSet, path: Path, space: str) -> vtkPointSet:
    """States the coordinate system where Slicer looks for it. Returns what the file holds."""
    extension, note = path.suffix.lower(), f"SPACE={space}"
    lower_case = path.with_suffix(extension)  # the PLY writer adds its extension to any other spelling
    writer = MODEL_WRITERS[extension](file_name=str(lower_case))
    if extension == ".stl" or (extension == ".ply" and model.GetNumberOfStrips()):
        model = vtkTriangleFilter()(model)
    elif extension == ".vtu" and not model.IsA("vtkUnstructuredGrid"):
        model = vtkAppendFilter()(model)
    if extension in (".stl", ".vtk"):
        writer.SetHeader(note)
        writer.SetFileTypeToBinary()
    elif extension == ".ply":
        writer.AddComment(note)
        writer.SetArrayName("RGBA" if model.GetPointData().HasArray("RGBA") else "RGB")
        writer.SetEnableAlpha(model.GetPointData().HasArray("RGBA"))
    elif extension in (".vtp", ".vtu"):
        field = vtkStringArray(name="SPACE")
        field.InsertNextValue(space)
        model.GetFieldData().AddArray(field)
    writer.SetInputData(model)
    with read_back():
        with calling_vtk(path):
            writer.Write()
        if writer.GetErrorCode():
            raise RuntimeError("VTK could not write the file.")
        if extension == ".obj":  # its writer takes no comment; and if that ran out of room, so will this
            lower_case.write_bytes(f"# {note}\n".encode() + lower_case.read_bytes())
        written, _ = read_model(lower_case, extension)
    lower_case.replace(path)
    return written


def _inside_out(model: vtkPointSet) -> vtkPointSet:
    """So that in a mirror faces still face out, and cells keep a positive volume. Lines keep their direction."""
    if not model.IsA("vtkPolyData"):
        model = vtkAppendFilter()(model)
        model.CopyStructure(vtkReflectionFilter(copy_input=False)(model))
        return model
    model.SetPolys(vtkReverseSense()(model).GetPolys())
    # Backwards, a strip of even length faces the same way. Any strip turns over if its first point is repeated.
    sizes, corners = sizes_and_corners(model.GetStrips())
    firsts = sizes.cumsum() - sizes
    model.SetStrips(cell_array(sizes + 1, np.insert(corners, firsts, corners[firsts])))
    return model


def _turn_arrays(arrays: vtkDataSetAttributes, places: np.ndarray, directed: DirectedWarp) -> list[str]:
    """Any three real numbers at a place are a vector, unless they are colours or coordinates. Returns their names."""
    names, jacobians = [], None
    for array in filter(None, map(arrays.GetArray, range(arrays.GetNumberOfArrays()))):
        name, values = array.GetName() or "", vtk_to_numpy(array)
        are_normals = array is arrays.GetNormals() or "normal" in name.lower()
        is_other = array is arrays.GetScalars() or array is arrays.GetTCoords() or NOT_A_VECTOR.search(name)
        if values.shape[1:] == (3,) and values.dtype.kind == "f" and (array is arrays.GetVectors() or not is_other):
            jacobians = directed.jacobians(places) if jacobians is None else jacobians
            values[:] = turned_vectors(values, jacobians, are_normals)
            names += [] if are_normals else [name]
    return names


def _array_names(model: vtkPointSet) -> list[str]:
    both = model.GetPointData(), model.GetCellData()
    return [name for data in both for name in map(data.GetArrayName, range(data.GetNumberOfArrays())) if name]
