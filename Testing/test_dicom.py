"""DICOM slices, SEG, RTSTRUCT and RTDOSE. Set ANATREG_DATA to the reference data's folder to add real files."""

import os
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.pixels import pack_bits
from small_anatomy import OBLIQUE, voxel_positions
from test_inputs import BLOCK, OTHER, assert_loads_as, assert_refused, image_of, set_points

from anatreg.cli import main
from anatreg.files.grid import Grid, layers_of
from anatreg.files.images import read_image
from anatreg.files.inputs import load_named_structures, load_structure
from anatreg.files.segments import declared_segments

GRID = Grid.of(image_of(BLOCK))
ORIENTATION = (GRID.steps / GRID.spacing).T[:2].ravel().round(8).tolist()
REAL = Path(os.environ.get("ANATREG_DATA", "absent"), "formats/dicom")
with_real_files = pytest.mark.skipif(not REAL.is_dir(), reason="needs ANATREG_DATA")


def item(**fields):
    data = pydicom.Dataset()
    data.update(fields)
    return data


def save(path, kind, **fields):
    data = item(**{"SOPClassUID": kind, "SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": "1.2.3"} | fields)
    data.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def pixels(frames, bits, signed=False):
    return {
        "Rows": frames.shape[-2],
        "Columns": frames.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(signed),
        "PixelData": pack_bits(frames) if bits == 1 else frames.tobytes(),
    } | ({"NumberOfFrames": len(frames)} if frames.ndim == 3 else {})


def corner(index, lean=0.0):
    return GRID.points(np.array([0, lean * index, index])).round(6).tolist()


def save_slices(folder, voxels, indices, lean=0.0, **more):
    folder.mkdir(exist_ok=True)
    for index in indices:
        plane = {"ImagePositionPatient": corner(index, lean), "ImageOrientationPatient": ORIENTATION}
        scale = {"PixelSpacing": [0.7, 0.5], "RescaleSlope": 1, "RescaleIntercept": -1024}
        fields = pixels(voxels[int(index)], 16, signed=True) | plane | scale | more
        save(folder / uid.generate_uid(), uid.CTImageStorage, Modality="CT", **fields)
    return folder


def save_segmentation(path, masks, kind):
    """Empty slices are left out, and the others come in no order."""
    planes = [
        (number, index) for number, mask in enumerate(masks.values(), 1) for index in range(20) if mask[index].any()
    ]
    planes = np.random.default_rng(0).permutation(planes).tolist()
    frames = np.array([list(masks.values())[number - 1][index] for number, index in planes])
    values = {"BINARY": frames, "FRACTIONAL": 40 + 160 * frames, "LABELMAP": frames * np.uint8(planes)[:, :1, None]}
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=ORIENTATION)],
        PixelMeasuresSequence=[item(PixelSpacing=[0.7, 0.5], SliceThickness=2)],
    )
    return save(
        path,
        uid.SegmentationStorage,
        Modality="SEG",
        SegmentationType=kind,
        SegmentSequence=[item(SegmentNumber=number, SegmentLabel=name) for number, name in enumerate(masks, 1)],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=[item(ImagePositionPatient=corner(index))],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
            )
            for number, index in planes
        ],
        **pixels(values[kind], 1 if kind == "BINARY" else 8),
        **({"MaximumFractionalValue": 255} if kind == "FRACTIONAL" else {}),
    )


def save_structures(path, structures, axes=OBLIQUE):
    """Each outline is a circle: its radius and height."""
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)

    def circle(radius, height):
        points = np.column_stack([30 + radius * np.cos(angles), radius * np.sin(angles), 0 * angles + height]) @ axes.T
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points.ravel().round(2).tolist())

    return save(
        path,
        uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=number, ROIName=name) for number, name in enumerate(structures)],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=[circle(*one) for one in circles])
            for number, circles in enumerate(structures.values())
        ][::-1],
    )


