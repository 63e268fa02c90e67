"""Surfaces to masks."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkSphereSource

from anatreg.geometry.rasterise import grid_around, rasterise_surface
from anatreg.geometry.triangles import arrays_of

VERTICES, FACES = arrays_of(vtkSphereSource(radius=10, theta_resolution=80, phi_resolution=80)())


def assert_fills_balls(mask, centres):
    places = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat64, mask.GetSize(), mask.GetOrigin(), mask.GetSpacing(), mask.GetDirection()
    )
    distances = np.linalg.norm(sitk.GetArrayFromImage(places)[..., None, :] - centres, axis=-1).min(axis=-1)
    inside = sitk.GetArrayFromImage(mask)
    assert inside[distances < 9.95].all()
    assert not inside[distances > 10.01].any()


@pytest.mark.parametrize("direction", [None, Rotation.from_rotvec([0.3, 0.5, -0.2]).as_matrix() * [-1, 1, 1]])
@pytest.mark.parametrize("faces", [FACES, FACES[:, ::-1], FACES[80:]], ids=["outward", "inward", "with a hole"])
def test_a_ball_is_filled_on_any_grid(faces, direction):
    grid = grid_around(VERTICES, (0.5, 1, 2), direction)
    assert_fills_balls(rasterise_surface(VERTICES, faces, grid), np.zeros((1, 3)))


def test_overlapping_pieces_are_joined():
    centres = np.array([[0, 0, 0], [6, 2, 1]])
    vertices = (centres[:, None] + VERTICES).reshape(-1, 3)
    faces = np.vstack([FACES, FACES + len(VERTICES)])
    assert_fills_balls(rasterise_surface(vertices, faces, grid_around(vertices, 1)), centres)


def test_the_grid_may_hold_only_part_of_the_surface():
    grid = grid_around(np.array([[-4, 2, 3], [5, 14, 6]]), 0.7)
    assert_fills_balls(rasterise_surface(VERTICES, FACES, grid), np.zeros((1, 3)))
