"""PyTorch, the one package that Slicer does not ship."""

import io
import logging
from contextlib import redirect_stdout
from importlib import invalidate_caches
from importlib.util import find_spec
from subprocess import CalledProcessError
from typing import Any

import slicer
from slicer.i18n import tr as _

from anatreg.errors import AnatregError

TORCH_VERSIONS = ">=2.3"


class MissingPackageError(AnatregError):
    """PyTorch is not installed."""


def has_torch() -> bool:
    return find_spec("torch") is not None


def require_torch() -> None:
    if not has_torch():
        raise MissingPackageError(_("PyTorch is not installed. Press Register in the module's panel to install it."))


def offer_torch() -> None:
    """Returns once torch is there. Otherwise it raises an error that says what to do next."""
    if has_torch():
        return
    if not find_spec("PyTorchUtils"):
        raise MissingPackageError(
            _("Registration needs PyTorch. Install the PyTorch extension in the Extensions Manager, then restart.")
        )
    question = _(
        "Registration needs PyTorch, which is not installed yet.\n\n"
        "Download and install it now? It takes a few minutes and, for a graphics card, several gigabytes. "
        "None of your data is sent."
    )
    if not slicer.util.confirmOkCancelDisplay(question, _("Install PyTorch")):
        raise MissingPackageError(
            _("PyTorch was not installed, so nothing was registered. Press Register to be asked again.")
        )
    _install()


def _install() -> None:
    import PyTorchUtils  # it picks the build that suits the graphics driver

    dialog = slicer.util.createProgressDialog(windowTitle=_("Installing PyTorch"), labelText=_("Starting"), maximum=0)
    dialog.setCancelButton(None)
    dialog.setModal(True)
    dialog.show()
    try:
        with redirect_stdout(_LineShower(dialog)):
            PyTorchUtils.PyTorchUtilsLogic().installTorch(torchVersionRequirement=TORCH_VERSIONS)
    except (CalledProcessError, ImportError, OSError) as error:
        raise MissingPackageError(
            _(
                "PyTorch could not be installed. Check the internet connection and the free disk space, then press "
                "Register again. The application log has the details."
            )
        ) from error
    finally:
        dialog.close()
        invalidate_caches()


class _LineShower(io.TextIOBase):
    """Slicer prints pip's output line by line; this shows each line in the dialog, and logs it."""

    def __init__(self, dialog: Any) -> None:
        self._dialog = dialog

    def write(self, text: str) -> int:
        if line := text.strip():
            self._dialog.labelText = line[:80]
            logging.debug(line)
        return len(text)
