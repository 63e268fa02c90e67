"""A cohort of liver-like organs that vary in three known modes."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from anatreg.geometry.mask_surface import mask_surface
from anatreg.geometry.rasterise import grid_around, rasterise_surface
from anatreg.geometry.triangles import Surface, arrays_of
from anatreg.geometry.vertex_normals import vertex_normals_and_areas
from anatreg.phantoms.organ import imaged, liver_depth

DEVIATIONS = np.array([5.0, 3.0, 1.8])  # mm, root mean square over the surface
TURN, SHIFT = 6.0, 20.0  # degrees and mm, of each subject's pose along each axis


@dataclass(frozen=True)
class PhantomCohort:
    """In LPS and millimetres. The masks share no vertices or voxels."""

    masks: list[sitk.Image]
    mean: Surface
    modes: np.ndarray  # (3, V, 3): how the mean's vertices move for a score of 1
    scores: np.ndarray  # (subjects, 3); uncorrelated, with a mean of 0 and a standard deviation of 1
    vertices: np.ndarray  # (subjects, V, 3): where each of the mean's vertices truly is


def organ_cohort(count: int = 8, seed: int = 0, spacing: float = 2.5) -> PhantomCohort:
    """At least four subjects, since three modes need as many."""
    rng = np.random.default_rng(seed)
    mean = mask_surface(imaged(liver_depth(rng), (3.0, 3.0, 3.0)))
    vertices, faces = arrays_of(mean)
    modes = DEVIATIONS[:, None, None] * _orthonormal_modes(vertices, vertex_normals_and_areas(vertices, faces)[1])
    draws = rng.uniform(size=(count, len(modes)))
    scores = np.linalg.qr(draws - draws.mean(axis=0))[0] * np.sqrt(count - 1)
    turns = Rotation.from_rotvec(rng.normal(0, TURN, (count, 3)), degrees=True).as_matrix()
    shapes = (vertices + np.tensordot(scores, modes, 1)) @ turns + rng.normal(0, SHIFT, (count, 1, 3))
    masks = [rasterise_surface(shape, faces, grid_around(shape, spacing)) for shape in shapes]
    return PhantomCohort(masks, mean, modes, scores, shapes)


def _orthonormal_modes(vertices: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Longer and thinner, arched, and tapered. None holds any of another, or of a turn or a shift."""
    x, y, z = (centred := vertices - np.average(vertices, axis=0, weights=areas)).T
    zero = np.zeros_like(x)
    rigid = [field for axis in np.eye(3) for field in (np.broadcast_to(axis, centred.shape), np.cross(axis, centred))]
    bends = [np.column_stack(field) for field in ((x, -y / 2, -z / 2), (zero, zero, x * x), (zero, x * y, zero))]
    weights = np.sqrt(areas / areas.sum())[:, None]
    basis = np.linalg.qr((np.array(rigid + bends) * weights).reshape(len(rigid + bends), -1).T)[0]
    return basis.T[len(rigid) :].reshape(len(bends), -1, 3) / weights
