"""The network alone, on whole, partial and sparse pairs of organs that it has not seen.

python benchmarks/shape_network.py [--data FOLDER] [--weights OTHER.pt ...]

The organs are real ones from FOLDER, or else generated. Each pair starts from the true rigid pose, refined by ICP.
Errors are mean distances from the true positions over the whole moving side, unseen parts included, in radii of the
organ. Every weight file gets the same pairs.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from markdown_tables import print_header, print_row
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shape_data import LEVELS, ORGANS, organ_surfaces

from anatreg.devices import CPU
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.network.elastic import elastic_warp
from anatreg.network.pairs import Deformation, carry_normals, rotations_and_shifts
from anatreg.network.predict import GENERAL_WEIGHTS, load_network, predict_displacements
from anatreg.network.recipes import in_unit_sphere
from anatreg.network.shapes import generated_shape
from anatreg.network.views import bare_cloud, partial_view
from anatreg.network.warps import Splines
from anatreg.points import OrientedPoints

SAMPLES, SPARSE_POINTS, NOISE, ICP_ROUNDS = 12_000, 300, 0.008, 30
SEED = 2718  # not one that the shipped weights were trained with
Deformer = Callable[[OrientedPoints, np.random.Generator], Deformation]


def flow(level: float) -> Deformer:
    return lambda shape, rng: Splines.random(np.array([level]), rng).flow


def elastic(shape: OrientedPoints, rng: np.random.Generator) -> Deformation:
    return elastic_warp(shape, rng.uniform(0.04, 0.14), rng)


def bend(shape: OrientedPoints, rng: np.random.Generator) -> Deformation:
    """A shear that grows with x^2 and a twist about x. Both keep the volume exactly, and training uses neither."""
    axes = batch(Rotation.from_quat(rng.normal(size=4)).as_matrix())
    curvature, twist = rng.uniform(0.15, 0.4), rng.uniform(-0.4, 0.4)

    def warp(points: torch.Tensor) -> torch.Tensor:
        x, y, z = (points @ axes).unbind(-1)
        cos, sin = torch.cos(twist * x), torch.sin(twist * x)
        return torch.stack([x, cos * y - sin * z + curvature * x**2, sin * y + cos * z], -1) @ axes.mT

    return warp


@dataclass(frozen=True)
class Trial:
    deform: Deformer
    seen: tuple[float, float] = (1, 1)
    sparse: bool = False  # the view is a bare, noisy cloud; if it is whole, so is the other side
    view_moves: bool = False


SMALL = 0.15, 0.4
FAMILIES = {
    "Whole": {f"level {level}": Trial(flow(level)) for level in LEVELS},
    "Elastic": {"pushed": Trial(elastic), "bent": Trial(bend)},
    "Sparse": {"level 0.4": Trial(flow(0.4), sparse=True), "pushed": Trial(elastic, sparse=True)},
    "Partial": {
        "40 to 90% fixed, level 0.4": Trial(flow(0.4), (0.4, 0.9)),
        "15 to 40% fixed, level 0.4": Trial(flow(0.4), SMALL),
        "15 to 40% fixed, pushed": Trial(elastic, SMALL),
        "15 to 40% moving, pushed": Trial(elastic, SMALL, view_moves=True),
    },
    "Partial and sparse": {
        "15 to 40% fixed, pushed": Trial(elastic, SMALL, sparse=True),
        "15 to 40% fixed, bent": Trial(bend, SMALL, sparse=True),
        "15 to 40% moving, pushed": Trial(elastic, SMALL, sparse=True, view_moves=True),
    },
}


def batch(points: np.ndarray) -> torch.Tensor:
    return torch.tensor(points[None], dtype=torch.float32)


def warped(shape: OrientedPoints, warp: Deformation) -> OrientedPoints:
    positions, normals = batch(shape.positions), batch(shape.directions)
    normals = carry_normals(normals, positions, warp)
    return replace(shape, positions=warp(positions)[0].double().numpy(), directions=normals[0].double().numpy())


def icp(part: OrientedPoints, truth: OrientedPoints, whole: OrientedPoints) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotation and shift that lay the part on the whole, starting from those that lay it on its true place."""
    points, tree = batch(part.positions[:SPARSE_POINTS]), KDTree(whole.positions)
    turn, shift = rotations_and_shifts(points, batch(truth.positions[:SPARSE_POINTS]))
    for _ in range(ICP_ROUNDS):
        turn, shift = rotations_and_shifts(
            points, batch(whole.positions[tree.query((points @ turn + shift)[0].numpy())[1]])
        )
    return turn, shift


