"""Long work on a thread, with the window live."""

import threading
import time
from collections.abc import Callable
from typing import Any

import qt

from anatreg.errors import CancelledError
from anatreg.progress import Progress

NAP = 0.02  # seconds; waking more often slows the job, and less often makes the window stutter
REPORT_EVERY = 0.5  # seconds; without a graphics card, each repaint of the bar takes CPU time from the job
Starter = Callable[[Callable[[Progress], Any], Callable[[Any], object], list[Any]], None]
"""Takes the work, what to do with its value, and the nodes without which it is pointless."""


class _Task(threading.Thread):
    """It only writes plain attributes, which the main thread polls: Qt and MRML are not for other threads."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        super().__init__(name="anatreg", daemon=True)
        self._work = work
        self.cancelled, self.progress = False, ("", 0.0)
        self.value: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.value = self._work(self._report)
        except Exception as error:
            self.error = error

    def _report(self, stage: str, done: float) -> None:
        if self.cancelled:
            raise CancelledError("Cancelled.")
        self.progress = stage, done


class Runner:
    """Runs one task at a time. Its callbacks run on the main thread, and never for a cancelled task."""

    def __init__(self, on_progress: Progress, on_error: Callable[[Exception], None]) -> None:
        self._on_progress, self._on_error = on_progress, on_error
        self._on_done: Callable[[Any], None] = print
        self._task: _Task | None = None
        self._winding_down: list[_Task] = []
        self._shown = "", 0.0  # the last stage, and when
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._poll)

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start(self, work: Callable[[Progress], Any], on_done: Callable[[Any], None]) -> None:
        self.cancel()
        self._task, self._on_done = _Task(work), on_done
        self._task.start()
        self._timer.start(0)

    def cancel(self) -> None:
        """Takes effect at once. The thread itself stops at its next report, and what it made is dropped."""
        if self._task:
            self._task.cancelled = True
            self._winding_down.append(self._task)
            self._task = None

    def close(self) -> None:
        """Waits for the threads, since Python cannot shut down under one that is inside torch."""
        self.cancel()
        self._timer.stop()
        for task in self._winding_down:
            task.join()

    def _poll(self) -> None:
        time.sleep(NAP)  # Slicer's event loop holds the GIL, so other threads run only while this one sleeps
        self._winding_down = [task for task in self._winding_down if task.is_alive()]
        task = self._task
        if task is None:
            if not self._winding_down:
                self._timer.stop()
        elif task.is_alive():
            stage, done = task.progress
            if stage != self._shown[0] or time.monotonic() > self._shown[1] + REPORT_EVERY:
                self._shown = stage, time.monotonic()
                self._on_progress(stage, done)
        else:
            self._task = None
            if task.error:
                self._on_error(task.error)
            else:
                self._on_done(task.value)
