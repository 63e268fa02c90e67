"""One side of a registration on its device."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from anatreg.clouds.cloud import Cloud
from anatreg.clouds.frame import Spread, moved
from anatreg.clouds.neighbours import spacing_of
from anatreg.clouds.pooling import pool_to_count
from anatreg.points import OrientedPoints, main_points, parts_of

STRAY = 8.0  # radii from the centre; under 2% of a side can lie further out
PACKING = 0.73  # the spacing of a surface's samples, over the root of the area of each


@dataclass(frozen=True)
class Framed:
    cloud: Cloud  # in the principal frame, with the radius as the unit
    spread: Spread
    is_curves: bool  # samples of centerlines, rather than bare points
    even_spacing: float | None  # between samples, where what each stands for tells it

    @classmethod
    def of(cls, points: OrientedPoints, device: torch.device) -> "Framed":
        is_curves, spread = points.edges is not None, Spread.of(main_points(points))
        # A few stray points would set the unit, and leave the anatomy smaller than the finest level resolves.
        while spread.reach > STRAY * spread.radius:
            near = points.only(np.linalg.norm(points.positions - spread.centre, axis=1) < STRAY * spread.radius)
            if not np.ptp(near.positions, axis=0).any() or set(parts_of(near)) != set(parts_of(points)):
                break
            points, spread = near, Spread.of(main_points(near))
        cloud, even_spacing = Cloud.of(points, device, spread.centre, spread.radius, spread.axes), None
        if cloud.is_surface:
            even_spacing = PACKING * float(np.median(points.weights)) ** 0.5 / spread.radius
        elif is_curves:
            even_spacing = float(np.median(points.weights)) / spread.radius
        return cls(cloud, spread, is_curves, even_spacing)

    @cached_property
    def spacing(self) -> float:
        """The typical distance from a point to its nearest neighbour."""
        return self.even_spacing or spacing_of(self.cloud.positions)

    @property
    def to_world(self) -> np.ndarray:
        return self.spread.to_world(self.spread.radius)

    def without_rims(self) -> "Framed":
        return self if self.cloud.parts is None else replace(self, cloud=self.cloud.only(self.cloud.parts >= 0))

    def pooled(self, count: int) -> "Framed":
        return replace(self, cloud=pool_to_count(self.cloud, count), is_curves=False, even_spacing=None)

    def points(self) -> OrientedPoints:
        """Back on the host, in the input's frame and unit."""
        cloud = self.cloud
        values = torch.cat([cloud.positions, cloud.directions, cloud.amounts[None]]).cpu().numpy().T.astype(float)
        parts = None if cloud.parts is None else cloud.parts.cpu().numpy()
        points = OrientedPoints(values[:, :3], values[:, 3:6], values[:, 6], cloud.orientation, parts=parts)
        return moved(points, self.to_world)
