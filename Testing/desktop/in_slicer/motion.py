"""A sequence as input."""

import numpy as np
import SimpleITK as sitk
import slicer
from scene_data import TREE, add_sequence, add_swaying_tree, farthest, swayed
from user import carry, open_panel, picture_of, register, settle, share_of, tick

from anatreg import colours
from anatreg.gui.self_test import wait_until
from anatreg.phantoms.heart import LEFT, RIGHT, heartbeat
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.layouts import AFTER_3D
from anatreg.scene.structures import world_points
from anatreg.space import flip_points


def check_a_heartbeat_plays_with_its_overlay_and_a_live_copy_also_after_reopening(folder):
    widget, beat = open_panel("ShapeRegistration"), heartbeat(frames=4, noise=0.3)
    ui, scene, truth = widget.ui, slicer.mrmlScene, flip_points(beat.tracks[:, :20])
    masks = [{"LV": sitk.Equal(frame, LEFT), "RV": sitk.Equal(frame, RIGHT)} for frame in beat.frames]
    _, proxy = add_sequence(scene, "heart", [add_segmentation(scene, "frame", own, colours.FIXED) for own in masks])
    add_points(scene, "wall", truth[0], "W")
    ui.movingSelector.setCurrentNode(proxy)
    assert ui.sequenceCheck.checked and ui.cyclicCheck.visible and not ui.fixedSelector.visible
    tick(ui.movingSegments, "RV", False)
    ui.cyclicCheck.checked = True
    register(widget)
    carry(widget, "wall")
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    for is_reopened in (False, True):
        if is_reopened:
            scene.Clear()
            slicer.util.loadScene(str(folder / "scene.mrb"))
            settle()
        result = widget.logic.currentResult()
        result.browser.SetPlaybackItemSkippingEnabled(False)
        result.browser.SetPlaybackActive(True)
        wait_until(lambda own=result: own.frame == 2, 60)
        result.browser.SetPlaybackActive(False)
        settle(0.5)
        frame = result.frame
        errors = np.linalg.norm(world_points(*result.carried()) - truth[frame], axis=1)
        assert errors.mean() < 0.5 * np.linalg.norm(truth[0] - truth[frame], axis=1).mean()
        assert f"onto frame {frame}" in ui.verdictLabel.text and ui.carryPage.enabled, ui.verdictLabel.text
        assert [one.name for one in widget.panel.form.moving.ticked] == ["LV"] and not ui.correctPage.enabled
        picture = picture_of(AFTER_3D)
        assert (picture[:, 0] > picture[:, 2] + 20).mean() > 0.02 and share_of(picture, (255, 255, 255), 5) < 0.05


def check_the_console_gives_a_sequence_of_transforms():
    widget = open_panel()
    browser, _ = add_swaying_tree(slicer.mrmlScene)
    series, target = widget.logic.registerSequence(browser.GetMasterSequenceNode()), TREE.positions[[150]]
    assert browser.GetProxyNode(series.sequenceNode) is series.transformNode and len(series) == 4
    for frame, result in enumerate(series):
        by_node = np.array([result.transformNode.GetTransformToParent().TransformPoint(target[0])])
        assert farthest(result.to_fixed(target), by_node) < 0.1 and farthest(by_node, swayed(target, frame)) < 1
    settle()
    assert widget.panel.form.is_sequence and widget.ui.carryPage.enabled
