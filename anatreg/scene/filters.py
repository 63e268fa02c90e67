"""One step of VTK."""

from vtkmodules.vtkCommonDataModel import vtkDataSet, vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm


def filtered(data: vtkDataSet, algorithm: vtkAlgorithm) -> vtkPolyData:
    algorithm.SetInputDataObject(data)
    algorithm.Update()
    return algorithm.GetOutput()
