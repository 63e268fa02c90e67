"""Where one more landmark pair would help most."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from anatreg.progress import Progress, part_of, silent
from anatreg.scene.job import Job

if TYPE_CHECKING:
    from anatreg.result import Result

MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Advice:
    """`run` touches no node. Points are (N, 3) on the fixed side, in world RAS; None stands for all the anatomy."""

    source: "Result | Job"  # a job, where only the scene has the result
    targets: np.ndarray | None
    candidates: np.ndarray | None

    def run(self, progress: Progress = silent) -> np.ndarray:
        result = self.source.register(part_of(progress, 0.0, 0.6)) if isinstance(self.source, Job) else self.source
        result.measure(part_of(progress, 0.6, 0.9))
        few = None if self.candidates is None else self.candidates[:: 1 + len(self.candidates) // MOST_CANDIDATES]
        return result.advised_landmark(self.targets, few)
