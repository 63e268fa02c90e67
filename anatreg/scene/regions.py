"""A region that the user leaves out of the fit, such as a resection or a leak of the segmentation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from anatreg.errors import InputError
from anatreg.files.names import loose_name
from anatreg.files.segments import SegmentChoice
from anatreg.geometry.kinds import is_vessel_tree
from anatreg.geometry.polylines import graph_as_given, polyline_model
from anatreg.geometry.structure import FEWEST_POINTS, Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface, arrays_of, vertices_of, without_unused
from anatreg.options import MEASURE, ORGAN, VESSELS
from anatreg.scene.masks import mask_from_label_map, mask_from_segments
from anatreg.scene.nodes import Node, array_of
from anatreg.scene.pairing import Pairing
from anatreg.scene.selection import Selection
from anatreg.scene.translation import tr as _
from anatreg.space import flip_placement

BOX = "vtkMRMLMarkupsROINode"
REGION_CLASSES = (BOX, "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")


@dataclass(frozen=True)
class Region:
    """A copy in world LPS, for use on any thread. A box is a mask of one voxel."""

    name: str
    side: str  # "moving" or "fixed"
    segments: list[str]  # their IDs
    placement: np.ndarray  # (4, 4), from voxel indices
    inside: np.ndarray  # (K, J, I)

    @classmethod
    def of(cls, node: Node, segment: SegmentChoice, side: str) -> "Region":
        if not (hasattr(node, "IsA") and any(map(node.IsA, REGION_CLASSES)) and node.GetScene()):
            raise InputError(_("Only a box (ROI), a segment or a label in the scene can be left out of the fit."))
        if node.IsA(BOX):
            node.GetSizeWorld(size := np.zeros(3))
            if size.min() <= 0:
                raise InputError(_("{name} is empty.").format(name=node.GetName()))
            placement = array_of(node.GetObjectToWorldMatrix()) * [*size, 1]
            return cls(node.GetName(), side, [], flip_placement(placement), np.ones((1, 1, 1), bool))
        selection = Selection.of(node, "left-out", segment)
        segments = [one.identifier for one in selection.segments]
        if node.IsA("vtkMRMLSegmentationNode"):
            mask = mask_from_segments(selection.name, node, segments)
        else:
            mask = mask_from_label_map(selection.name, node, [one.label for one in selection.segments])
        return cls(selection.name, side, segments, _placement_of(mask), sitk.GetArrayFromImage(mask) > 0)

    @property
    def description(self) -> dict[str, Any]:
        """Enough to tell whether a later region is the same."""
        shape = [int(np.count_nonzero(self.inside)), *self.placement[:3].round(2).ravel().tolist()]
        return {"name": self.name, "side": self.side, "segments": self.segments, "shape": shape}

    def contains(self, points: np.ndarray) -> np.ndarray:
        to_index = np.linalg.inv(self.placement)
        indices = np.rint(points @ to_index[:3, :3].T + to_index[:3, 3]).astype(int)[:, ::-1]
        found = ((indices >= 0) & (indices < self.inside.shape)).all(axis=1)
        found[found] = self.inside[tuple(indices[found].T)]
        return found

    def cut_from_pairing(self, pairing: Pairing) -> Pairing:
        """Each structure's kind is settled first, as a cut may change what it looks like."""
        (moving, fixed), index = pairing.sides, int(self.side == "fixed")
        sides, treatments = [moving, fixed], dict(pairing.treatments)
        if isinstance(whole := sides[index], Structure):
            sides[index] = self.cut_from(whole, is_organ=pairing.kind == "shape")
        elif isinstance(moving, dict) and isinstance(fixed, dict):
            partners, rest = {loose_name(name): part for name, part in fixed.items()}, {}
            for name, part in moving.items():
                pair = part, partners[loose_name(name)]
                if name not in treatments:
                    treatments[name] = VESSELS if is_vessel_tree(pair, list(map(surface_of, pair))) else ORGAN
                rest[name] = pair[index]
                if treatments[name] != MEASURE:
                    rest[name] = self.cut_from(pair[index], is_organ=treatments[name] != VESSELS)
            sides[index] = rest
        return replace(pairing, sides=(sides[0], sides[1]), treatments=treatments)

    def cut_from(self, structure: Structure, *, is_organ: bool) -> Structure:
        """An organ loses that part of its surface. Emptying its voxels would give it a false new face."""
        data = surface_of(structure) if is_organ else structure.data
        rest = self._mask_outside(data) if isinstance(data, sitk.Image) else self._mesh_outside(data)
        if rest is None:
            message = _("{region} covers all of {name}, so nothing is left to register.")
            raise InputError(message.format(region=self.name, name=structure.name))
        return structure if rest is data else replace(structure, data=rest)

    def _mask_outside(self, mask: sitk.Image) -> sitk.Image | None:
        voxels, placement = sitk.GetArrayFromImage(mask), _placement_of(mask)
        indices = np.argwhere(voxels)
        covered = self.contains(indices[:, ::-1] @ placement[:3, :3].T + placement[:3, 3])
        if (~covered).sum() < FEWEST_POINTS:
            return None
        voxels[tuple(indices[covered].T)] = 0
        (rest := sitk.GetImageFromArray(voxels)).CopyInformation(mask)
        return rest if covered.any() else mask

    def _mesh_outside(self, mesh: vtkPolyData) -> vtkPolyData | None:
        if not self.contains(vertices_of(mesh)).any():
            return mesh
        if mesh.GetNumberOfPolys() or mesh.GetNumberOfStrips():
            vertices, faces = arrays_of(surface_of(Structure("", mesh)))
            faces = faces[~self.contains(vertices)[faces].any(axis=1)]
            rest = vtkPolyData()
            if len(faces):
                rest.ShallowCopy(Surface.from_arrays(*without_unused(vertices, faces)))
        else:
            graph = graph_as_given(mesh)
            graph = graph.keep(~self.contains(graph.positions))
            rest = polyline_model(graph.positions, graph.edges, graph.radii if graph.radii.any() else None)
        return rest if rest.GetNumberOfPoints() >= FEWEST_POINTS else None


def _placement_of(mask: sitk.Image) -> np.ndarray:
    placement = np.eye(4)
    placement[:3, :3], placement[:3, 3] = np.reshape(mask.GetDirection(), (3, 3)) * mask.GetSpacing(), mask.GetOrigin()
    return placement
