"""Stand-ins for the lung and liver cases, made with only torch, NumPy and SciPy."""

import numpy as np
import torch
from point_files import Job

from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.network.clouds import UnitFrame
from anatreg.network.pairs import carry_normals
from anatreg.network.shapes import generated_shape
from anatreg.network.warps import Splines
from anatreg.points import OrientedPoints, PointPairs

RADIUS, LEVEL = 130.0, 0.12  # mm, and the warp's strength in radii
VESSEL_POINTS, GENERATIONS, LANDMARKS = 60_000, 12, 300


def vessel_job() -> Job:
    rng = np.random.default_rng(0)
    starts, ends = _branches(rng)
    lengths, warp = np.linalg.norm(ends - starts, axis=1), Splines.random(np.array([LEVEL]), rng)

    def samples(count: int) -> np.ndarray:
        places = np.interp((np.arange(count) + rng.random(count)) / count, _shares(lengths), range(len(lengths) + 1))
        branch = places.astype(int)
        return starts[branch] + (places - branch)[:, None] * (ends - starts)[branch]

    sides = samples(VESSEL_POINTS), _bent(warp, samples(VESSEL_POINTS))
    return Job(*(oriented_cloud(RADIUS * side) for side in sides), _truth(warp, samples(LANDMARKS)))


def shape_job() -> Job:
    rng = np.random.default_rng(0)
    shape, warp = generated_shape(rng, "wedge"), Splines.random(np.array([LEVEL]), rng)
    shape = UnitFrame.of(shape).enter(shape)
    normals = carry_normals(_batch(shape.directions), _batch(shape.positions), warp.flow)[0].double().numpy()
    areas = shape.weights * RADIUS**2
    moving = OrientedPoints(RADIUS * shape.positions.astype(float), shape.directions, areas, shape.orientation)
    fixed = OrientedPoints(RADIUS * _bent(warp, shape.positions), normals, areas, shape.orientation)
    return Job(moving, fixed, _truth(warp, rng.permutation(shape.positions)[:LANDMARKS]))


def _branches(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A tree that fills a box: each branch heads for the middle of its tissue, which its children then halve."""
    tips, tissue, starts, ends = np.zeros((1, 3)), rng.uniform(-1, 1, (1, 2 ** (GENERATIONS + 2), 3)), [], []
    tissue *= [0.9, 0.55, 0.8]
    for _ in range(GENERATIONS):
        across = tissue.std(axis=1, keepdims=True) ** 3 * rng.normal(size=(len(tissue), 1, 3))
        order = (tissue * across).sum(axis=2).argsort(axis=1)
        tissue = np.take_along_axis(tissue, order[..., None], axis=1).reshape(2 * len(tissue), -1, 3)
        starts.append(tips.repeat(2, axis=0))
        ends.append(tips := starts[-1] + 0.6 * (tissue.mean(axis=1) - starts[-1]))
    return np.vstack(starts), np.vstack(ends)


def _shares(lengths: np.ndarray) -> np.ndarray:
    return np.r_[0, lengths.cumsum()] / lengths.sum()


def _batch(vectors: np.ndarray) -> torch.Tensor:
    return torch.tensor(vectors[None], dtype=torch.float32)


def _bent(warp: Splines, points: np.ndarray) -> np.ndarray:
    return warp.flow(_batch(points))[0].double().numpy()


def _truth(warp: Splines, points: np.ndarray) -> PointPairs:
    return PointPairs(moving=RADIUS * points.astype(float), fixed=RADIUS * _bent(warp, points))
