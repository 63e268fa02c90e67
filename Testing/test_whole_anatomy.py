"""One transform for organs and vessels together, on generated pairs with true points."""

from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from small_anatomy import voxel_positions

import anatreg
from anatreg.files.inputs import load_structure
from anatreg.geometry.centerlines import extract_centerlines
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.surfaces import surface_of
from anatreg.phantoms.liver import liver_with_veins

VEINS = "portal vein", "hepatic vein"
phantom = cache(liver_with_veins)


def registered(names, seed=0, fixed=None, **options):
    pair = phantom(seed)
    sides = ({name: side[name] for name in names} for side in (pair.moving, pair.fixed | (fixed or {})))
    return anatreg.register(*sides, **options)


@cache
def plain(*names, seed=0):
    return registered(names, seed)


def errors(result, seed=0):
    pair = phantom(seed)
    return np.linalg.norm(result.to_fixed(pair.moving_landmarks) - pair.fixed_landmarks, axis=1)


def inside(mask):
    return voxel_positions(mask)[sitk.GetArrayViewFromImage(mask) > 0]


def edited(mask, keep):
    result = sitk.GetImageFromArray(sitk.GetArrayFromImage(mask) * keep(voxel_positions(mask)))
    result.CopyInformation(mask)
    return result


def shifted(mask, shift):
    moved = sitk.Image(mask)
    moved.SetOrigin(np.add(mask.GetOrigin(), shift).tolist())
    return moved


def front_patch():
    samples = sample_surface(surface_of(load_structure(phantom(0).fixed["liver"], role="fixed")), 4000).positions
    patch = samples[samples[:, 1] < np.percentile(samples[:, 1], 25)]
    return patch + np.random.default_rng(0).normal(0, 0.5, patch.shape)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(
    ("names", "added"),
    [
        (["liver"], "portal vein"),
        (["liver"], "gallbladder"),
        (["liver"], "tumour"),
        (["portal vein"], "hepatic vein"),
        (["portal vein"], "liver"),
        (["liver", "portal vein"], "hepatic vein"),
        (["liver", *VEINS], "gallbladder"),
        (["liver", *VEINS], "tumour"),
    ],
    ids=str,
)
def test_adding_a_correct_structure_never_raises_the_error_by_more_than_a_tenth(names, added, seed):
    without, with_it = (plain(*sorted(own), seed=seed) for own in (names, [*names, added]))
    assert errors(with_it, seed).mean() <= 1.1 * errors(without, seed).mean()


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_fit_goes_on_until_the_veins_have_drawn_the_surface_along(seed):
    assert errors(plain(*sorted(["liver", *VEINS]), seed=seed), seed).mean() < 0.25


def test_veins_show_what_the_surface_does_not():
    together = plain(*sorted(["liver", *VEINS]))
    assert errors(together).mean() < min(0.5, errors(plain("liver")).mean() / 2)
    assert together.quality.verdict == "good"
    assert np.mean(errors(together) < together.error_bound(phantom(0).fixed_landmarks)) > 0.8


def test_vessels_deform_with_their_organ_where_the_other_scan_does_not_show_them():
    right_half = edited(phantom(0).fixed["portal vein"], lambda points: points[..., 0] < -20)
    result = registered(["liver", "portal vein"], fixed={"portal vein": right_half})
    unseen = inside(phantom(0).moving["portal vein"])
    unseen = unseen[unseen[:, 0] > 20]
    truth = plain(*sorted(["liver", *VEINS])).to_fixed(unseen)
    assert np.linalg.norm(unseen - truth, axis=1).mean() > 8
    assert np.linalg.norm(result.to_fixed(unseen) - truth, axis=1).mean() < 1.5


def test_a_patch_of_points_and_centerlines_are_matched_with_masks():
    lines = extract_centerlines(load_structure(phantom(0).fixed["portal vein"], role="fixed"))
    fixed = {"liver": front_patch(), "portal vein": polyline_model(lines.positions, lines.edges)}
    result = registered(fixed, fixed=fixed)
    assert {name: one.kind for name, one in result.quality.structures.items()} == {
        "liver": "organ",
        "portal vein": "vessels",
    }
    assert errors(result).mean() < 1.5


def test_veins_of_another_liver_fail_the_verdict_though_the_surface_fits():
    result = registered(["liver", "portal vein"], fixed={"portal vein": phantom(1).fixed["hepatic vein"]})
    assert result.quality.verdict != "good"
    assert result.quality.structures["portal vein"].matched_fixed < 0.8


