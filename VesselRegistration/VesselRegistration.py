"""The Slicer module that aligns vessel trees. Its panel and logic are in the package `anatreg`."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

# In a clone the package lies one folder up. Once installed it lies beside this file, which Slicer searches already.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from anatreg.gui import logic, module, self_test


class VesselRegistration(module.RegistrationModule):
    def __init__(self, parent: Any) -> None:
        purpose = _("Aligns two vessel trees of one patient, and gives a transform of the space around them.")
        super().__init__(parent, _("Vessel Registration"), purpose, exampleName="VesselPair")


class VesselRegistrationLogic(logic.RegistrationLogic):
    kind = "vessels"


class VesselRegistrationWidget(module.RegistrationWidget):
    logicClass = VesselRegistrationLogic


class VesselRegistrationTest(self_test.RegistrationTest):
    moduleName = "VesselRegistration"
    largestMeanError = 1.0
