"""Judging a result, carrying data across, exporting, and finding it all again."""

import csv
import json
import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image
from scene_data import AWKWARD_NAME, TREE, bend, farthest, through
from user import carry, choose, open_study, register, tick

from anatreg import colours
from anatreg.scene.examples import add_points
from anatreg.scene.layouts import AFTER_3D, BEFORE_3D, LAYOUTS, SINGLE
from anatreg.scene.nodes import nodes_of
from anatreg.space import flip_points


def shown_points(widget):
    return slicer.util.arrayFromModelPoints(widget.logic.workspace.overlay.models["After"]).copy()


def check_the_controls_toggle_without_drift_and_the_users_views_come_back():
    widget, study = open_study()
    ui, manager = widget.ui, slicer.app.layoutManager()
    manager.setLayout(own_layout := slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    register(widget)
    aligned = through(widget.logic.workspace.transform.GetTransformToParent(), TREE.positions)
    for button, expected in [(ui.afterButton, aligned), (ui.beforeButton, TREE.positions)] * 2:
        button.click()
        button.click()
        assert farthest(shown_points(widget), expected) < 0.1
    ui.morphSlider.value = 50
    assert farthest(shown_points(widget), (aligned + TREE.positions) / 2) < 0.1

    before, after = (slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLCameraNode") for name in (BEFORE_3D, AFTER_3D))
    views = [manager.threeDWidget(index) for index in range(manager.threeDViewCount)]
    start = before.GetPosition()
    next(one for one in views if one.mrmlViewNode().GetLayoutName() == AFTER_3D).threeDController().lookFromAxis(1)
    assert before.GetPosition() != start and np.allclose(before.GetPosition(), after.GetPosition())

    ui.sideBySideCheck.click()
    assert manager.layout == SINGLE
    ui.restoreButton.click()
    assert manager.layout == own_layout and study.moving.GetDisplayNode().GetNumberOfViewNodeIDs() == 0
    ui.showButton.click()
    manager.setLayout(own_layout)  # from the toolbar
    assert study.moving.GetDisplayNode().GetNumberOfViewNodeIDs() == 0
    ui.showButton.click()
    slicer.mrmlScene.Clear()
    assert manager.layout not in LAYOUTS


def check_a_scan_and_a_target_are_carried_across():
    widget, _ = open_study()
    ui, target = widget.ui, TREE.positions[150]
    voxels = np.linalg.norm(np.indices((24, 24, 24)).T * 2.0 - 24, axis=-1).T < 7
    scan = slicer.util.addVolumeFromArray(500 * voxels.astype(np.int16), np.diag([2.0, 2, 2, 1]), "scan")
    scan.SetOrigin(target - 24)
    scan.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeOcean")
    add_points(slicer.mrmlScene, "plan", target[None], "<i>T</i>")
    register(widget)
    carry(widget, "scan", "plan")
    copy = slicer.util.getNode("scan on fixed")
    bright = np.argwhere(slicer.util.arrayFromVolume(copy) > 250)[:, ::-1].mean(axis=0)
    assert np.linalg.norm(copy.GetOrigin() + 2 * bright - bend(target[None])[0]) < 1.5
    assert copy.GetDisplayNode().GetColorNodeID() == "vtkMRMLColorTableNodeOcean"
    assert np.array_equal(slicer.util.arrayFromVolume(scan) > 0, voxels) and scan.GetParentTransformNode() is None
    name, expected, bound = (ui.errorTable.item(0, column).text() for column in range(3))
    assert name == "<i>T</i>1" and 0 < float(expected.split()[0]) <= float(bound.split()[0]) < 5


def check_a_failed_result_and_a_note_are_shown_and_nothing_can_be_carried():
    widget, study = open_study()
    ui, job = widget.ui, widget.logic.prepare(study.moving, study.fixed, stopAt="rigid")
    outcome, note = job.run(), "The GPU ran out of memory, so the job was finished on the CPU."
    widget.logic.publish(job, replace(outcome, report=outcome.report | {"verdict": "failed", "notes": [note]}))
    assert ui.verdictLabel.text.startswith("Failed") and note in ui.verdictLabel.text
    ui.resultTabs.setCurrentWidget(ui.carryTab)
    tick(ui.carryList, AWKWARD_NAME)
    assert not ui.carryButton.enabled and "not applied" in ui.carryHint.text


def check_the_exports_hold_the_result(folder):
    widget, _ = open_study()
    register(widget)
    workspace = widget.logic.workspace
    look = workspace.overlay.look
    for name in ("é.h5", "é.csv", "é.html"):
        widget.logic.export(folder / name)
    assert workspace.overlay.look == look and len(list(folder.iterdir())) == 3

    by_itk = sitk.ReadTransform(str(folder / "é.h5"))
    mapped = flip_points([by_itk.TransformPoint(point) for point in flip_points(TREE.positions).tolist()])
    assert farthest(mapped, through(workspace.transform.GetTransformFromParent(), TREE.positions)) < 0.1
    widget.ui.resultTabs.setCurrentWidget(widget.ui.figuresTab)
    rows = list(csv.reader((folder / "é.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1] == [widget.ui.figuresTable.item(0, column).text() for column in range(3)]
    page = (folder / "é.html").read_text("utf-8")
    assert AWKWARD_NAME not in page and "&lt;b&gt;Foie" in page
    pictures = [Image.open(BytesIO(b64decode(data))) for data in re.findall(r"base64,([\w+/=]+)", page)]
    assert len(pictures) == 3
    pixels = np.array(pictures[0].convert("RGB"), int)
    for colour in (colours.MOVING, colours.FIXED):
        assert (np.abs(pixels - colour).max(axis=-1) < 50).sum() > 200


def check_a_saved_scene_reopens_with_its_settings_result_and_controls(folder):
    widget, _ = open_study()
    ui, logic, manager = widget.ui, widget.logic, slicer.app.layoutManager()
    manager.setLayout(own_layout := slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalView)
    choose(ui.methodCombo, "Positions only")
    ui.stiffnessSlider.value = -3
    register(widget)
    aligned, verdict = shown_points(widget), ui.verdictLabel.text
    choose(ui.colouringCombo, "Remaining")
    ui.morphSlider.value = 40
    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    (folder / "loose").mkdir()
    assert slicer.app.applicationLogic().SaveSceneToSlicerDataBundleDirectory(str(folder / "loose"), None)

    for path in (folder / "scene.mrb", *folder.glob("loose/*.mrml")):
        slicer.mrmlScene.Clear()
        slicer.app.processEvents()
        assert not ui.resultSection.visible and ui.stiffnessSlider.value == 0
        with slicer.util.RenderBlocker():
            slicer.util.loadScene(str(path))
            slicer.app.processEvents()
        assert [one.currentNode().GetName() for one in (ui.movingSelector, ui.fixedSelector)] == [AWKWARD_NAME, "today"]
        assert ui.methodCombo.currentText.startswith("Positions only") and ui.stiffnessSlider.value == -3
        assert ui.resultSection.visible and ui.verdictLabel.text == verdict and manager.layout in LAYOUTS
        assert ui.morphSlider.value == 40 and ui.colouringCombo.currentText.startswith("Remaining")
        ui.afterButton.click()
        choose(ui.colouringCombo, "Expected")
        assert farthest(shown_points(widget), aligned) < 0.01 and not ui.resultMessage.text
        assert farthest(through(logic.workspace.transform.GetTransformToParent(), TREE.positions), aligned) < 0.1
        ui.restoreButton.click()
        assert manager.layout == own_layout
        assert ui.movingSelector.currentNode().GetDisplayNode().GetNumberOfViewNodeIDs() == 0
    assert path.suffix == ".mrml"


def check_the_start_is_saved_with_the_scene_and_an_older_scene_has_none(folder):
    widget, _ = open_study()
    ui, form = widget.ui, widget.panel.form
    register(widget)
    ui.initialTransformSelector.setCurrentNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", "by hand"))
    choose(ui.poseCombo, "Unrelated")
    choose(ui.stopAtCombo, "Affine")
    ui.mirrorCheck.click()
    assert slicer.util.saveScene(str(folder / "new.mrb"))
    for node in nodes_of(slicer.mrmlScene, "vtkMRMLScriptedModuleNode"):  # as version 0.3.0 wrote them
        values = json.loads(node.GetParameter("Values") or "{}")
        for settings in (values, values.get("report", {}).get("settings", {})):
            for name in ("pose", "mirror"):
                settings.pop(name, None)
        node.SetParameter("Values", json.dumps(values))
        node.RemoveNodeReferenceIDs("initial_transform")
    assert slicer.util.saveScene(str(folder / "old.mrb"))

    for name, expected in (("new", ("search", True, "by hand")), ("old", ("auto", False, None))):
        slicer.mrmlScene.Clear()
        with slicer.util.RenderBlocker():
            slicer.util.loadScene(str(folder / f"{name}.mrb"))
            slicer.app.processEvents()
        arguments = form.arguments()
        start = arguments["initial_transform"]
        assert (arguments["pose"], arguments["mirror"], start and start.GetName()) == expected
        assert arguments["stop_at"] == "affine" and ui.resultSection.visible and not ui.messageLabel.text
