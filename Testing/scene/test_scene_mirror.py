"""A mirrored result: everything lands in the right place, with its outside out."""

from dataclasses import replace

import numpy as np
import pytest
from scene_data import add_model, farthest, new_scene, put_under, save_and_reopen, through
from test_scene_carrying import centre_of
from test_scene_inputs import GREY, NODES, label_map, sphere
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkCellArray
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkFiltersCore import vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersGeneral import vtkTransformFilter
from vtkmodules.vtkFiltersSources import vtkCellTypeSource
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

from anatreg.geometry.triangles import area_vectors, arrays_of
from anatreg.phantoms.organ import organ_pair
from anatreg.scene import arrays
from anatreg.scene.examples import add_segmentation
from anatreg.scene.filters import filtered
from anatreg.scene.handedness import MIRRORED_CORNERS, reverse_winding
from anatreg.scene.hardening import harden
from anatreg.scene.selection import Selection
from anatreg.scene.structures import CLOSED_SURFACE, structure_of
from anatreg.scene.transforms import to_world
from anatreg.scene.workspace import Workspace
from anatreg.space import flip_points
from anatreg.transform.warp import affine_from, apply_affine

MIRROR = affine_from(np.diag([-1.0, 1, 1]), np.array([-60.0, 0, 0]))
BALL = 4 / 3 * np.pi * 8**3
SURFACES = {
    "model": NODES["model"],
    "strips": lambda scene: add_model(scene, "ball", filtered(sphere(), vtkStripper())),
    "segmentation of surfaces": NODES["segmentation of surfaces"],
    "segmentation": NODES["segmentation"],
}


class Organs:
    """The fixed organ is the mirror image of the moving one, bent."""

    def __init__(self, scene, pair):
        self.scene, self.workspace = scene, Workspace(scene, "shape")
        self.moving = add_segmentation(scene, "left", {"organ": pair.moving}, GREY)
        self.fixed = add_segmentation(scene, "right", {"organ": pair.fixed}, GREY)
        put_under(self.fixed, MIRROR)

    def prepare(self, **options):
        return self.workspace.prepare(self.moving, self.fixed, device="cpu", **options)

    def publish(self, outcome):
        self.result = self.workspace.publish(self.prepare(), outcome)


@pytest.fixture(scope="module")
def pair():
    return organ_pair()


@pytest.fixture(scope="module")
def outcomes(pair):
    pairs = {"rigid": replace(pair, fixed=pair.moving), "deformable": pair}
    return {name: Organs(new_scene(), one).prepare(mirror=True, stop_at=name).run() for name, one in pairs.items()}


@pytest.fixture(params=["rigid", "deformable"])
def organs(request, scene, pair, outcomes):
    organs = Organs(scene, pair)
    organs.publish(outcomes[request.param])
    return organs


def signed_volume(mesh):
    """Negative for a surface that is inside out."""
    vertices, faces = arrays_of(filtered(mesh, vtkTriangleFilter()))
    return np.sum(area_vectors(vertices, faces) * (vertices[faces[:, 0]] - vertices.mean(axis=0))) / 3


def normals_agree(mesh):
    vertices, faces = arrays_of(mesh := filtered(mesh, vtkTriangleFilter()))
    normals = vtk_to_numpy(mesh.GetPointData().GetNormals())
    return np.mean(np.sum(area_vectors(vertices, faces) * normals[faces[:, 0]], axis=1) > 0) > 0.99


def world_surface(node):
    if node.IsA("vtkMRMLModelNode"):
        mesh = node.GetMesh()
    else:
        node.CreateClosedSurfaceRepresentation()
        mesh = node.GetSegmentation().GetNthSegment(0).GetRepresentation(CLOSED_SURFACE)
    return filtered(mesh, vtkTransformFilter(transform=to_world(node)))


def test_the_node_takes_the_left_organ_onto_the_right_one_and_can_be_saved(scene, pair, outcomes, tmp_path):
    organs = Organs(scene, pair)
    organs.publish(outcomes["deformable"])
    points, truth = flip_points(pair.moving_landmarks), apply_affine(MIRROR, flip_points(pair.fixed_landmarks))
    assert organs.result.quality.verdict == "good"
    for workspace in (organs.workspace, Workspace(save_and_reopen(scene, tmp_path), "shape")):
        mapped = through(workspace.transform.GetTransformToParent(), points)
        assert np.linalg.norm(mapped - truth, axis=1).mean() < 3
        assert farthest(mapped, organs.result.to_fixed(points)) < 0.1
        assert farthest(through(workspace.transform.GetTransformFromParent(), mapped), points) < 0.1
        assert workspace.overlay.is_mirrored


