"""Several structures in the panel: the table of pairs, and the figures and colours of each."""

import numpy as np
import slicer
from scene_data import AWKWARD_NAME, TREE, add_model, bend, farthest
from user import carry, choose, in_window, open_panel, open_study, open_tab, picture_of, register, settle, tick

from anatreg.geometry.polylines import polyline_model
from anatreg.scene.layouts import AFTER_3D
from anatreg.scene.structures import world_points


def open_liver_with_veins():
    widget = open_panel()
    widget.ui.exampleButton.menu().actions()[1].trigger()
    return widget


def column(table, number):
    cells = [(table.cellWidget(row, number), table.item(row, number)) for row in range(table.rowCount)]
    return [combo.currentText if combo else item.text() for combo, item in cells]


def add_pair(ui, moving, fixed, way="Automatic"):
    ui.addStructuresButton.click()
    for number, text in enumerate((moving, fixed, way)):
        choose(ui.pairTable.cellWidget(ui.pairTable.rowCount - 1, number), text)


def check_a_liver_with_its_veins_has_figures_and_a_colour_for_each_structure():
    widget = open_liver_with_veins()
    ui = widget.ui
    tick(ui.fixedSegments, "gallbladder", False)
    assert column(ui.pairTable, 2) == ["Automatic", "Measure only", "Automatic", "Automatic"]
    register(widget)
    for words in ("hepatic vein, portal vein (vessels)", "liver (organ)", "tumour (measure", "left out: gallbladder"):
        assert words in ui.verdictLabel.text, ui.verdictLabel.text
    assert ui.colouringCombo.currentText == "Structure" and "portal vein" in ui.keyLabel.text
    red, green, blue = picture_of(AFTER_3D).T
    assert (green > red + 20).mean() > 0.001 and (red > blue + 20).mean() > 0.02  # veins show through the liver

    with in_window(1366, 768):
        open_tab(widget, "figures")
        assert column(ui.structureTable, 1) == ["vessels", "organ", "vessels", "measure only"]
        ui.structureTable.selectRow(3)
        settle()
        assert slicer.util.mainWindow().width == 1366 and ui.detailTable.visible
    details = {name: values for name, *values in zip(*(column(ui.detailTable, k) for k in range(3)), strict=True)}
    assert float(details["Dice"][0]) < 0.7 and float(details["Dice"][1]) > 0.9
    assert abs(float(details["Volume (mL)"][0]) - 4 / 3 * np.pi * 1.2 * 1.0 * 1.1) < 0.5
    carry(widget, "Landmarks at planning")
    (carried,) = widget.logic.workspace.carried()
    assert np.linalg.norm(world_points(carried) - world_points(ui.fixedLandmarks.currentNode()), axis=1).mean() < 1


def check_a_further_pair_is_chosen_swapped_saved_and_removed(folder):
    widget, _ = open_study()
    ui, form = widget.ui, widget.panel.form
    assert not ui.pairTable.visible
    for name, points in (("duct", TREE.positions + 3), ("duct today", bend(TREE.positions + 3))):
        add_model(slicer.mrmlScene, name, polyline_model(points, TREE.edges))
    ui.addStructuresButton.click()
    assert ui.pairTable.visible and not ui.registerButton.enabled and "both sides" in ui.obstacleLabel.text
    ui.pairTable.cellWidget(1, 3).click()
    assert not ui.pairTable.visible and ui.registerButton.enabled
    add_pair(ui, "duct", "duct today", "Measure")
    choose(ui.pairTable.cellWidget(0, 2), "Vessels")
    ui.swapButton.click()
    assert column(ui.pairTable, 0) == ["today", "duct today"] and column(ui.pairTable, 2)[0] == "Vessels"
    ui.swapButton.click()
    register(widget)
    assert AWKWARD_NAME in ui.verdictLabel.text and "&lt;b&gt;Foie" in ui.keyLabel.text
    assert not slicer.util.getNode("duct").GetParentTransformNode()

    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert not form.pairs.inputs
    slicer.util.loadScene(str(folder / "scene.mrb"))
    settle()
    shown = [[AWKWARD_NAME, "duct"], ["today", "duct today"], ["Vessels", "Measure only"]]
    assert [column(ui.pairTable, k) for k in range(3)] == shown and ui.carryPage.enabled
    ui.pairTable.cellWidget(1, 3).click()
    settle()
    assert "other inputs" in ui.verdictLabel.text
    ui.returnButton.click()
    assert [column(ui.pairTable, k) for k in range(3)] == shown
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("duct today"))
    settle()
    assert column(ui.pairTable, 1) == ["today", "Choose"] and not ui.registerButton.enabled


def check_the_consoles_further_pairs_appear_in_the_table():
    widget, study = open_study()
    ducts = [add_model(slicer.mrmlScene, "duct", polyline_model(TREE.positions + 3, TREE.edges)) for _ in range(2)]
    result = widget.logic.register(study.moving, study.fixed, furtherPairs=[(*ducts, "measure")])
    assert column(widget.ui.pairTable, 2) == ["Automatic", "Measure only"] and widget.ui.carryPage.enabled
    assert farthest(result.to_fixed(TREE.positions[:150]), bend(TREE.positions[:150])) < 2
    register(widget)
    assert [one["role"] for one in widget.logic.workspace.report["structures"]] == ["fit", "measure"]


def check_all_segments_are_ticked_at_once():
    widget = open_liver_with_veins()
    tick_all, untick_all = widget.ui.movingSegments.actions()
    untick_all.trigger()
    assert not widget.panel.form.moving.ticked and not widget.ui.registerButton.enabled
    tick_all.trigger()
    assert widget.ui.pairTable.rowCount == 5
