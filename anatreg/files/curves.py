"""Ready-made centerlines in text files: SWC trees and Slicer's markups."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonComputationalGeometry import vtkParametricSpline
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersSources import vtkParametricFunctionSource

from anatreg.errors import InputError
from anatreg.files.markups import read_markups_file
from anatreg.geometry.polylines import polyline_model

SWC_COLUMNS = 7  # number, type, x, y, z, radius, parent
SAMPLES_PER_CURVE_SEGMENT = 10  # Slicer's default


def read_swc(path: Path) -> vtkPolyData:
    rows = []
    for line_number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), start=1):
        if fields := line.partition("#")[0].split():
            try:
                rows.append([float(fields[column]) for column in range(SWC_COLUMNS)])
            except (ValueError, IndexError) as error:
                raise InputError(f"Line {line_number} of {path} is not the seven numbers of an SWC point.") from error
    table = np.array(rows).reshape(-1, SWC_COLUMNS)
    row_of = {number: row for row, number in enumerate(table[:, 0].tolist())}
    if len(row_of) < len(table):
        raise InputError(f"{path} gives the same number to several points.")
    edges = []
    for row, parent in enumerate(table[:, 6].tolist()):
        if parent in row_of:
            edges.append((row_of[parent], row))
        elif parent > 0:
            raise InputError(f"{path} names point {parent:.0f} as a parent but does not have it.")
    return polyline_model(table[:, 2:5], np.array(edges), table[:, 5])


def read_markups(path: Path) -> vtkPolyData:
    """Every curve and line of the file; where it has none, its points."""
    pieces = [(markup.kind, markup.positions[markup.placed]) for markup in read_markups_file(path).markups]
    curves = [
        _spline(points, closed=kind == "ClosedCurve")
        for kind, points in pieces
        if kind in ("Curve", "ClosedCurve", "Line") and len(points) > 1
    ]
    if not curves:
        return polyline_model(np.concatenate([np.empty((0, 3)), *(points for _, points in pieces)]), np.empty(0))
    ends = np.cumsum([len(curve) for curve in curves])
    starts = np.delete(np.arange(ends[-1]), ends - 1)
    return polyline_model(np.concatenate(curves), np.column_stack([starts, starts + 1]))


def _spline(control_points: np.ndarray, closed: bool) -> np.ndarray:
    """The cardinal spline that Slicer draws through a curve that it has loaded."""
    points, spline, source = vtkPoints(), vtkParametricSpline(), vtkParametricFunctionSource()
    points.SetData(numpy_to_vtk(control_points, deep=True))
    spline.SetPoints(points)
    spline.SetClosed(closed)
    spline.ParameterizeByLengthOff()
    source.SetParametricFunction(spline)
    source.SetUResolution(SAMPLES_PER_CURVE_SEGMENT * (len(control_points) - 1 + closed))
    source.Update()
    return vtk_to_numpy(source.GetOutput().GetPoints().GetData()).astype(np.float64)
