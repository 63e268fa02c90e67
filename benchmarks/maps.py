"""`anatreg maps` on real lungs: volume change against the masks, the field in ANTs, and time on a large grid.

python benchmarks/maps.py FIELD_FOLDER [--ants PYTHON]

PYTHON is an interpreter that has antspyx. The large grid needs 2.6 GB of disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from markdown_tables import print_header, print_row

import anatreg
from anatreg.files.grid import Grid
from anatreg.files.images import read_image

LARGE_SIZE, LARGE_SPACING = np.array([512, 512, 300]), np.array([0.7, 0.7, 1.0])
IN_ANTS = """
import sys, ants
fixed, moving, field, folder = *map(ants.image_read, sys.argv[1:3]), *sys.argv[3:]
ants.image_write(ants.apply_transforms(fixed, moving, [field], "nearestNeighbor"), f"{folder}/carried.nrrd")
ants.image_write(ants.create_jacobian_determinant_image(fixed, field), f"{folder}/ants-jacobian.nrrd")
"""


def voxels(path: Path) -> np.ndarray:
    return sitk.GetArrayFromImage(read_image(path))


def volume(path: Path) -> float:
    mask = read_image(path)
    return np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * float(np.prod(mask.GetSpacing()))


def beside_ants(python: str, result: anatreg.Result, moving: Path, fixed: Path, folder: Path) -> list[str]:
    """The Dice of the mask that ANTs carries by the field with the one that ITK carries by the transform."""
    result.maps(fixed).save(folder, ["displacement", "jacobian"], overwrite=True)
    subprocess.run([python, "-c", IN_ANTS, fixed, moving, folder / "displacement.nrrd", folder], check=True)
    transform = sitk.ReadTransform(folder / "transform.h5")
    ours = sitk.GetArrayFromImage(
        sitk.Resample(read_image(moving), read_image(fixed), transform, sitk.sitkNearestNeighbor)
    )
    ours, theirs, inside = ours > 0, voxels(folder / "carried.nrrd") > 0, voxels(fixed) > 0
    gaps = np.abs(voxels(folder / "ants-jacobian.nrrd") - voxels(folder / "jacobian.nrrd"))[inside]
    return [f"{2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()):.4f}", f"{gaps.mean():.4f}"]


def time_large_grid(result: anatreg.Result, folder: Path) -> None:
    origin = result.fixed.points.positions.mean(axis=0) - LARGE_SIZE * LARGE_SPACING / 2
    scan = Grid(LARGE_SIZE, origin, np.diag(LARGE_SPACING)).image(np.zeros(LARGE_SIZE[::-1], np.int16))
    sitk.WriteImage(scan, folder / "large.nrrd")
    print_header("512 x 512 x 300 voxels", "Seconds", "Processor seconds", "Peak GB")
    for more in ([], ["--side", "moving"], ["--only", "jacobian"]):
        words = ["maps", folder, "--reference", folder / "large.nrrd", "--output", folder / "large", "--overwrite"]
        measuring = [sys.executable, Path(__file__).parent / "peers/peak_memory.py", sys.executable, "-m", "anatreg"]
        before = os.times()
        seconds, memory = map(float, subprocess.check_output([*measuring, *words, *more]).split())
        processor = sum(os.times()[2:4]) - sum(before[2:4])
        print_row(" ".join(more) or "All maps", f"{seconds:.0f}", f"{processor:.0f}", f"{memory:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("--ants", metavar="PYTHON")
    arguments = parser.parse_args()
    of_ants = ["Dice of ANTs' carried mask with ITK's", "Mean gap to ANTs' Jacobian"] if arguments.ants else []
    print_header("Case", "Moving volume / fixed volume", "Mean Jacobian", *of_ants)
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(arguments.field.glob("outline-*")):
            moving, fixed = (next(case.glob(f"{side}.*")) for side in ("moving", "fixed"))
            (result := anatreg.register_shapes(moving, fixed)).save(folder := Path(scratch), overwrite=True)
            jacobian = result.maps(fixed).arrays(["jacobian"])["jacobian"][voxels(fixed) > 0].mean()
            more = beside_ants(arguments.ants, result, moving, fixed, folder) if arguments.ants else []
            print_row(case.name, f"{volume(moving) / volume(fixed):.3f}", f"{jacobian:.3f}", *more)
        time_large_grid(result, folder)


if __name__ == "__main__":
    main()
