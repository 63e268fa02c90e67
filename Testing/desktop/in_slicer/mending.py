"""Correcting a result with the mouse, and keeping several."""

import numpy as np
import qt
import slicer
from scene_data import TREE, add_scan, bend, farthest, through
from user import (
    carry,
    choose,
    click_in_3d,
    click_on_slice,
    drag_on_slice,
    finish,
    open_liver,
    open_study,
    open_tab,
    register,
    settle,
    wait_for,
)

from anatreg.scene import arrays
from anatreg.scene.layouts import AFTER_3D, AFTER_SLICES, BEFORE_3D, BEFORE_SLICE

MARKED = TREE.positions[[20, 150, 300]]


def place_pair(widget, moving, fixed):
    widget.ui.pairButton.click()
    click_on_slice(BEFORE_SLICE, moving)
    assert "same place" in widget.ui.correctHint.text
    click_on_slice(AFTER_SLICES[0], fixed)
    wait_for(widget)


def check_two_clicks_on_the_slices_make_a_pair_and_the_fit_follows():
    widget, _ = open_study()
    ui, logic = widget.ui, widget.logic
    register(widget)
    open_tab(widget, "correct")
    for moving, fixed in zip(MARKED[:2], bend(MARKED), strict=False):
        place_pair(widget, moving, fixed)
    first, corrected = logic.results()
    assert not first.landmarks and logic.currentResult() == corrected and not ui.pairButton.checked
    assert farthest(np.array([pair.moving for pair in corrected.landmarks]), MARKED[:2]) < 1
    assert farthest(np.array([pair.fixed for pair in corrected.landmarks]), bend(MARKED[:2])) < 1
    assert ui.landmarkTable.rowCount == 2 and float(ui.landmarkTable.item(1, 2).text().split()[0]) < 2

    ui.landmarkTable.selectRow(0)
    finish(widget, ui.removePairButton)
    (left,) = logic.currentResult().landmarks
    assert np.linalg.norm(left.moving - MARKED[1]) < 1 and ui.landmarkTable.rowCount == 1


def check_two_clicks_in_3d_land_each_on_its_own_side():
    widget, _, _ = open_liver()
    register(widget)
    open_tab(widget, "correct")
    models = widget.logic.workspace.overlay.models
    moving, fixed = (arrays.points_of(models[role].GetPolyData()).copy() for role in ("Before", "Fixed"))
    widget.ui.pairButton.click()
    click_in_3d(BEFORE_3D, moving.min(axis=0))  # a corner of its box
    assert "missed" in widget.ui.correctHint.text
    click_in_3d(BEFORE_3D, moving.mean(axis=0))
    click_in_3d(AFTER_3D, fixed.mean(axis=0))
    wait_for(widget)
    (pair,) = (one for one in widget.logic.currentResult().landmarks if one.use == "correction")
    assert (
        np.linalg.norm(moving - pair.moving, axis=1).min() < 2 and np.linalg.norm(fixed - pair.fixed, axis=1).min() < 2
    )


def check_half_a_pair_is_dropped_when_the_user_gives_up():
    widget, _ = open_study()
    register(widget)
    open_tab(widget, "correct")
    widget.ui.pairButton.click()
    click_on_slice(BEFORE_SLICE, MARKED[0])
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()  # as a right-click does
    settle()
    assert [node.GetNumberOfControlPoints() for node in widget.logic.workspace.marks.lists] == [0, 0]
    assert not widget.ui.pairButton.checked and len(widget.logic.results()) == 1


def check_a_dragged_point_pulls_the_result_along():
    widget, _ = open_study()
    register(widget)
    open_tab(widget, "correct")
    start = np.array(widget.logic.workspace.transform.GetTransformToParent().TransformPoint(MARKED[1]))
    goal = start + np.array([8, 0, 0])
    widget.ui.pinButton.click()
    click_on_slice(AFTER_SLICES[0], start)
    assert "Drag" in widget.ui.correctHint.text and not widget.panel.runner.is_running
    drag_on_slice(AFTER_SLICES[0], start, goal)
    wait_for(widget)
    (pair,) = widget.logic.currentResult().landmarks
    assert np.linalg.norm(pair.moving - MARKED[1]) < 1 and np.linalg.norm(pair.fixed - goal) < 1
    assert pair.residual < 8


