"""Follows one body through the frames.

Every frame is fitted to the first, so errors do not add up. Only the key frame, which differs most from the first,
gets a full registration.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatreg.alignment import Alignment, align_on_the_way, align_structures
from anatreg.clouds.cloud import every_nth
from anatreg.motion.smoothing import smoother
from anatreg.motion.spoilt import good_frames
from anatreg.motion.warps import mixed
from anatreg.options import Options
from anatreg.points import Orientation, Structures, main_points
from anatreg.pose.bodies import Body
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, part_of
from anatreg.solver.on_the_way import moments
from anatreg.transform.node_lattice import NodeLattice
from anatreg.transform.warp import Warp

TRACKS = 1000
ORGAN_SPACING = 0.16  # in radii, between the nodes of an organ's smoothed motion


@dataclass(frozen=True)
class BodyMotion:
    frames: Sequence[Structures]
    onward: list[Warp]  # `to_moving` of the k-th takes points of the first frame to frame k
    is_good: np.ndarray  # (K,), False for a spoilt frame
    supports: list[PoseSupport]  # of each frame's pose, with that frame as the fixed side


def follow_body(
    pairs: Sequence[Body],
    cyclic: bool,
    options: Options,
    device: torch.device,
    rigid_parts: Collection[int],
    progress: Progress,
) -> BodyMotion:
    """The k-th pair has frame k as its moving side, and the first frame as its fixed one."""
    frames = [pair.moving for pair in pairs]
    clouds = [np.vstack([main_points(kind).positions for kind in frame]) for frame in frames]
    probes, is_good = clouds[0][every_nth(len(clouds[0]), TRACKS)], np.ones(len(pairs), bool)
    for own in (part_of(progress, 0.0, 0.8), part_of(progress, 0.8, 0.9)):
        key = _key_frame(frames, is_good)
        fits = _fits(pairs, key, options, device, rigid_parts, own)
        tracks = np.array([one.warp.to_moving(probes) for one in fits])
        is_good = good_frames(clouds, tracks, cyclic)
        if is_good[key]:  # or else its fault has reached all the others
            break
    progress("Smoothing in time", 0.9)
    weights, spline = smoother(tracks, is_good, cyclic), fits[key].warp.spline
    is_organ = all(kind.orientation is not Orientation.TANGENT for kind in frames[0])
    lattice = NodeLattice.of(spline, is_organ * ORGAN_SPACING * np.linalg.norm(probes.std(axis=0))) if spline else None
    # The first frame has its errors too, so the motion counts from where the others say that it lay.
    onward = mixed([one.warp for one in fits], weights - weights[0], lattice)
    return BodyMotion(frames, onward, is_good, [_reversed(one.pose) for one in fits])


def _key_frame(frames: Sequence[Structures], is_good: np.ndarray) -> int:
    values = np.array([moments(frame) for frame in frames])
    distances = np.linalg.norm(values - values[0], axis=1) * is_good
    return 1 + int(np.argmax(distances[1:]))


def _fits(
    pairs: Sequence[Body],
    key: int,
    options: Options,
    device: torch.device,
    rigid_parts: Collection[int],
    progress: Progress,
) -> list[Alignment]:
    def afresh(pair: Body, own: Progress) -> Alignment:
        return align_structures(pair.moving, pair.fixed, options, device, None, own, None, rigid_parts)

    full, fits = afresh(pairs[key], part_of(progress, 0.0, 0.25)), [Alignment(Warp(np.eye(4)), PoseSupport())]
    for number, pair in enumerate(pairs[1:], 1):
        start, middle, end = (0.25 + 0.75 * (number - left) / (len(pairs) - 1) for left in (1, 0.5, 0))
        found = (
            full if number == key else align_on_the_way(pair.moving, pair.fixed, full, part_of(progress, start, middle))
        )
        fits.append(replace(found or afresh(pair, part_of(progress, middle, end)), fits=None))
    return fits


def _reversed(support: PoseSupport) -> PoseSupport:
    return replace(support, rivals=tuple(replace(one, affine=np.linalg.inv(one.affine)) for one in support.rivals))
