"""What each stage of shape registration adds, on unseen organs bent without folds.

python benchmarks/shape_ablation.py --data FOLDER

Errors are mean distances from the true positions, in radii of the organ. A registration fails if its error is over 0.1.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from markdown_tables import print_header, print_row
from shape_data import LEVELS, ORGANS, organ_surfaces

import anatreg
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.network.clouds import UnitFrame
from anatreg.network.warps import Splines

FAILURE = 0.1
METHODS = {
    "rigid": {"mode": "mixture", "stop_at": "rigid"},
    "affine": {"mode": "mixture", "stop_at": "affine"},
    "network": {"mode": "instant"},
    "EM": {"mode": "mixture"},
    "network+EM": {"mode": "accurate"},
}


def trial(moving: Surface, level: float, rng: np.random.Generator, options: argparse.Namespace) -> np.ndarray:
    """(methods, 2): the error and the processor seconds, for one warp."""
    probes, splines = sample_surface(moving, 2000), Splines.random(np.array([level]), rng)
    frame = UnitFrame.of(probes)

    def bend(points: np.ndarray) -> np.ndarray:
        inside = torch.tensor((points - frame.centre) @ frame.axes / frame.radius, dtype=torch.float32)
        return frame.leave(splines.flow(inside[None])[0].numpy())

    vertices, faces = arrays_of(moving)
    # Another order of the faces gives the fixed side samples of its own.
    fixed, truth = Surface.from_arrays(bend(vertices), rng.permutation(faces)), bend(probes.positions)
    figures = []
    for name in options.methods:
        start = time.process_time()
        result = anatreg.register_shapes(moving, fixed, weights=options.weights, **METHODS[name])
        seconds = time.process_time() - start
        error = np.linalg.norm(result.to_fixed(probes.positions) - truth, axis=1).mean()
        figures.append([error / frame.radius, seconds])
    return np.array(figures)


def summary(trials: np.ndarray) -> list[str]:
    """A cell for each method, from (trials, methods, 2)."""
    columns = trials.transpose(1, 2, 0)
    return [f"{errors.mean():.3f} / {(errors > FAILURE).sum()} / {seconds.mean():.2f}" for errors, seconds in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds test/abdomen and test/heart_ed_es")
    parser.add_argument("--subjects", type=int, default=4, help="of each organ")
    parser.add_argument("--weights", type=Path, help="instead of the shipped ones")
    parser.add_argument("--levels", nargs="+", type=float, default=LEVELS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    surfaces = {organ: organ_surfaces(options.data, organ, options.subjects) for organ in ORGANS}
    for level in options.levels:
        print_header(f"Level {level}: error / failures / seconds", *options.methods)
        rng, every = np.random.default_rng(0), []
        for organ, subjects in surfaces.items():
            trials = [trial(surface, level, rng, options) for surface in subjects]
            print_row(f"{len(trials)} {organ}s", *summary(np.array(trials)))
            every += trials
        print_row(f"all {len(every)}", *summary(np.array(every)))


if __name__ == "__main__":
    main()
