"""Runs one step for every subject, and stores each outcome so that a stopped run can go on."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from anatreg.atlas.fitting import UNWRITTEN
from anatreg.atlas.subjects import Subject
from anatreg.cohort.workers import run_here, run_in_workers
from anatreg.files.whole import whole_file
from anatreg.progress import Progress

Outcome = Mapping[str, Any]
"""Holds arrays, and what JSON can."""


@dataclass(frozen=True)
class Steps:
    folder: Path
    workers: int | None
    errors: dict[str, str] = field(default_factory=dict)  # of the latest step, by subject

    def run(
        self, key: str, stage: str, work: Callable[[Subject], Outcome], subjects: Sequence[Subject], progress: Progress
    ) -> dict[str, Outcome]:
        """The outcomes by name, in the subjects' order. `key` stands for all that they depend on but the subject."""
        paths = {one.name: self.folder / key / f"{one.file_name}.npz" for one in subjects}
        waiting = [one for one in subjects if not paths[one.name].exists()]
        self.errors.clear()
        progress(stage, 1 - len(waiting) / len(subjects))
        running = run_here(work, waiting) if self.workers is None else run_in_workers(work, waiting, self.workers)
        with closing(running) as outcomes:
            for done, (index, outcome, error) in enumerate(outcomes, len(subjects) - len(waiting) + 1):
                if outcome is None:
                    self.errors[waiting[index].name] = error
                else:
                    _store(outcome, paths[waiting[index].name])
                progress(stage, done / len(subjects))
        return {name: _load(path) for name, path in paths.items() if name not in self.errors}


def _store(outcome: Outcome, path: Path) -> None:
    if UNWRITTEN in outcome:
        raise OSError(outcome[UNWRITTEN])
    arrays: dict[str, Any] = {name: one for name, one in outcome.items() if isinstance(one, np.ndarray)}
    with whole_file(path) as staged:
        np.savez(staged, rest=json.dumps({name: one for name, one in outcome.items() if name not in arrays}), **arrays)


def _load(path: Path) -> Outcome:
    with np.load(path) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("rest").item()) | arrays
