"""One side of a registration on its device."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from anatreg.clouds.cloud import Cloud
from anatreg.clouds.frame import Spread, moved
from anatreg.clouds.neighbours import spacing_of
from anatreg.clouds.pooling import pool_to_count
from anatreg.points import OrientedPoints, Structures, main_points, parts_of

STRAY = 8.0  # radii from the centre; under 2% of a side can lie further out
PACKING = 0.73  # the spacing of a surface's samples, over the root of the area of each


@dataclass(frozen=True)
class Framed:
    cloud: Cloud  # in the principal frame, with the radius as the unit
    spread: Spread
    is_curves: bool  # samples of centerlines, rather than bare points
    even_spacings: dict[int, float] | None  # between each part's samples, where what each stands for tells it
    has_outside: bool
    amount: float  # the whole length or area, in the input's unit
    vessels: "Framed | None" = None  # those in these organs, in the same frame

    @classmethod
    def with_vessels(cls, side: Structures, device: torch.device) -> "Framed":
        main = cls.of(side[0], device)
        return replace(main, vessels=cls._in_frame(side[1], main.spread, device)) if len(side) > 1 else main

    @classmethod
    def of(cls, points: OrientedPoints, device: torch.device) -> "Framed":
        spread = Spread.of(main_points(points))
        # A few stray points would set the unit, and leave the anatomy smaller than the finest level resolves.
        while spread.reach > STRAY * spread.radius:
            near = points.keeping(np.linalg.norm(points.positions - spread.centre, axis=1) < STRAY * spread.radius)
            if not np.ptp(near.positions, axis=0).any() or set(parts_of(near)) != set(parts_of(points)):
                break
            points, spread = near, Spread.of(main_points(near))
        return cls._in_frame(points, spread, device)

    @classmethod
    def _in_frame(cls, points: OrientedPoints, spread: Spread, device: torch.device) -> "Framed":
        cloud, parts = Cloud.of(points, device, spread.centre, spread.radius, spread.axes), parts_of(points)
        is_curves = points.edges is not None
        typical = {part: float(np.median(points.weights[parts == part])) for part in np.unique(parts) if part >= 0}
        spacings = {
            part: (PACKING * own**0.5 if cloud.is_surface else own) / spread.radius for part, own in typical.items()
        }
        amount = float(main_points(points).weights.sum())
        return cls(
            cloud, spread, is_curves, spacings if cloud.is_surface or is_curves else None, points.has_outside, amount
        )

    @cached_property
    def spacings(self) -> np.ndarray:
        """(P,): the typical distance from a point to its nearest neighbour, in each part in rising order."""
        cloud = self.cloud
        parts = [next(iter(self.even_spacings or [0]))] if cloud.parts is None else cloud.parts.unique().tolist()
        if self.even_spacings:
            return np.array([self.even_spacings[max(part, ~part)] for part in parts])
        return np.array(
            [
                spacing_of(cloud.positions[:, cloud.parts == part] if len(parts) > 1 else cloud.positions)
                for part in parts
            ]
        )

    @property
    def kinds(self) -> tuple["Framed", ...]:
        return (self, self.vessels) if self.vessels else (self,)

    @property
    def to_world(self) -> np.ndarray:
        return self.spread.to_world(self.spread.radius)

    def without_ends(self) -> "Framed":
        return self if self.cloud.parts is None else replace(self, cloud=self.cloud.only(self.cloud.parts >= 0))

    def pooled(self, count: int) -> "Framed":
        return replace(self, cloud=pool_to_count(self.cloud, count), is_curves=False, even_spacings=None)

    def on_host(self) -> OrientedPoints:
        """In the principal frame still."""
        cloud = self.cloud
        values = torch.cat([cloud.positions, cloud.directions, cloud.amounts[None]]).cpu().numpy().T.copy()
        parts = None if cloud.parts is None else cloud.parts.cpu().numpy()
        arrays = values[:, :3], values[:, 3:6], values[:, 6]
        return OrientedPoints(*arrays, cloud.orientation, parts=parts, outward=self.has_outside)

    def points(self) -> OrientedPoints:
        """Back on the host, in the input's frame and unit."""
        return moved(self.on_host(), self.to_world)
