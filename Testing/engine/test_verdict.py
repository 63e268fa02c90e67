import numpy as np
import pytest
from clouds import INSIDE_LUMP, LUMP, TREE, coverage, ellipsoid, error, lump, tree, wiggled
from point_sets import bend
from scipy.spatial.transform import Rotation

import anatreg
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.vessels import vessel_pair, vessel_tree
from anatreg.quality.sentences import text_of

OTHER_TREE = vessel_tree(7, tips=40)
MARKS = INSIDE_LUMP[::35]


def mirrored(points):
    return bend(points) * [-1, 1, 1]


def test_unrelated_trees_fail():
    quality = anatreg.register_vessels(tree(), polyline_model(OTHER_TREE.positions, OTHER_TREE.edges)).quality
    assert quality.verdict == "failed" and quality.doubt.cause == "no fit"
    assert quality.errors.bound(TREE.positions).min() > 30
    assert quality.jacobian_range[0] > 0


@pytest.mark.parametrize(("register", "make"), [(anatreg.register_vessels, tree), (anatreg.register_shapes, lump)])
def test_a_mirror_image_is_not_called_good(register, make):
    assert register(make(), make(mirrored)).quality.verdict != "good"


@pytest.mark.parametrize(("register", "make"), [(anatreg.register_vessels, tree), (anatreg.register_shapes, lump)])
def test_metres_against_millimetres_fail_and_name_the_units(register, make):
    quality = register(make(lambda points: points / 1000), make(bend)).quality
    assert quality.verdict == "failed" and "units" in quality.reason


def test_distances_are_never_negative_and_show_the_missing_part():
    seen = LUMP[:, 0] < 30
    side = anatreg.register_shapes(lump(), lump(bend, seen)).quality.moving
    assert side.after.min() >= 0
    assert side.matched[side.positions[:, 0] < 25].all() and not side.matched[side.positions[:, 0] > 38].any()


def test_the_expected_error_grows_away_from_the_vessels_and_its_bound_holds():
    pair = vessel_pair()
    result = anatreg.register_vessels(pair.moving, pair.fixed)
    carried = result.to_fixed(pair.moving_landmarks)
    errors, bounds = np.linalg.norm(carried - pair.fixed_landmarks, axis=1), result.error_bound(carried)
    assert np.mean(errors < bounds) > 0.85 and np.median(bounds) < 1.0
    outward = carried[np.argmax(carried[:, 0])] + np.outer([0, 20, 60], [1, 0, 0])
    assert (np.diff(result.expected_error(outward)) > 0.3).all()


def test_the_error_bound_covers_a_resected_region():
    remains = TREE.positions[:, 0] < 35
    result, lost = anatreg.register_vessels(tree(), tree(bend, remains)), TREE.positions[~remains]
    carried = result.to_fixed(lost)
    assert np.mean(np.linalg.norm(carried - bend(lost), axis=1) < result.error_bound(carried)) > 0.85


def test_the_first_line_gives_the_error_in_plain_words_that_can_be_translated():
    result = anatreg.register({"liver": lump()}, {"liver": lump(bend)})
    assert result.summary().startswith("Good. Expect about 0.") and "mm inside liver, and up to" in result.summary()
    assert result.doubted_place is None
    sentences = result.quality.figures()["sentences"]
    assert text_of(*sentences) == result.quality.reason
    assert "mm dans liver" in text_of(*sentences, translate=lambda words: words.replace("inside", "dans"))


def test_a_mirror_image_that_fits_with_little_strain_is_still_named():
    def lopsided(points):
        return points + 5 * np.sin(points[:, [1, 2, 0]] / 22 + [0.3, 1, 2])

    sides = ellipsoid([60, 42, 30], lopsided), ellipsoid([60, 42, 30], lambda points: lopsided(points) * [-1, 1, 1])
    quality = anatreg.register_shapes(*sides).quality
    assert quality.doubt.cause == "mirror" and quality.outlook.typical > 30
    assert anatreg.register_shapes(*sides, mirror=True).quality.verdict == "good"


def roughly(points, height=0.13, size=1.0):
    return size * (points + 60 * height * np.sin(points[:, [1, 2, 0]] / 17 + [0.3, 1, 2]))


def test_a_rough_and_strong_deformation_is_doubted_as_another_organ():
    result = anatreg.register_shapes(lump(), lump(roughly))
    assert result.quality.verdict == "check" and result.quality.doubt.cause == "strain"


def test_two_outlines_of_a_small_gland_may_differ_as_much():
    sides = lump(lambda points: 0.4 * points), lump(lambda points: roughly(points, size=0.4))
    assert anatreg.register_shapes(*sides).quality.verdict == "good"


def test_a_small_organ_that_is_also_turned_may_be_another_persons():
    turn = Rotation.from_rotvec([0.65, 0, 0])
    sides = lump(lambda points: 0.4 * points), lump(lambda points: turn.apply(roughly(points, size=0.4)))
    assert anatreg.register_shapes(*sides).quality.verdict == "check"


def test_an_organ_that_fills_may_deform_more_roughly():
    def filled(size):
        return anatreg.register_shapes(lump(), lump(lambda points: roughly(points, 0.115, size))).quality

    assert (filled(1.0).verdict, filled(1.3).verdict) == ("check", "good")


def test_a_strong_but_smooth_deformation_is_good():
    result = anatreg.register_shapes(lump(), lump(lambda points: bend(points * [1.25, 0.8, 1])))
    assert result.quality.evidence.strain > 0.17 and result.quality.verdict == "good"


