"""Small jobs that need only torch, NumPy and SciPy, so that their tests also run on a bare GPU server."""

from dataclasses import replace
from functools import cache

import numpy as np

from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.mixture.frame import turned
from anatreg.network.shapes import generated_shape
from anatreg.points import PointPairs


def bend(points):
    return points + 5 * np.sin(np.roll(points, 1, axis=1) / 45) + [3, -2, 2]


def guides_for(truth):
    return PointPairs(moving=truth.moving[::20], fixed=truth.fixed[::20])


def truth_at(points):
    return PointPairs(moving=points, fixed=bend(points))


@cache
def curves():
    rng, along = np.random.default_rng(0), np.linspace(0, 1, 80)[:, None]
    starts, runs, bows = rng.normal(size=(3, 25, 1, 3)) * np.reshape([30, 35, 10], (3, 1, 1, 1)) * [1.3, 1, 0.7]
    points = (starts + along * runs + np.sin(4 * along) * bows).reshape(-1, 3)
    return oriented_cloud(points), oriented_cloud(bend(points)), truth_at(points[::10])


@cache
def surfaces():
    """In two parts."""
    shape = generated_shape(np.random.default_rng(0), "wedge")
    positions = shape.positions - shape.positions.mean(axis=0, dtype=float)
    positions *= 60 / np.linalg.norm(positions.std(axis=0))
    moving = replace(shape, positions=positions, parts=(positions[:, 0] > 15) * 1)
    jacobians = np.stack([bend(moving.positions + h) - bend(moving.positions - h) for h in np.eye(3) / 2], axis=-1)
    fixed = replace(moving, positions=bend(moving.positions), directions=turned(moving, jacobians))
    return moving, fixed, truth_at(moving.positions[:: len(moving) // 200])


JOBS = {"curves": curves, "surfaces": surfaces}
