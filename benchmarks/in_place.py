"""How often a registration of anatomy that lies about right ends further off than it began.

python benchmarks/in_place.py [--pairs 200] [--first-seed 10000]

The pairs are generated: organs and trees that are whole, sparse, or partly seen. Errors are means in mm, at true pairs
all through an organ, and where both sides show a tree. Seeds below 1000 were used to set constants.
"""

import argparse
from collections import defaultdict
from itertools import chain

import numpy as np
from generated_pairs import Pair, flow, generated_organ, generated_tree
from markdown_tables import print_header, print_row
from scipy.spatial.transform import Rotation

from anatreg.geometry.arrays import unit
from anatreg.registration import register_shapes, register_vessels

# The kind, the shares that the two sides show from opposite ends, and whether the fixed side is a few bare points.
FAMILIES = {
    "whole organ": ("shape", (1, 1), (1, 1), False),
    "organ, 200 to 1,000 points": ("shape", (1, 1), (1, 1), True),
    "40 to 80% of an organ": ("shape", (1, 1), (0.4, 0.8), False),
    "15 to 40% of an organ, 200 to 1,000 points": ("shape", (1, 1), (0.15, 0.4), True),
    "organ with opposite ends cut off": ("shape", (0.7, 0.9), (0.7, 0.9), False),
    "whole tree": ("vessels", (1, 1), (1, 1), False),
    "25 to 70% of a tree": ("vessels", (1, 1), (0.25, 0.7), False),
    "tree with opposite ends cut off, bare points": ("vessels", (0.7, 0.9), (0.7, 0.9), True),
}
NEAR = 15.0


def generate(seed: int) -> Pair:
    rng, family = np.random.default_rng(seed), list(FAMILIES)[seed % len(FAMILIES)]
    kind, moving_share, fixed_share, is_sparse = FAMILIES[family]
    anatomy = (generated_organ if kind == "shape" else generated_tree)(rng)
    bend = flow(rng, rng.uniform(2, 8) * anatomy.radius / 70, anatomy.radius)
    turn, shift = Rotation.from_rotvec(rng.normal(size=3) * 0.04).as_matrix(), rng.normal(size=3) * 3
    heights = anatomy.points @ (normal := unit(rng.normal(size=(1, 3)))[0])
    low, high = np.quantile(heights, [1 - rng.uniform(*moving_share), rng.uniform(*fixed_share)])

    def to_fixed(points: np.ndarray) -> np.ndarray:
        return bend(points) @ turn.T + shift

    moving = anatomy.observed(heights >= low, lambda points: points, rng, as_keypoints=False)
    fixed = anatomy.observed(heights <= high, to_fixed, rng, as_keypoints=is_sparse)
    if is_sparse and kind == "shape":
        points = rng.permutation(np.array(fixed.points))[: rng.integers(200, 1000)]
        fixed = points + rng.normal(size=points.shape) * 0.3
    along = anatomy.truth @ normal
    truth = anatomy.truth[(along >= low) & ((along <= high) | (kind == "shape"))]
    return Pair(kind, family, moving, fixed, truth, to_fixed(truth))


def errors_of(pair: Pair) -> tuple[float, float]:
    """Before and after."""
    result = (register_shapes if pair.kind == "shape" else register_vessels)(pair.moving, pair.fixed)
    places = pair.moving_truth, result.to_fixed(pair.moving_truth)
    before, after = (float(np.linalg.norm(own - pair.fixed_truth, axis=1).mean()) for own in places)
    return before, after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    options, rows = parser.parse_args(), defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.pairs):
        pair = generate(seed)
        if (errors := errors_of(pair))[0] < NEAR:
            rows[pair.trouble].append(errors)
    print_header("Pairs that start within 15 mm", "Before", "After", "Worst after", "Further off")
    for name, own in {**rows, "all": list(chain(*rows.values()))}.items():
        before, after = np.array(own).T
        cells = (f"{value:.1f}" for value in (before.mean(), after.mean(), after.max()))
        print_row(f"{name} ({len(own)})", *cells, (after > before).sum())


if __name__ == "__main__":
    main()
