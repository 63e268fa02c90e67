"""What the adaptive kernel adds where real anatomy is pushed or dented in one place, and what it risks at a resection.

python benchmarks/local_deformation.py --data FOLDER

A push is 0.08 to 0.2 radii wide. It comes on top of a vessel case's own deformation, or of a smooth bend of an organ.
Errors are in mm, at true pairs within two widths of it, or in the tissue that is left around a cavity.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from cases import Case, Map, read_cases
from generated_pairs import flow
from markdown_tables import print_header, print_row
from point_files import Job
from shape_data import ORGANS, organ_surfaces

from anatreg.alignment import align
from anatreg.clouds.frame import Spread
from anatreg.devices import CPU
from anatreg.files.grid import Grid
from anatreg.geometry.anatomy import shape_anatomies
from anatreg.geometry.arrays import unit
from anatreg.geometry.structure import Structure
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.options import Options
from anatreg.points import OrientedPoints, PointPairs
from anatreg.progress import silent

METHODS = {"Fixed kernel": "hdmm", "Adaptive kernel": "hdmmad"}
WIDTHS, CAVITIES, BEND = (0.08, 0.2), (0.2, 0.45), 0.08  # in radii
SUBJECTS, PUSHES, STEPS = 4, 8, 8


def push(at: np.ndarray, shift: np.ndarray, width: float) -> Map:
    def follow(points: np.ndarray) -> np.ndarray:
        for step in range(STEPS):
            squares = np.square(points - at - shift * step / STEPS).sum(axis=1, keepdims=True)
            points = points + shift / STEPS * np.exp(-squares / (2 * width**2))
        return points

    return follow


def pushed_trees(cases: list[Case], rng: np.random.Generator) -> Iterator[Job]:
    for case in cases * PUSHES:
        assert case.truth is not None
        moving, fixed = (side.points for side in case.anatomies)
        width, at = Spread.of(fixed).radius * rng.uniform(*WIDTHS), rng.choice(case.truth.fixed)
        pushed = push(at, 0.7 * width * unit(rng.normal(size=(1, 3)))[0], width)
        positions, near = pushed(fixed.positions), np.linalg.norm(case.truth.fixed - at, axis=1) < 2 * width
        directions = unit(pushed(fixed.positions + 0.01 * fixed.directions) - positions)
        truth = PointPairs(moving=case.truth.moving[near], fixed=pushed(case.truth.fixed[near]))
        yield Job(moving, replace(fixed, positions=positions, directions=directions), truth)


def sampled(moving: Surface, fixed: Surface) -> list[OrientedPoints]:
    sides = ({"": Structure("organ", surface)} for surface in (moving, fixed))
    return [side.points for side in shape_anatomies(*sides, silent)]


def dented_organs(data: Path, rng: np.random.Generator) -> Iterator[Job]:
    for surface in [surface for organ in ORGANS for surface in organ_surfaces(data, organ, SUBJECTS)] * 2:
        samples, (vertices, faces) = sample_surface(surface, 2000), arrays_of(surface)
        radius, chosen = Spread.of(samples).radius, rng.integers(len(samples))
        width, at, bend = radius * rng.uniform(*WIDTHS), samples.positions[chosen], flow(rng, BEND * radius, radius)
        dented = push(at, -width * samples.directions[chosen], width)
        near = samples.positions[np.linalg.norm(samples.positions - at, axis=1) < 2 * width]
        fixed = Surface.from_arrays(bend(dented(vertices)), rng.permutation(faces))
        sides = sampled(surface, fixed)
        yield Job(*sides, PointPairs(moving=near, fixed=bend(dented(near))))


def resected_organs(data: Path, rng: np.random.Generator) -> Iterator[Job]:
    for organ in ("liver", "spleen", "kidney"):
        pattern, (label,) = ORGANS[organ]
        for file in sorted(data.glob(pattern))[-2 * SUBJECTS :]:
            mask = sitk.ReadImage(file) == label
            whole, voxels, grid = surface_of(Structure(organ, mask)), sitk.GetArrayFromImage(mask), Grid.of(mask)
            samples, indices = sample_surface(whole, 2000), np.argwhere(voxels)
            radius, tissue = Spread.of(samples).radius, grid.points(indices[:, ::-1])
            reaches = np.linalg.norm(tissue - rng.choice(samples.positions), axis=1) / (radius * rng.uniform(*CAVITIES))
            voxels[tuple(indices[reaches < 1].T)] = 0
            vertices, faces = arrays_of(surface_of(Structure(organ, grid.image(voxels))))
            bend, near = flow(rng, BEND * radius, radius), tissue[(reaches > 1) & (reaches < 1.6)]
            sides = sampled(whole, Surface.from_arrays(bend(vertices), faces))
            yield Job(*sides, PointPairs(moving=near, fixed=bend(near)))


def error_and_seconds(job: Job, method: str) -> tuple[float, float]:
    start = time.perf_counter()
    warp = align(job.moving, job.fixed, Options(method=method), CPU)
    seconds = time.perf_counter() - start
    return np.linalg.norm(warp.to_moving(job.truth.fixed) - job.truth.moving, axis=1).mean(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds cases/ and data/test/")
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    groups = {
        "pushed vessel trees": pushed_trees(read_cases(data, ["brain", "breathing", "portal"]), rng),
        "dented organs": dented_organs(data / "data", rng),
        "resected organs": resected_organs(data / "data", rng),
    }
    print_header("Median mm / mean mm / s", *METHODS, "Over 25% better", "Over 25% worse")
    for name, jobs in groups.items():
        errors, seconds = np.array([[error_and_seconds(job, way) for way in METHODS.values()] for job in jobs]).T
        cells = [
            f"{np.median(mm):.2f} / {mm.mean():.2f} / {np.median(s):.2f}" for mm, s in zip(errors, seconds, strict=True)
        ]
        ratios = errors[1] / errors[0]
        print_row(f"{len(ratios)} {name}", *cells, (ratios < 0.75).sum(), (ratios > 1.25).sum())


if __name__ == "__main__":
    main()
