"""Label maps and segmentations to cropped binary masks."""

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.images import as_volume
from anatreg.files.limits import check_voxel_count
from anatreg.files.segments import Segment, SegmentChoice, choose_segments, declared_segments
from anatreg.geometry.structure import FEWEST_POINTS

FEWEST_GREY_VALUES = 16


def mask_of(name: str, image: sitk.Image, choice: SegmentChoice) -> sitk.Image:
    """The chosen segments as 0 and 1, with one voxel of background around them wherever the scan has one."""
    image = as_volume(name, image)
    check_voxel_count(name, image.GetSize())
    if not np.isfinite([*image.GetOrigin(), *image.GetSpacing(), *image.GetDirection()]).all():
        raise InputError(f"{name} has NaN or infinity in its origin, spacing or direction.")
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    declared = declared_segments(image)
    if not declared and layers.shape[3] > 1:
        raise InputError(f"{name} has {layers.shape[3]} values per voxel, so it is not a mask.")

    outer = _content_box(name, layers)
    inside = _chosen_voxels(name, layers[outer], declared, choice).view(np.uint8)
    inner = _content_box(f"The chosen segment of {name}", inside[..., None])
    if (count := np.count_nonzero(inside)) < FEWEST_POINTS:
        raise InputError(f"{name} has too few voxels set ({count}; at least {FEWEST_POINTS} are needed).")

    mask = sitk.GetImageFromArray(inside[inner])
    corner = [first.start + second.start for first, second in zip(outer, inner, strict=True)]
    mask.SetOrigin(image.TransformIndexToPhysicalPoint(corner[::-1]))
    mask.SetSpacing(image.GetSpacing())
    mask.SetDirection(image.GetDirection())
    return mask


def segments_in(name: str, image: sitk.Image) -> list[Segment]:
    """The segments that an image declares and fills, or else its labels."""
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[2::-1], -1)
    declared = [segment for segment in declared_segments(image) if segment.layer < layers.shape[3]]
    filled = [segment for segment in declared if (layers[..., segment.layer] == segment.label).any()]
    return filled or [Segment(label) for label in _labels(name, layers[..., 0]) or []]


def _content_box(name: str, layers: np.ndarray) -> tuple[slice, ...]:
    """Goes slice by slice, so that it needs no second volume."""
    slices = [index for index, plane in enumerate(layers) if np.count_nonzero(plane)]
    if not slices:
        raise InputError(f"{name} is empty.")
    shadow = np.zeros(layers.shape[1:], dtype=bool)
    for index in slices:
        shadow |= layers[index] != 0
    rows, columns = np.flatnonzero(shadow.any(axis=(1, 2))), np.flatnonzero(shadow.any(axis=(0, 2)))
    return tuple(slice(max(int(np.min(used)) - 1, 0), int(np.max(used)) + 2) for used in (slices, rows, columns))


def _chosen_voxels(name: str, layers: np.ndarray, declared: list[Segment], choice: SegmentChoice) -> np.ndarray:
    if declared and max(segment.layer for segment in declared) < layers.shape[3]:
        segments = declared
    else:
        volume = layers[..., 0]
        labels = _labels(name, volume)
        if labels is None:
            return volume > volume.max() / 2
        segments = [Segment(label) for label in labels]
    first, *others = choose_segments(name, segments, choice)
    inside = layers[..., first.layer] == first.label
    for segment in others:
        inside |= layers[..., segment.layer] == segment.label
    return inside


def _labels(name: str, volume: np.ndarray) -> list[float] | None:
    """The values other than 0, or None for one mask with soft edges."""
    if volume.dtype.kind == "u" and volume.max() == 1:  # the usual mask, in one quick pass
        return [1]
    labels: set[float] = set()
    for plane in volume:
        values = plane[plane != 0]
        if not np.isfinite(values).all():
            raise InputError(f"{name} holds NaN or infinite values.")
        if len(labels) <= np.iinfo(np.uint16).max:  # more are certainly grey values
            labels.update(np.unique(values if (values != values[:1]).any() else values[:1]).tolist())
    is_whole = all(label == round(label) for label in labels)
    if len(labels) == 1 or (is_whole and (len(labels) < FEWEST_GREY_VALUES or _is_patchy(volume))):
        return sorted(labels)
    if not is_whole and _is_soft_mask(volume):
        return None
    raise InputError(f"{name} looks like a grey-value scan, not a mask: segment it first.")


def _is_patchy(volume: np.ndarray) -> bool:
    """Whether most labelled voxels equal their neighbour. In a scan few do."""
    sample = volume[:: max(1, len(volume) // 16)]
    left, right = sample[..., :-1], sample[..., 1:]
    labelled = (left > 0) & (right > 0)
    return bool(2 * np.count_nonzero(labelled & (left == right)) > np.count_nonzero(labelled))


def _is_soft_mask(volume: np.ndarray) -> bool:
    """Probabilities, or an interpolated mask, level off at their top; a scan's brightest voxels are rare."""
    top = volume.max()
    if top <= 0 or volume.min() < -0.25 * top:
        return False
    return bool(np.count_nonzero(volume > 0.95 * top) > 0.1 * np.count_nonzero(volume > top / 2))
