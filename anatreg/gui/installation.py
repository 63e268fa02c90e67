"""PyTorch, the one package that Slicer does not ship."""

import io
import logging
import sys
from contextlib import redirect_stdout
from importlib import invalidate_caches
from importlib.metadata import distributions
from importlib.util import find_spec
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import slicer
from packaging.version import Version
from slicer.i18n import tr as _

from anatreg.errors import AnatregError

# Slicer for macOS is an Intel build, where torch ends at 2.2.2. On Windows, torch before 2.4.1 clashes with NumPy 2.
OLDEST_TORCH = "2.4.1" if sys.platform == "win32" else "2.2.2"
FIRST_TORCH_FOR_NUMPY_2 = Version("2.3")


class MissingPackageError(AnatregError):
    """PyTorch is not installed, or cannot be used as it is."""


def has_torch() -> bool:
    version = _torch_version()
    return version is not None and version >= Version(OLDEST_TORCH)


def require_torch() -> None:
    version = _torch_version()
    if version is None or version < Version(OLDEST_TORCH):
        text = _("PyTorch {version} or later is not installed. Press Register in the module's panel to install it.")
        raise MissingPackageError(text.format(version=OLDEST_TORCH))
    if version < FIRST_TORCH_FOR_NUMPY_2 and Version(np.__version__).major >= 2:
        text = _(
            "PyTorch {version} needs NumPy 1, but NumPy 2 is loaded. Restart Slicer. If this message returns, "
            "uninstall PyTorch in the PyTorch Utils module and install it again."
        )
        raise MissingPackageError(text.format(version=version))


def offer_torch() -> None:
    """Returns once torch can be used. Otherwise it raises an error that says what to do next."""
    if not has_torch():
        _ask()
        is_loaded = "torch" in sys.modules
        _install()
        if is_loaded:
            raise MissingPackageError(_("PyTorch was updated. Restart Slicer to use it."))
    require_torch()


def _torch_version() -> Version | None:
    """Found without the slow import. The folder that an uninstall leaves can be imported too, but has no origin."""
    if loaded := getattr(sys.modules.get("torch"), "__version__", None):
        return Version(loaded)
    spec = find_spec("torch")
    return next((Version(one.version) for one in distributions(name="torch") if spec and spec.origin), None)


def _ask() -> None:
    if not find_spec("PyTorchUtils"):
        raise MissingPackageError(
            _("Registration needs PyTorch. Install the PyTorch extension in the Extensions Manager, then restart.")
        )
    question = _(
        "Registration needs PyTorch {version} or later, which is not installed yet.\n\n"
        "Download and install it now? It takes a few minutes and, for a graphics card, several gigabytes. "
        "None of your data is sent."
    )
    if not slicer.util.confirmOkCancelDisplay(question.format(version=OLDEST_TORCH), _("Install PyTorch")):
        raise MissingPackageError(
            _("PyTorch was not installed, so nothing was registered. Press Register to be asked again.")
        )


def _install() -> None:
    import PyTorchUtils  # it picks the build that suits the graphics driver

    dialog = slicer.util.createProgressDialog(windowTitle=_("Installing PyTorch"), labelText=_("Starting"), maximum=0)
    dialog.setCancelButton(None)
    dialog.setModal(True)
    dialog.show()
    try:
        with redirect_stdout(_LineShower(dialog)):
            PyTorchUtils.PyTorchUtilsLogic().installTorch(torchVersionRequirement=f">={OLDEST_TORCH}")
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
