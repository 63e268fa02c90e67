"""Choosing inputs, and the run itself."""

import threading
import time

import numpy as np
import qt
import slicer
from scene_data import AWKWARD_NAME, TREE, TURN_AND_SHIFT, bend, farthest, node_ids, put_under, through
from user import choose, finish, open_panel, open_study, register, tick

from anatreg.gui.self_test import wait_until
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree
from anatreg.scene.examples import add_points, add_segmentation
from anatreg.scene.transforms import to_world
from anatreg.space import flip_points


def start_and_reach_the_fit(widget):
    widget.ui.registerButton.click()
    wait_until(lambda: widget.ui.progressBar.value > 0)
    assert widget.panel.runner.is_running


def wait_for_the_thread():
    wait_until(lambda: not any(thread.name == "anatreg" for thread in threading.enumerate()), 60)
    slicer.app.processEvents()


def check_the_register_button_says_why_it_is_disabled():
    widget, study = open_study()
    ui = widget.ui
    assert ui.registerButton.enabled and not ui.obstacleLabel.visible and ui.advancedSection.collapsed
    points = add_points(slicer.mrmlScene, "points", np.eye(3), "P")
    for selector, node, words in (
        (ui.movingLandmarks, points, "both sides"),
        (ui.fixedSelector, study.moving, "the same"),
        (ui.fixedSelector, None, "fixed structure"),
        (ui.movingSelector, None, "moving structure"),
    ):
        selector.setCurrentNode(node)
        assert not ui.registerButton.enabled and words in ui.obstacleLabel.text and ui.obstacleLabel.visible


def check_bad_input_is_named_as_plain_text():
    widget, study = open_study()
    study.moving.SetAndObserveMesh(None)
    widget.ui.registerButton.click()
    assert widget.ui.messageLabel.text == f"{AWKWARD_NAME} is empty."
    for label in ("messageLabel", "resultMessage", "verdictLabel", "subjectLabel"):
        assert getattr(widget.ui, label).textFormat == qt.Qt.PlainText


def check_the_window_stays_live_and_a_removed_run_leaves_nothing_behind():
    widget, study = open_study()
    register(widget)
    first, stages = node_ids(slicer.mrmlScene), set()
    timer = qt.QTimer()
    timer.timeout.connect(lambda: stages.add(widget.ui.progressBar.format))
    timer.start(10)
    register(widget)
    timer.stop()
    assert len(stages) >= 3 and any("Bending" in stage for stage in stages), stages
    widget.logic.removeResult(widget.logic.currentResult())
    assert node_ids(slicer.mrmlScene) == first
    assert study.moving.GetParentTransformNode() is None
    assert widget.ui.movingSelector.nodeCount() == 2  # the overlay's models are not offered


def check_cancel_acts_within_a_second_and_leaves_the_scene_as_it_was():
    widget, _ = open_study()
    before, layout = node_ids(slicer.mrmlScene), slicer.app.layoutManager().layout
    start_and_reach_the_fit(widget)
    start = time.perf_counter()
    widget.ui.cancelButton.click()
    slicer.app.processEvents()
    assert time.perf_counter() - start < 1 and widget.ui.registerButton.visible and widget.ui.registerButton.enabled
    wait_for_the_thread()
    assert node_ids(slicer.mrmlScene) == before and slicer.app.layoutManager().layout == layout


def check_deleting_an_input_or_closing_the_scene_stops_the_run():
    widget, study = open_study()
    start_and_reach_the_fit(widget)
    slicer.mrmlScene.RemoveNode(study.fixed)
    assert not widget.panel.runner.is_running and "removed" in widget.ui.messageLabel.text
    widget, study = open_study()
    start_and_reach_the_fit(widget)
    slicer.mrmlScene.Clear()
    closed = node_ids(slicer.mrmlScene)
    assert not widget.panel.runner.is_running
    wait_for_the_thread()
    assert node_ids(slicer.mrmlScene) == closed


def check_advanced_settings_and_landmarks_reach_the_registration():
    widget, _ = open_study()
    ui, points = widget.ui, TREE.positions[:200:40]
    ui.movingLandmarks.setCurrentNode(add_points(slicer.mrmlScene, "moving", points, "L"))
    ui.fixedLandmarks.setCurrentNode(add_points(slicer.mrmlScene, "fixed", bend(points), "L"))
    ui.stiffnessSlider.value = 10
    for combo, text in ((ui.stopAtCombo, "Rigid"), (ui.methodCombo, "Positions only"), (ui.deviceCombo, "CPU")):
        choose(combo, text)
    register(widget)
    report = widget.logic.workspace.report
    assert {"stop_at": "rigid", "method": "cpd", "device": "cpu", "stiffness": 10}.items() <= report["settings"].items()
    assert abs(report["before"]["landmark_error"] - np.linalg.norm(bend(points) - points, axis=1).mean()) < 0.01
    turn = slicer.util.arrayFromTransformMatrix(widget.logic.workspace.transform)[:3, :3]
    assert np.allclose(turn @ turn.T, np.eye(3), atol=1e-4)


