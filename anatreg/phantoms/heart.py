"""A beating heart: two ventricles that contract, shorten, twist and swing, each frame segmented with its own errors."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

LEFT, RIGHT = 1, 2  # labels
SIZE, SPACING = (84, 64, 38), (1.6, 1.6, 3.0)
ORIGIN = np.array([-80.0, -50.0, -58.0])
HALF_LENGTH = 45.0  # of the left ventricle, whose apex points down
# At the end of systole:
SQUEEZE, SHORTENING, TWIST, SWING = 0.25, 0.12, np.radians(5), np.array([3.0, -2.0, 0.0])
ERRORS_ALIKE_OVER = 6.0  # mm
TRACKS = 200


@dataclass(frozen=True)
class Heartbeat:
    """One cycle, in LPS and millimetres. The frame after the last would be the first."""

    frames: list[sitk.Image]  # label maps
    tracks: np.ndarray  # (frames, N, 3): where points of the left ventricle's wall truly are
    volumes: np.ndarray  # (frames,): the left ventricle's true volume over that in the first frame


def heartbeat(frames: int = 20, noise: float = 1.0, seed: int = 0) -> Heartbeat:
    """`noise` is the root mean square error of each frame's outlines, in millimetres."""
    rng, amounts = np.random.default_rng(seed), contraction(np.arange(frames) / frames)
    voxels = ORIGIN + np.indices(SIZE).T * SPACING
    images = []
    for amount in amounts:
        errors = ndimage.gaussian_filter(
            rng.normal(size=SIZE[::-1]), ERRORS_ALIKE_OVER / np.array(SPACING[::-1]), mode="wrap"
        )
        at_rest, errors = _relaxed(voxels, amount), errors * noise / errors.std()
        labels = LEFT * (_left_depth(at_rest) > errors) + RIGHT * (_right_depth(at_rest) > errors)
        images.append(image := sitk.GetImageFromArray(labels.astype(np.uint8)))
        image.SetSpacing(SPACING)
        image.SetOrigin(ORIGIN.tolist())
    wall = rng.permutation(voxels[np.abs(_left_depth(voxels)) < 0.3])[:TRACKS]
    tracks = np.array([_contracted(wall, amount) for amount in amounts])
    return Heartbeat(images, tracks, (1 - SQUEEZE * amounts) ** 2 * (1 - SHORTENING * amounts))


def contraction(phases: np.ndarray) -> np.ndarray:
    """From 0 at the end of diastole to 1 at the end of systole, which comes after about 40% of the cycle."""
    return np.sin(np.pi * phases + 0.35 * np.sin(np.pi * phases) ** 2) ** 2


def _contracted(points: np.ndarray, amount: float) -> np.ndarray:
    heights = points[..., 2] / HALF_LENGTH
    across = (points[..., 0] + 1j * points[..., 1]) * _turn_and_squeeze(heights, amount)
    along = points[..., 2] - SHORTENING * amount * (points[..., 2] + HALF_LENGTH)
    return np.stack([across.real, across.imag, along], axis=-1) + amount * SWING


def _relaxed(points: np.ndarray, amount: float) -> np.ndarray:
    """The inverse of `_contracted`."""
    points = points - amount * SWING
    along = (points[..., 2] + SHORTENING * amount * HALF_LENGTH) / (1 - SHORTENING * amount)
    across = (points[..., 0] + 1j * points[..., 1]) / _turn_and_squeeze(along / HALF_LENGTH, amount)
    return np.stack([across.real, across.imag, along], axis=-1)


def _turn_and_squeeze(heights: np.ndarray, amount: float) -> np.ndarray:
    """As a complex factor. Apex and base turn opposite ways."""
    return (1 - SQUEEZE * amount) * np.exp(1j * TWIST * amount * heights)


def _left_depth(points: np.ndarray) -> np.ndarray:
    """Roughly how far inside the cavity a point lies. Two papillary muscles bulge into it."""
    depth = _ellipsoid(points, (0, 0, 0), (28, 24, HALF_LENGTH))
    for muscle in ((20, 15, -8), (18, -17, -5)):
        depth = np.minimum(depth, -_ellipsoid(points, muscle, (8, 8, 16)))
    return depth


def _right_depth(points: np.ndarray) -> np.ndarray:
    """A crescent beyond the septum."""
    return np.minimum(_ellipsoid(points, (-32, 0, 6), (36, 38, 38)), -_ellipsoid(points, (0, 0, 0), (39, 35, 56)))


def _ellipsoid(points: np.ndarray, centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
    """The depth below its surface, to first order."""
    scaled = (points - centre) / radii
    level = np.linalg.norm(scaled, axis=-1).clip(1e-6)
    return (1 - level) * level / np.linalg.norm(scaled / radii, axis=-1).clip(1e-9)
