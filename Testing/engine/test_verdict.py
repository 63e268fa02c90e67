import numpy as np
import pytest
from clouds import LUMP, TREE, lump, tree
from point_sets import bend

import anatreg
from anatreg.geometry.polylines import polyline_model
from anatreg.phantoms.vessels import vessel_pair, vessel_tree

OTHER_TREE = vessel_tree(7, tips=40)


def mirrored(points):
    return bend(points) * [-1, 1, 1]


def test_unrelated_trees_fail():
    quality = anatreg.register_vessels(tree(), polyline_model(OTHER_TREE.positions, OTHER_TREE.edges)).quality
    assert quality.verdict == "failed" and "chance" in quality.reason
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