def test_the_overlay_has_its_outside_out_all_the_way_and_in_a_reopened_scene(organs, tmp_path):
    for workspace in (organs.workspace, Workspace(save_and_reopen(organs.scene, tmp_path), "shape")):
        for morph in (0.0, 0.3, 0.7, 0.0, 1.0):
            workspace.change_look(morph=morph)
            meshes = {role: model.GetPolyData() for role, model in workspace.overlay.models.items()}
            assert all(signed_volume(mesh) > 0 and normals_agree(mesh) for mesh in meshes.values()), morph
        aligned = organs.result.to_fixed(arrays.points_of(meshes["Before"]))
        assert farthest(arrays.points_of(meshes["After"]), aligned) < 0.01


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("to", ["fixed", "moving"])
@pytest.mark.parametrize("kind", SURFACES)
def test_a_carried_surface_lands_in_place_with_its_outside_out(organs, kind, to, live):
    node = SURFACES[kind](organs.scene)
    volume = signed_volume(world_surface(node))
    (copy,) = organs.workspace.carry([node], to=to, live=live)
    assert np.linalg.norm(centre_of(copy) - getattr(organs.result, f"to_{to}")(centre_of(node))) < 0.8
    assert 0.7 * BALL < signed_volume(world_surface(copy)) < 1.3 * BALL and normals_agree(world_surface(copy))
    assert signed_volume(world_surface(node)) == volume


def test_a_live_copy_keeps_its_outside_out_when_the_next_run_does_not_mirror(organs, outcomes):
    (copy,) = organs.workspace.carry([NODES["model"](organs.scene)], live=True)
    mirrored = outcomes["rigid"]
    plain = replace(mirrored, result=replace(mirrored.result, warp=replace(mirrored.result.warp, affine=np.eye(4))))
    for outcome in (plain, plain, mirrored, mirrored):
        organs.publish(outcome)
        assert signed_volume(world_surface(copy)) > 0.7 * BALL


def test_a_carried_volume_is_mirrored_voxel_by_voxel_and_stays_right_handed(organs):
    voxels = np.zeros((20, 30, 40), np.uint8)
    voxels[3:7, 4:10, 5:11], voxels[12:16, 18:24, 28:34] = 1, 2
    node = label_map(organs.scene, voxels)
    (copy,) = organs.workspace.carry([node])
    for label in (1, 2):
        before, after = (centre_of(one, label) for one in (node, copy))
        assert np.linalg.norm(after - organs.result.to_fixed(before)) < 0.8
    copy.GetIJKToRASMatrix(matrix := vtkMatrix4x4())
    assert matrix.Determinant() > 0


def test_an_input_under_a_mirror_is_read_with_its_outside_out(scene):
    node = NODES["model"](scene)
    put_under(node, MIRROR)
    assert signed_volume(structure_of(Selection.of(node, "moving")).data) > 0.7 * BALL
    assert signed_volume(node.GetMesh()) > 0.7 * BALL


@pytest.mark.parametrize(
    "cell_type", [one for one in MIRRORED_CORNERS if vtkCellTypeSource(cell_type=one).GetCellDimension() == 3]
)
def test_the_cells_of_a_volume_mesh_keep_a_positive_volume(scene, cell_type):
    node = add_model(scene, "cube", vtkCellTypeSource(cell_type=cell_type).update().output)

    def volumes():
        return vtk_to_numpy(filtered(node.GetMesh(), vtkCellSizeFilter()).GetCellData().GetArray("Volume"))

    before = volumes()
    put_under(node, MIRROR)
    harden(node)
    assert np.allclose(volumes(), before)


def test_lines_keep_their_direction():
    mesh, lines = sphere(), vtkCellArray()
    lines.InsertNextCell(3, [0, 1, 2])
    mesh.SetLines(lines)
    reverse_winding(mesh)
    assert vtk_to_numpy(mesh.GetLines().GetConnectivityArray()).tolist() == [0, 1, 2] and signed_volume(mesh) < 0
