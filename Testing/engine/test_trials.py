"""Trial fits that cannot change the choice of pose are left out, or cut short."""

import numpy as np
import pytest
import torch
from clouds import LUMP, lump
from point_sets import bend

import anatreg
from anatreg.clouds.framed import Framed
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.pose.hypotheses import Hypothesis
from anatreg.solver import pose_choice
from anatreg.solver.closest_points import SurfaceMatcher
from anatreg.solver.trials import OrganTrials
from anatreg.transform.warp import affine_from


def test_a_hopeless_pose_is_given_up_early_and_the_result_stays_the_same(monkeypatch):
    match, iterations = SurfaceMatcher.match, []
    monkeypatch.setattr(SurfaceMatcher, "match", lambda *given: iterations.append(1) or match(*given))
    sides = lump(), lump(bend, kept=LUMP[:, 2] > 25)
    quick, count = anatreg.register_shapes(*sides, pose="keep"), len(iterations)
    monkeypatch.setattr(pose_choice, "NO_RIVAL", np.inf)
    thorough = anatreg.register_shapes(*sides, pose="keep")
    assert count < 0.8 * (len(iterations) - count)
    np.testing.assert_array_equal(quick.to_moving(LUMP), thorough.to_moving(LUMP))


@pytest.mark.parametrize(
    ("shift", "is_whole", "is_anchored", "repeats"),
    [(5, False, False, True), (60, False, False, False), (5, True, False, False), (5, False, True, False)],
    ids=["nearby", "far", "whole", "held"],
)
def test_a_pose_needs_no_trial_if_an_earlier_one_had_its_guess_and_its_rules(shift, is_whole, is_anchored, repeats):
    side = Framed.of(sample_surface(lump(), 2000), torch.device("cpu"))
    trials = OrganTrials(side, side, None, lambda pose: (LUMP, LUMP))
    trials(Hypothesis(np.eye(4), is_whole=False), np.inf)
    other = Hypothesis(affine_from(np.eye(3), np.array([shift, 0, 0])), is_whole, is_anchored)
    assert trials.would_repeat(other) == repeats
