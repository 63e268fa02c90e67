"""How large and how small an input may be."""

import math
from collections.abc import Sequence

from anatreg.errors import InputError

MOST_VOXELS = 2_000_000_000
MOST_POINTS = 10_000_000


def check_voxel_count(name: str, size: Sequence[int]) -> None:
    if math.prod(size) > MOST_VOXELS:
        shape = " x ".join(map(str, size))
        raise InputError(f"{name} has {shape} voxels, past the limit of {MOST_VOXELS:,}: crop or resample it.")


def check_point_count(name: str, count: int) -> None:
    if count > MOST_POINTS:
        raise InputError(f"{name} has {count:,} points, past the limit of {MOST_POINTS:,}: decimate it.")
