"""The centerlines of a vessel tree, from whatever form it comes in."""

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import vtk_to_numpy

from anatreg.errors import InputError
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.polylines import polyline_graph
from anatreg.geometry.skeleton.centring import centred
from anatreg.geometry.skeleton.pruning import pruned
from anatreg.geometry.skeleton.thinning import thin
from anatreg.geometry.skeleton.voxels import Voxels
from anatreg.geometry.structure import Structure
from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.points import Orientation, OrientedPoints
from anatreg.progress import Progress, silent

STAGE = "Finding centerlines"
FEWEST_POINTS = 4


def extract_centerlines(structure: Structure, progress: Progress = silent) -> OrientedPoints:
    """Evenly spaced points with tangents, radii and edges. Bare points stay as they are, and gain tangents."""
    progress(STAGE, 0.0)
    data = structure.data
    if isinstance(data, sitk.Image):
        points = _oriented(_mask_graph(data, progress))
    elif data.GetNumberOfLines():
        points = _oriented(polyline_graph(data))
    else:
        points = oriented_cloud(vtk_to_numpy(data.GetPoints().GetData()))
    if len(points) < FEWEST_POINTS:
        raise InputError(f"{structure.name} holds nothing long enough to be a vessel.")
    progress(STAGE, 1.0)
    return points


def _mask_graph(mask: sitk.Image, progress: Progress) -> VesselGraph:
    voxels = Voxels(sitk.GetArrayViewFromImage(mask), np.array(mask.GetSpacing()[::-1]))
    progress(STAGE, 0.2)
    graph = pruned(thin(voxels), voxels.spacing)
    progress(STAGE, 0.6)
    if len(graph):
        graph = centred(graph, voxels)
    positions = graph.positions[:, ::-1] @ np.reshape(mask.GetDirection(), (3, 3)).T + mask.GetOrigin()
    return VesselGraph(positions, graph.radii, graph.edges)


def _oriented(graph: VesselGraph) -> OrientedPoints:
    radii = graph.radii if graph.radii.any() else None
    return OrientedPoints(
        graph.positions, graph.tangents(), graph.point_lengths, Orientation.TANGENT, radii, graph.edges
    )
