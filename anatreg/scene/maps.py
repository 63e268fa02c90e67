"""Maps of a result's deformation as nodes: a volume on a chosen grid, or a model with its signed change."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkImageData, vtkPolyData

from anatreg.errors import InputError
from anatreg.files.grid import Grid
from anatreg.files.segments import SegmentChoice
from anatreg.geometry.structure import Structure
from anatreg.maps.names import DISPLACEMENT, EXPECTED_ERROR, JACOBIAN, OTHER_SIDE, SIGNED_CHANGE, checked_names
from anatreg.progress import Progress, silent
from anatreg.scene import arrays
from anatreg.scene.carrying import world_grid
from anatreg.scene.error_map import ErrorMap
from anatreg.scene.nodes import MAP_SIDE, Node, matrix_of, modifying, savable
from anatreg.scene.saved_result import SavedResult
from anatreg.scene.selection import Selection
from anatreg.scene.structures import structure_of
from anatreg.scene.transforms import itk_transform_of, warp_of
from anatreg.scene.translation import tr as _
from anatreg.space import flip_placement, flip_points

VOXELS_ACROSS, MARGIN = 100, 0.05  # of the grid around the anatomy, where there is no scan
DIVERGING, RISING = "vtkMRMLColorTableNodeFileDivergingBlueRed.txt", "vtkMRMLColorTableNodeFileViridis.txt"
FULL_COLOUR = 98  # the percentile of the anatomy's values at which the scale ends
MapValues: TypeAlias = tuple[Any, np.ndarray] | vtkPolyData  # a grid with its voxels, or a surface


def map_titles() -> dict[str, str]:
    return {
        JACOBIAN: _("Volume ratio"),
        "strain_max": _("Largest strain"),
        "strain_mid": _("Middle strain"),
        "strain_min": _("Smallest strain"),
        DISPLACEMENT: _("Displacement (mm)"),
        EXPECTED_ERROR: _("Expected error (mm)"),
        SIGNED_CHANGE: _("Surface change (mm)"),
    }


@dataclass(frozen=True)
class MapJob:
    """Made from what the scene holds, so a reopened result has its maps too. `run` touches no node."""

    result: SavedResult
    title: str  # of the result, with a sequence's frame
    name: str
    side: str
    transform: sitk.Transform
    errors: ErrorMap | None
    place: Grid | Structure  # in LPS
    spacing: float | None  # of voxels that fill the grid's box in place of its own
    anatomy: np.ndarray  # (N, 3) points of that side in RAS, whose values set the scale of colours

    @classmethod
    def of(
        cls, result: SavedResult, name: str, side: str, on: Node | None, segment: SegmentChoice, spacing: float | None
    ) -> "MapJob":
        """`on` is a volume, or for the signed change a surface. By default it is that side's scan, or its input."""
        if side not in OTHER_SIDE:
            raise InputError(_("The side must be 'fixed' or 'moving', not {side!r}.").format(side=side))
        if result.verdict == "failed":
            raise InputError(_("The registration failed, so no map is made of it."))
        if on is not None and hasattr(on, "IsA") and result.side_of(on) == OTHER_SIDE[side]:
            raise InputError(_("{name} lies on the other side than the map.").format(name=on.GetName()))
        index = int(side == "fixed")
        mesh = result.overlay.whole_models()[("Before", "Fixed")[index]].GetPolyData()
        place: Grid | Structure
        if name == SIGNED_CHANGE:
            if on is None and not result.inputs[index][0]:
                raise InputError(_("That side's input is no longer in the scene."))
            if on is None and result.is_sequence and side == "moving":
                raise InputError(_("In a sequence, the surface change lies on the frame on show: the fixed side."))
            own = Selection.by_identifiers(*result.inputs[index]) if on is None else Selection.of(on, side, segment)
            place = structure_of(own)
        else:
            checked_names(name)
            volume = result.scans[index] if on is None else on
            place = _grid_around(mesh) if volume is None else _grid_of(volume)
        errors, anatomy = ErrorMap.stored_in(result.store), arrays.points_of(mesh)[::10].copy()
        frame = _("frame {number}").format(number=result.frame)
        title = f"{result.name}, {frame}" if result.is_sequence else result.name
        return cls(result, title, name, side, itk_transform_of(result.transformNode), errors, place, spacing, anatomy)

    def run(self, progress: Progress = silent) -> MapValues:
        progress("Starting", 0.0)
        from anatreg.maps.maps import Maps  # it brings in torch

        grid = self.place if isinstance(self.place, Grid) else None
        errors = self.errors.expected_error if self.errors else None
        maps = Maps(warp_of(self.transform), grid, errors, side=self.side, spacing=self.spacing, space="RAS")
        if isinstance(self.place, Structure):
            return maps.on_surface(self.place)
        voxels = maps.arrays([self.name], progress)[self.name]
        if self.name == DISPLACEMENT:
            voxels[..., :2] *= -1  # to RAS, in place
        return maps.grid, voxels

    def add_to_scene(self, values: MapValues) -> Node:
        scene = self.result.node.GetScene()
        if scene is None:
            raise InputError(_("The result was removed from the scene meanwhile."))
        kind = (
            "Model" if self.name == SIGNED_CHANGE else "VectorVolume" if self.name == DISPLACEMENT else "ScalarVolume"
        )
        names = {"fixed": _("{map} on fixed, {result}"), "moving": _("{map} on moving, {result}")}
        name = savable(names[self.side].format(map=map_titles()[self.name], result=self.title))
        node = scene.AddNewNodeByClass(f"vtkMRML{kind}Node", scene.GenerateUniqueName(name))
        node.SetAttribute(MAP_SIDE, self.side)
        node.CreateDefaultDisplayNodes()
        if isinstance(values, tuple):
            self._fill_volume(node, *values)
        else:
            self._fill_model(node, values)
        return node

    def add_legend(self, node: Node) -> None:
        """Once the map is in the views, or the slices would not draw it."""
        if self.name == DISPLACEMENT:
            return
        with modifying(slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)) as legend:
            legend.SetTitleText(map_titles()[self.name])
            legend.SetLabelFormat("%.2f")
            legend.SetSize(0.1, 0.6)
            legend.SetPosition(0.98, 0.1)
            legend.GetTitleTextProperty().SetFontSize(9)
            for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
                text.SetFontFamilyToArial()
                text.SetShadow(True)

    def _fill_model(self, node: Node, mesh: vtkPolyData) -> None:
        node.SetAndObservePolyData(mesh)
        with modifying(node.GetDisplayNode()) as display:
            display.SetActiveScalar(SIGNED_CHANGE, vtkDataObject.POINT)
            display.SetAndObserveColorNodeID(DIVERGING)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(*self._scale(arrays.get(mesh, SIGNED_CHANGE)))
            display.SetScalarVisibility(True)
            display.SetVisibility2D(True)

    def _fill_volume(self, node: Node, grid: Grid, voxels: np.ndarray) -> None:
        image, placement = vtkImageData(dimensions=grid.size.tolist()), np.eye(4)
        image.GetPointData().SetScalars(numpy_to_vtk(voxels.reshape(grid.size.prod(), -1)))
        placement[:3] = np.column_stack([grid.steps, grid.origin])
        node.SetIJKToRASMatrix(matrix_of(flip_placement(placement)))
        indices = np.rint(grid.indices(flip_points(self.anatomy))).astype(int).clip(0, grid.size - 1)
        with modifying(node.GetDisplayNode()) as display:
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(*self._scale(voxels[tuple(indices.T[::-1])]))
            if self.name == DISPLACEMENT:
                node.SetVoxelVectorType(node.VoxelVectorTypeSpatial)  # so that files get them in LPS
            else:
                display.SetAndObserveColorNodeID(RISING if self.name == EXPECTED_ERROR else DIVERGING)
        node.SetAndObserveImageData(image)

    def _scale(self, values: np.ndarray) -> tuple[float, float]:
        """No change is in its middle."""
        neutral = float(self.name == JACOBIAN)
        reach = max(float(np.percentile(np.nan_to_num(np.abs(values - neutral)), FULL_COLOUR)), 0.01)
        return (0.0, 2 * reach) if self.name == EXPECTED_ERROR else (neutral - reach, neutral + reach)


def _grid_of(volume: Node) -> Grid:
    if not (hasattr(volume, "IsA") and volume.IsA("vtkMRMLVolumeNode") and (own := world_grid(volume))):
        raise InputError(_("A map needs the grid of a volume that has voxels, and that no transform bends."))
    placement = flip_placement(own.placement)
    return Grid(np.array(own.extent[1::2]) + 1, placement[:3, 3], placement[:3, :3])


def _grid_around(mesh: vtkPolyData) -> Grid:
    (low, high), size = arrays.box_of(mesh), arrays.size_of(mesh)
    counts = np.ceil(((high - low) / size + 2 * MARGIN) * VOXELS_ACROSS).astype(int) + 1
    return Grid(counts, flip_points(low - MARGIN * size), flip_points(size / VOXELS_ACROSS * np.eye(3)))
