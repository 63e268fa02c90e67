"""Ways in which the panel once misled its user."""

import time

import numpy as np
import qt
import slicer
from scene_data import TREE, add_scan, bend, brightest, farthest, node_ids, put_under, through
from user import (
    carry,
    choose,
    click_in_3d,
    in_window,
    offered,
    open_liver,
    open_study,
    open_tab,
    picture_of,
    register,
    settle,
    share_of,
    tick,
)

from anatreg import colours
from anatreg.gui.self_test import wait_until
from anatreg.scene import arrays
from anatreg.scene.examples import add_points
from anatreg.scene.label_images import LABELMAP, voxels_of
from anatreg.scene.layouts import AFTER, AFTER_3D, BEFORE, BEFORE_3D
from anatreg.scene.structures import world_points

TARGET = TREE.positions[150]
GREEN = "0, 158, 115"


def shift(x):
    return np.array([[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def is_usable(ui):
    settle()
    is_green = GREEN in ui.verdictLabel.styleSheet
    assert ui.carryPage.enabled == ui.exportPage.enabled == is_green
    return is_green


def after_layers():
    composite = slicer.mrmlScene.GetSingletonNode("RegistrationAfterSlice", "vtkMRMLSliceCompositeNode")
    keys = composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID()
    volumes = [slicer.mrmlScene.GetNodeByID(key) for key in keys if key]
    return [volume for volume in volumes if volume.GetImageData().GetScalarRange()[1] > 250]


def check_a_result_is_not_green_or_usable_after_its_input_moved():
    widget, study = open_study()
    ui, parent = widget.ui, put_under(study.moving, shift(0))
    register(widget)
    assert is_usable(ui)
    slicer.util.updateTransformMatrixFromArray(parent, shift(30))
    assert not is_usable(ui) and "Out of date" in ui.verdictLabel.text and ui.registerButton.font.bold()
    slicer.util.updateTransformMatrixFromArray(parent, shift(0))
    assert is_usable(ui) and not ui.registerButton.font.bold()


def check_the_banner_names_its_pair_and_does_not_outlive_a_swap_other_inputs_or_an_edit():
    widget, moving, fixed = open_liver()
    ui = widget.ui
    register(widget)
    assert "Liver at planning onto Liver today" in ui.verdictLabel.text
    for change in (ui.swapButton.click, lambda: ui.fixedSelector.setCurrentNode(ui.fixedLandmarks.currentNode())):
        change()
        assert not is_usable(ui) and "other inputs" in ui.verdictLabel.text
        ui.returnButton.click()
        assert is_usable(ui) and ui.movingSelector.currentNode() is moving
    layer = fixed.GetSegmentation().GetNthSegment(0).GetRepresentation(LABELMAP)
    voxels_of(layer)[:20] = 0
    layer.Modified()
    assert not is_usable(ui) and "Liver today changed" in ui.verdictLabel.text


def check_another_frame_of_a_sequence_makes_the_result_out_of_date():
    widget, study = open_study()
    sequence, browser = (slicer.mrmlScene.AddNewNodeByClass(f"vtkMRMLSequence{kind}Node") for kind in ("", "Browser"))
    for index, frame in enumerate((study.fixed, study.moving)):
        sequence.SetDataNodeAtValue(frame, str(index))
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    widget.ui.fixedSelector.setCurrentNode(browser.GetProxyNode(sequence))
    register(widget)
    assert is_usable(widget.ui)
    browser.SetSelectedItemNumber(1)
    assert not is_usable(widget.ui)


def check_a_lone_planning_scan_is_shown_moved_and_once():
    widget, study = open_study()
    scan = add_scan(slicer.mrmlScene, "plan CT", TARGET)
    slicer.util.setSliceViewerLayers(background=scan)
    register(widget)
    assert not after_layers()  # nothing says which side it belongs to
    widget.ui.movingScan.setCurrentNode(scan)
    for _ in range(2):
        (shown,) = after_layers()
        assert np.linalg.norm(brightest(shown) - bend(TARGET[None])[0]) < 1.5
        carry(widget, "plan CT")
    widget.ui.beforeButton.click()
    assert after_layers() == [scan] and study.moving.GetParentTransformNode() is None


def check_a_click_on_the_overlay_lands_on_its_surface():
    widget, _, _ = open_liver()
    register(widget)
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    slicer.modules.markups.logic().SetActiveList(points)
    slicer.modules.markups.logic().StartPlaceMode(False)
    surface = arrays.points_of(widget.logic.workspace.overlay.models["After"].GetPolyData())
    click_in_3d(AFTER_3D, surface.mean(axis=0))
    assert np.linalg.norm(surface - world_points(points)[0], axis=1).min() < 2


def check_trying_rigid_keeps_the_good_result_and_shows_no_second_tumour():
    widget, _ = open_study()
    add_points(slicer.mrmlScene, "tumour", TARGET[None], "T")
    register(widget)
    carry(widget, "tumour")
    good, display = widget.logic.workspace.transform, slicer.util.getNode("tumour on fixed").GetDisplayNode()
    before = through(good.GetTransformToParent(), TREE.positions)
    choose(widget.ui.stopAtCombo, "Rigid")
    register(widget)
    assert farthest(through(good.GetTransformToParent(), TREE.positions), before) == 0
    assert not any(map(display.IsDisplayableInView, BEFORE + AFTER))


def check_ticks_do_not_outlive_the_scene():
    for is_first in (True, False):
        widget, _ = open_study()
        add_points(slicer.mrmlScene, "plan" if is_first else "unrelated", TARGET[None], "T")
        register(widget)
        open_tab(widget, "carry")
        assert not widget.ui.carryButton.enabled
        if is_first:
            tick(widget.ui.carryList, "plan")


def check_only_the_other_sides_data_is_offered_for_carrying():
    widget, study = open_study()
    register(widget)
    open_tab(widget, "carry")
    assert offered(widget) == [study.moving.GetName()]
    choose(widget.ui.directionCombo, "From fixed")
    assert offered(widget) == ["today"]
    choose(widget.ui.directionCombo, "From moving")


def check_a_long_banner_squeezes_and_clips_nothing():
    widget, study = open_study()
    ui = widget.ui
    study.moving.SetName("a very long name " * 12)
    add_points(slicer.mrmlScene, "plan", TREE.positions[:9], "T")
    register(widget)
    carry(widget, "plan")
    for size in ((1366, 768), (1920, 1080)):
        with in_window(*size):
            assert ui.resultTabs.tabBar().sizeHint.width() <= ui.resultTabs.width
            assert widget.panel.widget.width <= 0.35 * size[0]
            for _ in range(2):  # both layouts
                ui.sideBySideCheck.click()
                settle()
                assert slicer.util.mainWindow().width == size[0]
            for name in ("compare", "figures", "correct", "carry", "export"):
                open_tab(widget, name)
                settle()
                assert ui.resultTabs.height >= ui.resultTabs.minimumSizeHint.height(), (size, name)
                for label in widget.panel.widget.findChildren("QLabel"):
                    if label.visible and label.wordWrap:
                        assert label.height >= label.heightForWidth(label.width), (size, label.name)
                for button in widget.panel.widget.findChildren("QAbstractButton"):
                    assert not button.visible or button.width >= button.minimumSizeHint.width(), (size, button.name)


def check_before_shows_both_sides_when_they_lie_far_apart():
    widget, moving, _ = open_liver()
    put_under(moving, shift(600))
    register(widget)
    picture = picture_of(BEFORE_3D)
    assert share_of(picture, colours.MOVING) > 0.001 and share_of(picture, colours.FIXED) > 0.001
    assert share_of(picture_of(AFTER_3D), colours.MOVING) > 0.02  # the result has not shrunk to a speck


def check_see_through_orange_does_not_turn_olive():
    widget, _, _ = open_liver()
    register(widget)
    widget.ui.opacitySlider.value = 30
    red, green, blue = picture_of(AFTER_3D).T
    is_drawn = red + green + blue > 150
    assert is_drawn.mean() > 0.05 and (red > green)[is_drawn].mean() > 0.9


def check_carrying_a_large_scan_leaves_the_window_live_and_can_be_cancelled():
    widget, _ = open_study()
    ui = widget.ui
    add_scan(slicer.mrmlScene, "large", TARGET, spacing=0.5, size=200)
    register(widget)
    open_tab(widget, "carry")
    tick(ui.carryList, "large")
    settle()
    before, ticks, timer = node_ids(slicer.mrmlScene), [time.perf_counter()], qt.QTimer()
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start(10)
    with slicer.util.RenderBlocker():
        ui.carryButton.click()
        wait_until(lambda: ui.progressBar.value >= 10 or not widget.panel.runner.is_running)
    timer.stop()
    assert ui.cancelButton.visible and np.diff(ticks).max() < 0.25, np.diff(ticks).max()
    ui.cancelButton.click()
    settle()
    assert node_ids(slicer.mrmlScene) == before


def check_a_reopened_scene_looks_as_it_did(folder):
    widget, _ = open_study()
    register(widget)
    pink = share_of(picture_of(AFTER_3D), colours.UNMATCHED)
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    settle()
    assert share_of(picture_of(AFTER_3D), colours.UNMATCHED) > 0.8 * pink > 0
