"""Oriented points to a transform. This much runs with only torch, NumPy and SciPy."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatreg.options import Options
from anatreg.points import OrientedPoints, PointPairs, Structures, parts_of
from anatreg.pose.bodies import Body, bodies_of, has_several_bodies
from anatreg.pose.hypotheses import unscaled
from anatreg.pose.start import placed, starting_transform
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, part_of, silent
from anatreg.solver.body_fit import BodyFit
from anatreg.threads import one_thread
from anatreg.transform.blending import blended
from anatreg.transform.warp import Warp, apply_affine


@dataclass(frozen=True)
class Alignment:
    warp: Warp
    pose: PoseSupport


def align(
    moving: OrientedPoints,
    fixed: OrientedPoints,
    options: Options,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
) -> Warp:
    """The transform alone, for structures of one kind."""
    return align_structures((moving,), (fixed,), options, device, guides, progress).warp


@torch.inference_mode()
@one_thread()
def align_structures(
    moving: Structures,
    fixed: Structures,
    options: Options,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
    initial: np.ndarray | None = None,
    rigid_parts: Collection[int] = (),
) -> Alignment:
    """`initial` (4, 4) is a linear transform to start from. Like the result, it takes fixed points to moving ones."""
    progress("Finding the pose", 0.0)
    anatomy, start = Body(moving, fixed, guides), starting_transform(moving[0], initial, options.mirror)
    if start is None:
        return _align(anatomy, options, device, rigid_parts, progress)
    found = _align(_after(anatomy, start), options, device, rigid_parts, progress)
    return Alignment(Warp(start @ found.warp.affine, found.warp.spline), found.pose.after(start))


def _align(
    anatomy: Body, options: Options, device: torch.device, rigid_parts: Collection[int], progress: Progress
) -> Alignment:
    """The pose comes from all the evidence together. Then each body that can move on its own does."""

    def options_for(body: Body) -> Options:
        is_rigid = any(part in rigid_parts for part in np.unique(parts_of(body.fixed[0])))
        return replace(options, stop_at="rigid") if is_rigid else options

    is_split = options.stop_at == "deformable" and has_several_bodies(anatomy)
    together = BodyFit(anatomy, options if is_split else options_for(anatomy), device)
    trials = together.trials(options.pose, part_of(progress, 0.0, 0.1))
    pose, support = together.pose_of(trials[0]), together.support(trials)
    if trials[0].prior < 0:  # they lie about right, and each body knows best how it moved from there
        pose = np.eye(4)
    elif rigid_parts:  # a change of size would reach the bones too
        pose = unscaled(pose, anatomy.fixed[0].positions.mean(axis=0))
    bodies = bodies_of(_after(anatomy, pose)) if is_split else []
    if len(bodies) < 2:
        return Alignment(together.refined(trials, part_of(progress, 0.1, 1.0)), support)
    warps = []
    for number, body in enumerate(bodies):
        own = part_of(progress, *(0.1 + 0.7 * done / len(bodies) for done in (number, number + 1)))
        alone = BodyFit(body, options_for(body), device)
        warps.append(alone.refined(alone.trials("upright", part_of(own, 0.0, 0.3)), part_of(own, 0.3, 1.0)))
    regions = [body.region(warp) for body, warp in zip(bodies, warps, strict=True)]
    return Alignment(Warp(pose, blended(warps, regions, part_of(progress, 0.8, 1.0))), support)


def _after(body: Body, affine: np.ndarray) -> Body:
    """With the moving side where `affine`, from fixed to moving, takes it from."""
    placing, guides = np.linalg.inv(affine), body.guides
    guides = guides and replace(guides, moving=apply_affine(placing, guides.moving))
    return Body(tuple(placed(kind, placing) for kind in body.moving), body.fixed, guides)
