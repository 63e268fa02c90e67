"""Training pairs: a shape, a deformed copy, and where each point truly went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import normalize

from anatreg.network.clouds import CANDIDATES, Clouds, farthest_points
from anatreg.network.elastic import elastic_warp
from anatreg.network.views import bare_cloud, partial_view, ripples
from anatreg.network.warps import Splines
from anatreg.points import Orientation, OrientedPoints
from anatreg.procrustes import rigid_fit

Deformation = Callable[[Tensor], Tensor]
"""From (1, N, 3) points to where they go."""


@dataclass(frozen=True)
class PairKind:
    share: float  # of the realistic pairs
    elastic: bool  # or a spline's flow, which may also change the size
    seen: tuple[float, float]  # the least and most of the surface that the partial side shows
    sparse: float  # the chance that this side is a bare cloud of a few hundred points


# A small view cannot show a change of size. It comes only with tissue that keeps its volume, so none is guessed.
PAIR_KINDS = (
    PairKind(0.42, elastic=False, seen=(1, 1), sparse=0.2),
    PairKind(0.15, elastic=False, seen=(0.4, 0.9), sparse=0.2),
    PairKind(0.08, elastic=True, seen=(1, 1), sparse=0.6),
    PairKind(0.05, elastic=True, seen=(0.4, 0.9), sparse=0.4),
    PairKind(0.30, elastic=True, seen=(0.15, 0.4), sparse=0.5),
)
PARTIAL_MOVING = 0.27  # of the partial or sparse pairs; in the rest, the fixed side is the poorer
BOTH_SPARSE = 0.4  # of the sparse pairs
UNSIGNED, RESIZED = 0.1, 0.35  # of the dense pairs, and of the flows
LEFT_IN_PLACE = 0.25  # of the elastic pairs, as in one scanner frame; the rest are moved by ICP
SPARSE_POINTS, MOST_NOISE = (130, 700), 0.015
ELASTIC_SIZE = 0.17  # root-mean-square radii that the surface moves at level 1
ICP_ROUNDS, ICP_POINTS = 10, 96


@dataclass(frozen=True)
class TrainingPairs:
    moving: Clouds
    fixed: Clouds
    targets: Tensor  # (B, N, 3), the true places of the moving points

    def to(self, device: torch.device) -> "TrainingPairs":
        return TrainingPairs(self.moving.to(device), self.fixed.to(device), self.targets.to(device))


PairMaker = Callable[[Sequence[OrientedPoints], np.ndarray, int, np.random.Generator], TrainingPairs]
"""From B shapes in the unit sphere, (B,) levels and a number of points."""


def spline_pairs(
    shapes: Sequence[OrientedPoints], levels: np.ndarray, count: int, rng: np.random.Generator
) -> TrainingPairs:
    """The paper's pairs: points of each shape, and those same points moved by a thin-plate spline."""
    # A maximum over random points would be as noisy as the warp is large. The farthest points hold the extremes.
    distinct = {id(shape): shape for shape in shapes}
    spread = {key: farthest_points(_tensor(shape.positions[None]), count)[0].numpy() for key, shape in distinct.items()}
    positions, normals = _gather(shapes, [spread[id(shape)] for shape in shapes])
    # With each warp comes its opposite, or batch norm would subtract the mean warp of a small batch from every pair.
    half = Splines.random(levels[::2], rng).coefficients
    warp = Splines(torch.cat([half, -half])[: len(shapes)]).displace
    targets, signed = warp(positions), _signed(shapes)
    return TrainingPairs(
        Clouds(positions, normals, signed), Clouds(targets, carry_normals(normals, positions, warp), signed), targets
    )


