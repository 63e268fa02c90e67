"""Registration jobs as one .npz file, for a machine that cannot read images or meshes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anatreg.points import Orientation, OrientedPoints, PointPairs


@dataclass(frozen=True)
class Job:
    moving: OrientedPoints
    fixed: OrientedPoints
    truth: PointPairs


def save_jobs(path: Path, jobs: Mapping[str, Job]) -> None:
    arrays = {
        f"{name}/{member}/{field}": value.value if isinstance(value, Orientation) else value
        for name, job in jobs.items()
        for member, points in vars(job).items()
        for field, value in vars(points).items()
        if value is not None
    }
    np.savez_compressed(path, **arrays)


def load_job(path: Path, name: str) -> Job:
    with np.load(path) as arrays:
        moving, fixed, truth = (
            {key.rpartition("/")[2]: arrays[key] for key in arrays if key.startswith(f"{name}/{member}/")}
            for member in ("moving", "fixed", "truth")
        )
    sides = (
        OrientedPoints(**side | {"orientation": Orientation(str(side["orientation"]))}) for side in (moving, fixed)
    )
    return Job(*sides, PointPairs(**truth))
