"""A liver-like organ, imaged before and after it bends."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from anatreg.phantoms.pair import PhantomPair

# Ellipsoids as (centre, radii) in LPS millimetres.
LOBES = (
    ((-35, 5, 0), (62, 72, 72)),  # right
    ((40, -25, 28), (72, 42, 32)),  # left
    ((15, 25, 18), (20, 22, 30)),  # caudate
)
IMPRESSIONS = (
    ((30, 30, -62), (75, 80, 68)),  # stomach and bowel
    ((-35, 62, -55), (32, 34, 48)),  # kidney
    ((-5, -42, -32), (15, 32, 20)),  # gallbladder
    ((35, -22, 92), (45, 45, 40)),  # heart
)
ROUNDING = 5.0
FIELD_OF_VIEW = np.array([290.0, 220.0, 220.0])
MOVING_SPACING, FIXED_SPACING = (1.6, 1.6, 2.0), (1.3, 1.3, 3.0)
WAVES, WAVELENGTH, WAVE_HEIGHT = 5, 280.0, 6.0  # their slopes add up to 0.67, and under 1 nothing can fold
LANDMARKS = 300

Field = Callable[[np.ndarray], np.ndarray]
"""A function of (3, N) positions."""


def organ_pair(seed: int = 0) -> PhantomPair:
    """Two masks with different voxel sizes, and true pairs of points inside the organ."""
    rng = np.random.default_rng(seed)
    depth, to_moving = liver_depth(rng), bending(rng)
    probes = rng.uniform(-0.5, 0.5, (3, 40 * LANDMARKS)) * FIELD_OF_VIEW[:, None]
    landmarks = probes[:, depth(to_moving(probes)) > 3][:, :LANDMARKS]
    return PhantomPair(
        moving=imaged(depth, MOVING_SPACING),
        fixed=imaged(lambda points: depth(to_moving(points)), FIXED_SPACING),
        moving_landmarks=to_moving(landmarks).T,
        fixed_landmarks=landmarks.T,
    )


def liver_depth(rng: np.random.Generator) -> Field:
    """Roughly how far below the organ's surface a point lies; negative outside."""
    parts = np.array(LOBES + IMPRESSIONS, np.float32)[..., None]
    parts[:, 0] += rng.uniform(-3, 3, parts[:, 0].shape)
    parts[:, 1] *= rng.uniform(0.94, 1.06, parts[:, 1].shape)

    def depth(points: np.ndarray) -> np.ndarray:
        depths = [(1 - np.linalg.norm((points - centre) / radii, axis=0)) * radii.min() for centre, radii in parts]
        lobes = reduce(_rounded_maximum, depths[: len(LOBES)])
        return -reduce(_rounded_maximum, depths[len(LOBES) :], -lobes)

    return depth


def _rounded_maximum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first + second + np.sqrt((first - second) ** 2 + ROUNDING**2)) / 2


def bending(rng: np.random.Generator) -> Field:
    """From fixed to moving positions: long waves, then a turn of 8 degrees and a shift of 8 mm."""
    directions = rng.normal(size=(2 * WAVES + 2, 3)).astype(np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    fronts, pushes, (axis, shift) = np.split(directions, [WAVES, 2 * WAVES])
    phases = rng.uniform(0, 2 * np.pi, (WAVES, 1)).astype(np.float32)
    turn = Rotation.from_rotvec(8 * axis, degrees=True).as_matrix().astype(np.float32)

    def to_moving(points: np.ndarray) -> np.ndarray:
        bend = WAVE_HEIGHT * pushes.T @ np.sin(2 * np.pi / WAVELENGTH * fronts @ points + phases)
        return turn @ (points + bend) + 8 * shift[:, None]

    return to_moving


def imaged(depth: Field, spacing: tuple[float, float, float]) -> sitk.Image:
    x, y, z = (np.arange(-side / 2, side / 2, step) for side, step in zip(FIELD_OF_VIEW, spacing, strict=True))
    slices = (np.array(np.meshgrid(x, y, height), np.float32).reshape(3, -1) for height in z)
    mask = np.array([depth(points) > 0 for points in slices], np.uint8).reshape(len(z), len(y), len(x))
    image = sitk.GetImageFromArray(mask)
    image.SetSpacing(spacing)
    image.SetOrigin((-FIELD_OF_VIEW / 2).tolist())
    return image
