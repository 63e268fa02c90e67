"""What a user does at the panel."""

import time
from contextlib import contextmanager

import numpy as np
import qt
import slicer
import vtk
from scene_data import Study
from vtkmodules.util.numpy_support import vtk_to_numpy

from anatreg.gui.self_test import wait_until
from anatreg.scene.nodes import array_of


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


def open_liver():
    widget = open_panel("ShapeRegistration")
    widget.ui.exampleButton.click()
    return widget, widget.ui.movingSelector.currentNode(), widget.ui.fixedSelector.currentNode()


def settle(seconds=0.3):
    """Lets the panel catch up with the scene."""
    end = time.monotonic() + seconds
    wait_until(lambda: time.sleep(0.01) or time.monotonic() > end)
    slicer.app.processEvents()


def wait_for(widget):
    with slicer.util.RenderBlocker():
        wait_until(lambda: not widget.panel.runner.is_running)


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


def open_tab(widget, name):
    widget.ui.resultTabs.setCurrentWidget(getattr(widget.ui, f"{name}Tab"))


def offered(widget):
    return [widget.ui.carryList.item(row).text() for row in range(widget.ui.carryList.count)]


def carry(widget, *names):
    open_tab(widget, "carry")
    slicer.app.processEvents()
    for name in names:
        tick(widget.ui.carryList, name)
    finish(widget, widget.ui.carryButton)


@contextmanager
def in_window(width, height):
    window = slicer.util.mainWindow()
    size = window.size
    window.resize(width, height)
    settle()
    try:
        yield
    finally:
        window.resize(size)


def view_3d(name):
    settle(0.05)
    view = slicer.app.layoutManager().threeDWidget(name).threeDView()
    view.forceRender()
    return view


def picture_of(name):
    """(N, 3): the pixels of a 3D view."""
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(view_3d(name).renderWindow())
    grab.Update()
    return vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())[:, :3].astype(int)


def use_mouse(view, *pixels):
    """Presses at the first pixel, and lets go at the last."""
    interactor = view.interactor()
    steps = [("MouseMoveEvent", pixels[0]), ("LeftButtonPressEvent", pixels[0])]
    steps += [("MouseMoveEvent", pixel) for pixel in pixels[1:]] + [("LeftButtonReleaseEvent", pixels[-1])]
    for event, pixel in steps:
        interactor.SetEventInformation(round(pixel[0]), round(pixel[1]))
        getattr(interactor, event)()
        view.forceRender()
    settle(0.05)


def click_in_3d(name, point):
    """On whatever lies in front of the point."""
    view = view_3d(name)
    renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
    renderer.SetWorldPoint(*point, 1)
    renderer.WorldToDisplay()
    use_mouse(view, renderer.GetDisplayPoint())


def drag_on_slice(name, *points):
    """Scrolls to the first point."""
    settle(0.05)
    widget = slicer.app.layoutManager().sliceWidget(name)
    widget.mrmlSliceNode().JumpSliceByOffsetting(*points[0])
    to_pixels = np.linalg.inv(array_of(widget.mrmlSliceNode().GetXYToRAS()))
    use_mouse(widget.sliceView(), *(to_pixels @ [*point, 1] for point in points))


click_on_slice = drag_on_slice


def share_of(picture, colour, tolerance=45):
    return (np.abs(picture - colour).max(axis=-1) < tolerance).mean()
