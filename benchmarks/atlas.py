"""Atlases: landmarks through one, its dependence on order and start, known modes, and cost against size.

python benchmarks/atlas.py skulls FIELD_FOLDER
python benchmarks/atlas.py livers ABDOMEN_FOLDER
python benchmarks/atlas.py modes [--subjects 20]
python benchmarks/atlas.py scale [--subjects 200]    # needs Linux's /proc
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import permutations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
from cohort import resident_megabytes
from markdown_tables import print_header, print_row
from scipy.spatial import KDTree

import anatreg
from anatreg.atlas.atlas import Atlas
from anatreg.geometry.mesh_surface import mesh_surface
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.triangles import arrays_of, vertices_of
from anatreg.geometry.vertex_normals import vertex_normals_and_areas
from anatreg.phantoms.cohort import DEVIATIONS, organ_cohort
from anatreg.procrustes import rigid_fit
from anatreg.quality.distances import Target

LIVER, SAMPLES, COARSE_SPACING = 5, 50_000, 4.0


def skulls(field: Path) -> None:
    """The cases share their moving skull, so they hold four skulls with the same 51 landmarks."""
    cases = sorted(field.glob("skull-*"))
    truths = [np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1) for case in cases]
    files = [cases[0] / "moving.vtp", *(case / "fixed.vtp" for case in cases)]
    marks = [truths[0][:, :3], *(truth[:, 3:] for truth in truths)]
    atlas = anatreg.build_atlas(files)
    results, errors = [atlas[index] for index in range(len(files))], []
    print_header("From, to", "Direct (mm)", "Through the atlas (mm)")
    for start, end in permutations(range(len(files)), 2):
        direct = anatreg.register_shapes(files[start], files[end]).to_fixed(marks[start])
        through = results[end].to_fixed(results[start].to_moving(marks[start]))
        errors.append([np.linalg.norm(one - marks[end], axis=1).mean() for one in (direct, through)])
        print_row(f"{start}, {end}", *(f"{one:.3f}" for one in errors[-1]))
    print_row("Mean", *(f"{one:.5f}" for one in np.mean(errors, axis=0)))


def gaps(first: Atlas, second: Atlas) -> list[str]:
    """Between the two templates' surfaces as they lie."""
    pair = [sample_surface(mesh_surface(atlas.template), SAMPLES) for atlas in (first, second)]
    both = [Target(a).nearest(b.positions, np.zeros(len(b), int)).to_anatomy for a, b in (pair, pair[::-1])]
    return [f"{measure(np.concatenate(both)):.2f}" for measure in (np.mean, lambda x: np.percentile(x, 95), np.max)]


def livers(folder: Path) -> None:
    files, rng, start = sorted(folder.glob("*.nii.gz")), np.random.default_rng(0), time.process_time()
    atlas = anatreg.build_atlas(files, segment=LIVER)
    print(f"{len(atlas.kept)} of {len(files)} kept, in {time.process_time() - start:.0f} processor seconds.")
    print_header("The template moves by (mm)", "Mean", "95th percentile", "Most")
    print_row("Shuffled", *gaps(atlas, anatreg.build_atlas(list(rng.permutation(files)), segment=LIVER)))
    # The order cannot matter, as the subjects are sorted. What could is the subject that starts the template.
    for name in rng.choice(atlas.names, 2, replace=False):
        with patch("anatreg.atlas.rounds.most_typical", return_value=name):
            print_row(f"Started from {name}", *gaps(atlas, anatreg.build_atlas(files, segment=LIVER)))


def modes(count: int) -> None:
    cohort = organ_cohort(count, seed=1)
    atlas = anatreg.build_atlas(cohort.masks)
    found, areas = atlas.modes, vertex_normals_and_areas(*arrays_of(cohort.mean))[1]
    truly = [KDTree(cohort.vertices[k]).query(vertices_of(atlas.mesh(k)))[1] for k in atlas.kept]
    places = vertices_of(cohort.mean)[np.array(truly)].mean(axis=0)  # of the template's vertices, on the true mean
    turn = rigid_fit(found.mean, places, np.ones(len(places)))[:3, :3]
    vectors = found.vectors[:, KDTree(places).query(vertices_of(cohort.mean))[1]] @ turn.T
    print_header("Mode", "True SD (mm)", "Found SD (mm)", "Correlation of scores", "Cosine of the fields")
    for index, (true, ours) in enumerate(zip(cohort.modes, vectors, strict=False)):
        correlation = np.corrcoef(cohort.scores[atlas.kept, index], found.scores[atlas.kept, index])[0, 1]
        both, first, second = (
            np.einsum("vi,vi,v", *pair, areas) for pair in ((true, ours), (true, true), (ours, ours))
        )
        figures = DEVIATIONS[index], found.deviations[index], abs(correlation), abs(both) / np.sqrt(first * second)
        print_row(index + 1, *(f"{one:.3f}" for one in figures))
    print(f"\n{len(atlas.kept)} of {count} kept. Three modes hold {found.shares[:3].sum():.1%} of the variance.")


def scale(most: int) -> None:
    print_header("Subjects", "Seconds", "Processor seconds", "Peak GB, all processes")
    for count in (most // 10, most):
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{number}.nrrd") for number in range(count)]
            for mask, path in zip(organ_cohort(count, spacing=COARSE_SPACING).masks, files, strict=True):
                sitk.WriteImage(mask, path, useCompression=True)
            command = [sys.executable, "-m", "anatreg", "atlas", *files, "--output", Path(scratch, "atlas")]
            before, peak = os.times(), 0.0
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
                while run.poll() is None:
                    peak = max(peak, resident_megabytes(run.pid))
                    time.sleep(0.1)
            if run.returncode:
                raise subprocess.CalledProcessError(run.returncode, "anatreg atlas")
            spent = np.subtract(os.times(), before)
            print_row(count, f"{spent[4]:.0f}", f"{spent[2:4].sum():.0f}", f"{peak / 1024:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for run in (skulls, livers):
        (part := parts.add_parser(run.__name__)).add_argument("given", type=Path, metavar="FOLDER")
        part.set_defaults(run=run)
    for run, count in ((modes, 20), (scale, 200)):
        (part := parts.add_parser(run.__name__)).add_argument("--subjects", dest="given", type=int, default=count)
        part.set_defaults(run=run)
    arguments = parser.parse_args()
    arguments.run(arguments.given)


if __name__ == "__main__":
    main()
