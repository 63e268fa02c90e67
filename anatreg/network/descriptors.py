"""Measures of local shape that depend neither on pose nor on how many points sample the surface."""

import torch
from torch import Tensor

from anatreg.network.clouds import squared_distances

WIDTHS = (0.2, 0.45, 1.0)  # of the neighbourhoods, in root-mean-square radii
DESCRIPTOR_SIZE = 11 * len(WIDTHS) + 1


def outer(vectors: Tensor) -> Tensor:
    """(..., 9): v v^T, which forgets the sign of v."""
    return (vectors[..., :, None] * vectors[..., None, :]).flatten(-2)


def dot(first: Tensor, second: Tensor) -> Tensor:
    """(..., 1) along the last axis."""
    return (first * second).sum(-1, keepdim=True)


def describe(positions: Tensor, normals: Tensor, signed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Describe (B, N, 3) samples whose normals are `signed` (B,) or not.

    Returns (B, N, DESCRIPTOR_SIZE) descriptors; (B, N, 1) signs, such that sign * normal points outward, or
    for unsigned normals toward the convex side as far as there is one; and a (B, N, N) neighbourhood average.
    """
    distances = squared_distances(positions, positions)
    kernels = [torch.exp(-(distances / (2 * width**2)).clamp_max(30)) for width in WIDTHS]
    averages = [kernel / kernel.sum(-1, keepdim=True) for kernel in kernels]
    signs = torch.tanh(8 * dot(normals, positions - averages[1] @ positions)).where(~signed[:, None, None], 1)
    facing, axes = signs * normals, outer(normals)
    moments = torch.cat([positions, outer(positions), facing, axes], dim=-1)

    measures = [signed[:, None, None].expand_as(signs).float()]
    for width, kernel, average in zip(WIDTHS, kernels, averages, strict=True):
        centre, second, mean_facing, mean_axes = (average @ moments).split([3, 9, 3, 9], dim=-1)
        offset, spread = (centre - positions) / width, (second - outer(centre)) / width**2
        measures += [
            torch.log(4 * kernel.mean(-1, keepdim=True) / width**2),
            2 * dot(offset, facing),
            2 * offset.norm(dim=-1, keepdim=True),
            2 * torch.linalg.cross(offset, normals).norm(dim=-1, keepdim=True),  # large at an open edge
            4 * dot(spread, axes),
            spread[..., ::4].sum(-1, keepdim=True),
            2 * spread.norm(dim=-1, keepdim=True),
            2 * dot(mean_facing, facing) - 1,
            2 * mean_facing.norm(dim=-1, keepdim=True) - 1,
            3 * dot(mean_axes, axes) - 2,
            4 * dot(mean_axes, mean_axes) - 2,
        ]
    return torch.cat(measures, dim=-1), signs, averages[1]
