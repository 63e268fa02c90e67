"""The `instant` mode against the default one, on the paper's sparse clouds.

python benchmarks/shape_modes.py --data FOLDER

Errors are mean distances from the true positions, in radii of the organ. Nothing is trained.
"""

import argparse
from pathlib import Path

import numpy as np
import shape_paper
from markdown_tables import print_header, print_row
from shape_data import LEVELS, organ_surfaces

import anatreg
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.network.clouds import UnitFrame

MODES = ("instant", "accurate")


def report_sparse_clouds(options: argparse.Namespace) -> None:
    def method(mode: str) -> shape_paper.Method:
        chosen = {"mode": mode, "weights": options.weights}
        return lambda moving, fixed: anatreg.register_shapes(moving, fixed, **chosen).to_fixed(moving)

    methods, is_worse = [method(mode) for mode in MODES], []
    print_header("Sparse clouds: Chamfer / to surface / true error", "Level", *MODES)
    for organ in ("liver", "heart"):
        surface = organ_surfaces(options.data, organ, subjects=1)[0]
        samples = sample_surface(surface, shape_paper.POINTS)
        frame = UnitFrame.of(samples)
        template, dense = frame.enter(samples), frame.enter(sample_surface(surface, shape_paper.DENSE_POINTS))
        for apart, sides in ((False, "same points"), (True, "sampled apart")):
            for level in LEVELS:
                trials = [shape_paper.trial(template, dense, level, apart, k, methods) for k in range(options.pairs)]
                instant, accurate = np.mean(trials, axis=0)
                cells = (f"{chamfer:.5f} / {gap:.4f} / {error:.4f}" for chamfer, gap, error in (instant, accurate))
                print_row(f"{organ.capitalize()}, {sides}", level, *cells)
                is_worse.append(accurate[-1] > instant[-1])
    print(f"\n`accurate` has the larger true error in {sum(is_worse)} of {len(is_worse)} rows.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds test/abdomen and test/heart_ed_es")
    parser.add_argument("--pairs", type=int, default=5, help="in each of the 16 rows")
    parser.add_argument("--weights", type=Path, help="instead of the shipped ones")
    report_sparse_clouds(parser.parse_args())


if __name__ == "__main__":
    main()
