"""The `instant` mode against the default one, on dense organs and on the paper's sparse clouds.

python benchmarks/shape_modes.py --data FOLDER

Errors are mean distances from the true positions, in radii of the organ. Nothing is trained.
"""

import argparse
from pathlib import Path

import numpy as np
import shape_ablation
import shape_paper
from markdown_tables import print_header, print_row
from shape_data import LEVELS, ORGANS, organ_surfaces

import anatreg
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.network.clouds import UnitFrame

MODES = ("instant", "accurate")


def report_dense_organs(options: argparse.Namespace) -> None:
    surfaces = [surface for organ in ORGANS for surface in organ_surfaces(options.data, organ, options.subjects)]
    stages = argparse.Namespace(methods=list(shape_ablation.METHODS), weights=options.weights)
    print_header(f"{len(surfaces)} dense organs: error / failures / seconds", *stages.methods)
    for level in LEVELS:
        rng = np.random.default_rng(0)
        trials = [shape_ablation.trial(surface, level, rng, stages) for surface in surfaces]
        print_row(f"Level {level}", *shape_ablation.summary(np.array(trials)))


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
    tables = {"dense": report_dense_organs, "sparse": report_sparse_clouds}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds test/abdomen and test/heart_ed_es")
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--subjects", type=int, default=2, help="of each dense organ")
    parser.add_argument("--pairs", type=int, default=20, help="in each row of sparse clouds")
    parser.add_argument("--weights", type=Path, help="instead of the shipped ones")
    options = parser.parse_args()
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
