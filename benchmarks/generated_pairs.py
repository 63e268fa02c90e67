"""Generated registrations from easy to hopeless, with known truth. Lengths are in millimetres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.geometry.arrays import unit
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import Surface, arrays_of, without_unused
from anatreg.phantoms.organ import organ_pair
from anatreg.phantoms.vessels import vessel_tree

Map = Callable[[np.ndarray], np.ndarray]
TROUBLES = {
    "none": 4,
    "strong bend": 2,
    "large turn": 2,
    "partial": 2,
    "partial and turned": 1,
    "little overlap": 1,
    "mirrored": 1,
    "RAS for LPS": 1,
    "metres": 0.4,
    "unrelated": 1,
}  # and how often each is drawn


@dataclass(frozen=True)
class Pair:
    kind: str
    trouble: str
    moving: vtkPolyData | np.ndarray
    fixed: vtkPolyData | np.ndarray
    moving_truth: np.ndarray  # where both sides show the anatomy; inside the organ for shapes
    fixed_truth: np.ndarray
    stop_at: str = "deformable"


def generate(seed: int, trouble: str = "") -> Pair:
    rng = np.random.default_rng(seed)
    kind = ("vessels", "shape")[seed % 2]
    trouble = trouble or str(rng.choice(list(TROUBLES), p=np.array(list(TROUBLES.values())) / sum(TROUBLES.values())))
    make = generated_tree if kind == "vessels" else generated_organ
    anatomy = make(rng)
    other = make(rng) if trouble == "unrelated" else anatomy

    strength = rng.uniform(12, 30) if trouble == "strong bend" else rng.uniform(1, 12)
    bend = flow(rng, strength * anatomy.radius / 70, anatomy.radius)
    turn = Rotation.from_rotvec(rng.normal(size=3) * 0.08).as_matrix()
    if "turn" in trouble:
        turn = Rotation.random(random_state=rng).as_matrix()
    turn = turn * {"mirrored": [-1, 1, 1], "RAS for LPS": [-1, -1, 1]}.get(trouble, [1, 1, 1])
    shift = rng.normal(size=3) * (150 if "turn" in trouble or rng.random() < 0.2 else 5)

    # Each side shows what lies beyond a plane.
    normal = unit(rng.normal(size=(1, 3)))[0]
    heights, shares = anatomy.points @ normal, [1.0, 1.0]
    if "partial" in trouble:
        shares[rng.integers(2)] = rng.uniform(0.35, 0.8)
    if trouble == "little overlap":
        shares = [rng.uniform(0.5, 0.7)] * 2
    low, high = np.quantile(heights, 1 - shares[0]) - 1e-6, np.quantile(heights, shares[1]) + 1e-6

    def to_moving(points: np.ndarray) -> np.ndarray:
        return points / 1000 if trouble == "metres" else points

    def to_fixed(points: np.ndarray) -> np.ndarray:
        return bend(points) @ turn.T + shift

    truth = anatomy.truth[(anatomy.truth @ normal > low) & (anatomy.truth @ normal < high)]
    if not len(truth):
        truth = anatomy.truth
    as_keypoints = kind == "vessels" and rng.random() < 0.15
    return Pair(
        kind,
        trouble,
        anatomy.observed(heights > low, to_moving, rng, as_keypoints),
        other.observed((other.points @ normal < high) | (other is not anatomy), to_fixed, rng, as_keypoints),
        to_moving(truth),
        to_fixed(truth) + (np.inf if trouble == "unrelated" else 0),
    )


def flow(rng: np.random.Generator, size: float, radius: float, steps: int = 8) -> Map:
    """A smooth map that moves points by about `size`, in steps small enough not to fold."""
    wavenumbers = np.geomspace(1, rng.uniform(2, 8), 16)
    fronts, phases = unit(rng.normal(size=(16, 3))) * wavenumbers[:, None] / radius, rng.uniform(0, 2 * np.pi, 16)
    pushes = rng.normal(size=(16, 3)) / wavenumbers[:, None] ** 2
    pushes *= size / np.sqrt((pushes**2).sum() / 2)

    def follow(points: np.ndarray) -> np.ndarray:
        for _ in range(steps):
            points = points + np.sin(points @ fronts.T + phases) @ pushes / steps
        return points

    return follow


@dataclass(frozen=True)
class Specimen:
    points: np.ndarray
    cells: np.ndarray  # edges or triangles
    truth: np.ndarray
    radii: np.ndarray | None = None

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points.std(axis=0)))

    def observed(
        self, seen: np.ndarray, place: Map, rng: np.random.Generator, as_keypoints: bool
    ) -> vtkPolyData | np.ndarray:
        """With a segmentation's small, locally alike errors, and for vessels its gaps."""
        points = self.points + np.sin(self.points @ rng.normal(size=(3, 12)) / 2 + np.arange(12)) @ rng.normal(
            size=(12, 3)
        ) * rng.uniform(0.02, 0.15)
        if self.radii is None:
            vertices, faces = without_unused(place(points), self.cells[seen[self.cells].all(axis=1)])
            return vtkPolyData(
                points=(surface := Surface.from_arrays(vertices, faces)).GetPoints(), polys=surface.GetPolys()
            )
        seen = seen & (np.repeat(rng.random(len(points)), 15)[: len(points)] > rng.uniform(0, 0.25))
        if as_keypoints:
            return place(points[seen & (rng.random(len(points)) < 0.25)])
        edges = (np.cumsum(seen) - 1)[self.cells[seen[self.cells].all(axis=1)]]
        return polyline_model(place(points[seen]), edges, self.radii[seen] * rng.uniform(0.8, 1.2, seen.sum()))


def generated_tree(rng: np.random.Generator) -> Specimen:
    tree = vessel_tree(int(rng.integers(2**31)), tips=int(rng.integers(20, 200)))
    return Specimen(tree.positions, tree.edges, rng.choice(tree.positions, 400), tree.radii)


def generated_organ(rng: np.random.Generator) -> Specimen:
    """A liver-like organ or a rounder one, reshaped so that no two are alike."""
    if rng.random() < 0.6:
        vertices, faces, inside = _liver()
    else:
        vertices, faces = arrays_of(vtkSphereSource(radius=1, theta_resolution=70, phi_resolution=50)())
        axes, balls = rng.uniform([45, 30, 20], [75, 50, 40]), unit(rng.normal(size=(300, 3)))
        vertices, inside = vertices * axes, balls * axes * rng.uniform(0, 0.9, (300, 1)) ** (1 / 3)
    radius = float(np.linalg.norm(vertices.std(axis=0)))
    coarse, fine = flow(rng, 0.25 * radius, radius), flow(rng, 0.08 * radius, radius / 3)
    return Specimen(fine(coarse(vertices)), faces, fine(coarse(inside)))


@cache
def _liver() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pair = organ_pair()
    return *arrays_of(surface_of(Structure("liver", pair.moving))), pair.moving_landmarks
