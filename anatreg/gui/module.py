"""What the two modules have in common as Slicer sees them."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from anatreg.gui.logic import RegistrationLogic
from anatreg.scene.layouts import LAYOUTS, add_layouts


class RegistrationModule(ScriptedLoadableModule):
    def __init__(self, parent: Any, title: str, purpose: str, exampleName: str) -> None:
        super().__init__(parent)
        parent.title = title
        parent.categories = [translate("qSlicerAbstractCoreModule", "Registration")]
        parent.dependencies = ["Colors", "Markups", "Models", "SampleData", "Segmentations", "Sequences", "Transforms"]
        parent.contributors = ["The AnatomyRegistration developers"]
        parent.helpText = (
            purpose
            + " "
            + _(
                "Pick the moving and the fixed structure, and press Register. Judge the result under Compare and "
                "Figures, mend it under Correct, and take a tumour, a plan or a scan along under Carry. Your inputs "
                "are not changed."
            )
        )
        parent.acknowledgementText = _("For research only. This is not a medical device.")
        self._exampleName = exampleName

    def setup(self) -> None:
        import SampleData

        # Any earlier, and Slicer would find a layout node and not set up its own first layout.
        slicer.app.connect("startupCompleted()", lambda: add_layouts(slicer.mrmlScene))
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, self._sceneOpened)
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="AnatomyRegistration",
            sampleName=self._exampleName,
            uris=[],
            fileNames=[],
            nodeNames=[],
            thumbnailFileName=self.resourcePath(f"Icons/{self.moduleName}.png"),
            customDownloader=self._openExample,
        )

    def _sceneOpened(self, *ignored: object) -> None:
        """A scene saved in the result's views needs the panel to draw them, and to undo them later."""
        manager = slicer.app.layoutManager()
        if manager and manager.layout in LAYOUTS:
            qt.QTimer.singleShot(0, lambda: slicer.util.getModuleWidget(self.moduleName))

    def _openExample(self, source: object) -> None:
        """It is generated, so nothing is downloaded."""
        slicer.util.selectModule(self.moduleName)
        slicer.util.getModuleWidget(self.moduleName).panel.load_example()


class RegistrationWidget(ScriptedLoadableModuleWidget):
    logicClass: type[RegistrationLogic]

    def setup(self) -> None:
        from anatreg.gui.panel import Panel

        super().setup()
        self.logic = self.logicClass()
        self.panel = Panel(self.logic)
        self.ui = self.panel.ui
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.refresh()

    def exit(self) -> None:
        self.panel.leave()

    def cleanup(self) -> None:
        self.panel.close()
