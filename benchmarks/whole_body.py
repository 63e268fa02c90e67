"""Time and memory for two generated whole-body label maps: python benchmarks/whole_body.py [STRUCTURES...]

Each job runs in a process of its own, on one thread, from two files to a saved result. Times are processor seconds.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from markdown_tables import print_header, print_row
from peers.peak_memory import BYTES_PER_UNIT

import anatreg

SIZE, SPACING = np.array([512, 512, 600]), np.array([0.8, 0.8, 1.5])
CELLS = 4, 4, 7  # each holds one structure
OWN_SHIFT = 2.5  # mm
SIDES = "moving.nii.gz", "fixed.nii.gz"


def write_bodies(folder: Path, count: int) -> None:
    """Lumpy ellipsoids. On the fixed side the body is bent, and each has moved a little by itself."""
    cell = SIZE * SPACING / CELLS
    centres = (np.random.default_rng(0).permutation(list(np.ndindex(CELLS)))[:count] + 0.5) * cell
    for side, name in enumerate(SIDES):
        labels = np.zeros(SIZE[::-1], np.uint8)
        for label, centre in enumerate(centres, start=1):
            rng = np.random.default_rng(label)
            radii = rng.uniform(0.17, 0.36) * rng.uniform(0.7, 1, 3) * cell
            shift, phases = rng.uniform(-OWN_SHIFT, OWN_SHIFT, 3), rng.uniform(0, 2 * np.pi, 3)
            box = [
                slice(*np.rint((at + side_length * np.array([-0.5, 0.5])) / step).astype(int))
                for at, side_length, step in zip(centre, cell, SPACING, strict=True)
            ]
            points = np.moveaxis(np.mgrid[tuple(box)], 0, -1) * SPACING
            points += side * (shift + 5 * np.sin(np.roll(points, 1, axis=-1) / 90))
            offsets = (points - centre) / radii
            lumps = 0.06 * np.sin(3 * offsets + phases).sum(axis=-1)
            labels.T[tuple(box)][np.linalg.norm(offsets, axis=-1) + lumps < 1] = label
        image = sitk.GetImageFromArray(labels)
        image.SetSpacing(SPACING.tolist())
        sitk.WriteImage(image, folder / name)


def measure(folder: Path) -> list[str]:
    register, reports = anatreg.register, []  # loads torch
    result = register(
        *(folder / name for name in SIDES),
        device="cpu",
        progress=lambda stage, done: reports.append((done, time.process_time())),
    )
    result.save(folder / "result")
    start, registered, saved = reports[0][1], reports[-1][1], time.process_time()
    read, sampled = (next(when for done, when in reports if done >= share) for share in (0.05, 0.45 - 1e-9))
    silence = max(later - earlier for (_, earlier), (_, later) in itertools.pairwise(reports))
    seconds = [*np.diff([start, read, sampled, registered, saved]), saved - start, silence]
    dice = [
        np.mean([getattr(one, stage).dice for one in result.quality.structures.values()])
        for stage in ("before", "after")
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_UNIT / 1e9
    return [*(f"{one:.1f}" for one in seconds), f"{peak:.2f}", f"{dice[0]:.3f}, {dice[1]:.3f}", result.quality.verdict]


def main() -> None:
    stages = "Reading", "Surfaces", "Fit", "Figures and files", "All", "Longest wait to cancel"
    print_header("Structures", *stages, "Peak GB", "Mean Dice before, after", "Verdict")
    for count in map(int, sys.argv[1:] or (10, 100)):
        context = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            pool.submit(write_bodies, Path(scratch), count).result()
            print_row(count, *pool.submit(measure, Path(scratch)).result())


if __name__ == "__main__":
    main()
