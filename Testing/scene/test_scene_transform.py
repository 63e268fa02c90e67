"""The transform node: right in both directions, savable, and the same in every reader."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scene_data import TREE, TURN_AND_SHIFT, bend, farthest, node_ids, put_under, through, with_shift

from anatreg import InputError
from anatreg.scene.results import inverse_node
from anatreg.scene.transforms import set_warp
from anatreg.space import flip_points
from anatreg.transform.warp import Warp

_random = np.random.default_rng(0)
NEAR_AND_FAR = np.vstack([_random.uniform(-size, size, (150, 3)) for size in (80, 300, 3000)])


def saved(node, path):
    storage = slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


def loaded(scene, path):
    node, storage = scene.AddNewNodeByClass("vtkMRMLTransformNode"), slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def test_the_node_takes_moving_points_to_where_they_truly_went(study):
    points = TREE.positions[: len(TREE) * 9 // 10]
    mapped = through(study.result.transformNode.GetTransformToParent(), points)
    assert np.linalg.norm(points - bend(points), axis=1).mean() > 10  # so neither the identity nor the reverse passes
    assert np.linalg.norm(mapped - bend(points), axis=1).mean() < 0.7


def test_every_reader_agrees_with_the_fit_in_both_directions_near_and_far(study, tmp_path):
    result = study.result
    result.save(tmp_path / "result")
    files = [tmp_path / "result" / "transform.h5", saved(result.transformNode, tmp_path / "by slicer.h5")]
    to_moving, to_fixed = result.to_moving(NEAR_AND_FAR), result.to_fixed(NEAR_AND_FAR)
    for node in [result.transformNode, *(loaded(study.scene, path) for path in files)]:
        assert farthest(through(node.GetTransformFromParent(), NEAR_AND_FAR), to_moving) < 0.1
        assert farthest(through(node.GetTransformToParent(), NEAR_AND_FAR), to_fixed) < 0.1
    for transform in (sitk.ReadTransform(str(path)) for path in files):
        for start, end in ((NEAR_AND_FAR, to_moving), (to_fixed, NEAR_AND_FAR)):
            by_itk = [transform.TransformPoint(point) for point in flip_points(start).tolist()]
            assert farthest(flip_points(by_itk), end) < 0.1


def test_the_inverse_node_goes_back_and_can_be_saved(study, tmp_path):
    inverse = inverse_node(study.result.transformNode)
    for node in (inverse, loaded(study.scene, saved(inverse, tmp_path / "inverse.h5"))):
        assert farthest(through(node.GetTransformToParent(), NEAR_AND_FAR), study.result.to_moving(NEAR_AND_FAR)) < 0.1
    forward = study.result.transformNode.GetTransformToParent()
    assert farthest(through(forward, NEAR_AND_FAR), study.result.to_fixed(NEAR_AND_FAR)) < 0.1


def test_a_rigid_result_in_the_same_node_is_a_linear_transform(study):
    node = study.result.transformNode
    set_warp(node, Warp(TURN_AND_SHIFT))
    assert node.IsLinear()
    expected = flip_points(Warp(TURN_AND_SHIFT).to_fixed(flip_points(NEAR_AND_FAR)))
    assert farthest(through(node.GetTransformToParent(), NEAR_AND_FAR), expected) < 1e-6


def test_another_pair_leaves_the_first_pairs_transform_alone(study, outcome):
    first = study.result
    study.moving, study.fixed = study.fixed, study.moving
    second = study.publish(with_shift(outcome, [0, 0, 5.0]))
    assert second.transformNode is not first.transformNode
    assert (
        farthest(through(first.transformNode.GetTransformToParent(), TREE.positions), first.to_fixed(TREE.positions))
        < 0.1
    )


def test_a_transform_that_an_input_is_under_is_not_overwritten(study, outcome):
    first = study.result.transformNode
    study.moving.SetAndObserveTransformNodeID(first.GetID())
    assert study.publish(outcome).transformNode is not first


def test_a_failed_result_is_kept_but_reaches_no_data(study, outcome):
    good = study.result
    (live,) = study.workspace.carry([study.moving], live=True)
    failed = study.publish(with_shift(outcome, [0, 0, 50.0], "failed")).transformNode
    study.workspace.show()
    assert "failed" in failed.GetName()
    assert live.GetParentTransformNode() is good.transformNode
    assert (
        farthest(through(good.transformNode.GetTransformToParent(), TREE.positions), good.to_fixed(TREE.positions))
        < 0.1
    )
    with pytest.raises(InputError, match="not applied"):
        study.workspace.carry([study.moving])
    study.workspace.select(good)
    assert study.workspace.carry([study.moving]) and failed.GetScene()


def test_an_input_deleted_during_the_run_is_named_and_nothing_is_added(study, outcome):
    job = study.workspace.prepare(study.moving, study.fixed)
    study.scene.RemoveNode(study.fixed)
    before = node_ids(study.scene)
    with pytest.raises(InputError, match="today was removed"):
        study.workspace.publish(job, outcome)
    assert node_ids(study.scene) == before


def test_the_inputs_keep_their_points_and_their_parent(study, outcome):
    parent = put_under(study.moving, TURN_AND_SHIFT)
    stamp = study.moving.GetMesh().GetMTime()
    study.publish(outcome)
    study.workspace.show()
    study.workspace.carry([study.moving])
    assert study.moving.GetParentTransformNode() is parent
    assert study.moving.GetMesh().GetMTime() == stamp


def test_residuals_are_in_world_ras(study):
    samples = study.result.quality.moving.positions
    assert np.linalg.norm(samples[:, None] - TREE.positions, axis=2).min(axis=1).max() < 1.5
    quality, result = study.result.quality, study.result
    assert farthest(quality.moving.carried, result.to_fixed(quality.moving.positions)) < 0.01
    assert farthest(quality.fixed.carried, result.to_moving(quality.fixed.positions)) < 0.01
