"""Surface, polyline and point files, placed where Slicer places them."""

import re
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPointSet, vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from anatreg.errors import InputError
from anatreg.files.libraries import calling_vtk, refusing
from anatreg.files.limits import check_point_count
from anatreg.files.ply import PlyFile
from anatreg.geometry.polylines import RADIUS_ARRAYS, polyline_model
from anatreg.geometry.structure import FEWEST_POINTS
from anatreg.space import to_lps

VTK_READERS = {
    ".stl": vtkSTLReader,
    ".obj": vtkOBJReader,
    ".vtk": vtkDataSetReader,
    ".vtp": vtkXMLPolyDataReader,
    ".vtu": vtkXMLUnstructuredGridReader,
}
LEGACY_ARRAYS = "Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields"
PLY_ARRAYS = {"Normals": "nx ny nz", "RGBA": "red green blue alpha", "RGB": "red green blue"}
STL_HEADER_BYTES, STL_TRIANGLE_BYTES = 84, 50


def read_model(path: Path, extension: str) -> tuple[vtkPointSet, str]:
    """The surface or volume mesh with all its arrays, and the coordinate system that it is in."""
    if extension == ".ply":
        ply = PlyFile(path)
        with refusing(path, KeyError, TypeError, ValueError):
            return _ply_model(ply), "RAS" if b"SPACE=RAS" in ply.header else "LPS"
    _check_header(path, extension)
    reader = VTK_READERS[extension](file_name=str(path))
    for kind in LEGACY_ARRAYS if extension == ".vtk" else ():
        getattr(reader, f"ReadAll{kind}On")()  # or it keeps only the first
    with calling_vtk(path):
        reader.Update()
        model = reader.GetOutput()  # tries to read again if that failed
    if model is None or not model.IsA("vtkPointSet"):
        raise InputError(f"{path} holds neither a surface nor a volume mesh.")
    return model, _declared_space(reader, extension)


def boundary_of(model: vtkPointSet) -> vtkPolyData:
    return model if model.IsA("vtkPolyData") else vtkGeometryFilter()(model)


def model_in_lps(name: str, model: vtkPolyData, space: str) -> vtkPolyData:
    """A checked copy, with the model's cells, normals and radii. NaN points are left out, with their cells."""
    check_point_count(name, model.GetNumberOfPoints())
    if not model.GetNumberOfPoints():
        raise InputError(f"{name} is empty.")
    positions = to_lps(vtk_to_numpy(model.GetPoints().GetData()), space)
    finite = np.isfinite(positions).all(axis=1)
    others, fewest = positions[finite], 2 if model.GetNumberOfLines() else FEWEST_POINTS
    copy = polyline_model(others, np.empty(0))
    for count in range(fewest):
        if not len(others):
            which = "points" if finite.all() else "points that are not NaN"
            raise InputError(f"{name} has too few distinct {which} ({count}; at least {fewest} are needed).")
        others = others[(others != others[0]).any(axis=1)]
    for kind in ("Verts", "Lines", "Polys", "Strips"):
        sizes, corners = sizes_and_corners(getattr(model, f"Get{kind}")())
        if len(corners) and not 0 <= corners.min() <= corners.max() < len(positions):
            raise InputError(f"{name} has cells that refer to points that it does not have.")
        if not finite.all():
            kept = np.bincount(np.repeat(np.arange(len(sizes)), sizes), ~finite[corners], len(sizes)) == 0
            corners, sizes = np.cumsum(finite)[corners[np.repeat(kept, sizes)]] - 1, sizes[kept]
        getattr(copy, f"Set{kind}")(cell_array(sizes, corners))
    if normals := model.GetPointData().GetNormals():
        copy.GetPointData().SetNormals(numpy_to_vtk(to_lps(vtk_to_numpy(normals)[finite], space), deep=True))
    for array_name in RADIUS_ARRAYS:
        if radii := model.GetPointData().GetArray(array_name):
            add_array(copy, array_name, vtk_to_numpy(radii)[finite])
    return copy


def sizes_and_corners(cells: vtkCellArray) -> tuple[np.ndarray, np.ndarray]:
    return np.diff(vtk_to_numpy(cells.GetOffsetsArray())), vtk_to_numpy(cells.GetConnectivityArray())


def cell_array(sizes: np.ndarray, corners: np.ndarray) -> vtkCellArray:
    cells = vtkCellArray()
    cells.SetData(
        *(numpy_to_vtkIdTypeArray(one.astype(np.int64), deep=True) for one in (np.r_[0, sizes.cumsum()], corners))
    )
    return cells


def add_array(model: vtkPolyData, name: str, values: np.ndarray) -> None:
    array = numpy_to_vtk(values.astype(values.dtype.newbyteorder("=")), deep=True)
    array.SetName(name)
    model.GetPointData().AddArray(array)


def _ply_model(ply: PlyFile) -> vtkPolyData:
    if not ply.elements.get("vertex"):
        return vtkPolyData()
    model = polyline_model(np.column_stack([ply.column(axis) for axis in "xyz"]).astype(float), np.empty(0))
    if faces := [corners for _, corners in ply.faces()]:
        sizes = np.concatenate([np.full(*run.shape) for run in faces])
        model.SetPolys(cell_array(sizes, np.concatenate([run.ravel() for run in faces])))
    records = ply.elements["vertex"][0].dtype
    left = [name for name in records.names or () if name not in ("x", "y", "z") and not records[name].shape]
    for name, parts in [
        *((name, parts.split()) for name, parts in PLY_ARRAYS.items()),
        *((one, [one]) for one in left),
    ]:
        if set(parts) <= set(left):
            values, left = (
                np.column_stack([ply.column(one) for one in parts]),
                [one for one in left if one not in parts],
            )
            add_array(model, name, values.astype(np.uint8) if ply.is_text and name.startswith("RGB") else values)
    model.GetPointData().SetActiveNormals("Normals")
    return model


def _check_header(path: Path, extension: str) -> None:
    with path.open("rb") as file:
        start, size = file.read(1 << 16), path.stat().st_size
        file.seek(max(size - 1024, 0))
        has_end = b"endsolid" in file.read().lower().rpartition(b"endfacet")[2]
    if declared := re.search(rb'(?:^POINTS|NumberOfPoints=")\s*(\d+)', start, re.MULTILINE):
        check_point_count(str(path), int(declared[1]))
    if extension == ".stl" and not has_end:  # so it is binary. Of a cut file, VTK returns the part that is there.
        triangles = int.from_bytes(start[80:STL_HEADER_BYTES], "little")
        if size < STL_HEADER_BYTES + STL_TRIANGLE_BYTES * triangles:
            raise InputError(f"{path} cannot be read: it is cut short, or is not an STL file.")
        check_point_count(str(path), triangles // 2)  # a closed surface has two triangles per vertex


def _declared_space(reader: vtkAlgorithm, extension: str) -> str:
    """LPS unless the file says RAS, in the one place per format where vtkMRMLModelStorageNode looks."""
    if extension in (".vtp", ".vtu"):
        field = reader.GetOutput().GetFieldData().GetAbstractArray("SPACE")
        is_text = field is not None and field.IsA("vtkStringArray") and field.GetNumberOfValues()
        return "RAS" if is_text and "RAS" in field.GetValue(0) else "LPS"
    return "RAS" if "SPACE=RAS" in str(reader.GetComment() if extension == ".obj" else reader.GetHeader()) else "LPS"
