"""Surface samples from masks, meshes and clouds."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource

from anatreg.geometry.structure import Structure
from anatreg.geometry.surfaces import sample_surfaces, surface_of
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.phantoms.organ import organ_pair
from anatreg.points import Orientation

RADIUS = 40.0
OBLIQUE = Rotation.from_euler("xyz", [25, -15, 40], degrees=True).as_matrix()
NO_FACES = np.empty((0, 3), int)


def mask(inside, spacing=(0.8, 0.8, 3.0), direction=None):
    """`inside(x, y, z)` along the image's own axes, with their zero at the origin of space."""
    direction = np.eye(3) if direction is None else direction
    x, y, z = (np.arange(-50.3, 50, step) for step in spacing)
    image = sitk.GetImageFromArray(inside(x, y[:, None], z[:, None, None]).astype(np.uint8))
    image.SetSpacing(spacing)
    image.SetDirection(direction.ravel().tolist())
    image.SetOrigin((direction @ np.full(3, -50.3)).tolist())
    return Structure("mask", image)


def ball(x, y, z, radius=RADIUS):
    return x**2 + y**2 + z**2 < radius**2


def mesh(vertices, faces):
    data = vtkPolyData()
    data.DeepCopy(Surface.from_arrays(vertices, faces))
    return Structure("mesh", data)


def sphere(radius=RADIUS):
    source = vtkSphereSource(radius=radius, theta_resolution=60, phi_resolution=60)
    source.Update()
    return arrays_of(source.GetOutput())


def sphere_above(height):
    vertices, faces = sphere()
    return mesh(vertices, faces[vertices[faces, 2].min(axis=1) > height][:, ::-1])


def samples(structure, count=3000):
    return sample_surfaces(structure, structure, count)[0]


def outwardness(points):
    return (points.positions * points.directions).sum(axis=1) / np.linalg.norm(points.positions, axis=1)


@pytest.fixture(scope="module")
def organ():
    return organ_pair()


def cropped(image, keep):
    """The mask with only the slices in `keep`, turned to an unrelated pose."""
    part = image[:, :, keep]
    part.SetDirection(OBLIQUE.ravel().tolist())
    return Structure("cropped", part)


@pytest.mark.parametrize(
    ("spacing", "direction"),
    [((0.8, 0.8, 3.0), None), ((3.0, 0.8, 0.8), OBLIQUE), ((0.8, 3.0, 0.8), OBLIQUE * [1, -1, 1])],
)
def test_a_ball_on_thick_slices_has_neither_steps_nor_shrinkage(spacing, direction):
    points = samples(mask(ball, spacing, direction))
    misses = np.linalg.norm(points.positions, axis=1) - RADIUS
    assert np.abs(misses).mean() < 0.15
    assert abs(misses.mean()) < 0.05
    assert np.degrees(np.arccos(outwardness(points).clip(max=1))).mean() < 5
    assert points.weights.sum() == pytest.approx(4 * np.pi * RADIUS**2, rel=0.02)


def test_specks_and_pinholes_are_ignored():
    noisy = mask(lambda x, y, z: ball(x, y, z) ^ ball(x - 44, y - 44, z, 3) ^ ball(x, y, z, 3))
    np.testing.assert_allclose(samples(noisy).positions, samples(mask(ball)).positions, atol=1e-3)


def test_a_thin_plate_keeps_its_two_walls():
    points = samples(mask(lambda x, y, z: ball(x, y, z) & (abs(z) < 1.5)))
    walls = np.abs(points.directions[:, 2]) > 0.99
    assert np.ptp(points.positions[walls, 2]) == pytest.approx(3, abs=0.7)


def test_samples_of_a_coarse_mesh_cover_its_faces_evenly():
    cube = vtkCubeSource()
    cube.Update()
    points = samples(Structure("cube", cube.GetOutput()), 6000)
    assert 5000 <= len(points) <= 6000
    np.testing.assert_allclose(np.abs(points.positions).max(axis=1), 0.5)
    assert points.weights.sum() == pytest.approx(6)
    assert (outwardness(points) > 0.5).all()
    gaps = KDTree(points.positions).query(points.positions, 2)[0][:, 1]
    assert gaps.mean() > 0.68 * np.sqrt(6 / len(points))  # random points give 0.5


