"""A sequence as input, and its result as the browser plays."""

import numpy as np
import pytest
from scene_data import (
    SWAY,
    TREE,
    TURN_AND_SHIFT,
    add_sequence,
    add_swaying_tree,
    farthest,
    new_scene,
    node_ids,
    put_under,
    save_and_reopen,
    swayed,
)
from test_scene_inputs import GREY, ball_mask

from anatreg import InputError
from anatreg.scene import arrays
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.frames import making_frames
from anatreg.scene.sequences import reading_frames
from anatreg.scene.steps import finished
from anatreg.scene.structures import world_points
from anatreg.scene.workspace import Workspace

TARGETS = TREE.positions[[20, 150, 300]]


@pytest.fixture(scope="module")
def outcomes():
    scene = new_scene()
    return finished(reading_frames(add_swaying_tree(scene)[1], device="cpu")).run()[1]


def publish(scene, proxy, outcomes):
    workspace, job = Workspace(scene, "vessels"), finished(reading_frames(proxy))
    workspace.publish_frames(job.job, outcomes, finished(making_frames(job, outcomes)))
    return workspace


def test_live_copies_overlay_and_figures_play_with_the_browser_also_after_reopening(scene, outcomes, tmp_path):
    browser, proxy = add_swaying_tree(scene)
    browser.SetSelectedItemNumber(2)
    workspace = publish(scene, proxy, outcomes)
    assert workspace.current.frame == 2 and workspace.current.sequenceNode.GetNumberOfDataNodes() == len(SWAY)
    workspace.carry([add_points(scene, "plan", TARGETS, "T")], live=True)
    for own in (workspace, Workspace(save_and_reopen(scene, tmp_path), "vessels")):
        for frame in (3, 0, 1):
            own.current.browser.SetSelectedItemNumber(frame)
            assert farthest(world_points(*own.carried()), swayed(TARGETS, frame)) < 1
            own.follow_browser()
            for role in ("After", "Fixed"):
                shown = arrays.points_of(own.overlay.models[role].GetPolyData())
                assert np.linalg.norm(shown - swayed(TREE.positions, frame), axis=1).mean() < 0.5
            assert own.report["fixed"] == f"frame {frame}" and not own.current.changedInputs
            assert all(0 < one.bound < 5 for one in own.target_errors())


def test_a_sequences_result_carries_only_live_goes_out_of_date_and_leaves_nothing_behind(scene, outcomes):
    browser, proxy = add_swaying_tree(scene)
    points = add_points(scene, "plan", TARGETS, "T")
    workspace = publish(scene, proxy, outcomes)
    workspace.remove(workspace.current)
    before = node_ids(scene)
    workspace = publish(scene, proxy, outcomes)
    assert workspace.carriable("fixed") == [points]
    for refused in (lambda: workspace.carry([points]), workspace.prepare_correction):
        with pytest.raises(InputError, match="A sequence"):
            refused()
    parent = put_under(proxy, TURN_AND_SHIFT)
    assert workspace.current.changedInputs
    scene.RemoveNode(parent)
    workspace.remove(workspace.current)
    browser.SetSelectedItemNumber(1)
    assert node_ids(scene) == before


def test_bad_input_names_its_frame_and_the_browser_stays_where_it_was(scene):
    frames = [add_segmentation(scene, "frame", {name: ball_mask()}, GREY) for name in ("LV", "lv", "RV")]
    browser, proxy = add_sequence(scene, "heart", frames)
    browser.SetSelectedItemNumber(1)
    with pytest.raises(InputError, match="In frame 2: heart has no segment 'lv'"):
        finished(reading_frames(proxy))
    assert browser.GetSelectedItemNumber() == 1
    with pytest.raises(InputError, match="not a sequence"):
        finished(reading_frames(add_points(scene, "plan", TARGETS, "T")))
