"""How far the inputs' own position is trusted, and what is kept of the poses that lost."""

import numpy as np
import torch
from clouds import INSIDE_LUMP, LUMP, error, lump
from point_sets import bend
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkSphereSource

import anatreg
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.network.warps import Splines
from anatreg.solver import refinement

HALF_TURN = Rotation.from_rotvec([0, 0, np.pi])


def turned(points):
    return HALF_TURN.apply(bend(points))


def test_a_turned_organ_is_found_unless_its_pose_is_kept():
    found, kept = (anatreg.register_shapes(lump(), lump(turned), pose=pose) for pose in ("auto", "keep"))
    assert error(found, INSIDE_LUMP, turned(INSIDE_LUMP)) < 1
    assert kept.quality.evidence.turn < 45
    assert kept.quality.verdict != "good"


def test_a_nearly_symmetric_organ_is_turned_only_by_a_search_which_names_the_rival():
    vertices, faces = arrays_of(vtkSphereSource(radius=1, theta_resolution=50, phi_resolution=40)())
    egg = vertices * [50, 35, 25] * (1 + 0.04 * vertices[:, :1] * vertices[:, 1:2] ** 2 + 0.03 * vertices[:, 2:] ** 2)
    sides = Surface.from_arrays(egg, faces), Surface.from_arrays(HALF_TURN.apply(egg), faces)
    assert anatreg.register_shapes(*sides).quality.evidence.turn < 20
    searched = anatreg.register_shapes(*sides, pose="search")
    assert searched.pose.rivals[0].odds > 0.1
    assert searched.quality.verdict == "check"
    assert "Another position" in searched.quality.reason


def strongly_bent(seed, level=0.4):
    flow = Splines.random(np.array([level]), np.random.default_rng(seed)).flow
    return lambda points: 55 * flow(torch.tensor(points[None] / 55, dtype=torch.float32))[0].double().numpy()


def test_a_bend_too_strong_for_the_elastic_body_is_left_to_the_network(monkeypatch):
    def mean_error():
        places = [strongly_bent(seed, 0.8) for seed in (1, 3, 4)]
        return np.mean([error(anatreg.register_shapes(lump(), lump(place)), LUMP, place(LUMP)) for place in places])

    with_the_network = mean_error()
    monkeypatch.setattr(refinement, "BEYOND_THE_BODY", np.inf)
    assert with_the_network < 0.9 * mean_error()


def test_on_sparse_clouds_the_default_mode_is_no_worse_than_the_instant_one():
    points, rng = arrays_of(lump())[0], np.random.default_rng(0)
    moving, fixed, errors = rng.permutation(points)[:1000], rng.permutation(points)[:1000], []
    for place in map(strongly_bent, range(3)):
        results = (anatreg.register_shapes(moving, place(fixed), mode=mode) for mode in ("accurate", "instant"))
        errors.append([error(result, moving, place(moving)) for result in results])
    accurate, instant = np.mean(errors, axis=0)
    assert accurate <= instant
