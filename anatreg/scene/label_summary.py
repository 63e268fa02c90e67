"""A label of an image in a few numbers, which are quick to take through a transform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anatreg.scene.label_images import Image, voxels_of

SAMPLES = 200
MOST_REMEMBERED = 256
_remembered: dict[Any, "LabelSummary"] = {}


@dataclass(frozen=True)
class LabelSummary:
    """Places are voxel indices (I, J, K)."""

    count: int
    middle: np.ndarray  # (3,)
    spread: np.ndarray  # (3,), the standard deviations
    samples: np.ndarray  # (N, 3), evenly through the label
    surface: np.ndarray  # (N, 3), where lines through those leave it


def summarise(image: Image, label: float) -> LabelSummary:
    """Reads the voxels only once for each change of the image: VTK's time stamps are unique to an object."""
    key = image.GetMTime(), label
    if key not in _remembered:
        if len(_remembered) > MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = _summary(image, label)
    return _remembered[key]


def _summary(image: Image, label: float) -> LabelSummary:
    planes = voxels_of(image) if image.GetNumberOfPoints() and image.GetPointData().GetScalars() else np.empty(0)
    found = {k: np.flatnonzero(plane == label) for k, plane in enumerate(planes) if plane.any()}
    if not (count := sum(map(len, found.values()))):
        return LabelSummary(0, np.zeros(3), np.zeros(3), np.empty((0, 3)), np.empty((0, 3)))
    totals, width = [np.zeros(size) for size in planes.shape[::-1]], planes.shape[2]
    for k, flat in found.items():
        if len(flat):
            rows = flat // width
            totals[0] += np.bincount(flat - rows * width, minlength=width)
            totals[1] += np.bincount(rows, minlength=planes.shape[1])
            totals[2][k] = len(flat)
    middle = np.array([total @ np.arange(len(total)) for total in totals]) / count
    squares = np.array(
        [total @ (np.arange(len(total)) - mean) ** 2 for total, mean in zip(totals, middle, strict=True)]
    )
    ranks, ends = np.random.default_rng(0).choice(count, min(count, SAMPLES), replace=False), np.cumsum(totals[2])
    slices = np.searchsorted(ends, ranks, side="right")
    flat = np.array([found[k][rank - int(ends[k])] for k, rank in zip(slices, ranks, strict=True)])
    first = np.array(image.GetExtent()[::2])
    samples = np.column_stack([flat % width, flat // width, slices])
    surface = np.vstack([_ends(planes.T, label, samples[axis::3], axis) for axis in range(3)])
    return LabelSummary(count, middle + first, np.sqrt(squares / count), samples + first, surface + first)


def _ends(voxels: np.ndarray, label: float, samples: np.ndarray, axis: int) -> np.ndarray:
    """The outer faces of the label's first and last voxel, on the line along `axis` through each sample."""
    lines = np.moveaxis(voxels, axis, -1)[tuple(np.delete(samples, axis, axis=1).T)] == label
    ends = np.tile(samples.astype(float), (2, 1))
    ends[:, axis] = np.r_[lines.argmax(axis=1), lines.shape[1] - lines[:, ::-1].argmax(axis=1)] - 0.5
    return ends
