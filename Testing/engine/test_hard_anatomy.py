"""Anatomy that says little about its own pose: patches, tubes, round organs, and organs that a scan cuts off."""

import numpy as np
import pytest
import SimpleITK as sitk
from clouds import INSIDE_LUMP, LUMP, error, lump
from point_sets import bend
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersCore import vtkStripper, vtkTubeFilter
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.phantoms.organ import organ_pair

BALL, BALL_FACES = arrays_of(vtkSphereSource(radius=1, theta_resolution=50, phi_resolution=40)())


def direction(rng):
    return Rotation.random(random_state=rng).apply([0, 0, 1])


def rounded(radii, rng, roughness):
    """An ellipsoid with bumps of its own, as each segmentation has."""
    bumps = np.sin(BALL @ rng.normal(size=(3, 6)) * 2 + rng.uniform(0, 6, 6)).mean(axis=1, keepdims=True)
    return BALL * radii * (1 + roughness * bumps)


def volume_ratio(result, points):
    return 1 / np.linalg.det(result.warp.jacobians(result.to_fixed(points))).mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_fifth_of_the_surface_in_place_improves_the_whole_organ_and_keeps_its_volume(seed):
    rng = np.random.default_rng(seed)
    heights = LUMP @ direction(rng)
    patch = bend(rng.choice(LUMP[heights > np.quantile(heights, 0.8)], 500, replace=False))
    result = anatreg.register_shapes(lump(), patch + rng.normal(0, 0.3, patch.shape))
    start = np.linalg.norm(bend(INSIDE_LUMP) - INSIDE_LUMP, axis=1).mean()
    assert error(result, INSIDE_LUMP, bend(INSIDE_LUMP)) < 0.8 * start
    assert volume_ratio(result, INSIDE_LUMP) == pytest.approx(1, abs=0.15)


def test_a_flat_scan_that_fits_nowhere_does_not_blow_the_organ_up():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-60, 60, (2, 1500))
    result = anatreg.register_shapes(lump(), np.c_[x, y, 300 + 4 * np.sin(x / 15) - y**2 / 400])
    assert result.quality.verdict == "failed" or volume_ratio(result, INSIDE_LUMP) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_a_round_gland_that_two_scans_outline_differently_is_not_turned(seed):
    rng, radii, shift = np.random.default_rng(seed), np.array([24, 19, 20]), np.array([30, -20, 25])
    moving, fixed = (Surface.from_arrays(rounded(radii, rng, 0.15) + own, BALL_FACES) for own in (0, shift))
    inside = BALL[::20] * radii * 0.6
    assert error(anatreg.register_shapes(moving, fixed), inside, inside + shift) < 3


@pytest.mark.parametrize("seed", range(4))
def test_a_bladder_that_fills_threefold_is_not_turned(seed):
    rng = np.random.default_rng(seed)
    empty = rounded(np.array([38, 30, 20]), rng, 0.1)

    def filled(points):  # its neck stays, and its dome rises
        heights = points[:, 2:] + 20
        return np.hstack([points[:, :2] * 1.22, heights * (1.6 + heights / 100) - 20])

    result = anatreg.register_shapes(*(Surface.from_arrays(own, BALL_FACES) for own in (empty, filled(empty))))
    assert error(result, empty[::10], filled(empty[::10])) < 8


@pytest.mark.parametrize("register", [anatreg.register_vessels, anatreg.register_shapes])
@pytest.mark.parametrize("seed", range(4))
def test_a_tube_in_two_fields_of_view_stays_in_place(register, seed):
    rng, along = np.random.default_rng(100 + seed), np.linspace(0, 1, 160)[:, None]
    path = 200 * along * [0, 0, 1] + sum(rng.normal(size=3) * 14 / k * np.sin(3 * k * along + k) for k in (1, 2))
    moved = path + 1.3 * np.sin(np.roll(path, 1, axis=1) / 30 + seed)

    def tube(points):
        line = polyline_model(points, np.c_[: len(points) - 1, 1 : len(points)])
        return vtkTubeFilter(radius=9, number_of_sides=20)(vtkStripper()(line))

    assert error(register(tube(path[:120]), tube(moved[40:])), path[40:120], moved[40:120]) < 3


