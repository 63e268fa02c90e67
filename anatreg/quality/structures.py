"""The figures of one structure. Lengths and volumes are in the inputs' unit."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from anatreg.geometry.anatomy import Member
from anatreg.options import MEASURE, RIGID
from anatreg.quality.matching import Matching
from anatreg.quality.overlap import Overlap, dice, enclosed_volume, growth_of
from anatreg.transform.warp import Warp


@dataclass(frozen=True)
class StructureCloseness:
    dice: float | None  # if both sides are closed
    mean_surface_distance: float  # between surfaces or centerlines: the mean of both directions' means
    hd95: float  # the 95th percentile of both directions' distances together
    volume: float | None  # of the moving structure if it is closed: as given, or as the transform leaves it


@dataclass(frozen=True)
class StructureQuality:
    kind: str  # "organ" or "vessels"
    role: str  # "fit", "rigid" or "measure"
    before: StructureCloseness
    after: StructureCloseness
    fixed_volume: float | None
    matched_moving: float  # the share of that side that has a counterpart
    matched_fixed: float
    overlaps: tuple[Overlap | None, ...] = field(repr=False)  # before and after

    def figures(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {name: value for name, value in asdict(self).items() if name != "overlaps"}


def matching_of(moving: Member, fixed: Member, warp: Warp) -> Matching:
    """A small structure cannot match more closely than its voxels allow."""
    voxel = max((one.surface.slice_thickness for one in (moving, fixed) if one.surface is not None), default=0)
    return Matching(moving.points, fixed.points, warp, voxel / 2)


def measure_structure(moving: Member, fixed: Member, warp: Warp, matching: Matching) -> StructureQuality:
    volume, fixed_volume = enclosed_volume(moving.surface), enclosed_volume(fixed.surface)
    volumes: list[float | None] = [None, None]
    overlaps: tuple[Overlap | None, ...] = None, None
    if volume and moving.surface is not None:
        volumes = [volume, volume * growth_of(moving.surface, warp)]
        if fixed_volume and fixed.surface is not None:
            overlaps = tuple(Overlap.of(moving.surface, fixed.surface, one) for one in (Warp(np.eye(4)), warp))
    before, after = (
        StructureCloseness(
            dice([overlaps[stage]]),
            float(np.mean(matching.mean_distances(stage))),
            float(np.percentile(matching.distances(stage), 95)),
            volumes[stage],
        )
        for stage in (0, 1)
    )
    role = moving.treatment if moving.treatment in (RIGID, MEASURE) else "fit"
    return StructureQuality(
        moving.kind, role, before, after, fixed_volume, matching.matched[0], matching.matched[1], overlaps
    )
