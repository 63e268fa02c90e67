"""Training pairs: a shape, a deformed copy, and where each point truly went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import normalize

from anatreg.network.clouds import CANDIDATES, Clouds, farthest_points, squared_distances, take
from anatreg.network.warps import Splines
from anatreg.points import Orientation, OrientedPoints

PARTIAL_FIXED, PARTIAL_MOVING, UNSIGNED, RESIZED = 0.25, 0.08, 0.2, 0.35  # shares of the realistic pairs
ICP_ROUNDS = 6


@dataclass(frozen=True)
class Pairs:
    moving: Clouds
    fixed: Clouds
    targets: Tensor  # (B, N, 3), the true places of the moving points

    def to(self, device: torch.device) -> "Pairs":
        return Pairs(self.moving.to(device), self.fixed.to(device), self.targets.to(device))


PairMaker = Callable[[Sequence[OrientedPoints], np.ndarray, int, np.random.Generator], Pairs]
"""From B shapes in the unit sphere, (B,) levels and a number of points."""


def spline_pairs(shapes: Sequence[OrientedPoints], levels: np.ndarray, count: int, rng: np.random.Generator) -> Pairs:
    """The paper's pairs: points of each shape, and those same points moved by a thin-plate spline."""
    # A maximum over random points would be as noisy as the warp is large. The farthest points hold the extremes.
    distinct = {id(shape): shape for shape in shapes}
    spread = {key: farthest_points(_tensor(shape.positions[None]), count)[0].numpy() for key, shape in distinct.items()}
    positions, normals = _gather(shapes, [spread[id(shape)] for shape in shapes])
    # With each warp comes its opposite, or batch norm would subtract the mean warp of a small batch from every pair.
    half = Splines.random(levels[::2], rng).coefficients
    warp = Splines(torch.cat([half, -half])[: len(shapes)]).displace
    targets, signed = warp(positions), _signed(shapes)
    return Pairs(
        Clouds(positions, normals, signed), Clouds(targets, carry_normals(normals, positions, warp), signed), targets
    )


def realistic_pairs(
    shapes: Sequence[OrientedPoints], levels: np.ndarray, count: int, rng: np.random.Generator
) -> Pairs:
    """Pairs as rigid pre-alignment leaves them: bent without folds, resized, sampled apart, noisy, some partial."""
    size = len(shapes)
    turns = _turns(rng.normal(0, 10, (size, 3)))  # so that no shape keeps its place in the spline's lattice
    (moving, moving_normals), (source, source_normals) = (
        (positions @ turns, normals @ turns)
        for positions, normals in (_draw(shapes, CANDIDATES * count, rng) for _ in range(2))
    )
    warp = _random_warp(levels, rng)
    source = _roughened(source, source_normals, rng)
    fixed = warp(source)
    chance = rng.random(size)
    partial_moving = chance < PARTIAL_MOVING
    seen = _even_view(moving, moving_normals, partial_moving, count, rng)
    moving, moving_normals = take(moving, seen), take(moving_normals, seen)
    # Spreading the samples after the warp keeps their density from giving the stretch away.
    seen = _even_view(fixed, source_normals, chance > 1 - PARTIAL_FIXED, count, rng)
    fixed, source = take(fixed, seen), take(source, seen)
    fixed_normals, targets = carry_normals(take(source_normals, seen), source, warp), warp(moving)

    swap = torch.tensor(partial_moving)[:, None, None]
    turn, shift = _pre_alignment(moving.where(swap, fixed), targets.where(swap, source), fixed.where(swap, moving), rng)
    # The part was fitted onto the whole. Where the part is the moving side, the fixed side makes the opposite move.
    turn, shift = turn.mT.where(swap, turn), (-shift @ turn.mT).where(swap, shift)
    signed = _signed(shapes) & torch.tensor(rng.random(size) > UNSIGNED)
    return Pairs(
        Clouds(moving, _jittered(moving_normals, rng), signed),
        Clouds(fixed @ turn + shift, _jittered(fixed_normals @ turn, rng), signed),
        targets @ turn + shift,
    )


