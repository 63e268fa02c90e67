"""Coarser versions of a cloud, for the coarse-to-fine levels."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anatreg.devices import CPU
from anatreg.mixture.cloud import Cloud, dots, every_nth, unit
from anatreg.mixture.frame import Spread, moved
from anatreg.mixture.groups import Groups
from anatreg.points import Orientation, OrientedPoints

KEY_BITS = 17  # for each coordinate of a cube
MOST_SAMPLES = 60_000


def pool(cloud: Cloud, cell: float) -> Cloud:
    """One point for each part in each cube of side `cell`, sorted by part."""
    return merge(cloud, cells_of(cloud, cell))


def pool_to_count(cloud: Cloud, count: int) -> Cloud:
    """At most `count` points, and not many fewer, from a cloud whose radius is about 1."""
    return cloud if len(cloud) <= count else merge(cloud, cells_to_count(cloud, count))


def fewer_points(points: OrientedPoints, spread: Spread, count: int) -> OrientedPoints:
    """`pool_to_count` on the host, in the points' own frame and unit."""
    if len(points) <= count:
        return points
    to_world = spread.to_world(spread.radius)
    some = points.only(every_nth(len(points), MOST_SAMPLES))
    pooled = pool_to_count(Cloud.of(some, CPU, np.linalg.inv(to_world)), count)
    positions, directions, amounts = (
        values.numpy().T.astype(float, order="C") for values in (pooled.positions, pooled.directions, pooled.amounts)
    )
    parts = None if pooled.parts is None else pooled.parts.numpy()
    return moved(OrientedPoints(positions, directions, amounts, points.orientation, parts=parts), to_world)


def cells_to_count(cloud: Cloud, count: int) -> Groups:
    cell = (3 if cloud.orientation is Orientation.TANGENT else 4) / count**0.5
    # Cubes wider than the cloud cannot merge it further, as parts stay apart.
    while (cells := cells_of(cloud, cell)).count > count and cell < 4:
        cell *= 1.05 * (cells.count / count) ** 0.45
    return cells


def cells_of(cloud: Cloud, cell: float) -> Groups:
    """The points of each occupied cube."""
    keys = cube_keys(cloud.positions * (1 / cell), cloud.parts)
    if cloud.orientation is not Orientation.NORMAL:
        return Groups.by(keys)
    # The two walls of a thin lobe can share a cube; their normals would cancel.
    cubes = Groups.by(keys)
    facing = dots(cloud.directions, cubes.spread(_main_axes(cubes.sums(cloud.moments[4:])))) > 0
    return Groups.by(2 * cubes.members + facing)


def cube_keys(coordinates: Tensor, layers: Tensor | None = None) -> Tensor:
    """A number for each unit cube that (3, ...) `coordinates` lie in. Each of `layers` has its own, in their order."""
    limit = (1 << KEY_BITS - 1) - 1
    x, y, z = coordinates.floor().clamp_(-limit, limit).long()
    for coarser, finer in ((x, y), (y, z)):
        finer.add_(coarser, alpha=1 << KEY_BITS)
    return z if layers is None else z.add_(layers, alpha=1 << 3 * KEY_BITS)


def merge(cloud: Cloud, groups: Groups) -> Cloud:
    """Each group's centre of mass, main direction and total amount."""
    if cloud.orientation is Orientation.NORMAL:
        sums, directions = groups.sums(cloud.moments[:4]), unit(groups.sums(cloud.directions * cloud.amounts))
    else:
        sums = groups.sums(cloud.moments)
        directions = _main_axes(sums[4:])
    parts = None if cloud.parts is None else cloud.parts.new_empty(groups.count).scatter_(0, groups.members, cloud.parts)
    return replace(cloud, positions=sums[1:4] / sums[0], directions=directions, amounts=sums[0], parts=parts)


def _main_axes(scatter: Tensor) -> Tensor:
    """The leading eigenvector of each of (9, N) sums of m m^T. Power steps are far quicker here than `eigh`."""
    xx, yy, zz = scatter[::4]
    matrices = (scatter / (xx + yy + zz)).reshape(3, 3, -1)
    axes = torch.where(torch.maximum(xx, yy) < zz, matrices[2], torch.where(xx < yy, matrices[1], matrices[0]))
    for _ in range(4):
        axes = dots(matrices, axes[:, None])
    return unit(axes)
