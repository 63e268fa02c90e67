"""How often a local push is followed, on real vessel trees.

python benchmarks/pushes.py --data FOLDER

Each push moves a point of the tree by 7 mm, and fades over 10 mm. A smooth bend, noise and gaps come on top. It counts
as followed if the mean error within 10 mm of that point is under a third of what the push moved there.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from generated_pairs import Specimen, flow
from local_deformation import METHODS, push
from markdown_tables import print_header, print_row

from anatreg.files.inputs import load_structure
from anatreg.geometry.arrays import unit
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.registration import register_vessels

TREES = {
    "brain": "data/test/brava/*.swc",
    "liver": "data/test/liver_and_vessels/*vein*",
    "lung": "field/inhale-[4-7]/moving*",
}
SHIFT, WIDTH, PUSHES = 7.0, 10.0, 20


def errors_after_pushes(files: list[Path], rng: np.random.Generator) -> Iterator[list[float]]:
    """What the push moved, and each method's error."""
    trees = [extract_centerlines(load_structure(file, role="moving")) for file in files]
    for number in range(PUSHES):
        points = trees[number % len(trees)]
        assert points.edges is not None
        tree, at = (
            Specimen(points.positions, points.edges, points.positions, points.radii),
            rng.choice(points.positions),
        )
        pushed, bend = push(at, SHIFT * unit(rng.normal(size=(1, 3)))[0], WIDTH), flow(rng, 3, tree.radius)
        everything, near = np.ones(len(points), bool), tree.points[np.linalg.norm(tree.points - at, axis=1) < WIDTH]
        moving = tree.observed(everything, np.array, rng, as_keypoints=False)
        fixed = tree.observed(everything, lambda places, a=pushed, b=bend: b(a(places)), rng, as_keypoints=False)
        found = [register_vessels(moving, fixed, method=method).to_fixed(near) for method in METHODS.values()]
        yield [np.linalg.norm(own - bend(pushed(near)), axis=1).mean() for own in (bend(near), *found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds field/ and data/test/")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print_header("Followed / median mm", "Pushed by", *METHODS)
    for name, pattern in TREES.items():
        files = sorted(options.data.glob(pattern))[:4]
        moved, *errors = np.array(list(errors_after_pushes(files, np.random.default_rng(options.seed)))).T
        cells = (f"{(own < moved / 3).sum()} of {PUSHES} / {np.median(own):.2f}" for own in errors)
        print_row(name, f"{np.median(moved):.1f}", *cells)


if __name__ == "__main__":
    main()
