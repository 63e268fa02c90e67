"""Keeps torch to one thread during a run of small operations.

More gain nothing there, and they wait for each other by spinning: beside another busy program, a job of a second
takes minutes.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_lock = threading.Lock()
_before: list[int] = []  # the user's own setting, once for each job that has changed it
_is_inside = ContextVar("is_inside", default=False)


def usual_threads() -> int:
    """How many the user allows."""
    with _lock:
        return _before[0] if _before else torch.get_num_threads()


@contextmanager
def one_thread() -> Iterator[None]:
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