def volume_and_centre(mask):
    inside = sitk.GetArrayViewFromImage(mask) > 0
    return inside.sum() * np.prod(mask.GetSpacing()), voxel_positions(mask)[inside].mean(axis=0)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_segmentation_gives_each_segment_voxel_for_voxel(tmp_path, kind):
    masks = {
        "liver": BLOCK * (np.arange(20) % 4 == 0)[:, None, None],
        "vein": OTHER * (np.arange(20) % 2 == 0)[:, None, None],
        "none": 0 * BLOCK,
    }
    masks |= {} if kind == "LABELMAP" else {"tumour": np.roll(masks["liver"], 3, axis=1)}
    path = save_segmentation(tmp_path / "no extension", masks, kind)
    assert list(load_named_structures(path, role="moving")[0]) == [name for name in masks if name != "none"]
    for name, structure in load_named_structures(path, role="moving")[0].items():
        assert_loads_as(structure, masks[name])


@pytest.mark.parametrize("axes", [np.eye(3), OBLIQUE])
def test_contours_fill_their_slices_with_holes_overlaps_and_gaps(tmp_path, axes):
    heights = [0, 3, 6, 9, 12]
    structures = {
        "wall": [(radius, height) for radius in (20, 10) for height in heights],
        "PTV": [(15, 3), (15, 6)],
        "far": [(8, 60), (8, 63)],
        "not drawn": [],
    }
    masks = load_named_structures(save_structures(tmp_path / "rs.dcm", structures, axes), role="fixed")[0]
    assert list(masks) == ["wall", "PTV", "far"]
    for name, area, thickness, height in (("wall", 300, 15, 6), ("PTV", 225, 6, 4.5), ("far", 64, 6, 61.5)):
        volume, centre = volume_and_centre(masks[name].data)
        assert volume == pytest.approx(np.pi * area * thickness, rel=0.01)
        assert centre == pytest.approx(axes @ [30, 0, height], abs=0.05)


def test_thick_slices_among_thin_ones_leave_no_gaps(tmp_path):
    path = save_structures(tmp_path / "rs.dcm", {"cord": [(9, height) for height in (0, 1, 2, 3, 6, 9, 12, 15)]})
    mask = load_structure(path, role="fixed").data
    assert sitk.GetArrayViewFromImage(mask).any(axis=(1, 2)).tolist() == [False, *[True] * 16, False]


@pytest.mark.parametrize(("circles", "cause"), [([], "no closed contours"), ([(5, 0)], "one slice only")])
def test_contours_without_a_volume_are_refused(tmp_path, circles, cause):
    assert_refused(save_structures(tmp_path / "rs.dcm", {"a": circles}), cause)


@pytest.mark.parametrize("lean", [0, 0.8])
def test_slices_are_sorted_rescaled_and_keep_their_tilt(tmp_path, lean):
    stored = np.random.default_rng(0).integers(0, 2000, BLOCK.shape, np.int16)
    folder = save_slices(tmp_path / "ct", stored, range(20), lean)
    save_structures(folder / "rs.dcm", {"a": [(5, 0)]})
    (folder / "readme.txt").write_text("Exported")
    image = read_image(folder)
    order = slice(None, None, 1 if np.allclose(image.GetOrigin(), corner(0)) else -1)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image)[order], stored - 1024)
    indices = np.indices(BLOCK.shape[::-1]).T
    expected = GRID.points(indices + indices[..., 2:] * [0, lean, 0])
    np.testing.assert_allclose(voxel_positions(image)[order], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("indices", "series", "cause"),
    [
        ([4], "1.2.3", "lacks slices"),
        ([2], "1.2.3", "several in one"),
        ([3.4], "1.2.3", "unevenly"),
        ([3], "9", "2 series"),
    ],
)
def test_slices_that_make_no_volume_are_refused(tmp_path, indices, series, cause):
    save_slices(tmp_path, BLOCK.astype(np.int16), range(3))
    assert_refused(save_slices(tmp_path, BLOCK.astype(np.int16), indices, SeriesInstanceUID=series), cause)


