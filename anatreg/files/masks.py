"""Label maps and segmentations to cropped binary masks."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from anatreg.errors import EmptyInputError, InputError
from anatreg.files.grid import Grid, layers_of
from anatreg.files.images import as_volume
from anatreg.files.segments import Segment, SegmentChoice, choose_segments, declared_segments
from anatreg.files.voxel_values import Values, classify
from anatreg.geometry.structure import FEWEST_POINTS

IS_A_SCAN = "looks like a grey-value scan, not a mask: segment it first"
IS_BLURRED = "has several labels whose borders were interpolated: resample it by the nearest voxel"


class LabelMap:
    """An image as the segments that it holds, whichever way it stores them."""

    def __init__(self, name: str, image: sitk.Image) -> None:
        self.name, self._image = name, as_volume(name, image)
        box = _content_box(name, layers_of(self._image))
        self._layers = layers_of(self._image)[box]
        self._grid = Grid.of(self._image).part(_corner(box), np.array(self._layers.shape[2::-1]))
        if self._layers.dtype.kind == "f" and not np.isfinite(self._layers).all():
            raise InputError(f"{name} holds NaN or infinite values.")
        self._declared = [one for one in declared_segments(self._image) if one.layer < self._layers.shape[3]]
        if self._layers.shape[3] > 1 and not self._declared:
            self._layers = _channels_as_labels(name, self._layers)
        held: list[tuple[int, float]] = []
        for layer, volume in enumerate(np.moveaxis(self._layers, 3, 0)):
            kind, labels = classify(volume, bool(self._declared))
            if kind is Values.SOFT_MASK and self._layers.shape[3] == 1:
                labels = [label := max(round(top := float(volume.max())), 1)]
                self._layers = (self._layers > top / 2) * np.array([label], np.min_scalar_type(label))
            elif kind is not Values.LABELS:
                raise InputError(f"{name} {IS_A_SCAN if kind is Values.SCAN else IS_BLURRED}.")
            held += [(layer, label) for label in labels]
        if self._layers.dtype.kind == "f" and all(label == round(label) for _, label in held):
            self._layers = np.rint(self._layers)
        named = {(one.layer, one.label) for one in self._declared}
        self.segments = [one for one in self._declared if (one.layer, one.label) in held]
        self.segments += [Segment(label, layer) for layer, label in held if (layer, label) not in named]

    def chosen(self, choice: SegmentChoice) -> list[Segment]:
        """A segment that is named but empty can be chosen, so that the refusal says why."""
        empty = [] if choice is None else [one for one in self._declared if one not in self.segments]
        return choose_segments(self.name, self.segments + empty, choice)

    def mask(self, segments: Sequence[Segment]) -> sitk.Image:
        """As 0 and 1, with one voxel of background around them wherever the scan has one."""
        around = self._box_around(segments)
        layers = self._layers[around]
        inside = np.zeros(layers.shape[:3], bool)
        for segment in segments:
            inside |= layers[..., segment.layer] == segment.label
        box = _content_box(f"The chosen segment of {self.name}", inside[..., None])
        if (count := np.count_nonzero(inside)) < FEWEST_POINTS:
            raise EmptyInputError(f"{self.name} has too few voxels set ({count}; at least {FEWEST_POINTS} are needed).")
        return self._grid.part(_corner(around) + _corner(box), self._grid.size).image(inside[box].view(np.uint8))

    def _box_around(self, segments: Sequence[Segment]) -> tuple[slice, ...]:
        """Among many segments, each then costs its own size and not the whole image's."""
        keys = [(one.layer, one.label) for one in segments]
        corners = [self._corners[key] for key in keys if key in self._corners] if len(self.segments) > 2 else []
        return _box_of(np.vstack(corners).T) if corners else (slice(0, None),) * 3

    @cached_property
    def _corners(self) -> dict[tuple[int, float], np.ndarray]:
        """(2, 3): the least and greatest index of each layer's labels, from one pass over the voxels."""
        corners: dict[tuple[int, float], np.ndarray] = {}
        for layer, volume in enumerate(np.moveaxis(self._layers, 3, 0)):
            labels = np.unique([one.label for one in self.segments if one.layer == layer])
            least, most = np.full((3, len(labels)), max(volume.shape)), np.zeros((3, len(labels)), int)
            for index, plane in enumerate(volume):
                # The ends of the runs along a row are enough.
                is_end = np.ones(plane.shape, bool)
                is_end[:, 1:-1] = (plane[:, 1:-1] != plane[:, :-2]) | (plane[:, 1:-1] != plane[:, 2:])
                places = np.divmod(np.flatnonzero(is_end & (plane != 0)), plane.shape[1])
                owners = np.searchsorted(labels, plane[places])
                for axis, values in enumerate((np.full(len(owners), index), *places)):
                    np.minimum.at(least[axis], owners, values)
                    np.maximum.at(most[axis], owners, values)
            boxes = np.stack([least.T, most.T], axis=1)
            corners |= {(layer, label): box for label, box in zip(labels.tolist(), boxes, strict=True)}
        return corners


def mask_of(name: str, image: sitk.Image, choice: SegmentChoice) -> sitk.Image:
    label_map = LabelMap(name, image)
    return label_map.mask(label_map.chosen(choice))


def _channels_as_labels(name: str, channels: np.ndarray) -> np.ndarray:
    """Channels that add up to the same everywhere start with the background, 0. Others count from 1."""
    top, count = channels.max(), channels.shape[3]
    if channels.min() >= 0 and np.allclose(channels.sum(axis=3), top, rtol=0.05):
        return channels.argmax(axis=3, keepdims=True).astype(np.uint16)
    if channels.min() < 0 or top > 1:
        raise InputError(f"{name} has {count} values per voxel that are not probabilities, so it is not a mask.")
    return (channels > 0.5) * np.arange(1, count + 1, dtype=np.min_scalar_type(count))


def _content_box(name: str, layers: np.ndarray) -> tuple[slice, ...]:
    """Goes slice by slice, so that it needs no second volume."""
    slices = [index for index, plane in enumerate(layers) if np.count_nonzero(plane)]
    if not slices:
        raise EmptyInputError(f"{name} is empty.")
    shadow = np.zeros(layers.shape[1:], dtype=bool)
    for index in slices:
        shadow |= layers[index] != 0
    rows, columns = np.flatnonzero(shadow.any(axis=(1, 2))), np.flatnonzero(shadow.any(axis=(0, 2)))
    return _box_of([np.array(slices), rows, columns])


def _box_of(indices: Iterable[np.ndarray]) -> tuple[slice, ...]:
    """Around the indices of each axis, with a voxel to spare."""
    return tuple(slice(max(int(used.min()) - 1, 0), int(used.max()) + 2) for used in indices)


def _corner(box: tuple[slice, ...]) -> np.ndarray:
    return np.array([side.start for side in reversed(box)])
