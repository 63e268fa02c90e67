"""Runs jobs in other processes, so that a crash costs one job. The standard library's pool would lose them all."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from typing import Any

from pebble import ProcessExpired, ProcessPool

from anatreg.errors import AnatregError

JOBS_PER_WORKER = 20  # the memory of a process creeps up over hundreds of registrations, and a new one costs seconds


def run_in_workers(
    work: Callable[[Any], Any], jobs: Sequence[object], count: int
) -> Generator[tuple[int, Any, str], None, None]:
    """Yields each job's index, value and error as it ends. Closing the iterator stops the workers."""
    context = multiprocessing.get_context("spawn")  # CUDA and OpenMP do not survive a fork
    pool = ProcessPool(min(count, len(jobs)), JOBS_PER_WORKER, _start_worker, [count], context)
    try:
        indices = {pool.schedule(work, [job]): index for index, job in enumerate(jobs)}
        for future in as_completed(indices):
            error = future.exception()
            yield (indices[future], None, _in_words(error)) if error else (indices[future], future.result(), "")
    finally:
        pool.stop()
        pool.join()


def _in_words(error: BaseException) -> str:
    if isinstance(error, ProcessExpired):
        return f"The worker crashed (status {error.exitcode}); it may have run out of memory."
    return str(error) if isinstance(error, AnatregError | OSError) else f"{type(error).__name__}: {error}"


def _start_worker(count: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if count > 1:  # the first job reads this as it imports torch
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // count)))


def _end_with_parent() -> None:
    """Or a worker that outlives a killed run would race with the resumed one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