def test_a_dose_a_scan_and_a_segmentation_are_carried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = np.random.default_rng(0).integers(0, 1 << 20, BLOCK.shape, np.uint32)
    place = {"ImagePositionPatient": corner(0), "ImageOrientationPatient": ORIENTATION, "PixelSpacing": [0.7, 0.5]}
    frames = {"GridFrameOffsetVector": list(range(0, -40, -2)), "DoseGridScaling": 6e-5}
    save(tmp_path / "dose.dcm", uid.RTDoseStorage, Modality="RTDOSE", **pixels(stored, 32), **place, **frames)
    save_slices(tmp_path / "1.2.840", BLOCK.astype(np.int16), range(20))
    save_segmentation(tmp_path / "plan.dcm", {"liver": BLOCK, "tumour": np.roll(BLOCK, 3, axis=1)}, "BINARY")
    sitk.WriteImage(image_of(BLOCK), "reference.nrrd")
    sitk.WriteTransform(sitk.TranslationTransform(3, GRID.steps[:, 0].tolist()), "one voxel.tfm")
    inputs = ["dose.dcm", "1.2.840", "plan.dcm", "--reference", "reference.nrrd"]
    assert main(["apply", "one voxel.tfm", *inputs, "--output", "out"]) == 0
    dose, scan = (sitk.GetArrayFromImage(sitk.ReadImage(f"out/{name}.nrrd")) for name in ("dose", "1.2.840"))
    np.testing.assert_allclose(dose[..., :-1], 6e-5 * stored[..., 1:], atol=0.01)
    np.testing.assert_array_equal(scan + 1024, np.roll(BLOCK, -1, axis=2))
    assert_loads_as(tmp_path / "out/plan.nrrd", np.roll(BLOCK, (3, -1), axis=(1, 2)), segment="tumour")


def test_a_cut_segmentation_is_refused(tmp_path):
    path = save_segmentation(tmp_path / "plan.dcm", {"liver": BLOCK}, "BINARY")
    path.write_bytes(path.read_bytes()[:-200])
    assert_refused(path, "cannot be read")


def test_a_missing_field_is_named(tmp_path):
    assert_refused(
        save(tmp_path / "rs.dcm", uid.RTStructureSetStorage, Modality="RTSTRUCT"), "lacks ROIContourSequence"
    )


@pytest.mark.parametrize("whole", [0, 2])
def test_each_slice_keeps_its_own_scale_as_in_pet(tmp_path, whole):
    slopes = np.where(np.arange(3) == whole, 1, 0.3)
    for index, slope in enumerate(slopes.tolist()):
        save_slices(tmp_path, np.full((3, 5, 6), 7, np.int16), [index], RescaleSlope=slope, RescaleIntercept=0)
    image = read_image(tmp_path)
    heights = [image.TransformPhysicalPointToIndex(corner(index)) for index in range(3)]
    np.testing.assert_allclose([image[place] for place in heights], 7 * slopes, rtol=1e-6)


@with_real_files
@pytest.mark.parametrize(("name", "copies"), [("liver", "liver_seg.nrrd"), ("partial_overlaps", "partial_overlaps-*")])
def test_real_segmentations_equal_their_nrrd_files(name, copies):
    image, references = read_image(REAL / f"{name}.dcm"), [sitk.ReadImage(path) for path in REAL.glob(copies)]
    np.testing.assert_allclose(voxel_positions(image), voxel_positions(references[0]), atol=1e-3)
    for segment in declared_segments(image):
        expected = np.any([sitk.GetArrayViewFromImage(one) == segment.label for one in references], axis=0)
        assert expected.any()
        np.testing.assert_array_equal(layers_of(image)[..., segment.layer] == segment.label, expected)


@with_real_files
def test_real_slices_and_contours():
    np.testing.assert_allclose(read_image(REAL / "ct").GetOrigin(), (-235.2, -226.8, -128.69), atol=1e-3)
    heart = pydicom.dcmread(REAL / "rtss.dcm", force=True).ROIContourSequence[4].ContourSequence
    outlines = [np.reshape(contour.ContourData, (-1, 3)) for contour in heart]
    area = sum(abs(np.cross(outline, np.roll(outline, 1, axis=0))[:, 2].sum()) / 2 for outline in outlines)
    mask = load_structure(REAL / "rtss.dcm", role="fixed", segment="heart").data
    assert volume_and_centre(mask)[0] == pytest.approx(3 * area, rel=0.005)
    np.testing.assert_allclose(set_points(mask).min(axis=0), np.vstack(outlines).min(axis=0), atol=1)
