"""What a registration can take over from an earlier one."""

from os import PathLike
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.errors import InputError
from anatreg.files.outputs import report_beside, transform_in
from anatreg.files.transforms import read_transform
from anatreg.geometry.structure import Structure
from anatreg.transform.warp import Warp


def load_earlier_warp(source: object) -> Warp | None:
    """From a result's folder or transform file. None if it was in doubt, as no file says what rivals its pose had."""
    if not isinstance(source, str | PathLike):
        raise InputError(f"The option start_from takes an earlier result or its folder, not a {type(source).__name__}.")
    warp = read_transform(path := transform_in(Path(source).expanduser()))
    if not isinstance(warp, Warp):
        raise InputError(f"{path} is not a transform that anatreg wrote, so a registration cannot go on from it.")
    report = report_beside(path)
    return None if report and report.get("verdict") != "good" else warp


def is_same_input(first: Structure, second: Structure) -> bool:
    if (first.name, first.label) != (second.name, second.label):
        return False
    contents = _contents(first.data), _contents(second.data)
    return len(contents[0]) == len(contents[1]) and all(map(np.array_equal, *contents))


def _contents(data: sitk.Image | vtkPolyData) -> list[np.ndarray]:
    if isinstance(data, sitk.Image):
        return [np.r_[data.GetOrigin(), data.GetSpacing(), data.GetDirection()], sitk.GetArrayViewFromImage(data)]
    cells, values = (data.GetLines(), data.GetPolys(), data.GetStrips()), data.GetPointData()
    arrays = [data.GetPoints().GetData(), *map(values.GetArray, range(values.GetNumberOfArrays()))]
    arrays += [array for one in cells for array in (one.GetOffsetsArray(), one.GetConnectivityArray())]
    return [vtk_to_numpy(array) for array in arrays if array is not None]
