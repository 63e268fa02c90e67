"""The self-test of both modules. It presses the panel's own buttons on the generated example."""

import time
from collections.abc import Callable

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

LONGEST_RUN = 600  # seconds


def wait_until(condition: Callable[[], object], seconds: float = LONGEST_RUN) -> None:
    """Runs the event loop, which a script otherwise holds up."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} seconds.")
        slicer.app.processEvents()


class RegistrationTest(ScriptedLoadableModuleTest):
    moduleName: str
    largestMeanError: float  # mm, at the example's known points

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_exampleIsAlignedAndCarriedAcross(self) -> None:
        import numpy as np

        from anatreg.scene.structures import world_points

        if slicer.util.mainWindow():
            slicer.util.selectModule(self.moduleName)
        widget = slicer.util.getModuleWidget(self.moduleName)
        ui = widget.ui
        self.assertFalse(ui.registerButton.enabled)
        ui.exampleButton.click()
        ui.registerButton.click()
        wait_until(lambda: not widget.panel.runner.is_running)
        self.assertIsNotNone(widget.logic.workspace.report, ui.messageLabel.text)
        self.assertEqual(widget.logic.workspace.report["verdict"], "good")

        landmarks, truth = ui.movingLandmarks.currentNode(), world_points(ui.fixedLandmarks.currentNode())
        ui.resultTabs.setCurrentWidget(ui.carryTab)
        ui.carryList.findItems(landmarks.GetName(), qt.Qt.MatchExactly)[0].setCheckState(qt.Qt.Checked)
        ui.carryButton.click()
        (carried,) = widget.logic.workspace.carried()
        before, after = (np.linalg.norm(world_points(one) - truth, axis=1).mean() for one in (landmarks, carried))
        print(f"{self.moduleName}: the mean error at known points fell from {before:.2f} mm to {after:.2f} mm")
        self.assertGreater(before, 3 * self.largestMeanError)
        self.assertLess(after, self.largestMeanError)
