"""Outlines drawn on parallel slices, to masks."""

from collections.abc import Iterator, Sequence

import numpy as np

from anatreg.errors import InputError
from anatreg.geometry.arrays import ranges

SAME_PLANE, THICKEST_SLICE = 0.1, 10.0  # mm
LARGEST_PIXEL, FEWEST_PIXELS = 1.0, 256  # mm, and how many span the outlines


def contour_masks(
    name: str, structures: Sequence[Sequence[np.ndarray]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Iterator[np.ndarray]]:
    """The origin, steps (3, 3) and size of a grid with an empty border, and on it each structure's mask (K, J, I).

    A structure is a list of closed outlines (N, 3). One inside another is a hole.
    """
    outlines = [outline for structure in structures for outline in structure]
    areas = [np.cross(outline - outline[0], np.roll(outline, -1, axis=0) - outline[0]).sum(0) for outline in outlines]
    if not np.any(areas):
        raise InputError(f"{name} holds no closed contours.")
    axes = _axes_across(max(areas, key=np.linalg.norm))
    if max(np.ptp(outline @ axes[:, 2]) for outline in outlines) > SAME_PLANE:
        raise InputError(f"{name} has contours that do not lie on parallel slices.")
    heights = np.sort([outline[0] @ axes[:, 2] for outline in outlines])
    planes = heights[np.r_[True, np.diff(heights) > SAME_PLANE]]
    if len(planes) < 2:
        raise InputError(f"{name} has contours on one slice only, so their thickness is unknown.")
    gaps, corners = np.diff(planes), np.vstack(outlines) @ axes
    pixel = min(LARGEST_PIXEL, np.ptp(corners[:, :2], axis=0).max() / FEWEST_PIXELS)
    spacing = np.array([pixel, pixel, np.ptp(planes) / np.rint(np.ptp(planes) / max(gaps.min(), pixel))])
    start, size = corners.min(axis=0) - spacing, np.rint(np.ptp(corners, axis=0) / spacing).astype(int) + 3
    # Among uneven slices a thick one fills several of the grid's. A gap much wider than both its neighbours is empty.
    is_filled = gaps <= np.minimum(1.5 * np.maximum(np.r_[0, gaps[:-1]], np.r_[gaps[1:], 0]), THICKEST_SLICE)
    levels = start[2] + spacing[2] * np.arange(size[2])
    nearest = np.abs(levels[:, None] - planes).argmin(axis=1)
    is_between = np.r_[False, is_filled, False][np.searchsorted(planes, levels)]
    nearest[~is_between & (np.abs(levels - planes[nearest]) > spacing[2] / 2)] = -1

    def masks() -> Iterator[np.ndarray]:
        for structure in structures:
            mask = np.zeros(size[::-1], bool)
            for outline in structure:
                plane = np.abs(planes - outline[0] @ axes[:, 2]).argmin()
                mask[nearest == plane] ^= _inside(((outline @ axes - start) / spacing)[:, :2], size)
            yield mask

    return axes @ start, axes * spacing, size, masks()


def _axes_across(normal: np.ndarray) -> np.ndarray:
    """A rotation whose last column lies along `normal`; the identity for axial slices."""
    normal = normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])
    second = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    second /= np.linalg.norm(second)
    return np.column_stack([np.cross(second, normal), second, normal])


def _inside(corners: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(J, I): the pixels whose centre has an odd number of the polygon's sides to its left."""
    following = np.roll(corners, -1, axis=0)
    low, high = np.ceil(np.sort([corners[:, 1], following[:, 1]], axis=0)).astype(int)
    sides, rows = ranges(low, high - low)
    (x, y), (run, rise) = corners[sides].T, (following - corners)[sides].T
    crossings = np.zeros((size[1], size[0]), bool)
    np.logical_xor.at(crossings, (rows, np.ceil(x + (rows - y) * run / rise).astype(int)), True)
    return np.logical_xor.accumulate(crossings, axis=1)