def test_a_point_cloud_leaves_the_other_organs_their_outside():
    result = registered(["liver", "gallbladder"], fixed={"liver": front_patch()}, stop_at="rigid")
    points = result.fixed.points
    assert result.moving.points.has_outside
    assert [points.only(points.parts == part).has_outside for part in (0, 1)] == [True, False]
    assert not points.has_outside


@cache
def with_a_sliding_gallbladder():
    moved = shifted(phantom(0).fixed["gallbladder"], [0, -7, -4])
    return registered(["liver", "gallbladder"], fixed={"gallbladder": moved})


def test_a_gallbladder_is_not_given_up_for_the_liver():
    structures = with_a_sliding_gallbladder().quality.structures
    assert structures["gallbladder"].fixed_volume < structures["liver"].fixed_volume / 80
    assert structures["gallbladder"].after.dice > 0.9
    assert structures["liver"].after.dice > 0.98
    assert errors(with_a_sliding_gallbladder()).mean() < 1.1 * errors(plain("liver")).mean()


def test_a_blended_transform_is_the_same_in_simpleitk_in_both_directions(tmp_path):
    result = with_a_sliding_gallbladder()
    result.save(tmp_path)
    transform, rng = sitk.ReadTransform(tmp_path / "transform.h5"), np.random.default_rng(0)
    between = inside(phantom(0).fixed["gallbladder"]).mean(axis=0) + rng.uniform(-35, 35, (2000, 3))
    points = np.vstack([between, rng.uniform(-300, 300, (2000, 3))])

    def by_itk(fixed_points):
        return np.array([transform.TransformPoint(point) for point in fixed_points.tolist()])

    assert np.linalg.norm(by_itk(points) - result.to_moving(points), axis=1).max() < 0.1
    assert np.linalg.norm(by_itk(result.to_fixed(points)) - points, axis=1).max() < 0.1
    assert np.linalg.norm(result.to_fixed(by_itk(points)) - points, axis=1).max() < 0.1
    assert result.quality.jacobian_range[0] > 0


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(("gallbladder", "liver"), marks=pytest.mark.xfail(reason="the cut liver is 2.3 mm off, not 1.7")),
        ("liver", "portal vein"),
    ],
)
def test_a_structure_that_one_scan_cuts_off_pulls_only_where_both_see_it(names):
    top = 20
    cut = {name: edited(phantom(0).fixed[name], lambda points: points[..., 2] < top) for name in names}
    result = registered(names, fixed=cut)
    heights, liver = phantom(0).fixed_landmarks[:, 2], result.quality.structures["liver"]
    assert liver.fixed_volume < 0.8 * liver.before.volume
    assert liver.after.volume == pytest.approx(plain("liver").quality.structures["liver"].fixed_volume, rel=0.05)
    assert errors(result)[heights < top].mean() < errors(plain(*names))[heights < top].mean() + 0.75
    assert errors(result)[heights > top].mean() < 3


def test_a_structure_that_is_only_measured_does_not_move_the_fit():
    wrong = shifted(phantom(0).fixed["tumour"], [6, 0, 0])
    result = registered(["liver", "tumour"], fixed={"tumour": wrong}, treat={"Tumour": "measure"})
    np.testing.assert_allclose(errors(result), errors(plain("liver")), atol=1e-3)
    tumour = result.quality.structures["tumour"]
    assert tumour.role == "measure"
    assert tumour.after.dice < 0.85
    assert result.quality.after == plain("liver").quality.after


def test_a_rigid_structure_keeps_its_shape_while_its_neighbour_bends():
    pair, away = phantom(0), [0, -15, -25]
    moving = {"liver": pair.moving["liver"], "bone": shifted(pair.moving["gallbladder"], away)}
    fixed = {
        "liver": pair.fixed["liver"],
        "bone": shifted(sitk.BinaryDilate(pair.fixed["gallbladder"], [2, 2, 1]), away),
    }
    free, rigid = (anatreg.register(moving, fixed, treat=treat).quality.structures for treat in (None, {"b*": "rigid"}))
    assert free["bone"].after.volume > 1.2 * free["bone"].before.volume
    assert rigid["bone"].after.volume == pytest.approx(rigid["bone"].before.volume, rel=0.03)
    assert rigid["liver"].after.dice > 0.98
