"""An endless supply of organ-like surfaces.

Each is the zero level of a function on a lattice that is negative inside and roughly a distance near zero.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from anatreg.points import Orientation, OrientedPoints

LATTICE = 48  # nodes along each axis
EXTENT = 1.35

Solid = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From (3, N) positions to (N,) values."""


def generated_shape(rng: np.random.Generator, family: str | None = None) -> OrientedPoints:
    """A few thousand samples of a new shape, from one of the `FAMILIES` or from any."""
    family = family or str(rng.choice(list(FAMILIES)))
    nodes = np.stack(np.meshgrid(*[np.linspace(-EXTENT, EXTENT, LATTICE, dtype=np.float32)] * 3, indexing="ij"))
    space = nodes.reshape(3, -1)
    for frequency, amplitude in ((2.0, 0.14), (5.0, 0.04), (10.0, 0.014)):
        waves = np.sin(_single(rng.normal(0, frequency / 1.5, (6, 3))) @ space + _single(rng.uniform(0, 7, (6, 1))))
        space = space + _single(rng.normal(0, amplitude * rng.uniform(0.1, 0.8), (3, 6))) @ waves
    # The ball closes whatever would reach the edge of the lattice.
    values = np.maximum(FAMILIES[family](space, rng).reshape(nodes.shape[1:]), _length(nodes) - EXTENT + 0.05)
    positions, normals = _zero_level(values)
    if family == "bowl":
        kept = positions[:, 2] < np.quantile(positions[:, 2], rng.uniform(0.55, 0.9))
        positions, normals = positions[kept], normals[kept]
    # A surface crosses more lattice edges where it runs obliquely.
    return OrientedPoints(positions, normals, 1 / np.abs(normals).sum(axis=1), Orientation.NORMAL)


def _lobed(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    values = _ellipsoid(space, rng.uniform(0.45, 0.85, 3))
    for _ in range(rng.integers(1, 5)):
        values = _union(values, _lump(space, rng, 0.55, rng.uniform(0.2, 0.6, 3)), rng.uniform(0.03, 0.12))
    return values


def _bean(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    radii = rng.uniform([0.9, 0.45, 0.35], [1.15, 0.7, 0.6])
    bent = space + _single([[0], [rng.uniform(0, 0.35)], [0]]) * -(space[0] ** 2)
    hilum = _ellipsoid(space - _single([[rng.normal(0, 0.1)], [radii[1] * 0.9], [0]]), rng.uniform(0.15, 0.45, 3))
    return -_union(-_ellipsoid(bent, radii), hilum, 0.05)


def _elongated(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    bent = space - _single([[0], [rng.uniform(0, 0.7)], [0]]) * (space[0] ** 2 - 0.4)
    bent[1:] /= np.exp(rng.uniform(0, 0.5) * space[0])
    return _ellipsoid(bent, rng.uniform([1.0, 0.22, 0.22], [1.2, 0.45, 0.45]))


def _wedge(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A dome whose underside is pressed in by its neighbours, as a liver or a spleen is."""
    values = _ellipsoid(space, rng.uniform([0.95, 0.65, 0.6], [1.2, 0.95, 0.9]))
    direction = rng.normal([0.5, 0, -1], 0.25)
    radius = rng.uniform(0.9, 2.5)
    centre = direction / np.linalg.norm(direction) * (radius + rng.uniform(-0.15, 0.2))
    values = -_union(-values, _length(space - _single(centre)[:, None]) - radius, 0.06)
    for _ in range(rng.integers(0, 4)):
        values = -_union(-values, _lump(space, rng, 0.55, rng.uniform(0.1, 0.4, 3)), 0.04)
    return _union(values, _lump(space, rng, 0.3, rng.uniform(0.2, 0.45, 3)), 0.05)


def _chamber(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One ventricle, or two side by side."""
    values = _ellipsoid(space, rng.uniform([0.55, 0.55, 0.85], [0.8, 0.8, 1.2]))
    beside = _ellipsoid(space - _single([[rng.uniform(0, 0.6)], [0], [0.25]]), rng.uniform(0.45, 0.85, 3))
    return _union(values, beside, 0.04)


def _capped(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return -_union(-_chamber(space, rng), rng.uniform(0.1, 0.7) - space[2], 0.03)


def _hollow(space: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    wall = np.abs(_chamber(space, rng) + 0.05) - rng.uniform(0.08, 0.16)
    return -_union(-wall, rng.uniform(0.2, 1.2) - space[2], 0.03)


FAMILIES: dict[str, Solid] = {
    "lobed": _lobed,
    "bean": _bean,
    "elongated": _elongated,
    "wedge": _wedge,
    "bowl": _chamber,
    "capped": _capped,
    "hollow": _hollow,
}


def _single(values: object) -> np.ndarray:
    return np.asarray(values, np.float32)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("a...,a...->...", vectors, vectors))


def _ellipsoid(space: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return (_length(space / _single(radii)[:, None]) - 1) * float(radii.min())


def _lump(space: np.ndarray, rng: np.random.Generator, distance: float, radii: np.ndarray) -> np.ndarray:
    """An ellipsoid in any orientation, at this distance from the origin."""
    turn, direction = _single(Rotation.from_quat(rng.normal(size=(2, 4))).as_matrix())
    return _ellipsoid(turn @ (space - distance * direction[:, :1]), radii)


def _union(first: np.ndarray, second: np.ndarray, rounding: float) -> np.ndarray:
    """A minimum whose crease is rounded."""
    return (first + second - np.sqrt((first - second) ** 2 + 4 * rounding**2)) / 2


def _zero_level(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the lattice's edges cross zero, in lattice steps, and the unit gradient there."""
    gradients = np.stack(np.gradient(values), axis=-1)
    positions, normals = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        starts = np.argwhere(np.diff(values < 0, axis=axis))
        near, far = tuple(starts.T), tuple((starts + step).T)
        along = (values[near] / (values[near] - values[far]))[:, None]
        positions.append(starts + along * step)
        normals.append((1 - along) * gradients[near] + along * gradients[far])
    directions = np.concatenate(normals)
    return np.concatenate(positions), directions / np.linalg.norm(directions, axis=1, keepdims=True)
