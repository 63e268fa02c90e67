"""One side of a registration, ready for it: its parts, and the oriented points taken from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from anatreg.errors import InputError
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.rims import rim_of
from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import sample_surfaces, surface_of
from anatreg.geometry.triangles import Surface, vertices_of
from anatreg.points import Orientation, OrientedPoints, joined, main_points, parts_of
from anatreg.progress import Progress, part_of

SURFACE_SAMPLES = 12_000  # shared among the parts
FEWEST_SAMPLES = 2_000  # of one part

Parts = Mapping[str, Structure]
"""Both sides have the same keys in the same order. Part k of the points comes from the k-th."""


@dataclass(frozen=True)
class Anatomy:
    parts: Parts
    points: OrientedPoints
    surfaces: tuple[Surface, ...] = ()  # for shapes, one for each part

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(part.name for part in self.parts.values()))


def vessel_anatomies(moving: Parts, fixed: Parts, progress: Progress) -> tuple[Anatomy, Anatomy]:
    """Leaves out a part that has no centerline on one side, as long as another part remains."""
    found: dict[str, list[OrientedPoints]] = {}
    for number, name in enumerate(moving):
        starts = [(number + side / 2) / len(moving) for side in range(3)]
        try:
            found[name] = [
                extract_centerlines(parts[name], part_of(progress, starts[side], starts[side + 1]))
                for side, parts in enumerate((moving, fixed))
            ]
        except InputError:
            if not found and number == len(moving) - 1:
                raise

    def anatomy(parts: Parts, side: int) -> Anatomy:
        points = joined({number: pair[side] for number, pair in enumerate(found.values())})
        return Anatomy({name: parts[name] for name in found}, points)

    return anatomy(moving, 0), anatomy(fixed, 1)


def shape_anatomies(moving: Parts, fixed: Parts, progress: Progress) -> tuple[Anatomy, Anatomy]:
    surfaces: list[list[Surface]] = [[], []]
    samples: list[dict[int, OrientedPoints]] = [{}, {}]
    for part, structures in enumerate(zip(moving.values(), fixed.values(), strict=True)):
        for side, structure in enumerate(structures):
            progress("Finding the surfaces", (part + side / 2) / len(moving))
            surfaces[side].append(_checked_surface(structure))
        pair = sample_surfaces(
            surfaces[0][part], surfaces[1][part], max(FEWEST_SAMPLES, SURFACE_SAMPLES // len(moving))
        )
        ends = [
            rim_of(surfaces[side][part], pair[side]) or pair[side].only(parts_of(pair[side]) < 0) for side in (0, 1)
        ]
        for side in range(2):
            samples[side][part] = main_points(pair[side]) if all(ends) else pair[side]
            if all(ends):
                samples[side][~part] = ends[side]
    all_signed = all(points.orientation is Orientation.NORMAL for points in samples[0].values())
    orientation = Orientation.NORMAL if all_signed else Orientation.UNSIGNED_NORMAL
    moving_points, fixed_points = (replace(joined(side), orientation=orientation) for side in samples)
    return Anatomy(moving, moving_points, tuple(surfaces[0])), Anatomy(fixed, fixed_points, tuple(surfaces[1]))


def _checked_surface(structure: Structure) -> Surface:
    surface = surface_of(structure)
    _, middle, longest = np.linalg.eigvalsh(np.cov(vertices_of(surface).T))
    if middle <= 1e-10 * longest:
        raise InputError(f"{structure.name} lies on a line, so it is not a surface.")
    return surface
