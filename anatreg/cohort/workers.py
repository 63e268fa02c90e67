"""Runs jobs in other processes, so that a crash costs one job. A standard pool would lose all of them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from anatreg.errors import AnatregError

JOBS_PER_WORKER = 20  # the memory of a process creeps up over hundreds of registrations, and a new one costs seconds


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str = ""


class _Worker:
    def __init__(self, work: Callable[[Any], Any], threads: int) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA and OpenMP do not survive a fork
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, work, threads), daemon=True)
        self.process.start()
        far_end.close()
        self.jobs = 0

    def start(self, job: object) -> None:
        self.jobs += 1
        with suppress(OSError):  # if it has died, `outcome` will say so
            self.pipe.send(job)

    def outcome(self) -> Outcome:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            return Outcome(error=f"The worker crashed (status {self.process.exitcode}); it may have run out of memory.")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_in_workers(
    work: Callable[[Any], Any], jobs: Sequence[object], count: int
) -> Generator[tuple[int, Outcome], None, None]:
    """Yields each job's index and outcome as it ends. Closing the iterator stops the workers."""
    threads = max(1, (os.cpu_count() or 1) // count) if count > 1 else 0
    waiting, busy, idle = list(enumerate(jobs))[::-1], dict[_Worker, int](), list[_Worker]()
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                worker = idle.pop() if idle else _Worker(work, threads)
                busy[worker], job = waiting.pop()
                worker.start(job)
            ready = wait([worker.pipe for worker in busy])
            for worker in [worker for worker in busy if worker.pipe in ready]:
                outcome = worker.outcome()
                yield busy[worker], outcome
                if worker.process.is_alive() and worker.jobs < JOBS_PER_WORKER:
                    idle.append(worker)
                else:
                    worker.stop()
                del busy[worker]
    finally:
        for worker in {*busy, *idle}:
            worker.stop()


def _serve(pipe: Connection, work: Callable[[Any], Any], threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent acts on it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if threads:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # read when the first job imports torch
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            try:
                outcome = Outcome(work(job))
            except (AnatregError, OSError) as error:
                outcome = Outcome(error=str(error))
            except Exception as error:
                outcome = Outcome(error=f"{type(error).__name__}: {error}")
            pipe.send(outcome)


def _end_with_parent() -> None:
    """Or a worker that outlives a killed run would race with the resumed one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
