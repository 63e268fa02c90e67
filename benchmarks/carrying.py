"""Carrying a 512 x 512 x 200 scan, in either direction, beside SimpleITK's Resample on as many threads.

python benchmarks/carrying.py [RESULT] [--threads N] [--slices 200]

RESULT is the folder of a registration; without it, the generated liver with its veins is registered. The scan is
generated too, with sharp edges and noise, and lies in the middle of the transform's lattice. Times are from an image in
memory to one in memory. SimpleITK cannot invert a B-spline, so towards the moving side it gets the inverse as a
transform of the same form, and making that is not timed. That inverse is approximate, so the places that voxels are
taken from are also compared with the exact map, at random voxels of the middle of the scan.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from markdown_tables import print_header, print_row

import anatreg
from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.carrying.resampling import resample
from anatreg.files.carrying.sources import source_indices
from anatreg.files.grid import Grid
from anatreg.files.outputs import TRANSFORM
from anatreg.files.transforms import read_transform, to_itk
from anatreg.phantoms.liver import liver_with_veins
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp

SIDE, SPACING, AIR = 512, (0.7, 0.7, 1.5), -1000
CHECKED_VOXELS = 200_000


def scan_around(centre: np.ndarray, slices: int) -> sitk.Image:
    """Nested shells of air, soft tissue and bone, with a CT's noise."""
    size = np.array([SIDE, SIDE, slices])
    z, y, x = np.ix_(*(np.linspace(-1, 1, count, dtype=np.float32) for count in size[::-1]))
    shells = np.array([40, 400, -100, 60, -800, 50, 700, 0, AIR], np.int16)
    voxels = shells[np.minimum(9 * np.sqrt(x**2 + y**2 + z**2 / 2), 8).astype(np.uint8)]
    voxels = np.maximum(voxels + np.random.default_rng(0).integers(-20, 21, voxels.shape, np.int16), AIR)
    return Grid(size, centre - (size - 1) / 2 * SPACING, np.diag(SPACING)).image(voxels)


def timed(call: Callable[[], sitk.Image]) -> tuple[np.ndarray, float, float]:
    """The voxels, then seconds of processor time and by the clock."""
    processor, clock = time.process_time(), time.perf_counter()
    image = call()
    processor, clock = time.process_time() - processor, time.perf_counter() - clock
    return sitk.GetArrayFromImage(image), processor, clock


def misplacements(directed: DirectedWarp, source: Grid, grid: Grid) -> np.ndarray:
    """In mm."""
    middle = grid.part(grid.size // 4, grid.size // 2)
    indices = np.random.default_rng(0).integers(0, middle.size, (CHECKED_VOXELS, 3))
    found = source.points(source_indices(middle, directed, source)[tuple(indices.T[::-1])])
    return np.linalg.norm(found - directed.back(middle.points(indices)), axis=1)


def compare(warp: Warp, slices: int) -> None:
    spline = warp.spline
    centre = spline.origin + spline.direction @ (spline.spacing * (np.array(spline.coefficients.shape[:3]) - 1) / 2)
    moving, fixed = scan_around(warp.to_moving(centre[None])[0], slices), scan_around(centre, slices)
    print_header(
        "To",
        "anatreg: processor / clock, s",
        "SimpleITK",
        "Times as fast",
        "Mean difference, HU",
        "From the exact place: 99.9% / most, mm",
    )
    for side, scan, reference, back in (("fixed", moving, fixed, warp), ("moving", fixed, moving, inverted(warp))):
        directed, grid = DirectedWarp(warp, side), Grid.of(reference)
        ours, *seconds = timed(partial(resample, scan, directed, grid, False))
        by_itk = partial(sitk.Resample, scan, reference, to_itk(back), sitk.sitkLinear, AIR, sitk.sitkFloat32)
        theirs, *itk_seconds = timed(by_itk)
        times = (seconds, itk_seconds, np.divide(itk_seconds, seconds))
        print_row(
            side,
            *(f"{processor:.1f} / {clock:.1f}" for processor, clock in times),
            f"{np.abs(ours - np.rint(theirs)).mean():.2f}",
            "{:.3f} / {:.3f}".format(*np.percentile(misplacements(directed, Grid.of(scan), grid), [99.9, 100])),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path, nargs="?", metavar="RESULT")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--slices", type=int, default=200)
    options = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(options.threads)
    torch.set_num_threads(options.threads)
    if options.result:
        warp = read_transform(options.result / TRANSFORM)
    else:
        pair = liver_with_veins()
        warp = anatreg.register(pair.moving, pair.fixed).warp
    if not isinstance(warp, Warp) or warp.spline is None:
        parser.error("RESULT must be a deformable registration")
    compare(warp, options.slices)


if __name__ == "__main__":
    main()
