"""Oriented points to a transform. This much runs with only torch, NumPy and SciPy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from anatreg.clouds.cloud import every_nth
from anatreg.devices import CPU
from anatreg.options import Options
from anatreg.points import OrientedPoints, PointPairs, Structures, parts_of
from anatreg.pose.bodies import Body, bodies_of, has_several_bodies
from anatreg.pose.hypotheses import pose_between, unscaled
from anatreg.pose.start import flipped_through, placed, starting_transform
from anatreg.pose.support import PoseSupport
from anatreg.progress import Progress, part_of, silent
from anatreg.solver.adoption import adopted
from anatreg.solver.body_fit import ANOTHER_POSE, BodyFit
from anatreg.solver.on_the_way import fitted_on_the_way
from anatreg.solver.pose_choice import settle_the_pose
from anatreg.solver.resuming import is_unchanged, refitted
from anatreg.solver.settled import FittedBody
from anatreg.threads import one_thread
from anatreg.transform.blending import blended
from anatreg.transform.warp import Warp, affine_from, apply_affine

PROBES = 1000


@dataclass(frozen=True)
class Alignment:
    warp: Warp
    pose: PoseSupport
    fits: "Fits | None" = None
    is_resumed: bool = False  # it went on from an earlier one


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
    earlier: Alignment | Warp | None = None,
) -> Alignment:
    """`initial` (4, 4) is a linear transform to start from. Like the result, it takes fixed points to moving ones.

    The fit goes on from `earlier` if little has changed since, and otherwise starts afresh.
    """
    anatomy, job = Body(moving, fixed, guides), _Job(options, device, frozenset(rigid_parts))
    earlier = Alignment(earlier, PoseSupport()) if isinstance(earlier, Warp) else earlier
    start, was_given = starting_transform(moving[0], initial, options.mirror), earlier is not None
    if guides and not earlier and options.stop_at == "deformable" and options.mode != "instant":
        # A few clicks in deformed tissue give a poorer pose than the anatomy does, so they only correct its fit.
        earlier = job.started(Body(moving, fixed), start, part_of(progress, 0.0, 0.5))
        progress = part_of(progress, 0.5, 1.0)
    if earlier and not _contradicts(anatomy, earlier.warp):
        if found := job.resumed(anatomy, earlier, part_of(progress, 0.0, 0.5)):
            is_settled = guides is not None and settle_the_pose((guides.fixed, guides.moving))
            support = PoseSupport(is_scale_given=True) if is_settled else earlier.pose
            return replace(found, pose=support, is_resumed=was_given)
        progress = part_of(progress, 0.5, 1.0)
    return job.started(anatomy, start, progress)


@torch.inference_mode()
@one_thread()
def support_with_axes_flipped(
    anatomy: Body, options: Options, initial: np.ndarray | None, signs: Sequence[int], progress: Progress
) -> PoseSupport:
    """From the trials alone, with the moving side's axes times `signs` after the start that the user gave.

    Only a mirror image is searched for, since the registration itself has searched among the turns.
    """
    start = starting_transform(anatomy.moving[0], initial, options.mirror)
    anatomy = _after(anatomy, np.eye(4) if start is None else start)
    fit = BodyFit(_after(anatomy, flipped_through(anatomy.moving[0].centre, signs)), options, CPU)
    return fit.support(fit.trials(options.pose if np.prod(signs) < 0 else "upright", progress))


@torch.inference_mode()
@one_thread()
def align_on_the_way(moving: Structures, fixed: Structures, key: Alignment, progress: Progress) -> Alignment | None:
    """For a moving side that lies on the way from the fixed one to that of `key`. None unless it does."""
    fits = key.fits
    if fits is None or len(fits.bodies) > 1 or fits.job.options.stop_at != "deformable":
        return None
    found = fitted_on_the_way(fits.bodies[0], _after(Body(moving, fixed), fits.placing), fits.placing, progress)
    return Alignment(Warp(fits.placing @ found.affine, found.spline), key.pose, is_resumed=True) if found else None


@dataclass(frozen=True)
class Fits:
    """What a later fit goes on from."""

    job: "_Job"
    placing: np.ndarray  # (4, 4), from the fixed side's world to the moving one's, after the bodies' own warps
    bodies: tuple[FittedBody, ...]


@dataclass(frozen=True)
class _Job:
    options: Options
    device: torch.device
    rigid_parts: frozenset[int]

    def started(self, anatomy: Body, start: np.ndarray | None, progress: Progress) -> Alignment:
        """The pose comes from all the evidence together. Then each body that can move on its own does."""
        progress("Finding the pose", 0.0)
        start = np.eye(4) if start is None else start
        anatomy = _after(anatomy, start)
        is_split = self.options.stop_at == "deformable" and has_several_bodies(anatomy)
        together = BodyFit(anatomy, self.options if is_split else self._options_for(anatomy), self.device)
        trials = together.trials(self.options.pose, part_of(progress, 0.0, 0.1))
        pose, support = together.pose_of(trials[0]), together.support(trials).after(start)
        if trials[0].prior < 0:  # they lie about right, and each body knows best how it moved from there
            pose = np.eye(4)
        elif self.rigid_parts:  # a change of size would reach the bones too
            pose = unscaled(pose, anatomy.fixed[0].positions.mean(axis=0))
        bodies = bodies_of(_after(anatomy, pose)) if is_split else []
        if len(bodies) < 2:
            return self._joined([together.refined(trials, part_of(progress, 0.1, 1.0))], start, support, progress)
        fitted = [self._alone(body, _share(progress, number, len(bodies))) for number, body in enumerate(bodies)]
        return self._joined(fitted, start @ pose, support, progress)

    def resumed(self, anatomy: Body, earlier: Alignment, progress: Progress) -> Alignment | None:
        """None if a body has changed too much."""
        warp, options, fits = earlier.warp, self.options, earlier.fits
        if warp.spline and options.stop_at == "deformable" and options.mode != "instant":
            if fits and fits.job._model == self._model:
                return self._refitted(anatomy, fits, earlier.pose, progress)
            if not has_several_bodies(anatomy) and self._options_for(anatomy) == options:
                return self._adopted(anatomy, earlier, progress)
        # There is no field to go on from, but there is a pose.
        return replace(self, options=replace(options, pose="keep")).started(
            anatomy, _nearest_pose(warp, anatomy), progress
        )

    def _refitted(self, anatomy: Body, fits: Fits, support: PoseSupport, progress: Progress) -> Alignment | None:
        anatomy, count = _after(anatomy, fits.placing), len(fits.bodies)
        bodies, kept = bodies_of(anatomy) if count > 1 else [anatomy], []
        if len(bodies) != count:
            return None
        for number, (before, body) in enumerate(zip(fits.bodies, bodies, strict=True)):
            own = _share(progress, number, 2 * count) if count > 1 else progress
            kept.append(before if is_unchanged(before.body, body) else refitted(before, body, own))
        if not any(kept):
            return None
        # The others vouch for the pose of a body that is rigid, or has changed too much.
        fitted = [
            one or self._alone(body, _share(progress, count + number, 2 * count))
            for number, (one, body) in enumerate(zip(kept, bodies, strict=True))
        ]
        return self._joined(fitted, fits.placing, support, progress)

    def _adopted(self, anatomy: Body, earlier: Alignment, progress: Progress) -> Alignment | None:
        warp = earlier.warp
        placing = _nearest_pose(warp, anatomy)
        rest = Warp(np.linalg.inv(placing) @ warp.affine, warp.spline)
        found = adopted(rest, _after(anatomy, placing), self.options, self.device, progress)
        return self._joined([found], placing, earlier.pose, progress) if found else None

    @property
    def _model(self) -> "_Job":
        """Without the options that leave the priors as they are."""
        return replace(self, options=replace(self.options, pose="auto", landmark_use="guide", device="auto"))

    def _options_for(self, body: Body) -> Options:
        is_rigid = any(part in self.rigid_parts for part in np.unique(parts_of(body.fixed[0])))
        return replace(self.options, stop_at="rigid") if is_rigid else self.options

    def _alone(self, body: Body, progress: Progress) -> FittedBody:
        alone = BodyFit(body, self._options_for(body), self.device)
        return alone.refined(alone.trials("upright", part_of(progress, 0.0, 0.3)), part_of(progress, 0.3, 1.0))

    def _joined(
        self, fitted: list[FittedBody], placing: np.ndarray, support: PoseSupport, progress: Progress
    ) -> Alignment:
        fits, warps = Fits(self, placing, tuple(fitted)), [one.warp for one in fitted]
        if len(fitted) == 1:
            return Alignment(Warp(placing @ warps[0].affine, warps[0].spline), support, fits)
        regions = [one.body.region(one.warp) for one in fitted]
        return Alignment(Warp(placing, blended(warps, regions, part_of(progress, 0.8, 1.0))), support, fits)


def _nearest_pose(warp: Warp, anatomy: Body) -> np.ndarray:
    """(4, 4), with any mirror. It has a scale only where that is more than deformation would explain."""
    points = anatomy.fixed[0].positions[every_nth(len(anatomy.fixed[0]), PROBES)]
    mirror = affine_from(np.diag([np.sign(np.linalg.det(warp.affine)), 1, 1]), np.zeros(3))
    return pose_between(apply_affine(mirror, points), warp.to_moving(points)) @ mirror


def _share(progress: Progress, number: int, count: int) -> Progress:
    """Of one body among several."""
    return part_of(progress, *(0.1 + 0.7 * done / count for done in (number, number + 1)))


def _contradicts(anatomy: Body, warp: Warp) -> bool:
    """Whether a landmark asks for another pose."""
    if not (guides := anatomy.guides):
        return False
    radius = np.linalg.norm(anatomy.moving[0].positions.std(axis=0))
    return bool(np.linalg.norm(warp.to_moving(guides.fixed) - guides.moving, axis=1).max() > ANOTHER_POSE * radius)


def _after(body: Body, affine: np.ndarray) -> Body:
    """With the moving side where `affine`, from fixed to moving, takes it from."""
    if np.array_equal(affine, np.eye(4)):
        return body
    placing, guides = np.linalg.inv(affine), body.guides
    guides = guides and replace(guides, moving=apply_affine(placing, guides.moving))
    return Body(tuple(placed(kind, placing) for kind in body.moving), body.fixed, guides)
