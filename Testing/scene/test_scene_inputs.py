"""Every kind of node arrives in world LPS, through its parent transforms."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scene_data import TREE, TURN_AND_SHIFT, Study, add_model, farthest, node_ids, put_under, through
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg import InputError
from anatreg.files.masks import mask_of
from anatreg.geometry.triangles import vertices_of
from anatreg.scene.centerlines import centerline_mesh, keep_centerlines
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.nodes import matrix_of
from anatreg.scene.selection import Selection
from anatreg.scene.structures import structure_of
from anatreg.scene.transforms import to_world
from anatreg.scene.workspace import Workspace
from anatreg.space import flip_points

CENTRE = np.array([20.0, 24, 30])  # RAS
GREY = (128, 128, 128)


def ball_mask(centre=CENTRE, radius=8):
    """Its axes run along RAS, with voxels of 1 x 1 x 2 mm."""
    positions = np.indices((30, 48, 56)).transpose(1, 2, 3, 0)[..., ::-1] * [1, 1, 2]
    image = sitk.GetImageFromArray((np.linalg.norm(positions - centre, axis=-1) < radius).astype(np.uint8))
    image.SetSpacing((1, 1, 2))
    image.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
    return image


def sphere():
    return vtkSphereSource(center=CENTRE, radius=8, theta_resolution=12, phi_resolution=12).update().output


def label_map(scene, voxels=None):
    voxels = 7 * sitk.GetArrayFromImage(ball_mask()) if voxels is None else voxels
    image = vtkImageData(dimensions=voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    node = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "labels")
    node.SetIJKToRASMatrix(matrix_of(np.diag([1.0, 1, 2, 1])))
    node.SetAndObserveImageData(image)
    return node


def surface_segmentation(scene):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "surfaces")
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(sphere(), "ball")
    return node


def curve(scene):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", "curve")
    for step in (-6, 0, 6):
        node.AddControlPoint(*(CENTRE + step))
    return node


NODES = {
    "segmentation": lambda scene: add_segmentation(scene, "ball", {"ball": ball_mask()}, GREY),
    "segmentation of surfaces": surface_segmentation,
    "label map": label_map,
    "model": lambda scene: add_model(scene, "ball", sphere()),
    "unstructured grid": lambda scene: add_model(scene, "ball", vtkAppendFilter()(sphere())),
    "curve": curve,
    "point list": lambda scene: add_points(scene, "points", CENTRE + np.vstack([np.eye(3), -np.eye(3)]), "P"),
}


def gentle_warp():
    corners = 100.0 * np.indices((2, 2, 2)).reshape(3, -1).T - 20
    source, target = np.vstack([corners, CENTRE]), np.vstack([corners + 5, CENTRE + np.array([9, 2, 6])])
    spline = vtkThinPlateSplineTransform(basis=1)
    spline.SetSourceLandmarks(vtkPoints(data=numpy_to_vtk(source, deep=True)))
    spline.SetTargetLandmarks(vtkPoints(data=numpy_to_vtk(target, deep=True)))
    return spline


def centre_in_ras(structure):
    data = structure.data
    if isinstance(data, vtkPolyData):
        return flip_points(vertices_of(data).mean(axis=0))
    middle = np.argwhere(sitk.GetArrayFromImage(data)).mean(axis=0)[::-1]
    return flip_points(data.TransformContinuousIndexToPhysicalPoint(middle.tolist()))


@pytest.mark.parametrize("parents", ["none", "linear", "linear under a warp"])
@pytest.mark.parametrize("kind", NODES)
def test_a_node_is_read_where_the_user_sees_it(scene, kind, parents):
    node = NODES[kind](scene)
    if parents != "none":
        parent = put_under(node, TURN_AND_SHIFT)
        if parents != "linear":
            put_under(parent, gentle_warp())
    expected = through(to_world(node), CENTRE[None])[0]
    assert (np.linalg.norm(expected - CENTRE) > 10) == (parents != "none")
    for _ in range(2):  # reading must not move the node's own data
        assert np.linalg.norm(centre_in_ras(structure_of(Selection.of(node, "moving"))) - expected) < 0.5


@pytest.mark.parametrize("label", [1, 2], ids=["inside the scan", "cut by its edge"])
def test_a_loaded_segmentation_is_read_as_the_command_line_reads_it(scene, tmp_path, label):
    labels = ball_mask() + 2 * ball_mask(np.array([52, 24, 3]))
    sitk.WriteImage(labels, tmp_path / "labels.nrrd")
    node, storage = scene.AddNewNodeByClass("vtkMRMLSegmentationNode"), slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(tmp_path / "labels.nrrd"))
    assert scene.AddNode(storage).ReadData(node)
    from_file = mask_of("file", labels, label)
    from_node = structure_of(Selection.of(node, "moving", label)).data
    assert np.allclose(from_node.GetOrigin(), from_file.GetOrigin())
    assert np.array_equal(sitk.GetArrayFromImage(from_node), sitk.GetArrayFromImage(from_file))


def test_several_segments_are_joined(scene):
    node = add_segmentation(
        scene,
        "three",
        {name: ball_mask(CENTRE + np.array([x, 0, 0]), 4) for name, x in zip("abc", (0, 10, 25), strict=True)},
        GREY,
    )
    structure = structure_of(Selection.of(node, "moving", ["a", "B"]))
    assert structure.name == "three (a, b)"
    assert np.allclose(centre_in_ras(structure), CENTRE + np.array([5, 0, 0]), atol=0.1)


def test_segments_on_different_grids_are_joined(scene):
    finer = ball_mask(CENTRE + np.array([20, 0, 0]))
    finer = sitk.Expand(finer, [2, 2, 2], sitk.sitkNearestNeighbor)[20:, 10:, 10:]
    node = add_segmentation(scene, "two", {"a": ball_mask(), "b": finer}, GREY)
    joined = structure_of(Selection.of(node, "moving", ["a", "b"]))
    assert np.allclose(centre_in_ras(joined), CENTRE + np.array([10, 0, 0]), atol=0.5)


def test_labels_are_chosen_by_number(scene):
    voxels = 3 * sitk.GetArrayFromImage(ball_mask()) + 9 * sitk.GetArrayFromImage(
        ball_mask(CENTRE + np.array([20, 0, 0]))
    )
    node = label_map(scene, voxels)
    assert np.allclose(
        centre_in_ras(structure_of(Selection.of(node, "moving", 9))), CENTRE + np.array([20, 0, 0]), atol=0.1
    )
    with pytest.raises(InputError, match=r"labels holds several segments.*3.*9"):
        Selection.of(node, "moving")


def test_pairing_goes_by_name_and_leaves_out_the_rest(scene):
    near, far = ball_mask(radius=4), ball_mask(CENTRE + np.array([20, 0, 0]), 4)
    moving = add_segmentation(scene, "moving", {"Artery": near, "vein": far}, GREY)
    fixed = add_segmentation(scene, "fixed", {"vein": near, "artery ": far}, GREY)
    fixed.GetSegmentation().AddEmptySegment("", "not drawn yet")
    sides = Workspace(scene, "vessels").prepare(moving, fixed, pair_by_name=True).sides
    assert [list(side) for side in sides] == [["Artery", "vein"], ["vein", "artery "]]
    assert np.allclose(centre_in_ras(sides[1]["vein"]), CENTRE, atol=0.1)


def test_landmarks_pair_by_label_in_world_coordinates(scene):
    study, points = Study(scene), TREE.positions[[0, 50, 100]]
    moving, fixed = add_points(scene, "m", points, "L"), add_points(scene, "f", points[::-1], "L")
    for index, label in enumerate(("L3", "L2", "L1")):
        fixed.SetNthControlPointLabel(index, label)
    put_under(fixed, TURN_AND_SHIFT)
    pairs = study.workspace.prepare(study.moving, study.fixed, moving_landmarks=moving, fixed_landmarks=fixed).landmarks
    assert [pair.name for pair in pairs] == ["L1", "L2", "L3"]
    assert farthest(np.array([pair.moving for pair in pairs]), points) < 1e-4
    assert farthest(np.array([pair.fixed for pair in pairs]), through(to_world(fixed), points)) < 1e-4


def empty_segment(scene):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "blank")
    node.GetSegmentation().AddEmptySegment()
    return node


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (empty_segment, "blank is empty"),
        (lambda scene: scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "blank"), "blank is empty"),
        (lambda scene: scene.AddNewNodeByClass("vtkMRMLModelNode", "blank"), "blank is empty"),
        (lambda scene: scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "blank"), "blank is empty"),
        (lambda scene: scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", "blank"), "blank is empty"),
        (lambda scene: scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT"), "CT, is not a segmentation"),
        (lambda scene: add_points(scene, "two", np.eye(3)[:2], "P"), "two has too few"),
        (lambda scene: None, "None, is not a segmentation"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(scene, make, message):
    study, node = Study(scene), make(scene)
    before = node_ids(scene)
    with pytest.raises(InputError, match=message):
        study.workspace.prepare(node, study.fixed)
    assert node_ids(scene) == before


def test_kept_centerlines_have_radii_and_do_not_pile_up(scene):
    tree = Study(scene).moving
    mesh = centerline_mesh(structure_of(Selection.of(tree, "moving")))
    model = keep_centerlines(tree, mesh)
    nearest = np.linalg.norm(vertices_of(mesh)[:, None] - TREE.positions, axis=2).argmin(axis=1)
    assert farthest(vertices_of(model.GetPolyData()), TREE.positions[nearest]) < 1.5
    assert np.median(np.abs(vtk_to_numpy(mesh.GetPointData().GetArray("Radius")) - TREE.radii[nearest])) < 0.05
    assert keep_centerlines(tree, mesh) is model
