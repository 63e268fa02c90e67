"""Tells from its values whether a volume is a label map, one soft mask or a scan."""

from enum import Enum

import numpy as np

FEWEST_GREY_VALUES = 16
MOST_LABELS = 1 << 16
ROUNDING = 0.25  # how far a NIfTI scale factor may take a label from its whole number
NOISE = 1e-4  # of float32 arithmetic
VOXELS_SAMPLED = 1 << 23


class Values(Enum):
    LABELS = "labels"
    SOFT_MASK = "soft mask"  # probabilities, or one mask with interpolated borders
    BLURRED_LABELS = "blurred labels"  # several, with interpolated borders
    SCAN = "scan"


def classify(volume: np.ndarray, is_named: bool = False) -> tuple[Values, list[float]]:
    """For a label map also its labels, rounded if they are nearly whole. `is_named`: the header lists labels."""
    if volume.dtype.kind == "u" and volume.max() == 1:  # the usual mask, in one quick pass
        return Values.LABELS, [1]
    found: set[float] = set()
    for plane in volume:
        if len(found) <= MOST_LABELS:
            found.update(np.unique(np.append(plane[:, 1:][plane[:, 1:] != plane[:, :-1]], plane[:, 0])).tolist())
    values = np.array(sorted(found), float)
    if not np.isfinite(values).all():
        return Values.SCAN, []
    rounded = np.unique(np.rint(values))
    is_whole = rounded.any() and np.abs(values - np.rint(values)).max() <= (
        ROUNDING if len(rounded) == len(values) else NOISE
    )
    labels = [label for label in (rounded if is_whole else values).tolist() if label]
    is_few = len(labels) < FEWEST_GREY_VALUES
    if len(labels) <= 1 or (is_whole and (is_few or is_named)):
        return Values.LABELS, labels

    top, (middle, neighbours) = values[-1], _neighbourhoods(volume)
    # A mask levels off at its top, while a scan's brightest voxels are rare.
    starts_at_zero = values[0] > -top / 4
    levels_off = starts_at_zero and np.count_nonzero(volume > 0.95 * top) > 0.1 * np.count_nonzero(volume > top / 2)
    if is_few or is_whole:
        between = (middle > 0.1 * top) & (middle < 0.9 * top)
        on_a_slope = np.any([(np.minimum(*two) < middle) & (middle < np.maximum(*two)) for two in neighbours], axis=0)
        if levels_off and 2 * np.count_nonzero(on_a_slope & between) > np.count_nonzero(between):
            return Values.SOFT_MASK, []
        # Two labels seldom meet, even if they are tiny. In a scan most voxels differ from the next.
        labelled, following = middle > ROUNDING, neighbours[0][1]
        changes = labelled & (np.abs(following) > ROUNDING) & (middle != following)
        is_patchy = top > ROUNDING and 2 * np.count_nonzero(changes) <= np.count_nonzero(labelled)
        return (Values.LABELS, labels) if is_few or is_patchy else (Values.SCAN, [])
    # Interpolation leaves the inside of each label as it was.
    is_flat = np.all([np.abs(other - middle) < NOISE for two in neighbours for other in two], axis=0)
    plateaus = middle[is_flat & (middle > 0.5) & (np.abs(middle - np.rint(middle)) < NOISE)]
    if levels_off and not (plateaus < 0.95 * top).any():
        return Values.SOFT_MASK, []
    is_blurred = levels_off or (starts_at_zero and len(plateaus) > 0.1 * np.count_nonzero(middle))
    return Values.BLURRED_LABELS if is_blurred else Values.SCAN, []


def _neighbourhoods(volume: np.ndarray) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Evenly spread slices, and their voxels' two neighbours along each axis."""
    slices = np.arange(0, len(volume), 1 + volume.size // VOXELS_SAMPLED)
    middle = volume[slices]
    pairs = [(np.roll(middle, 1, axis), np.roll(middle, -1, axis)) for axis in (2, 1)]
    return middle, [*pairs, (volume[slices - 1], volume[(slices + 1) % len(volume)])]