def check_a_box_is_left_out_and_an_alignment_by_hand_is_the_start():
    widget, _ = open_study()
    ui, workspace = widget.ui, widget.logic.workspace
    register(widget)
    count = workspace.overlay.models["Fixed"].GetPolyData().GetNumberOfPoints()
    open_tab(widget, "correct")
    ui.boxButton.click()
    ui.alignButton.click()
    assert workspace.marks.handle.GetDisplayNode().GetEditorVisibility() and ui.regionSelector.currentNode()
    finish(widget, ui.refitButton)
    assert workspace.overlay.models["Fixed"].GetPolyData().GetNumberOfPoints() < count
    assert {"pose": "keep", "initial_transform": "Lined up by hand"}.items() <= workspace.report["settings"].items()
    assert not ui.alignButton.checked and workspace.marks.handle is None
    widget.logic.selectResult(widget.logic.results()[0])
    assert ui.regionSelector.currentNode() is None and not workspace.marks.box.GetDisplayVisibility()


def check_results_are_named_compared_returned_to_and_removed():
    widget, _ = open_study()
    ui, logic = widget.ui, widget.logic
    register(widget)
    choose(ui.stopAtCombo, "Rigid")
    register(widget)
    good, rigid = logic.results()
    logic.renameResult(good, "<b>good</b>")
    open_tab(widget, "compare")
    choose(ui.compareCombo, "<b>good")
    titles = [
        slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLViewNode").GetLayoutLabel() for name in (BEFORE_3D, AFTER_3D)
    ]
    assert titles == ["<b>good</b>", "Result 2, rigid"] and ui.resultSelector.nodeCount() == 2

    combo = ui.resultSelector.findChildren("QComboBox")[0]
    ui.resultSelector.setCurrentNode(good.node)
    combo.activated(combo.currentIndex)
    assert logic.currentResult() == good
    assert farthest(through(logic.workspace.transform.GetTransformToParent(), MARKED), bend(MARKED)) < 1
    qt.QTimer.singleShot(0, lambda: qt.QApplication.activeModalWidget().button(qt.QMessageBox.Ok).click())
    ui.removeButton.click()
    assert logic.results() == [rigid] and ui.resultSelector.currentNode() is rigid.node


def check_the_scans_swap_with_their_sides_and_come_back_with_the_scene(folder):
    widget, _ = open_study()
    ui, names = widget.ui, ["plan CT", "today CT"]
    for selector, name in zip((ui.fixedScan, ui.movingScan), names, strict=True):
        selector.setCurrentNode(add_scan(slicer.mrmlScene, name, MARKED[1]))
    ui.swapButton.click()
    register(widget)
    choose(ui.scansCombo, "Checker")
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    settle()
    assert [scan.GetName() for scan in widget.panel.form.scans] == names and ui.scansCombo.currentText == "Checkerboard"
    composite = slicer.mrmlScene.GetSingletonNode(AFTER_SLICES[0], "vtkMRMLSliceCompositeNode")
    assert slicer.mrmlScene.GetNodeByID(composite.GetBackgroundVolumeID()).GetName() == "plan CT (moved)"


def check_a_deleted_scan_is_not_replaced_by_another_and_a_deleted_input_leaves_a_usable_result():
    widget, study = open_study()
    ui, scans = widget.ui, [add_scan(slicer.mrmlScene, name, MARKED[1]) for name in ("one", "plan CT", "another")]
    ui.movingScan.setCurrentNode(scans[1])
    register(widget)
    slicer.mrmlScene.RemoveNode(scans[1])
    settle()
    composite = slicer.mrmlScene.GetSingletonNode(AFTER_SLICES[0], "vtkMRMLSliceCompositeNode")
    assert ui.movingScan.currentNode() is None and widget.logic.currentResult().scans == (None, None)
    assert slicer.mrmlScene.GetNodeByID(composite.GetBackgroundVolumeID()).GetName() == "No scan"
    slicer.mrmlScene.RemoveNode(study.fixed)
    settle()
    assert ui.fixedSelector.currentNode() is None
    carry(widget, study.moving.GetName())
    assert len(widget.logic.workspace.carried()) == 1


def check_leaving_the_module_puts_the_tool_down():
    widget, _ = open_study()
    register(widget)
    widget.ui.pairButton.click()
    slicer.util.selectModule("Data")
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform and not widget.logic.workspace.task
