"""Oriented points to a transform: pose, network, mixture. This much runs with only torch, NumPy and SciPy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatreg.mixture.engine import Engine
from anatreg.mixture.frame import moved
from anatreg.mixture.pose_choice import choose_pose
from anatreg.mixture.settings import METHODS
from anatreg.network.predict import load_network, predict_displacements
from anatreg.options import Options
from anatreg.points import Orientation, OrientedPoints, PointPairs, main_points
from anatreg.progress import Progress, part_of, silent
from anatreg.transform.warp import Warp, apply_affine


@torch.no_grad()
def align(
    moving: OrientedPoints,
    fixed: OrientedPoints,
    options: Options,
    device: torch.device,
    guides: PointPairs | None = None,
    progress: Progress = silent,
) -> Warp:
    progress("Finding the pose", 0.0)
    pose = choose_pose(fixed, moving, device, guides, part_of(progress, 0.0, 0.1))
    settings = replace(METHODS[options.method], stop_at=options.stop_at, stiffness=options.stiffness)
    engine = Engine(fixed, moving, pose, settings, device, guides)
    is_shape = fixed.orientation is not Orientation.TANGENT
    if is_shape and options.mode != "mixture" and options.stop_at == "deformable":
        progress("Running the network", 0.1)
        engine.follow(_network_guess(main_points(moving), main_points(fixed), pose, options, device))
        if options.mode == "instant":
            return engine.warp()
        steps = engine.plan()[1:]
    else:
        steps = engine.plan()
    engine.run(steps, part_of(progress, 0.1, 1.0))
    return engine.warp()


def _network_guess(
    moving: OrientedPoints, fixed: OrientedPoints, pose: np.ndarray, options: Options, device: torch.device
) -> PointPairs:
    """The network works in the moving side's frame, where weights trained on a template expect it."""
    network = load_network(Path(options.weights) if options.weights else None, device)
    sources, targets = predict_displacements(network, moving, moved(fixed, pose))
    return PointPairs(moving=sources, fixed=apply_affine(np.linalg.inv(pose), targets))
