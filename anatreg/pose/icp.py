"""Robust ICP from many poses at once, on a few points each. It runs on the host, so every device starts alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from anatreg.clouds.frame import Spread
from anatreg.points import Orientation, OrientedPoints, parts_of

REACH = 0.08  # of the radius: how near counts as touching
CELLS, SPARE_CELLS = 64, 3  # along the table's diagonal, and around the points
CROSS = np.cross(np.eye(3)[:, None], -np.eye(3)).reshape(3, 9).astype(np.float32)  # v to the matrix of v x .
DAMPING = 1e-3


class PoseFits(NamedTuple):
    """A batch of poses."""

    rotations: np.ndarray  # (B, 3, 3)
    centres: np.ndarray  # (B, 3), where the source's centre goes
    scales: np.ndarray  # (B,)
    is_whole: np.ndarray  # (B,): the source is taken for all of the target, not for a part of it
    mismatch: np.ndarray  # (B,)

    @classmethod
    def starting_at(cls, rotations: ArrayLike, centres: ArrayLike, growth: float | None = None) -> "PoseFits":
        """Every rotation at every place: as the whole after that `growth`, or else as a part."""
        rotations, centres = np.array(rotations), np.array(centres)
        ones = np.ones(len(rotations) * len(centres))
        starts = np.tile(rotations, (len(centres), 1, 1)), np.repeat(centres, len(rotations), axis=0)
        return cls(*starts, ones * (growth or 1), ones * (growth or 0) > 0, ones)

    @classmethod
    def joined(cls, *batches: "PoseFits") -> "PoseFits":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def best(self, count: int) -> "PoseFits":
        return self.only(np.argsort(self.mismatch)[:count])

    def only(self, kept: np.ndarray | slice) -> "PoseFits":
        return PoseFits(*(values[kept] for values in self))


class IcpTarget:
    """The larger cloud, with a table of the nearest point to everywhere around it. Lengths inside are in its cells."""

    def __init__(self, points: OrientedPoints, source: Spread) -> None:
        self._source, self._parts, extent = source, parts_of(points), np.ptp(points.positions, axis=0)
        self._cell = float(np.linalg.norm(extent)) / CELLS
        self._origin = points.positions.min(axis=0) - SPARE_CELLS * self._cell
        self._positions = _columns((points.positions - self._origin) / self._cell)
        self._directions = _columns(points.directions)
        owners = np.full((extent / self._cell).astype(int) + 2 * SPARE_CELLS + 1, -1, np.int32)
        owners[tuple(self._positions.astype(int))] = np.arange(len(points))
        nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        self._nearest = owners.take((nearest[0] * owners.shape[1] + nearest[1]) * owners.shape[2] + nearest[2])

    def attract(self, source: OrientedPoints, starts: PoseFits, steps: int) -> PoseFits:
        offsets, weights = _columns((source.positions - self._source.centre) / self._cell), _columns(source.weights)
        rotations, centres, scales = (
            values.astype(np.float32)
            for values in (starts.rotations, (starts.centres - self._origin) / self._cell, starts.scales[:, None])
        )
        reach = (REACH * self._source.radius / self._cell * scales) ** 2
        for step in range(steps):
            placed = _turned(rotations * scales[..., None], offsets) + centres.T[..., None]
            partners = self._positions.take(nearest := self._nearest_to(placed), axis=1)
            gaps = np.square(partners - placed).sum(axis=0) / reach
            widening = 5 * 0.4 ** (step / max(1, steps - 1))
            robust = weights / (1 + gaps / widening**2) ** 2
            rotations, own_means, means = _rigid_steps(offsets, partners, robust, rotations)
            centres = means - scales * (rotations @ own_means[..., None])[..., 0]
        cosines = (_turned(rotations, _columns(source.directions)) * self._directions.take(nearest, axis=1)).sum(axis=0)
        fit = fit_of(gaps, cosines, source.orientation) * (parts_of(source) == self._parts.take(nearest))
        centres = self._origin + self._cell * centres.astype(float)
        return PoseFits(rotations, centres, starts.scales, starts.is_whole, 1 - fit @ weights / weights.sum())

    def _nearest_to(self, places: np.ndarray) -> np.ndarray:
        _, rows, columns = shape = self._nearest.shape
        x, y, z = (along.clip(0, size - 1).astype(np.int32) for along, size in zip(places, shape, strict=True))
        return self._nearest.take((x * rows + y) * columns + z).astype(np.intp)


def _rigid_steps(
    source: np.ndarray, targets: np.ndarray, weights: np.ndarray, rotations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Better `rotations` of `source` (3, N) onto each of `targets` (3, B, N), and both sides' weighted means.

    One Newton step is nearly Kabsch's fit, in a quarter of the time of a batch of SVDs. Its damping keeps a turn that
    the points leave open, as about a straight vessel.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    weighted = targets * shares
    source_means, target_means = shares @ source.T, weighted.sum(axis=2).T
    covariance = (weighted @ source.T).swapaxes(0, 1) - target_means[:, :, None] * source_means[:, None]
    turned = covariance @ rotations.swapaxes(1, 2).copy()
    stiffness = np.einsum("bii->b", turned) + DAMPING * np.abs(turned).max() + 1e-20
    hessians = stiffness[:, None, None] * np.eye(3, dtype=np.float32) - (turned + turned.swapaxes(1, 2)) / 2
    half_turns = np.linalg.solve(hessians, (turned.reshape(-1, 9) @ CROSS.T)[..., None])[..., 0] / 2
    cross = (half_turns @ CROSS).reshape(-1, 3, 3)
    change, gains = cross @ rotations, 2 / (1 + np.square(half_turns).sum(axis=1))  # Cayley's formula
    return rotations + gains[:, None, None] * (change + cross @ change), source_means, target_means


def fit_of(squared_gaps: np.ndarray, cosines: np.ndarray, orientation: Orientation) -> np.ndarray:
    """1 for a point that touches its partner and points the same way, falling to 0."""
    return (cosines.clip(0) if orientation is Orientation.NORMAL else cosines) ** 2 / (1 + squared_gaps)


def _columns(vectors: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(vectors.T, np.float32)


def _turned(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(3, B, N) from (B, 3, 3) and (3, N)."""
    return (matrices.swapaxes(0, 1).reshape(-1, 3) @ vectors).reshape(3, len(matrices), -1)
