"""A transform node as the start of a registration."""

import numpy as np
import pytest
import SimpleITK as sitk
from scene_data import TREE, TURN_AND_SHIFT, Study, bend, farthest, put_under, through, with_shift
from scipy.spatial.transform import Rotation
from test_scene_inputs import gentle_warp

from anatreg import InputError
from anatreg.scene.hardening import harden
from anatreg.scene.nodes import array_of
from anatreg.scene.transforms import to_world
from anatreg.transform.warp import affine_from, apply_affine

TURNED_OVER = affine_from(Rotation.from_rotvec([1.9, 1.2, -0.9]).as_matrix(), np.array([150.0, -80, 40]))
MIRRORED_OVER = TURNED_OVER @ np.diag([-1.0, 1, 1, 1])
SEEN = slice(len(TREE) * 9 // 10)


def displaced_study(scene, matrix):
    """The moving tree lies where `matrix` is needed to bring it back. Returns that as a node, too."""
    study = Study(scene)
    put_under(study.moving, np.linalg.inv(matrix))
    harden(study.moving)
    start = put_under(study.moving, matrix)
    study.moving.SetAndObserveTransformNodeID(None)
    return study, start


def error_of(study, matrix, **options):
    job = study.workspace.prepare(study.moving, study.fixed, pose="keep", stop_at="affine", device="cpu", **options)
    node = study.workspace.publish(job, job.run()).transformNode
    world = through(to_world(study.moving), apply_affine(np.linalg.inv(matrix), TREE.positions[SEEN]))
    return np.linalg.norm(through(node.GetTransformToParent(), world) - bend(TREE.positions[SEEN]), axis=1).mean()


@pytest.mark.parametrize("is_parent", [False, True], ids=["apart", "the moving side's parent"])
@pytest.mark.parametrize("matrix", [TURNED_OVER, MIRRORED_OVER], ids=["turned", "mirrored"])
def test_the_start_counts_once(scene, matrix, is_parent):
    study, start = displaced_study(scene, matrix)
    start.SetName("by hand")
    if is_parent:
        study.moving.SetAndObserveTransformNodeID(start.GetID())
    job = study.workspace.prepare(study.moving, study.fixed, initial_transform=start)
    assert np.allclose(job.arguments["initial_transform"], np.eye(4) if is_parent else matrix)
    assert error_of(study, matrix, initial_transform=start, mirror=matrix is MIRRORED_OVER) < 3
    assert np.array_equal(array_of(start.GetMatrixTransformToParent()), matrix)
    assert study.moving.GetParentTransformNode() is (start if is_parent else None)
    assert study.workspace.report["settings"]["initial_transform"] == "by hand"


def test_an_array_is_in_ras_and_an_itk_transform_in_its_own_convention(scene):
    study, _ = displaced_study(scene, MIRRORED_OVER)
    flip = np.diag([-1.0, -1, 1, 1])
    back = np.linalg.inv(flip @ MIRRORED_OVER @ flip)
    for start in (MIRRORED_OVER, sitk.AffineTransform(back[:3, :3].ravel().tolist(), back[:3, 3].tolist())):
        assert error_of(study, MIRRORED_OVER, initial_transform=start) < 3


@pytest.mark.parametrize("shared", [False, True], ids=["its own", "shared with the moving side"])
def test_the_parent_of_the_start_counts_once_too(scene, shared):
    study, start = displaced_study(scene, TURNED_OVER)
    parent = put_under(start, TURN_AND_SHIFT)
    if shared:
        study.moving.SetAndObserveTransformNodeID(parent.GetID())
    matrix = study.workspace.prepare(study.moving, study.fixed, initial_transform=start).arguments["initial_transform"]
    placed = apply_affine(matrix, through(to_world(study.moving), TREE.positions))
    assert farthest(placed, apply_affine(TURN_AND_SHIFT @ TURNED_OVER, TREE.positions)) < 1e-6


def test_a_start_that_cannot_be_used_is_named(scene):
    study, under_a_warp = displaced_study(scene, TURNED_OVER)
    warp, flat = put_under(under_a_warp, gentle_warp()), put_under(study.moving, np.diag([1.0, 1, 0, 1]))
    study.moving.SetAndObserveTransformNodeID(None)
    for start, words in (
        (warp, "bends space"),
        (under_a_warp, "is under a transform that bends space"),
        (flat, "flattens space"),
        (study.fixed, "is not a transform"),
    ):
        with pytest.raises(InputError, match=f"^{start.GetName()} {words}"):
            study.workspace.prepare(study.moving, study.fixed, initial_transform=start)


@pytest.mark.parametrize("verdict", ["good", "failed"])
def test_an_earlier_result_that_is_the_start_is_neither_overwritten_nor_discarded(scene, outcome, verdict):
    study = Study(scene)
    job = study.workspace.prepare(study.moving, study.fixed, stop_at="rigid", device="cpu")
    start = study.publish(with_shift(job.run(), [0, 0, 0.0], verdict)).transformNode
    before = array_of(start.GetMatrixTransformToParent())
    for _ in range(2):
        job = study.workspace.prepare(study.moving, study.fixed, initial_transform=start)
        assert study.workspace.publish(job, outcome).transformNode is not start
    assert start.GetScene() and np.array_equal(array_of(start.GetMatrixTransformToParent()), before)
