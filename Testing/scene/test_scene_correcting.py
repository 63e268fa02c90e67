"""Mending a result with landmarks, a left-out region or an alignment by hand."""

import numpy as np
import pytest
from scene_data import TREE, TURN_AND_SHIFT, add_model, bend, farthest, put_under, save_and_reopen, through, with_shift
from test_scene_inputs import CENTRE, GREY, ball_mask
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg import InputError
from anatreg.scene import arrays
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.nodes import array_of, matrix_of
from anatreg.scene.workspace import Workspace
from anatreg.scene.worst_fit import worst_fit
from anatreg.space import flip_points

SEEN = TREE.positions[: int(0.9 * len(TREE))]
MARKED = SEEN[:: len(SEEN) // 4]


def correct(workspace, **corrections):
    job = workspace.prepare_correction(**corrections)
    return workspace.publish(job, job.run())


def add_box(scene, middle, size):
    box = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "box")
    box.SetCenterWorld(middle.tolist())
    box.SetSize([size] * 3)
    return box


def test_three_pairs_mend_a_pose_that_the_shape_cannot_tell_and_the_first_result_is_kept(scene):
    ball, turn = vtkSphereSource(radius=1, theta_resolution=40, phi_resolution=40).update().output, [-1, -1, 1]
    moving, fixed = (add_model(scene, name, ball) for name in ("plan", "today"))
    for node in (moving, fixed):
        put_under(node, np.diag([60.0, 40, 25, 1]))
    workspace, marked, target = Workspace(scene, "shape"), np.diag([60.0, 40, 25]), np.array([[30.0, 10, 5]])
    job = workspace.prepare(moving, fixed, stop_at="rigid", device="cpu")
    first = workspace.publish(job, job.run())
    mended = correct(workspace, moving_landmarks=marked, fixed_landmarks=marked * turn)
    assert farthest(mended.to_fixed(target), target * turn) < 1
    assert farthest(through(first.transformNode.GetTransformToParent(), target), target * turn) > 50
    gaps = np.linalg.norm(mended.to_fixed(marked) - marked * turn, axis=1)
    assert [pair.residual for pair in workspace.current.landmarks] == pytest.approx(gaps)


def test_a_correction_replaces_the_last_one_until_something_rests_on_it(study, tmp_path):
    workspace, node = study.workspace, correct(study.workspace).transformNode
    node.AddDefaultStorageNode(str(tmp_path / "first.h5"))
    assert node.GetStorageNode().WriteData(node)
    second = correct(workspace, moving_landmarks=MARKED, fixed_landmarks=bend(MARKED))
    assert second.transformNode is node and node.GetModifiedSinceRead()
    assert farthest(through(node.GetTransformToParent(), SEEN), second.to_fixed(SEEN)) < 0.1
    workspace.carry([add_points(study.scene, "plan", MARKED, "P")])
    assert correct(workspace).transformNode is not node


def test_a_box_leaves_its_part_out_and_the_input_whole(study):
    middle, count = bend(TREE.positions[200].reshape(1, 3))[0], study.fixed.GetMesh().GetNumberOfPoints()
    box = add_box(study.scene, middle, 30.0)
    for corrections, is_left_out in (({"leave_out": box}, True), ({}, False)):
        correct(study.workspace, **corrections)
        drawn = arrays.points_of(study.workspace.overlay.models["Fixed"].GetPolyData())
        assert (np.abs(drawn - middle).max(axis=1).min() >= 15) == is_left_out
    assert study.fixed.GetMesh().GetNumberOfPoints() == count


def test_a_segment_can_be_left_out_but_not_everything(study):
    ball = add_segmentation(study.scene, "resection", {"cavity": ball_mask()}, GREY)
    region = study.workspace.prepare_correction(leave_out=ball, leave_out_of="moving").region
    centre = flip_points(CENTRE)
    assert region.contains(np.array([centre, centre + 100])).tolist() == [True, False]
    with pytest.raises(InputError, match="box covers all of today"):
        correct(study.workspace, leave_out=add_box(study.scene, CENTRE, 2000.0))


def test_the_handle_starts_at_the_result_and_the_refit_starts_at_the_handle(study):
    study.workspace.begin_task("aligning")
    handle = study.workspace.marks.handle
    assert farthest(through(handle.GetTransformToParent(), SEEN), bend(SEEN)) < 10
    handle.ApplyTransformMatrix(matrix_of(TURN_AND_SHIFT))
    job = study.workspace.prepare_correction(**study.workspace.marks.corrections())
    assert job.arguments["pose"] == "keep"
    assert np.allclose(job.arguments["initial_transform"], array_of(handle.GetTransformToParent().GetMatrix()))
    assert study.moving.GetParentTransformNode() is None
    study.workspace.begin_task("")
    assert handle.GetScene() is None


def test_a_reopened_result_can_be_corrected_further(study, tmp_path):
    correct(study.workspace, moving_landmarks=MARKED, fixed_landmarks=bend(MARKED))
    reopened = Workspace(save_and_reopen(study.scene, tmp_path), "vessels")
    result = correct(reopened, **reopened.marks.corrections())
    assert len(reopened.current.landmarks) == len(MARKED)
    assert np.linalg.norm(result.to_fixed(SEEN) - bend(SEEN), axis=1).mean() < 1


def test_the_worst_fit_is_where_the_branches_are_missing(study):
    missing = bend(TREE.positions[int(0.93 * len(TREE)) :])
    moving, fixed = (study.workspace.overlay.models[role].GetPolyData() for role in ("Before", "Fixed"))
    assert np.linalg.norm(missing - worst_fit(moving, fixed, is_fixed_smaller=False), axis=1).min() < 5
    assert np.linalg.norm(bend(TREE.positions) - study.workspace.worst_fit(), axis=1).min() < 0.01


def test_a_failed_correction_replaces_nothing_and_goes_with_the_next(study, outcome):
    workspace = study.workspace
    for verdict, kept in (("good", ["good"]), ("failed", ["good", "failed"]), ("check", ["good", "check"])):
        workspace.publish(workspace.prepare_correction(), with_shift(outcome, [0, 0, 1.0], verdict))
        assert [one.verdict for one in workspace.results.all[1:]] == kept