def realistic_pairs(
    shapes: Sequence[OrientedPoints], levels: np.ndarray, count: int, rng: np.random.Generator
) -> TrainingPairs:
    """Pairs as rigid pre-alignment leaves them: bent without folds, sampled apart, noisy, some partial or sparse."""
    kinds = rng.choice(len(PAIR_KINDS), len(shapes), p=[kind.share for kind in PAIR_KINDS])
    pairs = [
        realistic_pair(shape, PAIR_KINDS[kind], level, count, rng)
        for shape, kind, level in zip(shapes, kinds, levels, strict=True)
    ]
    moving, fixed = _stacked([pair.moving for pair in pairs]), _stacked([pair.fixed for pair in pairs])
    return TrainingPairs(moving, fixed, torch.cat([pair.targets for pair in pairs]))


def realistic_pair(
    shape: OrientedPoints, kind: PairKind, level: float, count: int, rng: np.random.Generator
) -> TrainingPairs:
    """A batch of one. One side is the whole shape, and the other is a view of it."""
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()  # so that no shape keeps its place in a spline's lattice
    shape = replace(shape, positions=shape.positions @ turn, directions=shape.directions @ turn)
    warp = elastic_warp(shape, ELASTIC_SIZE * level, rng) if kind.elastic else _random_flow(level, rng)
    view, sparse = partial_view(shape, rng.uniform(*kind.seen), rng), rng.random() < kind.sparse
    sides = [(shape, sparse and rng.random() < BOTH_SPARSE), (view, sparse)]
    if swapped := (sparse or view is not shape) and rng.random() < PARTIAL_MOVING:
        sides.reverse()
    moving, _ = _recorded(*sides[0], None, count, rng)
    fixed, sources = _recorded(*sides[1], warp, count, rng)
    targets = warp(moving.positions)

    if kind.elastic and rng.random() < LEFT_IN_PLACE:
        rotation, shift = _pose_error(ELASTIC_SIZE * level, rng)
    elif swapped:
        # The part is fitted onto the whole, so the fixed side makes the opposite move.
        whole = warp(_tensor(_drawn(shape, CANDIDATES * count, rng).positions[None]))
        rotation, shift = _pre_alignment(moving.positions, targets, whole, rng)
        rotation, shift = rotation.mT, -shift @ rotation.mT
    else:
        rotation, shift = _pre_alignment(fixed.positions, sources, _tensor(shape.positions[None]), rng)
    signed = moving.signed & fixed.signed & (rng.random() > UNSIGNED)
    return TrainingPairs(
        replace(moving, signed=signed),
        Clouds(fixed.positions @ rotation + shift, fixed.normals @ rotation, signed),
        targets @ rotation + shift,
    )


def rotations_and_shifts(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, 3, 3) rotation and (B, 1, 3) shift for which source @ rotation + shift is nearest to target."""
    motions = _tensor(np.array(list(map(rigid_fit, source.numpy(), target.numpy()))))
    return motions[:, :3, :3].mT, motions[:, None, :3, 3]


def _recorded(
    shape: OrientedPoints, sparse: bool, warp: Deformation | None, count: int, rng: np.random.Generator
) -> tuple[Clouds, Tensor]:
    """One side as prediction would read it, and (1, count, 3) where its points lay before the warp."""
    drawn = round(np.exp(rng.uniform(*np.log(SPARSE_POINTS)))) if sparse else CANDIDATES * count
    samples = _drawn(shape, drawn, rng)
    sources, normals = _tensor(samples.positions[None]), _tensor(samples.directions[None])
    if warp:  # two segmentations of one organ differ by ripples
        sources = sources + normals * _tensor(rng.exponential(0.003) * ripples(samples.positions, rng))[:, None]
    positions = warp(sources) if warp else sources
    if sparse:
        samples = bare_cloud(replace(samples, positions=positions[0].numpy()), rng.uniform(0, MOST_NOISE), rng)
        positions, normals = _tensor(samples.positions[None]), _tensor(samples.directions[None])
    # Spreading the samples after the warp keeps their density from giving the stretch away. Too few are repeated.
    rows = np.resize(farthest_points(positions, min(count, len(samples)))[0].numpy(), count)
    positions, normals, sources = positions[:, rows], normals[:, rows], sources[:, rows]
    if not sparse:
        normals = _jittered(carry_normals(normals, sources, warp) if warp else normals, rng)
    return Clouds(positions, normals, _signed([samples])), sources


def _drawn(shape: OrientedPoints, count: int, rng: np.random.Generator) -> OrientedPoints:
    """At most `count` of the samples, slid a little along the surface so that no two draws share a point."""
    samples = shape.only(rng.permutation(len(shape))[:count])
    slides = np.cross(samples.directions, rng.normal(0, 0.008, samples.positions.shape))
    return replace(samples, positions=samples.positions + slides)


def _pre_alignment(part: Tensor, truth: Tensor, whole: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A rigid move of `part` onto `whole`, with the errors that closest-point iteration and a poor start leave."""
    part, truth, tree = part[:, :ICP_POINTS], truth[:, :ICP_POINTS], KDTree(whole[0].numpy(), balanced_tree=False)
    turn, shift = rotations_and_shifts(part, truth)
    misfit = (part @ turn + shift - truth).norm(dim=-1).mean().item()
    # A poor start: the surface corrects it across itself, but a shallow part stays slid along it.
    error, offset = _pose_error(0.04, rng)
    turn, shift = turn @ error, shift @ error + offset
    for _ in range(ICP_ROUNDS):
        turn, shift = rotations_and_shifts(part, whole[:, tree.query((part @ turn + shift)[0].numpy())[1]])
    error, offset = _pose_error(misfit / 2, rng)
    return turn @ error, shift @ error + offset


