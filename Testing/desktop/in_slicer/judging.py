"""The verdict in the banner, where it points to, and the maps."""

import struct

import numpy as np
import qt
import slicer
from scene_data import TREE, TURN_AND_SHIFT, add_egg, add_scan, bend, farthest, node_ids, through
from user import (
    carry,
    choose,
    click_in_3d,
    finish,
    open_liver,
    open_panel,
    open_study,
    open_tab,
    picture_of,
    register,
    settle,
    share_of,
    wait_for,
)

from anatreg import colours
from anatreg.gui.self_test import wait_until
from anatreg.scene import arrays
from anatreg.scene.examples import add_points
from anatreg.scene.layouts import AFTER_3D, AFTER_SLICES, BEFORE_3D
from anatreg.scene.nodes import array_of
from anatreg.scene.structures import world_points

MARKED = TREE.positions[[20, 90, 150, 220, 300]]


def write_catalogue(path, context, messages):
    """What Qt's lrelease would write, which a downloaded Slicer need not have."""

    def block(tag, data):
        return struct.pack(">BI", tag, len(data)) + data

    hashes, body = [], b""
    for source, translation in messages.items():
        code = 0
        for byte in source.encode():  # the ELF hash
            code = (code << 4) + byte
            code = (code ^ (code & 0xF0000000) >> 24) & 0x0FFFFFFF
        hashes.append(struct.pack(">II", code, len(body)))
        body += (
            block(3, translation.encode("utf-16-be")) + block(6, source.encode()) + block(7, context.encode()) + b"\1"
        )
    magic = bytes.fromhex("3cb86418caef9c95cd211cbf60a1bddd")
    path.write_bytes(magic + block(0x42, b"".join(sorted(hashes))) + block(0x69, body))


def first_line(widget):
    return widget.ui.verdictLabel.text.splitlines()[0]


def cross(side):
    return world_points(slicer.util.getNode(f"Place to look at, {side}"))


def slice_height():
    return array_of(slicer.mrmlScene.GetSingletonNode(AFTER_SLICES[0], "vtkMRMLSliceNode").GetSliceToRAS())[2, 3]


def check_the_banner_leads_with_the_error_then_speaks_of_the_targets_and_show_me_goes_there():
    widget, study = open_study()
    result = widget.logic.register(study.moving, study.fixed)
    assert first_line(widget) == result.summary() and "distance" not in widget.ui.verdictLabel.text
    add_points(slicer.mrmlScene, "plan", np.array([MARKED[1], MARKED[2] + 25]), "T")
    carry(widget, "plan")
    near, far = world_points(*widget.logic.workspace.carried())
    assert first_line(widget) == result.summary({"T1": near, "T2": far})
    widget.ui.showMeButton.click()
    assert np.allclose(cross("fixed"), far) and abs(slice_height() - far[2]) < 0.01


def check_the_verdict_is_translated_under_the_context_that_slicer_extracts(folder):
    widget, _ = open_study()
    register(widget)
    sentence = widget.logic.workspace.report["sentences"][-1]
    messages = {sentence["template"]: "Environ " + sentence["template"], sentence["region"]["template"]: "le {long"}
    write_catalogue(folder / "fr.qm", "quality.outlook", messages)
    english, translator = first_line(widget), qt.QTranslator()
    assert translator.load(str(folder / "fr.qm")) and slicer.app.installTranslator(translator)
    try:
        widget.panel.refresh()
        assert first_line(widget) == english.replace("Good. ", "Good. Environ ")  # the faulty one is ignored
    finally:
        slicer.app.removeTranslator(translator)


def check_the_pair_that_disagrees_is_named_in_the_banner_and_marked_in_the_table():
    widget, _ = open_study()
    ui, fixed = widget.ui, bend(MARKED)
    fixed[3, 2] += 25
    ui.movingLandmarks.setCurrentNode(add_points(slicer.mrmlScene, "moving", MARKED, "fork "))
    ui.fixedLandmarks.setCurrentNode(add_points(slicer.mrmlScene, "fixed", fixed, "fork "))
    choose(ui.landmarkUseCombo, "Guide")
    register(widget)
    open_tab(widget, "correct")
    name, _use, _residual, left_out = (ui.landmarkTable.item(0, column).text() for column in range(4))
    assert "fork 4" in first_line(widget) and name == "fork 4 (disagrees)" and float(left_out.split()[0]) > 15
    ui.showMeButton.click()
    assert np.allclose(cross("fixed"), fixed[3], atol=0.01)


