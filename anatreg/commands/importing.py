"""Loads the large libraries without Python's collector, which would walk through all their objects several times."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def large_imports() -> Iterator[None]:
    """What exists at the end is never searched for garbage again. This saves a seventh of a usual command's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