def rigid_fit(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, 3, 3) rotation and (B, 1, 3) shift for which source @ rotation + shift is nearest to target."""
    source_centre, target_centre = source.mean(1, keepdim=True), target.mean(1, keepdim=True)
    left, _, right = torch.linalg.svd((source - source_centre).mT @ (target - target_centre))
    left[:, :, 2] *= torch.linalg.det(left @ right)[:, None]
    return left @ right, target_centre - source_centre @ left @ right


def _pre_alignment(part: Tensor, truth: Tensor, whole: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A rigid move of `part` onto `whole`, with the errors that closest-point iteration and a poor start leave."""
    part, truth = part[:, : part.shape[1] // 2], truth[:, : part.shape[1] // 2]
    turn, shift = rigid_fit(part, truth)
    misfit = (part @ turn + shift - truth).norm(dim=-1).mean(1).numpy()[:, None]
    for _ in range(ICP_ROUNDS):
        turn, shift = rigid_fit(part, take(whole, squared_distances(part @ turn + shift, whole).argmin(-1)))
    spread = misfit * rng.exponential(0.5, misfit.shape)
    error = _turns(rng.normal(0, spread, (len(part), 3)))
    return turn @ error, shift @ error + _tensor(rng.normal(0, spread / 4, (len(part), 3)))[:, None]


def _random_warp(levels: np.ndarray, rng: np.random.Generator) -> Callable[[Tensor], Tensor]:
    """A flow, then for some a change of size and proportions. Some flows vary over shorter distances."""
    size = len(levels)
    splines = Splines.random(levels, rng)
    zoom = _tensor(np.where(rng.random(size) < 0.3, rng.uniform(1, 1.8, size), 1))[:, None, None]
    growth = rng.normal(0, 0.2, (size, 1)) + rng.normal(0, 0.06, (size, 3))
    scales = _tensor(np.exp(growth * (rng.random((size, 1)) < RESIZED)))[:, None]
    return lambda points: splines.flow(points * zoom) / zoom * scales


def _draw(shapes: Sequence[OrientedPoints], count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """(B, count, 3) positions and normals. A shape with fewer points repeats them."""
    return _gather(shapes, [np.resize(rng.permutation(len(shape)), count) for shape in shapes])


def _gather(shapes: Sequence[OrientedPoints], rows: list[np.ndarray]) -> tuple[Tensor, Tensor]:
    return (
        _tensor(np.stack([shape.positions[row] for shape, row in zip(shapes, rows, strict=True)])),
        _tensor(np.stack([shape.directions[row] for shape, row in zip(shapes, rows, strict=True)])),
    )


def _even_view(positions: Tensor, normals: Tensor, partial: np.ndarray, count: int, rng: np.random.Generator) -> Tensor:
    """(B, count) indices spread over each shape; if partial, over what a plane cuts off or a camera sees."""
    size = len(positions)
    toward_camera = _tensor(rng.uniform(0, 0.6, size) * (rng.random(size) < 0.5))[:, None, None]
    exposure = ((positions + toward_camera * normals) @ _tensor(rng.normal(size=(size, 3, 1))))[..., 0]
    visible = np.where(partial, rng.uniform(0.3, 0.9, size), 1) * positions.shape[1]
    ranks = rng.permutation(positions.shape[1]) % visible.astype(int)[:, None]
    candidates = exposure.argsort(dim=1, descending=True).gather(1, torch.tensor(ranks))
    return candidates.gather(1, farthest_points(take(positions, candidates), count))


def carry_normals(normals: Tensor, positions: Tensor, warp: Callable[[Tensor], Tensor]) -> Tensor:
    """The normals after the warp, from where it takes two short tangents."""
    first = normalize(torch.linalg.cross(normals, torch.eye(3)[normals.abs().argmin(-1)]), dim=-1)
    ends = [positions, positions + 0.01 * first, positions + 0.01 * torch.linalg.cross(normals, first)]
    origin, first, second = warp(torch.cat(ends, dim=1)).chunk(3, dim=1)
    return normalize(torch.linalg.cross(first - origin, second - origin), dim=-1)


def _roughened(positions: Tensor, normals: Tensor, rng: np.random.Generator) -> Tensor:
    """Add the ripples by which two segmentations of one organ differ."""
    size = len(positions)
    waves = torch.sin(positions @ _tensor(rng.normal(0, 6, (size, 3, 8))) + _tensor(rng.uniform(0, 7, (size, 1, 8))))
    return positions + normals * waves.sum(-1, keepdim=True) * _tensor(rng.exponential(0.003, (size, 1, 1)))


def _jittered(normals: Tensor, rng: np.random.Generator) -> Tensor:
    noise = rng.normal(size=normals.shape) * rng.uniform(0, 0.15, (len(normals), 1, 1))
    return normalize(normals + _tensor(noise), dim=-1)


def _signed(shapes: Sequence[OrientedPoints]) -> Tensor:
    return torch.tensor([shape.orientation is Orientation.NORMAL for shape in shapes])


def _turns(rotation_vectors: np.ndarray) -> Tensor:
    return _tensor(Rotation.from_rotvec(rotation_vectors).as_matrix())


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
