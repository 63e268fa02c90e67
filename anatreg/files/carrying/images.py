"""Carries scans, time series, label maps and segmentations."""

import re
from pathlib import Path

import numpy as np

from anatreg.errors import InputError
from anatreg.files.carrying.directed_warp import DirectedWarp
from anatreg.files.carrying.resampling import carried_grid, resample
from anatreg.files.grid import TIME_STEP, Grid, header_of, layers_of
from anatreg.files.images import read_image, write_image
from anatreg.files.limits import check_voxel_count
from anatreg.files.segments import declared_segments
from anatreg.files.voxel_values import Values, classify
from anatreg.progress import Progress

KEPT_FIELDS = "Segment", TIME_STEP, "axis ", "DataNodeClassName"  # the last two describe a sequence to Slicer


def carry_image(
    source: Path, target: Path, directed: DirectedWarp, grid: Grid | None, interpolation: str, progress: Progress
) -> str:
    """Returns what the image was taken for."""
    image = read_image(source)
    layers, segments = np.moveaxis(layers_of(image), 3, 0), declared_segments(image)
    if segments and len(layers) > 1 and target.suffix.lower() != ".nrrd":
        raise InputError(f"{source} has named segments that overlap, which only .seg.nrrd holds, not {target.name}.")
    if segments and interpolation == "linear":
        raise InputError(f"{source} is a segmentation, and labels cannot be interpolated.")
    nearest = bool(segments) or interpolation == "nearest"
    if interpolation == "auto" and not nearest:
        nearest = all(classify(layer)[0] in (Values.LABELS, Values.BLURRED_LABELS) for layer in layers)
    grid = grid or carried_grid(Grid.of(image), directed)
    check_voxel_count(f"{source}, once carried across,", [*grid.size.tolist(), len(layers)])
    carried = resample(image, directed, grid, nearest, progress)
    # Names, colours and terminology stay. What describes the old grid cannot, since Slicer crops to it.
    header = header_of(image, *KEPT_FIELDS)
    for number in range(len(segments)):
        header[f"Segment{number}_Extent"] = " ".join(f"0 {count - 1}" for count in grid.size)
        header["Segmentation_ReferenceImageExtentOffset"] = "0 0 0"
    for key, value in header.items():
        carried.SetMetaData(key, re.sub(r"Reference image geometry\|[^&]*&?", "", value))
    write_image(carried, target)
    return "labels, by the nearest voxel" if nearest else "a scan, interpolated linearly"
