"""The Slicer module that aligns organ surfaces. Its panel and logic are in the package `anatreg`."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

# In a clone the package lies one folder up. Once installed it lies beside this file, which Slicer searches already.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from anatreg.gui import logic, module, self_test


class ShapeRegistration(module.RegistrationModule):
    def __init__(self, parent: Any) -> None:
        purpose = _("Aligns two surfaces of an organ, and gives a transform of the space inside and around them.")
        super().__init__(parent, _("Shape Registration"), purpose, exampleName="LiverPair")


class ShapeRegistrationLogic(logic.RegistrationLogic):
    kind = "shape"


class ShapeRegistrationWidget(module.RegistrationWidget):
    logicClass = ShapeRegistrationLogic


class ShapeRegistrationTest(self_test.RegistrationTest):
    moduleName = "ShapeRegistration"
    largestMeanError = 3.0
