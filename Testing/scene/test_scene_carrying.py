"""Copies of every kind of data land where the transform says, and the originals stay."""

import numpy as np
import pytest
import SimpleITK as sitk
from scene_data import TREE, TURN_AND_SHIFT, farthest, put_under, with_shift
from scipy.spatial.transform import Rotation
from test_scene_inputs import CENTRE, NODES, centre_in_ras

from anatreg import InputError
from anatreg.scene.examples import add_points
from anatreg.scene.selection import Selection
from anatreg.scene.structures import structure_of, world_points
from anatreg.transform.warp import affine_from


def centre_of(node, segment=None):
    return centre_in_ras(structure_of(Selection.of(node, "moving", segment)))


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("to", ["fixed", "moving"])
@pytest.mark.parametrize("kind", ["segmentation", "label map", "model", "curve"])
def test_a_copy_lands_where_the_result_says(study, kind, to, live):
    node = NODES[kind](study.scene)
    parent = put_under(node, TURN_AND_SHIFT)
    start = centre_of(node)
    (copy,) = study.workspace.carry([node], to=to, live=live)
    expected = getattr(study.result, f"to_{to}")(start)
    assert np.linalg.norm(expected - start) > 5
    assert np.linalg.norm(centre_of(copy) - expected) < 0.8
    assert (copy.GetParentTransformNode() is not None) == live
    assert node.GetParentTransformNode() is parent and np.array_equal(centre_of(node), start)


@pytest.mark.parametrize("live", [False, True])
def test_a_segmentation_of_an_oblique_scan_is_carried_whole(study, live):
    node = NODES["segmentation"](study.scene)
    put_under(node, affine_from(Rotation.from_euler("z", 45, degrees=True).as_matrix(), np.zeros(3)))
    (copy,) = study.workspace.carry([node], live=live)
    before, after = (sitk.GetArrayFromImage(structure_of(Selection.of(one, "moving")).data) for one in (node, copy))
    assert np.count_nonzero(after) == pytest.approx(np.count_nonzero(before), rel=0.1)
    assert np.linalg.norm(centre_of(copy) - study.result.to_fixed(centre_of(node))) < 0.8


@pytest.mark.parametrize("to", ["fixed", "moving"])
def test_a_live_copy_follows_the_next_run_and_a_hardened_one_stays(study, outcome, to):
    points = add_points(study.scene, "plan", TREE.positions[::100], "P")
    live, hardened = (study.workspace.carry([points], to=to, live=live)[0] for live in (True, False))
    first = world_points(hardened)
    result = study.publish(with_shift(outcome, [0, 0, 5.0]))
    assert farthest(world_points(live), getattr(result, f"to_{to}")(world_points(points))) < 0.1
    assert farthest(world_points(live), first) > 3
    assert farthest(world_points(hardened), first) == 0
    assert study.workspace.carried() == [live if to == "fixed" else points]  # the old copy's errors are not known now


def test_carrying_twice_replaces_a_live_copy_and_never_moves_a_copy_again(study):
    (first,), (second,) = (study.workspace.carry([study.moving], live=True) for _ in range(2))
    assert first.GetScene() is None
    with pytest.raises(InputError, match="already been moved"):
        study.workspace.carry([second])


def test_carried_points_are_listed_with_their_errors(study):
    points = add_points(study.scene, "plan", np.array([TREE.positions[200], CENTRE + 150]), "P")
    near, far = study.workspace.point_errors(*study.workspace.carry([points]))
    assert (near.name, far.name) == ("P1", "P2")
    assert near.expected == pytest.approx(study.result.expected_error(np.array([near.position]))[0], rel=0.01)
    assert 0 < near.expected < near.bound < far.bound
