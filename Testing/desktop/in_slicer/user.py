"""What a user does at the panel."""

import qt
import slicer
from scene_data import Study

from anatreg.gui.self_test import wait_until


def open_panel(module="VesselRegistration"):
    slicer.mrmlScene.Clear()
    slicer.util.selectModule(module)
    return slicer.util.getModuleWidget(module)


def open_study():
    """The vessel panel, with a small pair selected."""
    widget = open_panel()
    study = Study(slicer.mrmlScene)
    widget.ui.movingSelector.setCurrentNode(study.moving)
    widget.ui.fixedSelector.setCurrentNode(study.fixed)
    return widget, study


def finish(widget, button):
    """Drawing without a graphics card would take most of the time."""
    with slicer.util.RenderBlocker():
        button.click()
        wait_until(lambda: not widget.panel.runner.is_running)


def register(widget):
    finish(widget, widget.ui.registerButton)
    assert widget.logic.workspace.report and not widget.ui.messageLabel.text, widget.ui.messageLabel.text


def tick(names, text, checked=True):
    names.findItems(text, qt.Qt.MatchExactly)[0].setCheckState(qt.Qt.Checked if checked else qt.Qt.Unchecked)


def choose(combo, text):
    index = combo.findText(text, qt.Qt.MatchStartsWith)
    assert index >= 0, text
    combo.currentIndex = index
