"""DICOM: a folder of slices, and SEG, RTSTRUCT and RTDOSE files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import iter_pixels

from anatreg.errors import InputError
from anatreg.files.grid import Grid
from anatreg.files.libraries import calling_itk, refusing
from anatreg.files.limits import check_voxel_count
from anatreg.files.segments import Segment, segment_header
from anatreg.geometry.contours import contour_masks

SAME_PLACE = 0.05  # mm; positions are stored as rounded text
FAULTS = (
    AttributeError,
    KeyError,
    IndexError,
    ValueError,
    RuntimeError,
    OSError,
    InvalidDicomError,
    BytesLengthException,
)


def read_dicom(path: Path) -> sitk.Image | None:
    """None for one file of an ordinary scan, which ITK reads."""
    with refusing(path, *FAULTS):
        if path.is_dir():
            return _slices(path)
        data = pydicom.dcmread(path, force=True, defer_size=1 << 20)  # older planning systems write no preamble
        reader = {"SEG": _segmentation, "RTSTRUCT": _structure_set, "RTDOSE": _dose}.get(data.get("Modality"))
        return reader(path, data) if reader else None


def _slices(folder: Path) -> sitk.Image:
    files = [path for path in folder.iterdir() if path.is_file() and pydicom.misc.is_dicom(path)]
    headers = {path: pydicom.dcmread(path, stop_before_pixels=True) for path in files}
    slices = {path: one for path, one in headers.items() if "ImagePositionPatient" in one and one.Modality != "RTDOSE"}
    if (count := len({one.SeriesInstanceUID for one in slices.values()})) != 1:
        raise InputError(f"{folder} holds {count} series of DICOM slices: name a folder with one, or a file.")
    first = next(iter(slices.values()))
    positions = [one.ImagePositionPatient for one in slices.values()]
    grid, numbers = _stack(folder, first, first, first.ImageOrientationPatient, positions)
    if sorted(numbers) != list(range(grid.size[2])):
        raise InputError(f"{folder} lacks slices, or has several in one place.")
    # ITK gives all slices the first one's type, which may not hold the values of those with another scale.
    scales = {(one.get("RescaleSlope"), one.get("RescaleIntercept")) for one in slices.values()}
    in_order = [str(path) for _, path in sorted(zip(numbers, slices, strict=True))]
    with calling_itk(folder):  # it decodes and rescales, but would drop a tilt
        voxels = sitk.ReadImage(in_order, sitk.sitkFloat32 if len(scales) > 1 else sitk.sitkUnknown)
    return grid.image(sitk.GetArrayViewFromImage(voxels))


def _dose(path: Path, data: pydicom.Dataset) -> sitk.Image:
    offsets = np.atleast_1d(np.array(data.get("GridFrameOffsetVector") or 0, float))
    normal = np.cross(*np.array(data.ImageOrientationPatient, float).reshape(2, 3))
    positions = np.array(data.ImagePositionPatient, float) + np.outer(offsets - offsets[0], normal)
    grid, numbers = _stack(path, data, data, data.ImageOrientationPatient, positions)
    if len(numbers) != grid.size[2]:
        raise InputError(f"{path} has unevenly spaced slices: export it on an even grid.")
    frames = data.pixel_array.reshape(grid.size[::-1])[np.argsort(numbers)]
    return grid.image((frames * float(data.DoseGridScaling)).astype(np.float32))


def _segmentation(path: Path, data: pydicom.Dataset) -> sitk.Image:
    def of_frames(group: str) -> list[pydicom.Dataset]:
        shared = data.SharedFunctionalGroupsSequence[0]
        return [(frame if group in frame else shared)[group][0] for frame in data.PerFrameFunctionalGroupsSequence]

    orientation = of_frames("PlaneOrientationSequence")[0].ImageOrientationPatient
    positions = [plane.ImagePositionPatient for plane in of_frames("PlanePositionSequence")]
    grid, numbers = _stack(path, data, of_frames("PixelMeasuresSequence")[0], orientation, positions)
    segments = [Segment(one.SegmentNumber, name=one.SegmentLabel) for one in data.SegmentSequence if one.SegmentNumber]
    if data.SegmentationType == "LABELMAP":
        frames = data.pixel_array.reshape(-1, data.Rows, data.Columns)
        voxels = np.zeros(grid.size[::-1], frames.dtype)
        voxels[numbers] = frames
        return grid.image(voxels, segment_header(segments))
    owners = np.array([one.ReferencedSegmentNumber for one in of_frames("SegmentIdentificationSequence")])

    def masks() -> Iterator[np.ndarray]:
        for segment in segments:
            mask, own = np.zeros(grid.size[::-1], bool), np.flatnonzero(owners == segment.label).tolist()
            for index, frame in zip(own, iter_pixels(data, indices=own), strict=False):
                mask[numbers[index]] = frame > data.get("MaximumFractionalValue", 1) / 2
            yield mask

    return _layered(grid, segments, masks())


def _structure_set(path: Path, data: pydicom.Dataset) -> sitk.Image:
    drawn = {one.ReferencedROINumber: one.get("ContourSequence", []) for one in data.ROIContourSequence}
    outlines = [
        [
            np.array(contour.ContourData, float).reshape(-1, 3)
            for contour in drawn.get(region.ROINumber, [])
            if contour.ContourGeometricType.startswith("CLOSED")
        ]
        for region in data.StructureSetROISequence
    ]
    origin, steps, size, masks = contour_masks(str(path), outlines)
    check_voxel_count(str(path), size.tolist())
    segments = [Segment(int(region.ROINumber), name=region.ROIName) for region in data.StructureSetROISequence]
    return _layered(Grid(size, origin, steps), segments, masks)


def _stack(
    path: Path, data: pydicom.Dataset, measures: pydicom.Dataset, orientation: Iterable[float], positions: object
) -> tuple[Grid, np.ndarray]:
    """The grid through slices that start at `positions`, and each one's index in it. Some may be left out."""
    axes, corners = np.array(orientation, float).reshape(2, 3), np.array(positions, float)
    heights = corners @ np.cross(*axes)
    gaps = [gap for gap in np.diff(np.sort(heights)) if gap > SAME_PLACE]
    stated = abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0))
    # A SEG leaves out empty slices, so there the least gap may span several.
    gap = stated if stated and (not gaps or (data.Modality == "SEG" and min(gaps) > 1.9 * stated)) else min(gaps or [1])
    order = np.argsort(heights)
    numbers = np.r_[0, np.rint(np.diff(heights[order]) / gap).cumsum()].astype(int)[np.argsort(order)]
    origin, last = corners[order[0]], numbers.max()
    step = (corners[order[-1]] - origin) / last if last else gap * np.cross(*axes)
    if np.abs(origin + np.outer(numbers, step) - corners).max() > max(SAME_PLACE, 0.1 * gap):
        raise InputError(f"{path} has unevenly spaced slices: export it on an even grid.")
    check_voxel_count(str(path), size := [data.Columns, data.Rows, int(last) + 1])
    in_plane = axes.T * np.array(measures.PixelSpacing, float)[::-1]
    return Grid(np.array(size), origin, np.column_stack([in_plane, step])), numbers


def _layered(grid: Grid, segments: list[Segment], masks: Iterable[np.ndarray]) -> sitk.Image:
    """As in Slicer, each segment goes into the first layer where it overlaps no other."""
    layers: list[np.ndarray] = []
    segments = [
        one if one.label else replace(one, label=max(other.label for other in segments) + 1) for one in segments
    ]
    for number, mask in enumerate(masks):
        free = next((index for index, layer in enumerate(layers) if not layer[mask].any()), len(layers))
        if free == len(layers):
            layers.append(np.zeros(mask.shape, np.min_scalar_type(max(one.label for one in segments))))
        layers[free][mask] = segments[number].label
        segments[number] = replace(segments[number], layer=free)
    return grid.image(np.stack(layers, axis=-1), segment_header(segments))