def check_the_positions_the_start_and_the_mirror_reach_the_registration():
    widget, study = open_study()
    ui, truth = widget.ui, bend(TREE.positions[:200])
    mirror = np.diag([-1.0, 1, 1, 1])
    mirror[0, 3] = 2 * TURN_AND_SHIFT[0, 3]  # about where the start puts the tree
    put_under(study.fixed, mirror @ TURN_AND_SHIFT)
    start = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", "by hand")
    slicer.util.updateTransformMatrixFromArray(start, TURN_AND_SHIFT)
    ui.initialTransformSelector.setCurrentNode(start)
    choose(ui.poseCombo, "Already")
    ui.mirrorCheck.click()
    register(widget)
    workspace = widget.logic.workspace
    assert {"pose": "keep", "mirror": True, "initial_transform": "by hand"}.items() <= workspace.report[
        "settings"
    ].items()
    mapped = through(workspace.transform.GetTransformToParent(), TREE.positions[:200])
    assert np.linalg.norm(mapped - through(to_world(study.fixed), truth), axis=1).mean() < 1
    assert "Mirrored" in ui.verdictLabel.text and study.moving.GetParentTransformNode() is None

    ui.initialTransformSelector.setCurrentNode(workspace.transform)
    ui.registerButton.click()
    assert "bends space" in ui.messageLabel.text and not widget.panel.runner.is_running


def check_a_start_does_not_outlive_a_swap_or_a_new_example():
    widget, study = open_study()
    ui, start = widget.ui, put_under(study.moving, TURN_AND_SHIFT)
    ui.initialTransformSelector.setCurrentNode(start)
    ui.swapButton.click()
    assert ui.initialTransformSelector.currentNode() is None and "the other way" in ui.messageLabel.text
    ui.initialTransformSelector.setCurrentNode(start)
    choose(ui.poseCombo, "Unrelated")
    ui.mirrorCheck.click()
    ui.exampleButton.click()
    assert {"pose": "auto", "mirror": False, "initial_transform": None}.items() <= widget.panel.form.arguments().items()


def check_ticked_segments_are_paired_by_name_and_their_centerlines_can_be_kept():
    widget = open_panel()
    ui, trees = widget.ui, {name: vessel_tree(seed, tips=6) for seed, name in enumerate(("artery", "vein", "duct"))}
    masks = {name: rasterise_tree(tree, (1.2, 1.2, 1.2)) for name, tree in trees.items()}
    for selector, names in ((ui.movingSelector, list(masks)), (ui.fixedSelector, list(masks)[::-1])):
        selector.setCurrentNode(
            add_segmentation(slicer.mrmlScene, "all", {one: masks[one] for one in names}, (9, 9, 9))
        )
    tick(ui.movingSegments, "duct", False)
    assert ui.pairCheck.visible and ui.pairCheck.checked
    register(widget)
    assert widget.logic.workspace.report["paired_segments"] == ["artery", "vein"]
    ui.resultTabs.setCurrentWidget(ui.figuresTab)
    assert [ui.structureTable.item(row, 0).text() for row in range(ui.structureTable.rowCount)] == ["artery", "vein"]

    ui.inputsSection.collapsed = False
    finish(widget, ui.previewButton)
    slicer.app.processEvents()
    assert ui.keepButton.visible and ui.showButton.visible
    ui.keepButton.click()
    assert slicer.util.arrayFromModelPointData(slicer.util.getNode("all centerlines"), "Radius").min() > 0.3

    artery = widget.logic.extractCenterlines(ui.fixedSelector.currentNode(), segment="artery")
    offsets = flip_points(slicer.util.arrayFromModelPoints(artery))[:, None] - trees["artery"].positions
    assert np.median(np.linalg.norm(offsets, axis=2).min(axis=1)) < 1

    ui.swapButton.click()
    assert [len(side.ticked) for side in (widget.panel.form.moving, widget.panel.form.fixed)] == [3, 2]
    ui.movingSelector.currentNode().GetSegmentation().AddEmptySegment()
    assert ui.movingSegments.count == 4


def check_the_consoles_residuals_are_all_in_ras():
    widget, study = open_study()
    result = widget.logic.register(study.moving, study.fixed, show=False)
    moving, fixed, node = result.quality.moving, result.quality.fixed, result.transformNode
    assert np.linalg.norm(moving.positions[:, None] - TREE.positions, axis=2).min(axis=1).max() < 1.5
    assert farthest(moving.carried, through(node.GetTransformToParent(), moving.positions)) < 0.1
    assert farthest(fixed.carried, through(node.GetTransformFromParent(), fixed.positions)) < 0.1


def check_an_upside_down_tree_is_turned_over_only_if_its_position_is_not_to_be_kept():
    widget, study = open_study()
    put_under(study.fixed, np.diag([1.0, -1, -1, 1]))
    truth, errors = through(to_world(study.fixed), bend(TREE.positions[:200])), {}
    for choice in ("Already", "Unrelated"):
        choose(widget.ui.poseCombo, choice)
        register(widget)
        mapped = through(widget.logic.workspace.transform.GetTransformToParent(), TREE.positions[:200])
        errors[choice] = np.linalg.norm(mapped - truth, axis=1).mean()
    assert errors["Unrelated"] < 1 and errors["Already"] > 20, errors
