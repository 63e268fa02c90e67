"""Keeps the complaints of VTK and ITK off the terminal, since a refusal is one sentence of ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

_STANDARD_ERROR = 2
_one_at_a_time = threading.RLock()  # both redirections are process-wide


@contextmanager
def quiet_libraries() -> Iterator[vtkStringOutputWindow]:
    """Yields the window that collects VTK's messages. The C readers under ITK write straight to the descriptor."""
    with _one_at_a_time, Path(os.devnull).open("wb") as nowhere:
        messages, usual_window = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
        usual_stream = os.dup(_STANDARD_ERROR)
        try:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
            vtkOutputWindow.SetInstance(messages)
            yield messages
        finally:
            vtkOutputWindow.SetInstance(usual_window)
            os.dup2(usual_stream, _STANDARD_ERROR)
            os.close(usual_stream)
