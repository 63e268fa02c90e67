"""Small jobs that need only torch, NumPy and SciPy, so that their tests also run on a bare GPU server."""

from dataclasses import replace
from functools import cache

import numpy as np

from anatreg.clouds.frame import turned
from anatreg.geometry.vessel_clouds import oriented_cloud
from anatreg.network.shapes import generated_shape
from anatreg.points import PointPairs

DENTED = 1500  # a point of the surface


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


def dent(at, push, width):
    """A map that moves the point `at` by `push`, and those within about `width` of it by less."""

    def dented(points):
        for step in range(8):
            distances = np.linalg.norm(points - at - push * step / 8, axis=1, keepdims=True)
            points = points + push / 8 * np.exp(-((distances / width) ** 2) / 2)
        return points

    return dented


@cache
def surfaces():
    """In two parts, with a dent."""
    shape = generated_shape(np.random.default_rng(0), "wedge")
    positions = shape.positions - shape.positions.mean(axis=0, dtype=float)
    scale = 60 / np.linalg.norm(positions.std(axis=0))
    moving = replace(shape, positions=scale * positions, weights=scale**2 * shape.weights)
    moving = replace(moving, parts=(moving.positions[:, 0] > 15) * 1)
    dented = dent(moving.positions[DENTED], -7 * moving.directions[DENTED], 9)
    ahead, behind = ([bend(dented(moving.positions + h)) for h in sign * np.eye(3) / 2] for sign in (1, -1))
    directions = turned(moving, np.stack(np.subtract(ahead, behind), axis=-1))
    fixed = replace(moving, positions=bend(dented(moving.positions)), directions=directions)
    some = slice(None, None, len(moving) // 200)
    return moving, fixed, PointPairs(moving=moving.positions[some], fixed=fixed.positions[some])


JOBS = {"curves": curves, "surfaces": surfaces}