def check_the_advised_place_is_marked_on_both_sides_and_a_pair_there_goes_on_from_the_result():
    widget, _, _ = open_liver()
    ui, workspace = widget.ui, widget.logic.workspace
    register(widget)
    open_tab(widget, "correct")
    finish(widget, ui.adviceButton)
    moving, fixed = cross("moving"), cross("fixed")
    assert farthest(through(workspace.transform.GetTransformToParent(), moving), fixed) < 0.1
    ui.pairButton.click()
    assert all(share_of(picture_of(view), (255, 255, 255), 30) > 0 for view in (BEFORE_3D, AFTER_3D))
    click_in_3d(BEFORE_3D, moving[0])
    click_in_3d(AFTER_3D, fixed[0])
    wait_for(widget)
    (pair,) = (one for one in workspace.current.landmarks if one.use == "correction")
    assert farthest(np.array([pair.moving, pair.fixed]), np.vstack([moving, fixed])) < 3 and not len(cross("fixed"))
    assert widget.logic.correct(movingLandmarks=moving, fixedLandmarks=fixed).is_resumed


def check_a_rival_pose_is_shown_beside_the_result_and_can_be_chosen():
    widget = open_panel("ShapeRegistration")
    ui, logic, target = widget.ui, widget.logic, np.array([[50.0, 20, 10]])
    moving, fixed = add_egg(slicer.mrmlScene, "plan"), add_egg(slicer.mrmlScene, "today", turn=TURN_AND_SHIFT)
    first = logic.register(moving, fixed, pose="search")
    assert ui.rivalCombo.visible and ui.rivalCombo.count == 1 + len(first.rivals) and not ui.rivalButton.visible
    ui.showMeButton.click()
    assert ui.rivalButton.visible and ui.rivalCombo.currentIndex == 1 and len(logic.results()) == 1
    assert all(share_of(picture_of(view), colours.MOVING) > 0.005 for view in (BEFORE_3D, AFTER_3D))
    finish(widget, ui.rivalButton)
    landed = through(logic.workspace.transform.GetTransformToParent(), target)
    assert farthest(landed, (first.rivals[0] @ [*target[0], 1])[None, :3]) < 5
    assert len(logic.results()) == 2 and not ui.rivalButton.visible and not logic.workspace.task


def check_the_plot_shows_the_histogram_and_adds_nothing_to_the_scene():
    widget, _ = open_study()
    register(widget)
    before = node_ids(slicer.mrmlScene)
    open_tab(widget, "figures")
    settle()
    plot = widget.panel.figures_tab.plot
    shares = slicer.util.arrayFromTableColumn(plot.table, "after") / 100
    assert np.allclose(shares, widget.logic.currentResult().histogram["after"])
    assert plot.view.visible and plot.view.chart().GetNumberOfPlots() == 2 and node_ids(slicer.mrmlScene) == before


def check_the_report_is_made_with_the_window_live_and_cancelling_writes_nothing(folder):
    widget, _ = open_study()
    ui, workspace = widget.ui, widget.logic.workspace
    register(widget)
    open_tab(widget, "export")
    look = workspace.overlay.look

    def name_the_file():
        dialog = qt.QApplication.activeModalWidget()
        dialog.findChild("QLineEdit", "fileNameEdit").text = str(folder / "report.html")
        dialog.accept()

    for is_cancelled in (True, False):
        qt.QTimer.singleShot(0, name_the_file)
        ui.exportReportButton.click()
        wait_until(lambda: workspace.overlay.look.colouring == "distance", 60)
        assert ui.cancelButton.visible
        if is_cancelled:
            ui.cancelButton.click()
        wait_until(lambda: not widget.panel.runner.is_running)
        assert workspace.overlay.look == look and (folder / "report.html").exists() != is_cancelled
    assert "report.html" in ui.resultMessage.text


def check_maps_are_made_and_shown_for_a_reopened_result(folder):
    widget, _, _ = open_liver()
    ui = widget.ui
    add_scan(slicer.mrmlScene, "grid", np.zeros(3), spacing=8.0)
    register(widget)
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    settle()
    open_tab(widget, "export")
    assert ui.mapGridSelector.currentNode() is None
    ui.mapGridSelector.setCurrentNode(slicer.util.getNode("grid"))
    choose(ui.mapCombo, "Volume ratio")
    finish(widget, ui.mapButton)
    composite = slicer.mrmlScene.GetSingletonNode(AFTER_SLICES[0], "vtkMRMLSliceCompositeNode")
    ratios = slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(composite.GetForegroundVolumeID()))
    assert ratios.shape == (24, 24, 24) and 0.5 < ratios.min() < 0.98 and 1.02 < ratios.max() < 2

    choose(ui.mapCombo, "Surface change")
    finish(widget, ui.mapButton)
    assert np.ptp(arrays.get(slicer.util.getNode("Surface change*").GetPolyData(), "signed_change")) > 2
    assert share_of(picture_of(AFTER_3D), colours.MOVING) < 0.002
    open_tab(widget, "compare")
    assert share_of(picture_of(AFTER_3D), colours.MOVING) > 0.02
    choose(ui.mapCombo, "Volume ratio")
