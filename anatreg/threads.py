"""How many threads work may take. The user's one limit is torch's: `OMP_NUM_THREADS` or `torch.set_num_threads`.

Importing this does not load torch, since Slicer finds surfaces and centerlines before torch is installed.
"""

import os
import sys
import threading
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar

QUERIES_PER_THREAD = 4_000  # fewer do not repay starting one

_lock = threading.Lock()
_before: list[int] = []  # the user's own setting, once for each job that has changed it
_is_inside = ContextVar("is_inside", default=False)


def usual_threads() -> int:
    """How many the user allows, which is every core until torch has loaded."""
    with _lock:
        return _before[0] if _before else getattr(sys.modules.get("torch"), "get_num_threads", os.cpu_count)() or 1


def threads_for(queries: Sized) -> int:
    """For a search of a k-d tree."""
    return min(usual_threads(), 1 + len(queries) // QUERIES_PER_THREAD)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps torch to one thread during a run of small operations.

    More gain nothing there, and they wait for each other by spinning: beside another busy program, a job of a second
    takes minutes.
    """
    import torch

    if _is_inside.get():
        yield
        return
    with _lock:
        own = torch.get_num_threads()  # also makes torch set this thread up now, and not over the change
        _before.append(_before[0] if _before else own)
        torch.set_num_threads(1)
    entered = _is_inside.set(True)
    try:
        yield
    finally:
        _is_inside.reset(entered)
        with _lock:
            torch.set_num_threads(_before.pop())
