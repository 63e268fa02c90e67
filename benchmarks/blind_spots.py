"""Generated registrations whose data cannot show the whole error, with known truth. Lengths are in millimetres."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from generated_pairs import Map, Pair, Specimen, flow, generated_organ, generated_tree
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.geometry.arrays import sums_of_each, unit
from anatreg.geometry.triangles import area_vectors, arrays_of

Random = np.random.Generator


def tube(rng: Random, kind: str) -> Pair:
    """A gently curved vessel without branches, as a centerline or a wall. Each scan shows another stretch of it."""
    heights, width = np.arange(-100, 100, 1.0), rng.uniform(6, 14)
    curve, axis = flow(rng, rng.uniform(0, 15), 100), np.outer(heights, [0, 0, 1])
    if kind == "vessels":
        points, cells, radii = axis, np.c_[:199, 1:200], np.full(200, width)
    else:
        angles = np.arange(40) * np.pi / 20
        points = (axis[::2, None] + width * np.c_[np.cos(angles), np.sin(angles), 0 * angles]).reshape(-1, 3)
        here = np.arange(len(points) - 40)
        beside = here - here % 40 + (here + 1) % 40
        cells, radii = np.r_[np.c_[here, beside, here + 40], np.c_[beside, beside + 40, here + 40]], None
    anatomy = Specimen(curve(points), cells, curve(axis[60:140]), radii)
    seen = [(points[:, 2] > rng.uniform(-100, -50)) & (points[:, 2] < rng.uniform(50, 100)) for _ in range(2)]
    return _pair(rng, kind, anatomy, _motion(rng, anatomy, most=5), seen)


def round_organ(rng: Random, kind: str) -> Pair:
    """A spheroid that has spun about its axis, by up to 25 degrees."""
    vertices, faces = arrays_of(vtkSphereSource(radius=1, theta_resolution=70, phi_resolution=50)())
    axes = rng.uniform(20, 45) * np.array([1, 1, rng.uniform(0.7, 1.5)])
    inside = unit(rng.normal(size=(300, 3))) * rng.uniform(0, 0.9, (300, 1)) ** (1 / 3)
    anatomy, spin = Specimen(vertices * axes, faces, inside * axes), Rotation.from_euler("z", rng.uniform(-0.44, 0.44))
    motion = _motion(rng, anatomy, most=4)
    return _pair(rng, "shape", anatomy, lambda points: motion(spin.apply(points)))


def patch(rng: Random, kind: str) -> Pair:
    """An organ against 15 to 35% of its surface, in place. The truth is throughout the organ."""
    anatomy = generated_organ(rng)
    distances = np.linalg.norm(anatomy.points - rng.choice(anatomy.points), axis=1)
    seen = [distances >= 0, distances < np.quantile(distances, rng.uniform(0.15, 0.35))]
    return _pair(rng, "shape", anatomy, _motion(rng, anatomy, most=8), seen)


def unseen_part(rng: Random, kind: str) -> Pair:
    """One side ends at a plane. All the truth lies beyond it."""
    anatomy, normal = _anatomy(rng, kind), unit(rng.normal(size=(1, 3)))[0]
    end, heights = np.quantile(anatomy.truth @ normal, rng.uniform(0.45, 0.85)), anatomy.points @ normal
    anatomy = replace(anatomy, truth=anatomy.truth[anatomy.truth @ normal > end])
    return _pair(rng, kind, anatomy, _motion(rng, anatomy), [np.isfinite(heights), heights < end])


def push(rng: Random, kind: str) -> Pair:
    """A small place is pushed by 4 to 10 mm. Half of the truth lies there."""
    anatomy = _anatomy(rng, kind)
    middle, width = rng.choice(anatomy.points), rng.uniform(8, 14)
    way = unit(rng.normal(size=(1, 3)) if kind == "vessels" else anatomy.points.mean(axis=0) - middle[None])[0]
    shift, motion = way * width * rng.uniform(0.5, 0.7), _motion(rng, anatomy)
    anatomy = _with_truth_near(anatomy, middle, 1.5 * width, rng)
    return _pair(rng, kind, anatomy, lambda points: motion(points + np.outer(_falloff(points, middle, width), shift)))


def resection(rng: Random, kind: str) -> Pair:
    """A shallow cavity, 5 to 15 mm deep, is cut from an organ. Half of the truth is the tissue around it."""
    anatomy = generated_organ(rng)
    index, width = rng.integers(len(anatomy.points)), rng.uniform(10, 20)
    middle, depth = anatomy.points[index], width * rng.uniform(0.5, 0.75)
    cut = -depth * np.outer(_falloff(anatomy.points, middle, width), outward := _normals(anatomy)[index])
    anatomy = _with_truth_near(anatomy, middle - depth * outward, 1.5 * width, rng)
    return _pair(rng, "shape", anatomy, _motion(rng, anatomy), fixed=replace(anatomy, points=anatomy.points + cut))


def fatter_mask(rng: Random, kind: str) -> Pair:
    """The second outline was drawn 0.5 to 2.5 mm further out."""
    anatomy = generated_organ(rng)
    fatter = replace(anatomy, points=anatomy.points + rng.uniform(0.5, 2.5) * _normals(anatomy))
    return _pair(rng, "shape", anatomy, _motion(rng, anatomy), fixed=fatter)


def stopped(stage: str, rng: Random, kind: str) -> Pair:
    anatomy = _anatomy(rng, kind)
    return replace(_pair(rng, kind, anatomy, _motion(rng, anatomy)), stop_at=stage)


BLIND_SPOTS: dict[str, Callable[[Random, str], Pair]] = {
    "tube": tube,
    "round organ": round_organ,
    "patch": patch,
    "unseen part": unseen_part,
    "push": push,
    "resection": resection,
    "fatter mask": fatter_mask,
    "rigid stop": partial(stopped, "rigid"),
    "affine stop": partial(stopped, "affine"),
}


def _anatomy(rng: Random, kind: str) -> Specimen:
    return generated_tree(rng) if kind == "vessels" else generated_organ(rng)


def _motion(rng: Random, anatomy: Specimen, most: float = 12) -> Map:
    bend = flow(rng, rng.uniform(1, most) * anatomy.radius / 70, anatomy.radius)
    turn, shift = Rotation.from_rotvec(rng.normal(size=3) * 0.08), rng.normal(size=3) * 5
    return lambda points: turn.apply(bend(points)) + shift


def _pair(
    rng: Random,
    kind: str,
    anatomy: Specimen,
    motion: Map,
    seen: list[np.ndarray] | None = None,
    fixed: Specimen | None = None,
) -> Pair:
    seen = seen or [np.ones(len(anatomy.points), bool)] * 2
    moving_side = anatomy.observed(seen[0], np.asarray, rng, False)
    fixed_side = (fixed or anatomy).observed(seen[1], motion, rng, False)
    return Pair(kind, "", moving_side, fixed_side, anatomy.truth, motion(anatomy.truth))


def _falloff(points: np.ndarray, middle: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.square(points - middle).sum(axis=1) / (2 * width**2))


def _normals(organ: Specimen) -> np.ndarray:
    return unit(sums_of_each(organ.cells.ravel(), area_vectors(organ.points, organ.cells).repeat(3, axis=0)))


def _with_truth_near(anatomy: Specimen, middle: np.ndarray, reach: float, rng: Random) -> Specimen:
    """The points near `middle` lie between it and the truth that was there, so they are inside the anatomy."""
    offsets = anatomy.truth[np.argsort(np.linalg.norm(anatomy.truth - middle, axis=1))[:100]] - middle
    near = middle + unit(offsets) * rng.uniform(0, reach, (len(offsets), 1))
    return replace(anatomy, truth=np.r_[anatomy.truth[:100], near])
