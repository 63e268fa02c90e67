"""Long work on a thread or in steps, with the window live."""

import threading
import time
from collections.abc import Callable
from typing import Any

import qt

from anatreg.errors import CancelledError
from anatreg.progress import Progress
from anatreg.scene.steps import Steps

NAP = 0.02  # seconds; waking more often slows the job, and less often makes the window stutter
REPORT_EVERY = 0.5  # seconds; without a graphics card, each repaint of the bar takes CPU time from the job
Work = Callable[[Progress], Any] | Steps[Any]
Starter = Callable[[Work, Callable[[Any], object], list[Any]], None]
"""Takes the work, what to do with its value (in steps, if need be), and the nodes without which it is pointless."""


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


class _Stepping:
    """Work that must stay on the main thread. Each poll takes it a little further."""

    def __init__(self, steps: Steps[Any]) -> None:
        self.steps, self.progress = steps, ("", 0.0)
        self.value: Any = None
        self.error: Exception | None = None

    def advance(self) -> bool:
        """False once it has ended."""
        end = time.monotonic() + NAP
        try:
            while time.monotonic() < end:
                self.progress = next(self.steps)
            return True
        except StopIteration as stop:
            self.value = stop.value
        except Exception as error:
            self.error = error
        return False


class Runner:
    """Runs one task at a time. Its callbacks run on the main thread, and never for a cancelled task."""

    def __init__(self, on_progress: Progress, on_error: Callable[[Exception], None]) -> None:
        self._on_progress, self._on_error = on_progress, on_error
        self._on_done: Callable[[Any], None] = print
        self._task: _Task | _Stepping | None = None
        self._is_polling = False
        self._winding_down: list[_Task] = []
        self._shown = "", 0.0  # the last stage, and when
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._poll)

    @property
    def is_running(self) -> bool:
        return self._task is not None

    @property
    def is_stepping(self) -> bool:
        return isinstance(self._task, _Stepping)

    def start(self, work: Work, on_done: Callable[[Any], None]) -> None:
        self.cancel()
        self._task, self._on_done = _Task(work) if callable(work) else _Stepping(work), on_done
        if isinstance(self._task, _Task):
            self._task.start()
        self._timer.start(0)

    def cancel(self) -> None:
        """Takes effect at once. The thread itself stops at its next report, and what it made is dropped."""
        task, self._task = self._task, None
        if isinstance(task, _Task):
            task.cancelled = True
            self._winding_down.append(task)
        elif task and not self._is_polling:
            task.steps.close()

    def close(self) -> None:
        """Waits for the threads, since Python cannot shut down under one that is inside torch."""
        self.cancel()
        self._timer.stop()
        for task in self._winding_down:
            task.join()

    def _poll(self) -> None:
        if self._is_polling:
            return  # a step has let the event loop run
        if not self.is_stepping:
            time.sleep(NAP)  # Slicer's event loop holds the GIL, so other threads run only while this one sleeps
        self._winding_down = [task for task in self._winding_down if task.is_alive()]
        if (task := self._task) is None:
            if not self._winding_down:
                self._timer.stop()
            return
        self._is_polling = True
        is_alive = task.is_alive() if isinstance(task, _Task) else task.advance()
        self._is_polling = False
        if task is not self._task:
            return
        if is_alive:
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
