"""The centerlines of a vessel tree, from whatever form it comes in."""

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.geometry.graph import VesselGraph
from anatreg.geometry.mesh_surface import mesh_surface
from anatreg.geometry.polylines import polyline_graph
from anatreg.geometry.rasterise import capped, grid_around, rasterise_surface
from anatreg.geometry.skeleton.centring import centred
from anatreg.geometry.skeleton.pruning import pruned
from anatreg.geometry.skeleton.thinning import thin
from anatreg.geometry.skeleton.voxels import Voxels
from anatreg.geometry.structure import FEWEST_POINTS, Structure
from anatreg.geometry.triangles import arrays_of, vertices_of, volume_of
from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.points import Orientation, OrientedPoints
from anatreg.progress import Progress, silent

STAGE = "Finding centerlines"
LUMEN_VOXELS, GRID_VOXELS = 400_000, 200_000_000
MOST_SET_VOXELS = 2_000_000
FLAT_VOLUME = 1e-8  # of the cube around the surface


def extract_centerlines(structure: Structure, progress: Progress = silent) -> OrientedPoints:
    """Evenly spaced points with tangents, radii and edges. Bare points stay as they are, and gain tangents."""
    progress(STAGE, 0.0)
    data = structure.data
    if isinstance(data, sitk.Image):
        points = _oriented(_mask_graph(_within_budget(data), progress))
    elif data.GetNumberOfPolys() + data.GetNumberOfStrips():
        points = _oriented(_mask_graph(_lumen(structure), progress))
    elif data.GetNumberOfLines():
        points = _oriented(polyline_graph(data))
    else:
        points = oriented_cloud(vertices_of(data))
    if len(points) < FEWEST_POINTS:
        raise InputError(f"{structure.name} holds nothing long enough to be a vessel.")
    progress(STAGE, 1.0)
    return points


def _lumen(structure: Structure) -> sitk.Image:
    """The inside of a surface, on voxels as small as the budgets allow, since its thinnest vessel is not known."""
    surface = mesh_surface(structure.data)
    if surface.GetNumberOfPolys():
        vertices, faces = capped(*arrays_of(surface))
        volume, box = volume_of(vertices, faces), np.ptp(vertices, axis=0)
        if volume > FLAT_VOLUME * box.max() ** 3:
            voxel = max(volume / LUMEN_VOXELS, box.prod() / GRID_VOXELS) ** (1 / 3)
            mask = rasterise_surface(vertices, faces, grid_around(vertices, voxel))
            if sitk.GetArrayViewFromImage(mask).any():
                return mask
    raise InputError(f"{structure.name} encloses no volume, so it has no centerline.")


def _within_budget(mask: sitk.Image) -> sitk.Image:
    """Merges voxels along the finest axes until the set ones are few enough."""
    count, factors = np.count_nonzero(sitk.GetArrayViewFromImage(mask)), np.ones(3, dtype=int)
    if count <= MOST_SET_VOXELS:
        return mask
    while count > MOST_SET_VOXELS * factors.prod():
        factors[np.where(factors < mask.GetSize(), factors * mask.GetSpacing(), np.inf).argmin()] += 1
    shares = sitk.BinShrink(mask * 254, factors.tolist())
    return shares >= min(127, int(sitk.GetArrayViewFromImage(shares).max()))


def _mask_graph(mask: sitk.Image, progress: Progress) -> VesselGraph:
    voxels = Voxels(sitk.GetArrayViewFromImage(mask), np.array(mask.GetSpacing()[::-1]))
    progress(STAGE, 0.2)
    graph = pruned(thin(voxels), voxels)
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
