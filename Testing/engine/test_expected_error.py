"""The bound knows what the data cannot show, and stays tight where they show all."""

from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from clouds import INSIDE_LUMP, LUMP, TREE, coverage, ellipsoid, error, lump, same, single_vessel, tree, wiggled
from point_sets import bend, dent
from scipy.spatial.transform import Rotation

import anatreg
from anatreg.geometry.arrays import unit
from anatreg.phantoms.organ import organ_pair
from anatreg.space import flip_points

TOP = LUMP[LUMP[:, 2].argmax()]


@cache
def bent_lump(**options):
    return anatreg.register_shapes(lump(), lump(bend), **options)


@cache
def patch():
    return anatreg.register_shapes(lump(), lump(bend, LUMP[:, 1] < -20))


def widest_direction(result, point):
    return np.abs(np.linalg.eigh(result.error_covariance(point))[1][:, -1])


def test_the_bound_is_true_and_tight_inside_a_whole_organ():
    result, truth = bent_lump(), bend(INSIDE_LUMP)
    assert coverage(result, INSIDE_LUMP, truth) > 0.8
    assert np.median(result.error_bound(truth)) < 1.2


def test_the_covariance_holds_the_expected_error_in_either_space():
    points = bend(INSIDE_LUMP[:20])
    covariances = bent_lump().error_covariance(points)
    assert np.einsum("nii->n", covariances) == pytest.approx(bent_lump().expected_error(points) ** 2)
    flipped = anatreg.register_shapes(lump(flip_points), lump(lambda own: flip_points(bend(own))), space="RAS")
    signs = np.outer([-1, -1, 1], [-1, -1, 1])
    assert flipped.error_covariance(flip_points(points)) == pytest.approx(covariances * signs, abs=1e-3)


def test_the_bound_covers_a_spin_about_an_axis_of_symmetry_and_points_around_it():
    radii, spin = np.array([35, 35, 50]), Rotation.from_euler("z", 12, degrees=True)
    sides = (ellipsoid(radii, lambda points, seed=seed: wiggled(points, 0.05, seed)) for seed in (0, 1))
    result, inside = anatreg.register_shapes(*sides), unit(LUMP[::9]) * radii * 0.7
    assert error(result, inside, spin.apply(inside)) > 3
    assert coverage(result, inside, spin.apply(inside)) > 0.9
    assert widest_direction(result, [30, 0, 0])[1] > 0.95
    assert result.expected_error([0, 0, 40]) < result.expected_error([30, 0, 0]) / 2


def test_the_bound_covers_a_slide_along_a_vessel_and_points_along_it():
    result = anatreg.register_vessels(single_vessel(np.r_[-90:70]), single_vessel(np.r_[-70:90], seed=1))
    middle = np.outer(np.r_[-40:40], [0, 0, 1.0])
    assert coverage(result, middle, np.add(middle, [0, 0, 4])) > 0.9
    assert widest_direction(result, middle[40])[2] > 0.95


def test_the_bound_grows_toward_the_unseen_part_and_the_summary_says_where_that_is():
    result, back, front = patch(), INSIDE_LUMP[INSIDE_LUMP[:, 1] > 10], INSIDE_LUMP[INSIDE_LUMP[:, 1] < -20]
    assert coverage(result, back, bend(back)) > 0.8
    assert result.expected_error(bend(back)).mean() > 1.5 * result.expected_error(bend(front)).mean()
    assert "at the back, which the fixed side does not show" in result.summary()


@pytest.mark.parametrize("stop_at", ["rigid", "affine"])
def test_an_early_stop_is_good_and_states_the_deformation_that_it_left(stop_at):
    result = bent_lump(stop_at=stop_at)
    true_error = error(result, INSIDE_LUMP, bend(INSIDE_LUMP))
    assert result.quality.verdict == "good"
    assert result.expected_error(result.to_fixed(INSIDE_LUMP)).mean() == pytest.approx(true_error, rel=0.3, abs=0.4)
    assert coverage(result, INSIDE_LUMP, bend(INSIDE_LUMP)) > 0.8


def test_tissue_that_was_pulled_into_a_shallow_resection_is_within_its_bound():
    cavity = dent(TOP, np.array([0, 0, -9.0]), 15)
    result = anatreg.register_shapes(lump(), lump(lambda points: bend(cavity(points))))
    beneath = TOP + np.random.default_rng(0).normal([0, 0, -14], 3, (50, 3))
    assert error(result, beneath, bend(beneath)) > 2
    assert coverage(result, beneath, bend(beneath)) > 0.8
    assert result.expected_error(bend(beneath)).mean() > 2 * result.expected_error(bend(-beneath)).mean()


def test_a_mask_that_was_upsampled_from_thick_slices_is_as_good_as_those_slices():
    def upsampled(mask):
        thick = mask[:, :, ::2]
        return sitk.Expand(thick, [1, 1, round(thick.GetSpacing()[2])], sitk.sitkNearestNeighbor)

    pair = organ_pair()
    result = anatreg.register_shapes(upsampled(pair.moving), upsampled(pair.fixed))
    assert result.quality.verdict == "good" and result.quality.outlook.typical < 2.5
    assert error(result, pair.moving_landmarks, pair.fixed_landmarks) < 2.2


def test_noisy_normals_are_not_taken_for_a_symmetry():
    sides = (lump(lambda points, seed=seed: np.random.default_rng(seed).normal(points, 0.8)) for seed in (0, 1))
    assert anatreg.register_shapes(*sides).quality.outlook.typical < 1.6


