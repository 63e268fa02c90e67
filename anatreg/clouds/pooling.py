"""Coarser versions of a cloud, for the coarse-to-fine levels."""

import math

import numpy as np
import torch
from torch import Tensor

from anatreg.clouds.cloud import Cloud, dots, unit
from anatreg.clouds.groups import Groups
from anatreg.devices import on_device
from anatreg.points import Orientation

KEY_BITS = 17  # for each coordinate of a cube
COUNT_RANGE = 0.75, 1.1
MOST_TRIES = 6


def pool(cloud: Cloud, cell: float | np.ndarray) -> Cloud:
    """One point for each part in each cube of side `cell`, sorted by part. Each part may have a side of its own."""
    if isinstance(cell, np.ndarray):
        return merge(cloud, cells_of(cloud, cloud.by_part.spread(on_device(cell, cloud.positions.device))))
    return merge(cloud, cells_of(cloud, cell))


def pool_to_count(cloud: Cloud, count: int) -> Cloud:
    """About `count` points, from a cloud whose radius is about 1."""
    if len(cloud) <= count:
        return cloud
    cell, dimension = (4.2 if cloud.is_surface else 3.5) / count**0.5, 2.0
    cells = cells_of(cloud, cell)
    for _ in range(MOST_TRIES):  # parts stay apart, so a cloud of many may never get there
        if COUNT_RANGE[0] <= (excess := cells.count / count) <= COUNT_RANGE[1]:
            break
        # The count falls with a power of the cell: 1 for a curve, up to 3 for a tree that fills its organ.
        growth, before = excess ** (1 / dimension), cells.count
        cells = cells_of(cloud, cell := cell * growth)
        dimension = min(max(math.log(before / cells.count, growth), 1), 3)
    return merge(cloud, cells)


def cells_of(cloud: Cloud, cell: float | Tensor) -> Groups:
    """The points of each occupied cube."""
    cubes = Groups.by(cube_keys(cloud.positions * (1 / cell), cloud.parts))
    if cloud.orientation is not Orientation.NORMAL:
        return cubes
    # The two walls of a thin lobe can share a cube; their normals would cancel.
    return cubes.split(dots(cloud.directions, cubes.spread(_main_axes(cubes.sums(cloud.moments[5:])))) > 0)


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
        sums, directions = groups.sums(cloud.moments[:5]), unit(groups.sums(cloud.directions * cloud.amounts))
    else:
        sums = groups.sums(cloud.moments)
        directions = _main_axes(sums[5:])
    parts = (
        None if cloud.parts is None else cloud.parts.new_empty(groups.count).scatter_(0, groups.members, cloud.parts)
    )
    return Cloud(sums[2:5] / sums[0], directions, sums[0], sums[1] / sums[0], cloud.orientation, parts)


def _main_axes(scatter: Tensor) -> Tensor:
    """The leading eigenvector of each of (6, N) sums of m m^T. Power steps are far quicker here than `eigh`."""
    xx, yy, zz, xy, yz, zx = scatter / scatter[:3].sum(0)
    matrices = torch.stack([xx, xy, zx, xy, yy, yz, zx, yz, zz]).view(3, 3, -1)
    axes = torch.where(torch.maximum(xx, yy) < zz, matrices[2], torch.where(xx < yy, matrices[1], matrices[0]))
    for _ in range(4):
        axes = dots(matrices, axes[:, None])
    return unit(axes)
