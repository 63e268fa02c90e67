"""Slicer's own readers put each kind of file where anatreg does, be it an input or an output of `anatreg apply`."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import cKDTree
from small_anatomy import ball, layered_segmentation, oblique_image, strong_warp, voxel_positions
from test_landmarks import SAME_POINTS, saved
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.cli import main
from anatreg.files.carrying.models import MODEL_WRITERS, write_model
from anatreg.files.inputs import load_named_structures, load_structure
from anatreg.files.landmarks import load_landmarks
from anatreg.files.transforms import write_transform
from anatreg.geometry.triangles import vertices_of
from anatreg.space import flip_points

slicer = pytest.importorskip("slicer", reason="needs slicer-core")


@pytest.fixture(params=["as given", "carried across"])
def prepared(request, tmp_path):
    def carried(path):
        write_transform(strong_warp(), tmp_path / "transform.h5")
        assert main(["apply", str(tmp_path), str(path), "--output", str(tmp_path / "out")]) == 0
        return tmp_path / "out" / path.name

    return carried if request.param == "carried across" else lambda path: path


def read_in_slicer(path, node_class, storage_class):
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNode(getattr(slicer, name)()) for name in (node_class, storage_class))
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def set_voxels(image, get_placement, label):
    """In RAS."""
    get_placement(placement := vtkMatrix4x4())
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    indices = np.argwhere(voxels == label)[:, ::-1] + image.GetExtent()[::2]
    return np.array([placement.MultiplyDoublePoint([*index, 1])[:3] for index in indices.tolist()])


def assert_same_places(in_slicer, ours):
    if isinstance(ours, sitk.Image):
        ours = voxel_positions(ours)[sitk.GetArrayFromImage(ours) > 0]
    assert len(in_slicer) == len(ours) > 0
    assert cKDTree(ours).query(flip_points(in_slicer))[0].max() < 1e-3


@pytest.mark.parametrize("axes", ["LPS", "SAR", "RPS"])
@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz", ".mha"])
def test_masks_agree(tmp_path, prepared, extension, axes):
    mask = oblique_image(lambda points: ball(points, [9, -6, 4], 9).astype(np.uint8))
    sitk.WriteImage(sitk.DICOMOrient(mask, axes), tmp_path / f"mask{extension}")
    path = prepared(tmp_path / f"mask{extension}")
    node = read_in_slicer(path, "vtkMRMLLabelMapVolumeNode", "vtkMRMLVolumeArchetypeStorageNode")
    in_slicer = set_voxels(node.GetImageData(), node.GetIJKToRASMatrix, 1)
    assert_same_places(in_slicer, load_structure(path, role="fixed").data)


def test_overlapping_segments_agree_by_name(tmp_path, prepared):
    sitk.WriteImage(layered_segmentation(), tmp_path / "plan.seg.nrrd")
    path = prepared(tmp_path / "plan.seg.nrrd")
    in_slicer = read_in_slicer(path, "vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode").GetSegmentation()
    ours = load_named_structures(path, role="fixed")[0]
    assert in_slicer.GetNumberOfSegments() == len(ours) == 3
    for segment in map(in_slicer.GetNthSegment, range(3)):
        layer = segment.GetRepresentation("Binary labelmap")
        places = set_voxels(layer, layer.GetImageToWorldMatrix, segment.GetLabelValue())
        assert_same_places(places, ours[segment.GetName()].data)
        assert segment.GetColor() == (0.5, 0.25, 1)


@pytest.mark.parametrize("space", ["LPS", "RAS"])
@pytest.mark.parametrize("extension", MODEL_WRITERS)
def test_models_agree(tmp_path, prepared, extension, space):
    write_model(vtkSphereSource(center=(10, 20, 30), radius=5)(), tmp_path / f"model{extension}", space)
    path = prepared(tmp_path / f"model{extension}")
    node = read_in_slicer(path, "vtkMRMLModelNode", "vtkMRMLModelStorageNode")
    assert_same_places(vertices_of(node.GetMesh()), vertices_of(load_structure(path, role="fixed").data))


@pytest.mark.parametrize("name", [name for name in SAME_POINTS if name.endswith((".fcsv", ".mrk.json", ".MRK.JSON"))])
def test_point_lists_agree(tmp_path, prepared, name):
    path = prepared(saved(tmp_path / name, SAME_POINTS[name]))
    storage = "vtkMRMLMarkupsFiducialStorageNode" if name.endswith(".fcsv") else "vtkMRMLMarkupsJsonStorageNode"
    node, ours = read_in_slicer(path, "vtkMRMLMarkupsFiducialNode", storage), load_landmarks(path, "fixed", "LPS")
    assert [node.GetNthControlPointLabel(index) for index in range(2)] == ours.labels
    assert np.allclose(flip_points([node.GetNthControlPointPosition(index) for index in range(2)]), ours.positions)
