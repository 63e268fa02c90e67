"""Runs jobs in other processes, so that a crash costs one job."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

from anatreg.errors import AnatregError

JOBS_PER_WORKER = 20  # the memory of a process creeps up over hundreds of registrations, and a new one costs seconds


class _Worker(ProcessPoolExecutor):
    """A pool of one, since a crash fails every job in its pool."""

    def __init__(self, count: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), _set_up, (count,))  # CUDA does not survive a fork
        others = set(multiprocessing.active_children())
        self.submit(os.getpid)  # starts the process
        (self.process,), self.jobs = set(multiprocessing.active_children()) - others, 0

    def stop(self) -> None:
        self.process.kill()
        self.shutdown()


def run_in_workers(
    work: Callable[[Any], Any], jobs: Sequence[object], count: int
) -> Generator[tuple[int, Any, str], None, None]:
    """Yields each job's index, value and error as it ends. Closing the iterator stops the workers."""
    waiting, running, workers = deque(enumerate(jobs)), dict[Future, tuple[int, _Worker]](), set[_Worker]()
    try:
        while waiting or running:
            while waiting and len(running) < count:
                idle = workers - {worker for _, worker in running.values()}
                workers.add(worker := idle.pop() if idle else _Worker(count))
                (index, job), worker.jobs = waiting.popleft(), worker.jobs + 1
                running[worker.submit(work, job)] = index, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (index, worker), error = running.pop(future), future.exception()
                if isinstance(error, BrokenExecutor) or worker.jobs == JOBS_PER_WORKER:
                    worker.stop()
                    workers.remove(worker)
                yield (index, None, _in_words(error, worker)) if error else (index, future.result(), "")
    finally:
        for worker in workers:
            worker.stop()


def run_here(work: Callable[[Any], Any], jobs: Sequence[object]) -> Generator[tuple[int, Any, str], None, None]:
    """The same in this process, for a caller that cannot start others."""
    for index, job in enumerate(jobs):
        try:
            outcome = index, work(job), ""
        except Exception as error:
            outcome = index, None, _in_words(error)
        yield outcome


def _in_words(error: BaseException, worker: _Worker | None = None) -> str:
    if worker and isinstance(error, BrokenExecutor):
        return f"The worker crashed (status {worker.process.exitcode}); it may have run out of memory."
    return str(error) if isinstance(error, AnatregError | OSError) else f"{type(error).__name__}: {error}"


def _set_up(count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent acts on it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if count > 1:  # the first job reads this as it imports torch
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // count)))


def _end_with_parent() -> None:
    """Or a worker that outlives a killed run would race with the resumed one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
