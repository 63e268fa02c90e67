"""Turns the failures of ITK and VTK into refusals that give the cause."""

import locale
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

from anatreg.errors import InputError

_ONE_WINDOW = threading.RLock()  # VTK has one for all threads


@contextmanager
def refusing(name: object, *errors: type[Exception]) -> Iterator[None]:
    """Refuses the file `name` in the library's own words."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        # ITK and VTK put a place in their source first, and ITK may add a list or an unrelated `errno`.
        lines = re.split(r"\nThe usual cause|\nReason:", str(error))[0].strip().splitlines() or ["it is cut short"]
        cause = re.sub(r"^(.*\(\w*[0-9a-fA-F]{8}\):|\[nrrd\] \w+:|\w+::ERROR:)( *ITK ERROR:)?", "", lines[-1])
        if isinstance(error, KeyError | AttributeError) and (field := re.search(r"'([^']+)'$", cause)):
            cause = f"it lacks {field[1]}"
        raise InputError(f"{name} cannot be read: {cause.strip(' -.!')}.") from error


@contextmanager
def calling_itk(name: object) -> Iterator[None]:
    with refusing(name, RuntimeError), ExitStack() as restore:
        if sys.platform == "win32":  # SimpleITK hands UTF-8 paths to C, which decodes them by the locale
            restore.callback(locale.setlocale, locale.LC_CTYPE, locale.setlocale(locale.LC_CTYPE))
            locale.setlocale(locale.LC_CTYPE, ".UTF-8")
        yield


@contextmanager
def calling_vtk(name: object) -> Iterator[None]:
    """VTK raises nothing: it tells its output window."""
    window = vtkStringOutputWindow()
    with _ONE_WINDOW, ExitStack() as restore:
        restore.callback(vtkOutputWindow.SetInstance, vtkOutputWindow.GetInstance())
        restore.callback(vtkLogger.SetStderrVerbosity, vtkLogger.GetCurrentVerbosityCutoff())
        vtkOutputWindow.SetInstance(window)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        yield
    words = window.GetOutput()  # bytes, if it quotes a file that is not text
    if fault := re.search(
        r"ERROR: .*\n.*|Error reading.*", words if isinstance(words, str) else words.decode("latin-1")
    ):
        with refusing(name, RuntimeError):
            raise RuntimeError(fault[0])