def test_a_tool_that_pushes_into_a_patch_does_not_make_the_far_side_look_lost():
    pushed, far = dent(TOP, np.array([0, 0, -14.0]), 18), INSIDE_LUMP[INSIDE_LUMP[:, 2] < -10]
    result = anatreg.register_shapes(lump(), lump(pushed, np.linalg.norm(LUMP - TOP, axis=1) < 45))
    assert coverage(result, far, pushed(far)) > 0.8
    assert np.median(result.error_bound(far)) < 3 * error(result, far, pushed(far))


def test_an_outline_that_was_drawn_further_out_widens_the_bound():
    radii = np.array([60, 45, 35])
    result = anatreg.register_shapes(ellipsoid(radii), ellipsoid(radii + 2))
    rim = 0.9 * radii * unit(LUMP[::9])
    assert error(result, rim, rim) > 1.5
    assert coverage(result, rim, rim) > 0.9
    assert result.expected_error([0, 0, 0]) > 1.5  # it has changed size, for all that the surface shows


def test_a_push_that_the_fit_did_not_follow_widens_the_bound_there():
    tip = TREE.positions[TREE.positions[:, 0].argmax()]
    pushed, near = (
        dent(tip, np.array([0, 5.0, 5.0]), 9),
        TREE.positions[np.linalg.norm(TREE.positions - tip, axis=1) < 8],
    )
    result = anatreg.register_vessels(tree(), tree(pushed), method="hdmm", stiffness=100)
    assert error(result, near, pushed(near)) > 3
    assert result.expected_error(near).mean() > 2
    assert np.median(result.expected_error(TREE.positions)) < 1


def test_the_bound_is_wider_where_two_trees_share_little():
    along = TREE.positions[:, 0]
    low, high = np.quantile(along, [0.3, 0.7])
    result = anatreg.register_vessels(tree(same, along > low), tree(bend, along < high))
    assert coverage(result, TREE.positions, bend(TREE.positions)) > 0.87


def test_the_bound_allows_for_ripples_between_the_vessels():
    def rippled(points):
        return bend(points) + 0.8 * np.sin(np.roll(points, 1, axis=1) / 6)

    between = np.random.default_rng(0).normal(TREE.positions[::5], 5)
    assert coverage(anatreg.register_vessels(tree(), tree(rippled)), between, rippled(between)) > 0.72


def test_slight_waves_that_the_fit_follows_leave_the_bound_tight():
    def waved(points):
        return bend(points) + np.sin(np.roll(points, 1, axis=1) / 22)

    assert np.median(anatreg.register_shapes(lump(), lump(waved)).error_bound(waved(1.5 * INSIDE_LUMP))) < 0.4


def test_a_guiding_landmark_shows_that_a_dent_is_no_resection():
    dented = dent(TOP, np.array([0, 0, -9.0]), 15)
    pair = {"moving_landmarks": TOP[None], "fixed_landmarks": dented(TOP[None])}
    results = (anatreg.register_shapes(lump(), lump(dented), **pair, landmark_use=use) for use in ("check", "guide"))
    alone, guided = (result.error_bound(dented(TOP[None]) - 1) for result in results)
    assert guided < alone / 3


def test_the_margin_is_the_highest_bound_of_a_structure_and_the_summary_speaks_of_targets():
    result, tumour = patch(), bend(INSIDE_LUMP[:30])
    margin = result.margin(tumour)
    assert margin == result.error_bound(tumour).max()
    assert f"at the {{lesion}}. A margin of {margin:.2g} mm" in result.summary({"the {lesion}": tumour})
    assert "at structure 123." in result.summary({123: tumour})
    assert "at the target." in result.summary(tumour)
    assert result.summary({"a": bend(LUMP[[LUMP[:, 1].argmin()]]), "b": tumour}).endswith("mm at b.")


@pytest.mark.parametrize("points", [np.empty((0, 3)), [[0, np.nan, 0]], [[1, 2]]])
def test_unusable_targets_are_refused(points):
    for ask in (patch().margin, patch().summary, patch().advised_landmark):
        with pytest.raises(anatreg.InputError):
            ask(points)


def test_a_landmark_at_the_advised_place_helps_the_target_and_narrows_its_bound():
    def guided(mark):
        guides = {"moving_landmarks": mark[None], "fixed_landmarks": bend(mark[None]), "landmark_use": "guide"}
        return anatreg.register_shapes(lump(), lump(bend, LUMP[:, 1] < -20), **guides)

    target, candidates = 0.8 * LUMP[[(LUMP[:, 0] + LUMP[:, 1]).argmax()]], LUMP[::7]
    place = patch().advised_landmark(bend(target), bend(candidates))
    advised = guided(candidates[np.linalg.norm(bend(candidates) - place, axis=1).argmin()])
    assert error(advised, target, bend(target)) < error(patch(), target, bend(target)) / 2
    assert advised.error_bound(bend(target)) < patch().error_bound(bend(target))
    assert patch().advised_landmark()[1] > 0


def test_a_single_vessel_neither_slides_until_its_ends_meet_nor_squashes_the_tissue_beside_it():
    for seed in range(1, 4):
        result = anatreg.register_vessels(single_vessel(np.r_[-90:70]), single_vessel(np.r_[-70:90], same, seed))
        around = result.to_fixed(10 * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]))
        assert np.linalg.norm(around[::2] - around[1::2], axis=1) == pytest.approx(20, rel=0.1)
        assert np.abs(around[:, 2]).max() < 4
