"""How long work reports its progress, and how it is stopped."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the share of the job done, 0 to 1. It may raise `CancelledError`."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that takes the job from `start` to `end`."""
    return lambda stage, done: progress(stage, start + done * (end - start))
