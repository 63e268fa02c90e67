"""Oriented points to a transform: pose, network, mixture. This much runs with only torch, NumPy and SciPy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatreg.clouds.frame import moved
from anatreg.clouds.framed import Framed
from anatreg.clouds.overlap import unseen_shares
from anatreg.network.predict import load_network, predict_displacements
from anatreg.options import Options
from anatreg.points import Orientation, OrientedPoints, PointPairs, main_points
from anatreg.pose.start import placed, starting_transform
from anatreg.progress import Progress, part_of, silent
from anatreg.solver.engine import Engine
from anatreg.solver.pose_choice import Guesser, choose_pose
from anatreg.terms.settings import METHODS
from anatreg.threads import one_thread
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp, apply_affine

CLEARLY_MORE = 0.1  # of a side, out of the other's view


@torch.inference_mode()
@one_thread()
def align(
    moving: OrientedPoints,
    fixed: OrientedPoints,
    options: Options,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
    initial: np.ndarray | None = None,
) -> Warp:
    """`initial` (4, 4) is a linear transform to start from. Like the result, it takes fixed points to moving ones."""
    start = starting_transform(moving, initial, options.mirror)
    if start is None:
        return _align(moving, fixed, options, device, guides, progress)
    placing = np.linalg.inv(start)
    guides = guides and PointPairs(moving=apply_affine(placing, guides.moving), fixed=guides.fixed)
    warp = _align(placed(moving, placing), fixed, options, device, guides, progress)
    return Warp(start @ warp.affine, warp.spline)


def _align(
    moving: OrientedPoints,
    fixed: OrientedPoints,
    options: Options,
    device: torch.device,
    guides: PointPairs | None,
    progress: Progress,
) -> Warp:
    progress("Finding the pose", 0.0)
    sides, guesser = (Framed.of(fixed, device), Framed.of(moving, device)), None
    if fixed.orientation is not Orientation.TANGENT and options.mode != "mixture":
        guesser = _guesser(main_points(moving), main_points(fixed), options, device)
    pose, trial = choose_pose(*sides, guides, guesser, part_of(progress, 0.0, 0.1))
    settings = replace(METHODS[options.method], stop_at=options.stop_at, stiffness=options.stiffness)
    guess = (guesser(pose) if guesser else trial) if options.stop_at == "deformable" else None
    if guesser and guess and options.mode == "instant":
        engine = Engine(*sides, pose, settings, guides, guess)
        engine.follow_guess()
        return engine.warp()
    if backward := _moving_is_a_part(*sides, pose):
        swapped = (pairs.swapped() if pairs else None for pairs in (guides, guess))
        engine = Engine(sides[1], sides[0], np.linalg.inv(pose), settings, *swapped)
    else:
        engine = Engine(*sides, pose, settings, guides, guess)
    engine.run(part_of(progress, 0.1, 0.95))
    return inverted(engine.warp(), part_of(progress, 0.95, 1.0)) if backward else engine.warp()


def _moving_is_a_part(fixed: Framed, moving: Framed, pose: np.ndarray) -> bool:
    """Then it must give the mixture's centres.

    Centres with no data of their own creep onto the data's edge and crush the field there, while data with no centres
    do no harm.
    """
    in_place = moving.cloud.moved(np.linalg.inv(pose @ fixed.to_world) @ moving.to_world)
    fixed_unseen, moving_unseen = unseen_shares(fixed.cloud, in_place)
    return fixed_unseen > moving_unseen + CLEARLY_MORE


def _guesser(moving: OrientedPoints, fixed: OrientedPoints, options: Options, device: torch.device) -> Guesser:
    """The network works in the moving side's frame, where weights trained on a template expect it."""
    network = load_network(Path(options.weights) if options.weights else None, device)
    made: dict[bytes, PointPairs] = {}  # the pose that wins its trial is asked for again

    def guess(pose: np.ndarray) -> PointPairs:
        if pose.tobytes() not in made:
            sources, targets = predict_displacements(
                network, moving, moved(fixed, pose), roughly=options.mode != "instant"
            )
            made[pose.tobytes()] = PointPairs(moving=sources, fixed=apply_affine(np.linalg.inv(pose), targets))
        return made[pose.tobytes()]

    return guess
