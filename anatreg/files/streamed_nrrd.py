"""NRRD files that are written a slice at a time, since ITK needs the whole image in memory."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from anatreg.files.grid import Grid

VOXEL_TYPE = np.dtype("<f4")


def begin_nrrd(path: Path, grid: Grid, components: int) -> BinaryIO:
    """Writes the header. The caller adds each slice, (J, I) or (J, I, components) of `VOXEL_TYPE`, and closes it."""
    vector_axis = int(components > 1)
    fields = {
        "type": ["float"],
        "dimension": [3 + vector_axis],
        "space": ["left-posterior-superior"],
        "sizes": [components] * vector_axis + grid.size.tolist(),
        "space directions": ["none"] * vector_axis + [_vector(step) for step in grid.steps.T],
        "kinds": ["vector"] * vector_axis + ["domain"] * 3,
        "endian": ["little"],
        "encoding": ["raw"],  # gzip would save a tenth of these numbers' size, in many times the time
        "space origin": [_vector(grid.origin)],
    }
    lines = [f"{name}: {' '.join(map(str, words))}" for name, words in fields.items()]
    file = path.open("wb")
    file.write("\n".join(["NRRD0004", *lines, "", ""]).encode())
    return file


def _vector(values: np.ndarray) -> str:
    return f"({','.join(map(repr, values.tolist()))})"