def test_loose_triangles_wound_at_random_point_outward():
    vertices, faces = sphere()
    loose = np.random.default_rng(0).permuted(np.arange(faces.size).reshape(-1, 3), axis=1)
    points = samples(mesh(vertices[faces.ravel()], loose))
    assert points.orientation is Orientation.NORMAL
    assert outwardness(points).min() > 0.95


def test_the_inner_wall_of_a_hollow_mesh_faces_the_cavity():
    (outer, faces), (inner, _) = sphere(), sphere(25)
    points = samples(mesh(np.vstack([outer, inner]), np.vstack([faces, faces + len(outer)])))
    np.testing.assert_array_equal(outwardness(points) > 0, np.linalg.norm(points.positions, axis=1) > 30)


def test_a_deep_bowl_has_an_outside():
    points = samples(sphere_above(0))
    assert points.orientation is Orientation.NORMAL
    assert outwardness(points).min() > 0.95


def test_a_shallow_patch_makes_both_sides_unsigned():
    sides = sample_surfaces(mesh(*sphere()), sphere_above(0.95 * RADIUS), 1000)
    assert [side.orientation for side in sides] == [Orientation.UNSIGNED_NORMAL] * 2


@pytest.mark.parametrize("count", [500, 5000])
def test_a_cloud_keeps_its_own_points_and_gains_normals(count):
    vertices = sphere()[0]
    points = samples(mesh(vertices, NO_FACES), count)
    assert 0.9 * min(count, len(vertices)) <= len(points) <= count
    assert KDTree(vertices).query(points.positions)[0].max() == 0
    assert points.orientation is Orientation.UNSIGNED_NORMAL
    assert np.abs(outwardness(points)).mean() > 0.98


def test_samples_do_not_depend_on_the_unit_of_length():
    vertices, faces = sphere()
    large, small = samples(mesh(vertices, faces)), samples(mesh(vertices / 1024, faces))
    np.testing.assert_allclose(small.positions * 1024, large.positions)
    np.testing.assert_allclose(small.weights * 1024**2, large.weights)


def test_a_surface_is_extracted_only_once():
    surface = surface_of(mask(ball))
    assert surface_of(Structure("again", surface)) is surface
    np.testing.assert_array_equal(samples(surface).positions, samples(mask(ball)).positions)


def flat_share(points):
    return (np.abs(points.directions @ OBLIQUE[:, 2]) > 0.999).mean()


def test_a_cut_that_one_side_has_is_dropped(organ):
    whole, part = Structure("whole", organ.fixed), cropped(organ.moving, slice(50, None))
    moving, fixed = sample_surfaces(part, whole, 5000)
    assert flat_share(samples(part)) > 0.08
    assert flat_share(moving) < 0.01
    assert len(fixed) == len(samples(whole, 5000))


def test_cuts_at_opposite_ends_are_both_dropped(organ):
    sides = sample_surfaces(cropped(organ.moving, slice(45, None)), cropped(organ.moving, slice(75)), 5000)
    assert max(map(flat_share, sides)) < 0.01


def test_a_cap_that_both_sides_have_is_kept():
    def ventricle(radius, direction=None):
        return mask(lambda x, y, z: ball(x, y, 0.8 * z, radius) & (z < 12), (1.5, 1.5, 8.0), direction)

    full, contracted = sample_surfaces(ventricle(38), ventricle(30, OBLIQUE), 5000)
    assert len(full) == len(contracted)
    assert flat_share(contracted) > 0.08


def test_the_organ_phantom_pairs_points_inside_both_masks(organ):
    for image, landmarks in ((organ.moving, organ.moving_landmarks), (organ.fixed, organ.fixed_landmarks)):
        assert all(image[image.TransformPhysicalPointToIndex(point)] for point in landmarks.tolist())
    affine = np.c_[organ.moving_landmarks, np.ones(len(organ.moving_landmarks))]
    bend = affine @ np.linalg.lstsq(affine, organ.fixed_landmarks)[0] - organ.fixed_landmarks
    assert np.linalg.norm(bend, axis=1).mean() > 1
