"""Random elastic deformations of an organ: it is held somewhere, sags under its weight, and is pushed by tools."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from anatreg.network.clouds import farthest_points, squared_distances
from anatreg.points import Orientation, OrientedPoints

WIDTHS = (0.7,) * 16 + (0.35,) * 32  # of the Gaussians spread through the organ, in radii
TOOL_WIDTHS = 0.15, 0.35  # least and most, in radii
MOST_TOOLS = 3
LAME_RATIO = 9.0  # lambda / mu, for Poisson's ratio 0.45
STEEPEST = 0.8  # the largest norm of grad u in the organ; below 1, nothing folds
SURFACE_POINTS, BOX_POINTS = 512, 768


@dataclass(frozen=True)
class ElasticWarp:
    """x -> scale (x + u(x)), where u is affine plus Gaussians."""

    centres: Tensor  # (K, 3)
    widths: Tensor  # (K,)
    coefficients: Tensor  # (4 + K, 3)
    scale: float = 1.0

    def __call__(self, points: Tensor) -> Tensor:
        return self.scale * (points + self.basis(points) @ self.coefficients)

    def basis(self, points: Tensor) -> Tensor:
        """(..., 4 + K) for (..., 3) points."""
        distances = squared_distances(points.reshape(1, -1, 3), self.centres[None]).view(*points.shape[:-1], -1)
        gaussians = torch.exp(-(distances / (2 * self.widths**2)).clamp_max(30))
        return torch.cat([torch.ones_like(points[..., :1]), points, gaussians], dim=-1)

    def slopes(self, points: Tensor) -> Tensor:
        """(N, 3, 4 + K): the gradient of the basis at (N, 3) points."""
        gaussians = (self.centres.T - points[:, :, None]) * (self.basis(points)[:, None, 4:] / self.widths**2)
        return torch.cat([torch.eye(4)[1:].expand(len(points), -1, -1), gaussians], dim=-1)


def elastic_warp(shape: OrientedPoints, size: float, rng: np.random.Generator) -> ElasticWarp:
    """A deformation that keeps the volume of a shape in the unit sphere, and has no rigid part over its surface.

    The surface moves by `size` (root mean square), or by less if that would come near to folding. By the Ritz method,
    u minimises, with e = (grad u + grad u^T) / 2 and an uneven shear modulus mu,

        mean over the interior of mu (|e|^2 + LAME_RATIO tr(e)^2 / 2) + mean over the surface of k |u|^2 / 2 - work,

    where the springs k hold one region, and the work is that of a body force and of the tools.
    """
    surface, normals = _outward_samples(shape, rng)
    interior = _interior(surface, normals, rng)
    tools = int(rng.integers(1, MOST_TOOLS + 1))  # they touch the first samples, which are in random order
    tool_widths = _tensor(rng.uniform(*TOOL_WIDTHS, tools))
    spread = interior[farthest_points(interior[None], WIDTHS.count(WIDTHS[-1]))[0]]
    centres = torch.cat([spread[: WIDTHS.count(WIDTHS[0])], spread, surface[:tools]])
    warp = ElasticWarp(centres, torch.cat([torch.tensor(WIDTHS), tool_widths]), torch.zeros(4 + len(centres), 3))
    on_surface, slopes = warp.basis(surface), warp.slopes(interior)

    contact = on_surface[:, -tools:] ** 2
    pushes = (_tensor(rng.normal(0, 0.5, (tools, 3))) - normals[:tools]) * _tensor(rng.uniform(-0.3, 1, (tools, 1)))
    # A body force that varies linearly stands for gravity and for the neighbours, which bend, squeeze and twist.
    inside = warp.basis(interior)
    forces = inside[:, :4] @ _tensor(rng.normal(0, [[1], [3], [3], [3]], (4, 3)) * rng.exponential(2))
    loads = on_surface.T @ (contact / contact.sum(0)) @ pushes + inside.T @ forces / len(inside)
    held = torch.exp(-(surface - surface[-1]).square().sum(-1) / (2 * rng.uniform(0.2, 0.6) ** 2))
    springs = on_surface.T @ (on_surface * (held * 10 ** rng.uniform(1, 2.5))[:, None]) / len(surface)
    modulus = torch.exp(0.7 * torch.sin(interior @ _tensor(rng.normal(0, 2, 3)) + rng.uniform(0, 7)))
    system = _stiffness(slopes, modulus) + torch.kron(torch.eye(3), springs + 1e-4 * torch.eye(len(springs)))
    coefficients = torch.linalg.solve(system.double(), loads.T.flatten().double()).float().view(3, -1).T.clone()

    coefficients[:4] -= _rigid_part(surface, on_surface @ coefficients)
    gradients = slopes @ coefficients
    moved = (on_surface @ coefficients).square().sum(-1).mean().sqrt().item()
    gain = min(size / moved, STEEPEST / torch.linalg.matrix_norm(gradients, 2).max().item())
    # Linear elasticity swells whatever it turns, so the volume is put back.
    volume = torch.linalg.det(torch.eye(3) + gain * gradients).mean().item()
    return replace(warp, coefficients=gain * coefficients, scale=volume ** (-1 / 3))


def _stiffness(slopes: Tensor, modulus: Tensor) -> Tensor:
    """The stiffness matrix of the basis functions f_i, for displacements along the axes a and b:

    K[ai, bj] = mean of mu (delta_ab grad f_i . grad f_j + d_b f_i d_a f_j + LAME_RATIO d_a f_i d_b f_j).
    """
    rows, size = slopes.flatten(1), slopes.shape[-1]
    products = (rows.T @ (rows * modulus[:, None]) / len(rows)).view(3, size, 3, size)
    crossed = (products.permute(2, 1, 0, 3) + LAME_RATIO * products).reshape(3 * size, -1)
    return crossed + torch.kron(torch.eye(3), torch.einsum("aiaj->ij", products).contiguous())


def _rigid_part(points: Tensor, moves: Tensor) -> Tensor:
    """(4, 3): the shift t and the skew matrix W for which t + x W is nearest to the moves."""
    centre = points.mean(0)
    offsets = points - centre
    inertia = offsets.square().sum() * torch.eye(3) - offsets.T @ offsets
    spin = torch.linalg.solve(inertia + 1e-6 * torch.eye(3), torch.linalg.cross(offsets, moves).sum(0))
    skew = torch.linalg.cross(spin.expand(3, 3), torch.eye(3))
    return torch.cat([(moves.mean(0) - centre @ skew)[None], skew])


def _outward_samples(shape: OrientedPoints, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Random samples and their normals. Unsigned normals are turned away from the centre."""
    samples = shape.only(np.resize(rng.permutation(len(shape)), SURFACE_POINTS))
    positions, normals = _tensor(samples.positions), _tensor(samples.directions)
    if shape.orientation is not Orientation.NORMAL:
        normals = normals.where((positions * normals).sum(-1, keepdim=True) > 0, -normals)
    return positions, normals


def _interior(surface: Tensor, normals: Tensor, rng: np.random.Generator) -> Tensor:
    """Random points behind their nearest sample, and some of the surface, so that thin parts have stiffness too."""
    box = _tensor(rng.uniform(surface.amin(0).numpy(), surface.amax(0).numpy(), (BOX_POINTS, 3)))
    nearest = torch.from_numpy(KDTree(surface.numpy()).query(box.numpy())[1])
    behind = ((box - surface[nearest]) * normals[nearest]).sum(-1) < 0
    return torch.cat([surface[: SURFACE_POINTS // 4], box[behind]])


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
