"""The generated vessel pair."""

import numpy as np
import SimpleITK as sitk

from anatreg.phantoms.vessels import vessel_pair


def share_inside(mask, points):
    return np.mean([mask[mask.TransformPhysicalPointToIndex(point)] for point in points.tolist()])


def test_the_landmarks_lie_in_the_vessels_of_both_images():
    pair = vessel_pair()
    assert share_inside(pair.moving, pair.moving_landmarks) > 0.98
    assert share_inside(pair.fixed, pair.fixed_landmarks) > 0.98


def test_no_affine_map_explains_the_deformation():
    pair = vessel_pair()
    terms = np.column_stack([pair.moving_landmarks, np.ones(len(pair.moving_landmarks))])
    residuals = terms @ np.linalg.lstsq(terms, pair.fixed_landmarks)[0] - pair.fixed_landmarks
    assert np.linalg.norm(residuals, axis=1).mean() > 1.5


def test_the_seed_decides_the_pair():
    first, again, other = (sitk.Hash(vessel_pair(seed).fixed) for seed in (1, 1, 2))
    assert first == again != other