def make_pair(
    organ: OrientedPoints, trial: Trial, rng: np.random.Generator
) -> tuple[OrientedPoints, OrientedPoints, Deformation]:
    """The moving side, the fixed side and the true map. The sides share no sample."""
    order, warp = rng.permutation(len(organ)), trial.deform(organ, rng)
    whole, view = organ.only(order[::2]), partial_view(organ.only(order[1::2]), rng.uniform(*trial.seen), rng)
    view = view.only(rng.permutation(len(view))[: SPARSE_POINTS if trial.sparse else None])
    if trial.view_moves:
        turn, shift = icp(view, warped(view, warp), warped(whole, warp))
        turn, shift = turn.mT, -shift @ turn.mT
    else:
        turn, shift = icp(warped(view, warp), view, whole)

    def truth(points: torch.Tensor) -> torch.Tensor:
        return warp(points) @ turn + shift

    whole, view = (warped(whole, truth), view) if trial.view_moves else (whole, warped(view, truth))
    if trial.sparse:
        view = bare_cloud(view, NOISE, rng)
        if trial.seen[0] == 1:
            whole = bare_cloud(whole.only(slice(SPARSE_POINTS)), NOISE, rng)
    return (view, whole, truth) if trial.view_moves else (whole, view, truth)


def measure(organ: OrientedPoints, trial: Trial, rng: np.random.Generator, options: argparse.Namespace) -> list[float]:
    """The error of ICP alone, then that of each weight file."""
    moving, fixed, truth = make_pair(organ, trial, rng)
    networks = [load_network(path, CPU) for path in [*options.weights, GENERAL_WEIGHTS]]
    answers = [predict_displacements(network, moving, fixed, roughly=options.roughly) for network in networks]
    return [
        np.linalg.norm(targets - truth(batch(sources))[0].numpy(), axis=1).mean()
        for sources, targets in [(answers[0][0],) * 2, *answers]
    ]


def summary(errors: np.ndarray) -> list[str]:
    """Cells from (pairs, 1 + weight files) errors. The last are the shipped weights' paired change from each other."""
    start, *networks = errors.T
    cells = [f"{error.mean():.4f} / {np.median(error):.4f} / {(error > start).sum()}" for error in networks]
    for other in networks[:-1]:
        changes = (networks[-1] - other) / other.mean()
        cells.append(f"{changes.mean():+.0%} ± {changes.std(ddof=1) / len(changes) ** 0.5:.0%}")
    return [f"{start.mean():.4f}", *cells]


def unseen_organs(data: Path | None, subjects: int) -> list[OrientedPoints]:
    if data is None:
        rng = np.random.default_rng(SEED)
        return [generated_shape(rng) for _ in range(subjects * len(ORGANS))]
    return [sample_surface(surface, SAMPLES) for organ in ORGANS for surface in organ_surfaces(data, organ, subjects)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="holds test/abdomen and test/heart_ed_es")
    parser.add_argument("--subjects", type=int, default=4, help="of each of the four organs")
    parser.add_argument("--warps", type=int, default=2, help="of each subject, in each row")
    parser.add_argument("--weights", type=Path, nargs="+", default=[], help="to compare with the shipped ones")
    parser.add_argument("--roughly", action="store_true", help="with the few points and steps of a start for EM")
    options = parser.parse_args()
    organs = [in_unit_sphere(organ) for organ in unseen_organs(options.data, options.subjects)] * options.warps
    names, rng = [path.stem for path in options.weights], np.random.default_rng([SEED, 1])
    print(f"{len(organs)} pairs a row: mean error / median error / pairs that end worse than ICP left them")
    print_header("Pairs", "ICP", *names, "Shipped", *(f"Change from {name} ± standard error" for name in names))
    for family, trials in FAMILIES.items():
        rows = []
        for name, trial in trials.items():
            rows.append(np.array([measure(organ, trial, rng, options) for organ in organs]))
            print_row(f"{family}, {name}", *summary(rows[-1]))
        print_row(f"**{family}**", *summary(np.concatenate(rows)))


if __name__ == "__main__":
    main()
