"""Each run is a result of its own, and one whose inputs have changed cannot be used."""

import numpy as np
import pytest
from scene_data import TREE, TURN_AND_SHIFT, farthest, node_ids, put_under, save_and_reopen, through, with_shift
from test_scene_inputs import GREY, NODES, ball_mask
from vtkmodules.util.numpy_support import vtk_to_numpy

from anatreg import InputError
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.label_images import LABELMAP
from anatreg.scene.layouts import AFTER, BEFORE
from anatreg.scene.nodes import matrix_of, nodes_of
from anatreg.scene.structures import world_points
from anatreg.scene.workspace import Workspace
from anatreg.transform.warp import affine_from


def sides_showing(node):
    display = node.GetDisplayNode()
    return [bool(display.GetVisibility() and display.IsDisplayableInView(views[0])) for views in (BEFORE, AFTER)]


def test_a_second_run_leaves_the_first_transform_as_it_was(study, outcome):
    first = study.result
    second = study.publish(with_shift(outcome, [0, 0, 5.0]))
    assert [one.transformNode for one in study.workspace.results.all] == [first.transformNode, second.transformNode]
    for result in (first, second):
        mapped = through(result.transformNode.GetTransformToParent(), TREE.positions)
        assert farthest(mapped, result.to_fixed(TREE.positions)) < 0.1


def test_a_copy_by_an_earlier_result_shows_only_with_that_result(study, outcome):
    first, plan = study.result, add_points(study.scene, "tumour", TREE.positions[:1], "T")
    study.scene.AddNewNodeByClass("vtkMRMLViewNode")  # the user's own
    study.workspace.show()
    (copy,) = study.workspace.carry([plan])
    study.publish(with_shift(outcome, [0, 0, 5.0]))
    study.workspace.show()
    assert sides_showing(copy) == [False, False] and sides_showing(plan) == [True, False]
    study.workspace.compare_with(first)
    assert sides_showing(copy) == [True, False] and sides_showing(plan) == [False, False]
    study.workspace.select(first)
    assert sides_showing(copy) == [False, True]


def test_a_live_copy_follows_the_result_that_is_returned_to(study, outcome):
    first, plan = study.result, add_points(study.scene, "plan", TREE.positions[::100], "P")
    (live,) = study.workspace.carry([plan], live=True)
    study.publish(with_shift(outcome, [0, 0, 5.0]))
    study.workspace.select(first)
    assert farthest(world_points(live), first.to_fixed(world_points(plan))) < 0.1


def test_removing_a_result_takes_all_of_its_nodes_and_no_others(study, outcome):
    plan = add_points(study.scene, "plan", TREE.positions[:1], "P")

    def use_all():
        for look in ({"colouring": "distance"}, {"colouring": "error"}, {"deformation": "arrows"}):
            study.workspace.change_look(**look)
        for to in ("fixed", "moving"):
            study.workspace.carry([plan], to=to)
        study.workspace.restore_views()

    use_all()
    before = node_ids(study.scene)
    second = study.publish(with_shift(outcome, [0, 0, 5.0]))
    use_all()
    study.workspace.remove(second)
    assert node_ids(study.scene) == before


def test_a_result_that_the_users_own_node_is_under_is_not_removed(study):
    plan = add_points(study.scene, "plan", TREE.positions[:1], "P")
    plan.SetAndObserveTransformNodeID(study.result.transformNode.GetID())
    with pytest.raises(InputError, match="while plan is under"):
        study.workspace.remove(study.result)
    assert study.result.transformNode.GetScene()


def test_names_and_the_current_result_survive_saving(study, outcome, tmp_path):
    study.workspace.current.node.SetName("<first> try")
    study.publish(with_shift(outcome, [0, 0, 5.0]))
    study.workspace.select("<first> try")
    reopened = Workspace(save_and_reopen(study.scene, tmp_path), "vessels")
    assert [one.name for one in reopened.results.all] == ["<first> try", "Result 2, deformable"]
    assert reopened.current.name == "<first> try" and not reopened.current.changedInputs


@pytest.mark.parametrize("kind", ["segmentation", "label map", "model", "curve"])
def test_moving_an_input_makes_the_result_out_of_date_until_it_is_moved_back(study, outcome, kind, tmp_path):
    study.moving = NODES[kind](study.scene)
    parent = put_under(study.moving, TURN_AND_SHIFT)
    study.publish(outcome)
    plan = add_points(study.scene, "plan", TREE.positions[:1], "P")
    (copy,) = study.workspace.carry([plan])
    parent.SetMatrixTransformToParent(matrix_of(affine_from(np.eye(3), np.array([30.0, 0, 0])) @ TURN_AND_SHIFT))
    with pytest.raises(InputError, match="out of date"):
        study.workspace.carry([plan])
    assert np.isnan(study.workspace.point_errors(copy)[0].bound)
    parent.SetMatrixTransformToParent(matrix_of(TURN_AND_SHIFT))
    assert not study.workspace.current.changedInputs
    assert not Workspace(save_and_reopen(study.scene, tmp_path), "vessels").current.changedInputs


def test_painting_the_registered_segment_counts_and_painting_another_does_not(study, outcome):
    node = add_segmentation(study.scene, "CT", dict.fromkeys(("liver", "tumour"), ball_mask()), GREY)
    study.workspace.publish(study.workspace.prepare(study.moving, node, fixed_segment="liver"), outcome)
    for index, changed in ((1, []), (0, ["CT"])):
        layer = node.GetSegmentation().GetNthSegment(index).GetRepresentation(LABELMAP)
        voxels = vtk_to_numpy(layer.GetPointData().GetScalars())
        voxels[np.flatnonzero(voxels)[0]] = 0
        layer.Modified()
        assert study.workspace.current.changedInputs == changed


def test_putting_the_moving_side_under_its_own_result_is_no_change(study):
    study.moving.SetAndObserveTransformNodeID(study.result.transformNode.GetID())
    assert not study.workspace.current.changedInputs
    with pytest.raises(InputError, match="Take it out"):
        study.workspace.prepare_correction()
    assert len(nodes_of(study.scene, "vtkMRMLTransformNode")) == 1
