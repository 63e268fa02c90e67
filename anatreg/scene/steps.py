"""Work that touches the scene, and so cannot go to a thread. The window lives between its short steps."""

from collections.abc import Generator
from contextlib import closing
from typing import TypeAlias, TypeVar

from anatreg.progress import Progress, silent

Value = TypeVar("Value")
Steps: TypeAlias = Generator[tuple[str, float], None, Value]
"""Yields the stage and the share done. Closing it cancels the work."""


def finished(steps: Steps[Value], progress: Progress = silent) -> Value:
    """Takes all the steps at once."""
    with closing(steps):
        while True:
            try:
                stage = next(steps)
            except StopIteration as end:
                return end.value
            progress(*stage)