def _pose_error(size: float, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A random rotation and shift, of about `size` radians about each axis and often much less."""
    spread = rng.exponential(size)
    turn = Rotation.from_rotvec(rng.normal(0, spread, (1, 3))).as_matrix()
    return _tensor(turn), _tensor(rng.normal(0, spread / 4, (1, 1, 3)))


def _random_flow(level: float, rng: np.random.Generator) -> Deformation:
    """A flow, then for some a change of size and proportions. Some flows vary over shorter distances."""
    splines = Splines.random(np.array([level]), rng)
    zoom = rng.uniform(1, 1.8) if rng.random() < 0.3 else 1.0
    scales = _tensor(np.exp((rng.normal(0, 0.2) + rng.normal(0, 0.06, 3)) * (rng.random() < RESIZED)))
    return lambda points: splines.flow(points * zoom) / zoom * scales


def _stacked(clouds: Sequence[Clouds]) -> Clouds:
    parts = zip(*((cloud.positions, cloud.normals, cloud.signed) for cloud in clouds), strict=True)
    return Clouds(*map(torch.cat, parts))


def _gather(shapes: Sequence[OrientedPoints], rows: list[np.ndarray]) -> tuple[Tensor, Tensor]:
    return (
        _tensor(np.stack([shape.positions[row] for shape, row in zip(shapes, rows, strict=True)])),
        _tensor(np.stack([shape.directions[row] for shape, row in zip(shapes, rows, strict=True)])),
    )


def carry_normals(normals: Tensor, positions: Tensor, warp: Deformation) -> Tensor:
    """The normals after the warp, from where it takes two short tangents."""
    first = normalize(torch.linalg.cross(normals, torch.eye(3)[normals.abs().argmin(-1)]), dim=-1)
    ends = [positions, positions + 0.01 * first, positions + 0.01 * torch.linalg.cross(normals, first)]
    origin, first, second = warp(torch.cat(ends, dim=1)).chunk(3, dim=1)
    return normalize(torch.linalg.cross(first - origin, second - origin), dim=-1)


def _jittered(normals: Tensor, rng: np.random.Generator) -> Tensor:
    noise = rng.normal(size=normals.shape) * rng.uniform(0, 0.15, (len(normals), 1, 1))
    return normalize(normals + _tensor(noise), dim=-1)


def _signed(shapes: Sequence[OrientedPoints]) -> Tensor:
    return torch.tensor([shape.orientation is Orientation.NORMAL for shape in shapes])


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
