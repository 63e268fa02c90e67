"""The paper's experiment: a liver and a heart of 1,024 points against thin-plate-spline copies of themselves.

python benchmarks/shape_paper.py --data FOLDER --cache FOLDER

The paper's network is trained on each template, unless the cache holds it. Lengths are in radii of the template.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from markdown_tables import print_header, print_row
from peers.rigid import icp
from scipy.spatial import KDTree
from shape_data import LEVELS, organ_surfaces

import anatreg
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.triangles import Surface
from anatreg.network.clouds import UnitFrame
from anatreg.network.pairs import carry_normals
from anatreg.network.paper import PaperNetwork, chamfer_distance
from anatreg.network.recipes import RECIPES
from anatreg.network.training import CHECKPOINT, WEIGHTS, TrainingPlan, train
from anatreg.network.warps import Splines
from anatreg.points import OrientedPoints

POINTS, DENSE_POINTS = 1024, 20_000
METHODS = ("none", "ICP", "paper", "paper+EM", "instant", "accurate")

Method = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From moving and fixed points to where the moving ones go."""


def batch(points: np.ndarray) -> torch.Tensor:
    return torch.tensor(points[None], dtype=torch.float32)


def methods_for(template: OrientedPoints, folder: Path, plan: TrainingPlan) -> dict[str, Method]:
    resume = (folder / CHECKPOINT).exists()
    network = train([(folder.name, template)], plan, folder, device=torch.device("cpu"), resume=resume).network
    assert isinstance(network, PaperNetwork)

    @torch.no_grad()
    def paper(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        return network.displace(batch(moving), network.describe(batch(moving), batch(fixed)))[0].numpy()

    def product(**options: object) -> Method:
        return lambda moving, fixed: anatreg.register_shapes(moving, fixed, **options).to_fixed(moving)

    return {
        "none": lambda moving, fixed: moving,
        "ICP": lambda moving, fixed: icp(moving, fixed)(moving),
        "paper": paper,
        "paper+EM": product(mode="accurate", weights=folder / WEIGHTS),
        "instant": product(mode="instant"),
        "accurate": product(mode="accurate"),
    }


def trial(
    template: OrientedPoints, dense: OrientedPoints, level: float, independent: bool, seed: int, methods: list[Method]
) -> np.ndarray:
    """(methods, 3): Chamfer distance, distance to the warped surface, and true error, for one warp."""
    rng = np.random.default_rng(seed)
    warp = Splines.random(np.array([level]), rng).displace
    truth, surface = (warp(batch(shape.positions))[0].numpy() for shape in (template, dense))
    normals = carry_normals(batch(dense.directions), batch(dense.positions), warp)[0].numpy()
    fixed, nearest = rng.permutation(surface if independent else truth)[:POINTS], KDTree(surface)
    figures = []
    for method in methods:
        moved = method(template.positions, fixed)
        foot = nearest.query(moved)[1]
        off_surface = np.abs(((moved - surface[foot]) * normals[foot]).sum(axis=1)).mean()
        chamfer = chamfer_distance(batch(moved), batch(fixed)).item()
        figures.append([chamfer, off_surface, np.linalg.norm(moved - truth, axis=1).mean()])
    return np.array(figures)


def report(organ: str, surface: Surface, options: argparse.Namespace) -> None:
    samples = sample_surface(surface, POINTS)
    frame = UnitFrame.of(samples)
    template, dense = frame.enter(samples), frame.enter(sample_surface(surface, DENSE_POINTS))
    known = methods_for(template, options.cache / organ, TrainingPlan("paper", options.steps, tuple(options.train_at)))
    methods = [known[name] for name in options.methods]
    for independent, sides in ((False, "same points"), (True, "sampled apart")):
        print_header(f"{organ}, {sides}: Chamfer / to surface / true error", *options.methods)
        for level in options.levels:
            trials = [trial(template, dense, level, independent, seed, methods) for seed in range(options.pairs)]
            means = np.mean(trials, axis=0)
            print_row(f"level {level}", *(f"{chamfer:.5f} / {gap:.4f} / {error:.3f}" for chamfer, gap, error in means))
            if level == 0.4 and "ICP" in options.methods:
                ratios = means[options.methods.index("ICP"), 0] / means[:, 0]
                print_row("ICP's Chamfer over this, at 0.4", *(f"{ratio:.1f}" for ratio in ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds test/abdomen and test/heart_ed_es")
    parser.add_argument("--cache", type=Path, required=True, help="where the trained networks are kept")
    parser.add_argument("--steps", type=int, default=RECIPES["paper"].steps)
    parser.add_argument("--train-at", nargs="+", type=float, default=[0.4], help="levels; the paper compares at 0.4")
    parser.add_argument("--pairs", type=int, default=20, help="test warps at each level")
    parser.add_argument("--organs", nargs="+", choices=["liver", "heart"], default=["liver", "heart"])
    parser.add_argument("--levels", nargs="+", type=float, default=LEVELS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options = parser.parse_args()
    for organ in options.organs:
        report(organ, organ_surfaces(options.data, organ, subjects=1)[0], options)


if __name__ == "__main__":
    main()