@pytest.mark.parametrize("axis", range(3))
def test_an_organ_with_opposite_ends_out_of_the_two_scans_stays_in_place(axis):
    pair = organ_pair()
    box = sitk.LabelShapeStatisticsImageFilter()
    box.Execute(pair.moving)
    start, size = box.GetBoundingBox(1)[axis::3]
    cuts = slice(start + size // 5, None), slice(start + size - size // 5)
    moving, fixed = (pair.moving[(slice(None),) * axis + (cut, ...)] for cut in cuts)
    assert error(anatreg.register_shapes(moving, fixed), pair.moving_landmarks, pair.moving_landmarks) < 2


@pytest.mark.parametrize("is_named", [True, False], ids=["paired by name", "in one segment"])
def test_a_distant_structure_costs_little(is_named):
    def side(place):
        near, far = lump(place), lump(lambda points: place(points[:, ::-1] * [0.8, 0.8, -0.8] + [0, 0, 800]))
        (vertices, faces), (others, more) = arrays_of(near), arrays_of(far)
        together = Surface.from_arrays(np.vstack([vertices, others]), np.vstack([faces, more + len(vertices)]))
        return {"near": near, "far": far} if is_named else together

    alone = error(anatreg.register_shapes(lump(), lump(bend)), INSIDE_LUMP, bend(INSIDE_LUMP))
    result = anatreg.register_shapes(side(lambda points: points), side(bend))
    assert error(result, INSIDE_LUMP, bend(INSIDE_LUMP)) < 1.3 * alone
    assert result.quality.jacobian_range[0] > 0


def test_one_guiding_landmark_pulls_to_within_its_accuracy():
    mark, slid = INSIDE_LUMP[40:41] * 0.5, INSIDE_LUMP[40:41] * 0.5 + [5, -4, 4]
    result = anatreg.register_shapes(lump(), lump(), moving_landmarks=mark, fixed_landmarks=slid, landmark_use="guide")
    assert error(result, mark, slid) < 0.01 * np.linalg.norm(LUMP.std(axis=0)) * 1.1
    assert result.quality.after.mean_surface_distance < 0.5


def test_guiding_landmarks_give_the_scale():
    marks = INSIDE_LUMP[::45]
    guides = {"moving_landmarks": marks / 10, "fixed_landmarks": bend(marks), "landmark_use": "guide"}
    result = anatreg.register_shapes(lump(lambda points: points / 10), lump(bend), **guides)
    assert error(result, INSIDE_LUMP / 10, bend(INSIDE_LUMP)) < 1
    assert result.quality.verdict != "failed"


def test_a_rigid_fit_follows_the_part_that_did_not_change():
    turn = Rotation.from_rotvec([0.1, -0.2, 0.1])

    def changed(points):
        return turn.apply(points + np.clip((points[:, :1] - 20) / 15, 0, 1) * [0, 6, 2]) + 8

    same = LUMP[LUMP[:, 0] < 20]
    assert error(anatreg.register_shapes(lump(), lump(changed), stop_at="rigid"), same, changed(same)) < 0.2


def test_a_patch_in_a_trackers_frame_is_found_and_is_not_vouched_for():
    turn = Rotation.from_rotvec([2, 0.5, -1])
    result = anatreg.register_shapes(lump(), lump(lambda points: turn.apply(bend(points)) + 300, LUMP[:, 1] > 28))
    assert error(result, INSIDE_LUMP, turn.apply(bend(INSIDE_LUMP)) + 300) < 5
    assert result.quality.verdict == "check"
    assert "landmarks" in result.quality.reason
