"""Carries scans, label maps and segmentations."""

import re
from pathlib import Path

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.carrying.crossing import Crossing
from anatreg.files.carrying.resampling import Grid, grid_around, resample
from anatreg.files.images import IMAGE_READERS, as_volume, read_image
from anatreg.files.limits import check_voxel_count
from anatreg.files.masks import segments_in
from anatreg.files.quiet import quiet_libraries
from anatreg.files.reading import known_extension, readable_extension
from anatreg.files.segments import declared_segments
from anatreg.files.whole import read_back
from anatreg.progress import Progress


def read_volume(path: Path) -> sitk.Image:
    return as_volume(str(path), read_image(path, readable_extension(path, tuple(IMAGE_READERS))))


def carry_image(
    source: Path, target: Path, crossing: Crossing, grid: Grid | None, interpolation: str, progress: Progress
) -> str:
    """Returns what the image was taken for."""
    image = read_volume(source)
    has_segments = bool(declared_segments(image))
    if has_segments and not target.name.lower().endswith(".nrrd"):
        raise InputError(f"{source} has named segments, which only .seg.nrrd can hold, not {target.name}.")
    if has_segments and interpolation == "linear":
        raise InputError(f"{source} is a segmentation, and labels cannot be interpolated.")
    nearest = has_segments or (_is_label_map(image) if interpolation == "auto" else interpolation == "nearest")
    grid = grid or grid_around(Grid.of(image), crossing)
    check_voxel_count(f"{source}, once carried across,", grid.size.tolist())
    carried = resample(image, crossing, grid, nearest, progress)
    if has_segments:
        _copy_segments(image, carried)
    write_image(carried, target)
    return "labels, by the nearest voxel" if nearest else "a scan, interpolated linearly"


def write_image(image: sitk.Image, path: Path) -> None:
    extension = known_extension(path, IMAGE_READERS) or path.suffix
    lower_case = path.with_name(path.name[: -len(extension)] + extension)  # ITK knows no other spelling
    with read_back():
        with quiet_libraries():
            sitk.WriteImage(image, str(lower_case), useCompression=True, compressionLevel=2)
        read_image(lower_case, extension)
    lower_case.replace(path)


def _is_label_map(image: sitk.Image) -> bool:
    if image.GetNumberOfComponentsPerPixel() > 1:
        return False
    try:
        return bool(segments_in("", image))
    except InputError:  # grey values
        return False


def _copy_segments(original: sitk.Image, carried: sitk.Image) -> None:
    """Names, colours and terminology stay. What describes the old grid cannot, since Slicer crops to it."""
    whole_grid = " ".join(f"0 {count - 1}" for count in carried.GetSize())
    for key in original.GetMetaDataKeys():
        if key.startswith("Segment"):
            value = re.sub(r"Reference image geometry\|[^&]*&?", "", original.GetMetaData(key))
            carried.SetMetaData(key, whole_grid if key.endswith("_Extent") else value)
    carried.SetMetaData("Segmentation_ReferenceImageExtentOffset", "0 0 0")
