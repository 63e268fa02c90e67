"""The registration of one body: quick trials from the poses that it may have, and then EM from the best."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from anatreg.clouds.frame import moved
from anatreg.clouds.framed import Framed
from anatreg.network.predict import load_network, predict_displacements
from anatreg.options import Options
from anatreg.points import in_order, main_points
from anatreg.pose.bodies import Body
from anatreg.pose.hypotheses import Hypothesis
from anatreg.pose.support import PoseSupport, Rival
from anatreg.progress import Progress, part_of
from anatreg.solver.export import to_warp
from anatreg.solver.pose_choice import choose_pose, settle_the_pose
from anatreg.solver.refinement import Refinement, followed, has_few_points, is_a_part, is_smaller
from anatreg.solver.settled import FittedBody, Origin
from anatreg.solver.trials import Guesser, Guides, OrganTrials, TreeTrials, Trial
from anatreg.solver.workspace import Workspace
from anatreg.transform.inversion import inverted
from anatreg.transform.warp import apply_affine

ANOTHER_POSE = 0.2  # radii between two fits


class BodyFit:
    def __init__(self, body: Body, options: Options, device: torch.device) -> None:
        self._body, self._options, self._device = body, options, device
        sides = Framed.with_vessels(body.fixed, device), Framed.with_vessels(body.moving, device)
        self._is_organ = sides[0].cloud.is_surface
        self._fixed_is_smaller = is_smaller(*sides)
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

    def refined(self, trials: list[Trial], progress: Progress) -> FittedBody:
        small, large, options, pose = self._small, self._large, self._options, trials[0].hypothesis
        if self._is_organ and options.mode == "instant" and options.stop_at == "deformable":
            space = Workspace.of(small, large, pose, self._fixed_is_smaller)
            state = followed(space, self._guess(pose.matrix, roughly=False), self._marks)
            return FittedBody(self._body, to_warp(state, space))
        is_backward = not self._fixed_is_smaller and is_a_part(small, large, pose)
        if trials[0].learned and has_few_points(small, large):  # the guess then decides, so it is worth a closer look
            trials = [replace(trials[0], learned=self._guess(pose.matrix, roughly=False)), *trials[1:]]
        refinement = Refinement(small, large, self._fixed_is_smaller or is_backward, self._marks, options)
        if options.stop_at == "rigid":
            warp = refinement.rigid(trials, progress)
            return FittedBody(self._body, inverted(warp) if is_backward else warp)
        settled = refinement.deformed(trials, part_of(progress, 0.0, 0.95))
        return FittedBody.first(Origin(self._body, settled, is_backward), part_of(progress, 0.95, 1.0))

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
