"""A scene that version 0.3.0 saved: the pair of `Study`, registered, with a point carried both live and hardened."""

from pathlib import Path

import numpy as np
import slicer
from scene_data import TREE, bend, farthest, put_under
from user import carry, choose, finish, open_panel, open_tab, register, settle

from anatreg.scene.structures import world_points

SCENE = Path(__file__).parents[1] / "saved-by-0.3.0.mrb"


def check_it_opens_with_its_result_and_working_controls(folder):
    widget = open_panel()
    ui, logic = widget.ui, widget.logic
    slicer.util.loadScene(str(SCENE))
    settle()
    assert ui.verdictLabel.text.startswith("Good") and "planned onto today" in ui.verdictLabel.text
    assert ui.colouringCombo.currentText == "Expected error" and widget.panel.form.arguments()["method"] == "cpd"
    shown = logic.workspace.overlay.models["After"]
    for button, expected, tolerance in (
        (ui.beforeButton, TREE.positions, 0.01),
        (ui.afterButton, bend(TREE.positions), 5),
    ):
        button.click()
        assert farthest(slicer.util.arrayFromModelPoints(shown), expected) < tolerance
    carry(widget, "plan")
    assert ui.errorTable.rowCount == 3 and ui.errorTable.item(2, 2).text().endswith("mm")
    logic.export(folder / "report.html")
    assert "planned" in (folder / "report.html").read_text("utf-8")

    (live,) = logic.currentResult().copies(live=True)
    open_tab(widget, "correct")
    finish(widget, ui.refitButton)
    choose(ui.stopAtCombo, "Affine")
    register(widget)
    assert [one.name for one in logic.results()] == ["Saved result", "Result 1, corrected", "Result 2, affine"]
    assert live.GetParentTransformNode() is logic.workspace.transform
    logic.selectResult("Saved result")
    assert farthest(world_points(live), bend(TREE.positions[[150]])) < 1
    put_under(ui.movingSelector.currentNode(), np.diag([1.1, 1, 1, 1]))
    settle()
    assert "Out of date" in ui.verdictLabel.text
