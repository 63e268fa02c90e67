"""A Slicer that has just started with the extension."""

import sys
from importlib.machinery import PathFinder

import qt
import slicer


class FinderWithoutTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, *arguments):
        return None if name == "torch" else super().find_spec(name, *arguments)


def check_nothing_heavy_was_imported():
    assert not {"torch", "anatreg.scene.workspace", "anatreg.gui.panel", "anatreg.geometry"} & sys.modules.keys()


def check_slicer_has_its_usual_views():
    manager = slicer.app.layoutManager()
    assert manager.sliceWidget("Red").visible and manager.threeDWidget(0).visible


def check_without_torch_the_example_loads_from_sample_data_and_register_says_what_to_do():
    sys.meta_path[place := sys.meta_path.index(PathFinder)] = FinderWithoutTorch
    has_installer = hasattr(slicer.modules, "pytorchutils")
    try:
        slicer.util.selectModule("SampleData")
        slicer.util.findChild(slicer.modules.SampleDataWidget.parent, "LiverPairPushButton").click()
        assert slicer.util.selectedModule() == "ShapeRegistration"
        widget = slicer.util.getModuleWidget("ShapeRegistration")
        assert widget.ui.registerButton.enabled
        if not has_installer:
            widget.ui.registerButton.click()
            assert "Install the PyTorch extension" in widget.ui.messageLabel.text
        try:
            widget.logic.register(widget.ui.movingSelector.currentNode(), widget.ui.fixedSelector.currentNode())
        except Exception as error:
            assert type(error).__name__ == "MissingPackageError"
        assert not widget.panel.runner.is_running and not widget.logic.workspace.report
        assert not qt.QApplication.activeModalWidget()
    finally:
        sys.meta_path[place] = PathFinder


def check_a_scene_that_is_opened_first_thing_has_its_legend():
    from older_scene import SCENE
    from user import picture_of, settle, share_of

    from anatreg.scene.layouts import AFTER_3D
    from anatreg.scene.scales import BAND_COLOURS

    assert not slicer.app.layoutManager().threeDWidget(AFTER_3D)
    slicer.util.loadScene(str(SCENE))
    settle()
    picture = picture_of(AFTER_3D)
    assert all(share_of(picture, colour, 5) > 0.0002 for colour in BAND_COLOURS)