def test_an_organ_that_fits_only_at_four_times_its_size_fails():
    assert anatreg.register_shapes(lump(), lump(lambda points: 4 * points)).quality.verdict == "failed"


def test_a_region_that_does_not_fit_is_named_with_its_place():
    def scrambled(points):
        return points + (points[:, :1] > 12) * (wiggled(points, 1.2, 0) - points)

    result = anatreg.register_vessels(tree(), tree(scrambled))
    assert result.quality.doubt.cause == "region" and result.doubted_place[0] > 12


def test_a_rival_pose_is_offered_and_can_be_chosen():
    radii, turn = np.array([60, 40, 25]), Rotation.from_rotvec([1, 2, 0.5])
    sides, axes = (ellipsoid(radii), ellipsoid(radii, turn.apply)), np.diag(radii)
    result = anatreg.register_shapes(*sides, space="RAS")
    assert result.quality.doubt.cause == "rival"
    assert result.error_bound(result.to_fixed(axes)).min() > 30
    other = anatreg.register_shapes(*sides, space="RAS", initial_transform=result.rivals[0], pose="keep")
    assert other.quality.after.mean_surface_distance < 0.2 and error(other, axes, result.to_fixed(axes)) > 30


def with_landmarks(fixed, **options):
    return anatreg.register_shapes(lump(), lump(bend), moving_landmarks=MARKS, fixed_landmarks=fixed, **options)


@pytest.mark.parametrize("landmark_use", ["check", "guide"])
def test_clicks_that_are_a_little_off_raise_no_doubt(landmark_use):
    clicks = bend(MARKS) + np.random.default_rng(0).normal(0, 0.7, MARKS.shape)
    quality = with_landmarks(clicks, landmark_use=landmark_use).quality
    assert quality.verdict == "good" and not any(one.disagrees for one in quality.landmarks)


def test_a_result_that_its_landmarks_contradict_fails_and_its_bound_follows_them():
    elsewhere = bend(MARKS) + np.array([40, 0, 0])
    result = with_landmarks(elsewhere)
    assert result.quality.verdict == "failed" and coverage(result, MARKS, elsewhere) == 1
    assert [one.residual for one in result.quality.landmarks] == pytest.approx([40] * len(MARKS), abs=1)


@pytest.mark.parametrize(("landmark_use", "slip"), [("check", 12), ("guide", 12), ("guide", 90)])
def test_the_one_landmark_that_contradicts_the_rest_is_named(landmark_use, slip):
    clicks = bend(MARKS)
    clicks[2, 1] += slip
    result = with_landmarks(clicks, landmark_use=landmark_use)
    rows = result.quality.landmarks
    assert [one.name for one in rows if one.disagrees] == ["3"] and "Landmark 3 " in result.summary()
    assert result.doubted_place == pytest.approx(clicks[2])
    assert (rows[2].left_out if landmark_use == "guide" else rows[2].residual) == pytest.approx(slip, rel=0.3)


def test_the_one_organ_of_several_that_does_not_fit_is_named_and_does_not_fail_the_rest():
    def beside(shift, place):
        return lump(lambda points: place(points) + np.array([shift, 0, 0]))

    moving = {name: beside(shift, np.asarray) for name, shift in (("a", 0), ("b", 170), ("c", 340))}
    fixed = {"a": beside(0, bend), "b": beside(170, roughly), "c": beside(340, bend)}
    result = anatreg.register(moving, fixed)
    assert result.quality.verdict == "check" and result.summary().startswith("Check. In b: ")
    assert result.expected_error([0, 0, 0]) < result.expected_error([170, 0, 0]) / 2


def test_organs_of_two_people_that_overlap_are_to_be_checked_and_do_not_fail():
    def twice(place):
        return {name: lump(lambda points, shift=shift: place(points) + shift) for name, shift in (("a", 0), ("b", 150))}

    result = anatreg.register(twice(np.asarray), twice(lambda points: wiggled(roughly(points), 1.5, 0)))
    assert result.quality.verdict == "check"


def test_landmarks_that_guide_a_mirrored_fit_do_not_contradict_each_other():
    guides = {"moving_landmarks": MARKS, "fixed_landmarks": mirrored(MARKS), "landmark_use": "guide"}
    assert anatreg.register_shapes(lump(), lump(mirrored), mirror=True, **guides).quality.verdict == "good"


def test_a_lone_guiding_landmark_that_disagrees_is_not_blamed():
    guides = {"moving_landmarks": MARKS[:1], "fixed_landmarks": bend(MARKS[:1]) + 12, "landmark_use": "guide"}
    assert "add more pairs" in anatreg.register_shapes(lump(), lump(bend), **guides).summary()


def test_a_nearly_symmetric_organ_whose_ras_was_read_as_lps_is_turned_or_doubted():
    def bumpy(points):
        return points + 3 * np.sin(points[:, [1, 2, 0]] / 14 + [0.3, 1, 2])

    radii, ends = [50, 35, 25], bumpy(np.diag([50.0, 35, 25]))
    result = anatreg.register_shapes(ellipsoid(radii, bumpy), ellipsoid(radii, lambda own: bumpy(own) * [-1, -1, 1]))
    assert error(result, ends, ends * [-1, -1, 1]) < 1 or result.quality.doubt.cause == "axes"
