"""The real organs that the shape benchmarks bend. The shipped weights have seen none of them."""

from pathlib import Path

from anatreg.files.inputs import load_structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface

LEVELS = (0.1, 0.4, 0.8, 1.2)
ORGANS = {
    "liver": ("test/abdomen/*.nii.gz", [5]),
    "spleen": ("test/abdomen/*.nii.gz", [1]),
    "kidney": ("test/abdomen/*.nii.gz", [2]),
    "heart": ("test/heart_ed_es/*_frame01_gt.nii.gz", [1, 2, 3]),
}


def organ_surfaces(data: Path, organ: str, subjects: int) -> list[Surface]:
    """The organ in the last few subjects. The first six of each set served to choose the architecture."""
    pattern, labels = ORGANS[organ]
    files = sorted(data.glob(pattern))[-subjects:]
    if not files:
        raise SystemExit(f"{data} holds no {pattern}")
    return [surface_of(load_structure(file, role=organ, segment=labels)) for file in files]
