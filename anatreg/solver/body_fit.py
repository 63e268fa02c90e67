"""The registration of one body: quick trials from the poses that it may have, and then EM from the best."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatreg.clouds.frame import moved
from anatreg.clouds.framed import Framed
from anatreg.clouds.overlap import unseen_shares
from anatreg.network.predict import load_network, predict_displacements
from anatreg.options import Options
from anatreg.points import in_order, main_points
from anatreg.pose.bodies import Body
from anatreg.pose.hypotheses import Hypothesis
from anatreg.pose.support import PoseSupport, Rival
from anatreg.progress import Progress, part_of
from anatreg.solver.export import to_warp
from anatreg.solver.pose_choice import choose_pose, settle_the_pose
from anatreg.solver.refinement import Refinement, followed, has_few_points
from anatreg.solver.trials import Guesser, Guides, OrganTrials, TreeTrials, Trial
from anatreg.solver.workspace import Workspace
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import Warp, apply_affine

CLEARLY_MORE = 0.1  # of a side, out of the other's view
ANOTHER_POSE = 0.2  # radii between two fits


class BodyFit:
    def __init__(self, body: Body, options: Options, device: torch.device) -> None:
        self._body, self._options, self._device = body, options, device
        sides = Framed.with_vessels(body.fixed, device), Framed.with_vessels(body.moving, device)
        self._is_organ = sides[0].cloud.is_surface
        sizes = [side.amount if self._is_organ else side.spread.radius for side in sides]
        self._fixed_is_smaller = sizes[0] <= sizes[1]
        self._small, self._large = in_order(*sides, self._fixed_is_smaller)
        self._marks = in_order(body.guides.fixed, body.guides.moving, self._fixed_is_smaller) if body.guides else None

    def trials(self, stories: str, progress: Progress) -> list[Trial]:
        """The most probable first."""
        small, large = self._small, self._large
        guesser: Guesser | None = None if self._options.mode == "mixture" else self._guess
        if small.vessels:
            guesser = self._guess_by_vessels
        attempt = OrganTrials(small, large, self._marks, guesser) if self._is_organ else TreeTrials(small, large)
        return choose_pose(small, large, stories, self._marks, attempt, progress)

    def pose_of(self, trial: Trial) -> np.ndarray:
        """(4, 4), from fixed to moving."""
        return trial.pose if self._fixed_is_smaller else np.linalg.inv(trial.pose)

    def support(self, trials: list[Trial]) -> PoseSupport:
        best, *others = trials
        if (is_settled := settle_the_pose(self._marks)) or not best.guess:
            return PoseSupport(is_scale_given=is_settled)
        rivals = [
            Rival(self.pose_of(one), float(np.exp(best.cost - one.cost)), one.distance_from(best)) for one in others
        ]
        least = ANOTHER_POSE * self._large.spread.radius
        return PoseSupport(-float(best.cost), tuple(rival for rival in rivals if rival.distance > least))

    def refined(self, trials: list[Trial], progress: Progress) -> Warp:
        small, large, options, pose = self._small, self._large, self._options, trials[0].hypothesis
        if self._is_organ and options.mode == "instant" and options.stop_at == "deformable":
            space = Workspace.of(small, large, pose, self._fixed_is_smaller)
            return to_warp(followed(space, self._guess(pose.matrix, roughly=False), self._marks), space)
        is_backward = not self._fixed_is_smaller and _is_a_part(small, large, pose)
        if trials[0].learned and has_few_points(small, large):  # the guess then decides, so it is worth a closer look
            trials = [replace(trials[0], learned=self._guess(pose.matrix, roughly=False)), *trials[1:]]
        refinement = Refinement(small, large, self._fixed_is_smaller or is_backward, self._marks, options)
        refine = refinement.rigid if options.stop_at == "rigid" else refinement.deformed
        warp = refine(trials, part_of(progress, 0.0, 0.95))
        return inverted(warp, part_of(progress, 0.95, 1.0)) if is_backward else warp

    def _guess_by_vessels(self, pose: np.ndarray) -> Guides:
        """EM's, which finds the right branches from further off than closest points do."""
        small, large = (side.kinds[1] for side in (self._small, self._large))
        guess = TreeTrials(small, large)(Hypothesis(pose, is_whole=False)).guess
        assert guess
        return guess

    def _guess(self, pose: np.ndarray, roughly: bool = True) -> Guides:
        """The network's. It works in the moving side's frame, where weights trained on a template expect it."""
        network = load_network(Path(self._options.weights) if self._options.weights else None, self._device)
        to_moving = pose if self._fixed_is_smaller else np.linalg.inv(pose)
        moving, fixed = main_points(self._body.moving[0]), moved(main_points(self._body.fixed[0]), to_moving)
        sources, targets = predict_displacements(network, moving, fixed, roughly=roughly)
        targets = apply_affine(np.linalg.inv(to_moving), targets)
        return in_order(targets, sources, self._fixed_is_smaller)


def _is_a_part(small: Framed, large: Framed, pose: Hypothesis) -> bool:
    """Then it must give the mixture's centres.

    Centres with no data of their own creep onto the data's edge and crush the field there, while data with no centres
    do no harm.
    """
    posed = small.cloud.moved(np.linalg.inv(large.to_world) @ pose.matrix @ small.to_world)
    large_unseen, small_unseen = unseen_shares(large.cloud, posed)
    return large_unseen > small_unseen + CLEARLY_MORE
