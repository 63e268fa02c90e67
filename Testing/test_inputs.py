"""Masks and label maps, in files and in memory."""

import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from anatreg.errors import InputError
from anatreg.files.inputs import load_named_structures, load_structure

BLOCK = np.zeros((20, 24, 28), np.uint8)
BLOCK[4:12, 6:15, 8:20] = 1
OTHER = np.roll(BLOCK, 8, axis=0)


def image_of(voxels):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.5, 0.7, 2))
    image.SetOrigin((10, -20, 30))
    image.SetDirection((Rotation.from_rotvec([0.2, -0.4, 0.1]).as_matrix() * [1, -1, 1]).ravel())
    return image


def saved(image, path):
    plain = path.with_name("plain" + "".join(path.suffixes).lower())
    sitk.WriteImage(image, plain, useCompression=path.suffix != ".nii")
    return plain.rename(path)


def set_points(image):
    indices = np.argwhere(sitk.GetArrayViewFromImage(image))[:, ::-1]
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in indices.tolist()])


def assert_loads_as(source, voxels, **options):
    mask = load_structure(source, role="moving", **options).data
    assert mask.GetPixelID() == sitk.sitkUInt8
    assert sitk.GetArrayViewFromImage(mask).sum() == voxels.sum()
    assert cKDTree(set_points(image_of(voxels.astype(np.uint8)))).query(set_points(mask))[0].max() < 1e-3


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_structure(path, role="moving")
    assert str(path) in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.fixture
def layered(tmp_path):
    """Two segments in one layer, and a third that overlaps them in another."""
    image = image_of(np.stack([BLOCK + 2 * OTHER, np.roll(BLOCK, 3, axis=0)], axis=-1))
    for number, (name, layer, label) in enumerate([("Artère", 0, 1), ("vein", 0, 2), ("tumour", 1, 1)]):
        for key, value in {"ID": f"Segment_{number}", "Name": name, "Layer": layer, "LabelValue": label}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    return saved(image, tmp_path / "three.seg.nrrd")


@pytest.mark.parametrize("extension", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"])
@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_every_format_lands_in_the_same_place_under_any_name(tmp_path, extension, case):
    assert_loads_as(saved(image_of(BLOCK), tmp_path / case(f"Müller é 肝{extension}")), BLOCK)


def test_a_nifti_file_is_not_mistaken_for_its_namesake(tmp_path):
    saved(image_of(OTHER), tmp_path / "mask.nii")
    assert_loads_as(saved(image_of(BLOCK), tmp_path / "mask.nii.gz"), BLOCK)


@pytest.mark.parametrize("value", [np.uint8(255), np.int16(1000), np.float32(1), np.float64(0.7), np.int8(-1)])
def test_a_mask_may_have_any_one_value(value):
    assert_loads_as(image_of(BLOCK * value), BLOCK)


def test_probabilities_are_cut_at_half():
    soft = ndimage.gaussian_filter(BLOCK.astype(np.float32), 0.7)
    assert_loads_as(image_of(soft), (soft > 0.5).astype(np.uint8))


def test_a_fourth_axis_of_length_one_is_dropped(tmp_path):
    assert_loads_as(saved(sitk.JoinSeries([image_of(BLOCK)]), tmp_path / "series.nrrd"), BLOCK)


def test_the_crop_leaves_one_voxel_of_margin_and_adds_none():
    mask = load_structure(image_of(BLOCK[6:]), role="moving").data
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(mask), BLOCK[6:13, 5:16, 7:21])


def test_the_callers_image_is_not_shared():
    image = image_of(np.ones((5, 5, 5), np.uint8))
    load_structure(image, role="moving").data[0, 0, 0] = 0
    assert image[0, 0, 0] == 1


@pytest.mark.parametrize(("segment", "voxels"), [(7, OTHER), ("7", OTHER), ([2, "7"], BLOCK + OTHER)])
def test_labels_are_picked_by_number_and_joined(segment, voxels):
    assert_loads_as(image_of(2 * BLOCK + 7 * OTHER), voxels, segment=segment)


def test_segments_are_picked_by_name_from_any_layer(layered):
    assert_loads_as(layered, np.roll(BLOCK, 3, axis=0), segment="tumour")
    assert_loads_as(layered, BLOCK + OTHER, segment=["ARTÈRE", 2])


@pytest.mark.parametrize(
    ("segment", "message"),
    [(None, "1 'Artère', 2 'vein', 1 'tumour'"), ("liver", "no segment 'liver'"), (1, "several segments '1'")],
)
def test_an_unclear_choice_is_refused_with_the_options(layered, segment, message):
    with pytest.raises(InputError, match=message):
        load_structure(layered, role="moving", segment=segment)


def test_segments_to_pair_keep_their_own_voxels_when_one_is_named_as_anothers_id():
    image = image_of(BLOCK + 2 * OTHER)
    for number, (identifier, name) in enumerate([("left", "right"), ("right", "left")]):
        for key, value in {"ID": identifier, "Name": name, "Layer": 0, "LabelValue": number + 1}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    parts = load_named_structures(image, role="moving")[0]
    assert_loads_as(parts["right"], BLOCK)
    assert_loads_as(parts["left"], OTHER)


def test_an_atlas_of_many_labels_is_not_taken_for_a_scan():
    atlas = np.arange(60, dtype=np.uint8).reshape(5, 4, 3).repeat(4, 0).repeat(4, 1).repeat(4, 2)
    assert_loads_as(image_of(atlas), (atlas == 33).astype(np.uint8), segment=33)


NOISE = np.random.default_rng(0).normal(size=BLOCK.shape)
BAD_VOXELS = {
    "is empty": 0 * BLOCK,
    "too few voxels": np.pad(np.ones((1, 1, 2), np.uint8), 2),
    "NaN": np.where(BLOCK, np.nan, 0),
    "grey-value scan, not": (1000.0 * BLOCK - 900 + 20 * NOISE).astype(np.int16),
    "grey-value scan": (100 * BLOCK + 40 + 8 * NOISE).astype(np.uint8),
    "grey-value": (0.5 * BLOCK + 0.2 + 0.05 * NOISE).astype(np.float32),
    "3 values per voxel": np.stack([200 * BLOCK] * 3, axis=-1),
    "complex numbers": BLOCK.astype(np.complex64),
    "choose by name or label from 1, 2": BLOCK + 2 * OTHER,
}


@pytest.mark.parametrize("cause", BAD_VOXELS)
def test_what_is_not_one_mask_is_refused(tmp_path, cause):
    assert_refused(saved(image_of(BAD_VOXELS[cause]), tmp_path / "bad.nrrd"), cause)


@pytest.mark.parametrize("extension", [".nrrd", ".nii", ".nii.gz", ".mha"])
@pytest.mark.parametrize("share", [0, 0.01, 0.8])
def test_a_file_cut_short_is_refused(tmp_path, extension, share):
    path = saved(image_of((NOISE > 0).astype(np.uint8)), tmp_path / f"cut{extension}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert_refused(path, "cannot be read|is empty")


def test_a_nifti_file_that_fails_its_checksum_is_refused(tmp_path):
    content = saved(image_of(BLOCK), tmp_path / "mask.nii").read_bytes()
    # The padding keeps ITK from reading as far as the checksum.
    for padding in (b"", bytes(1 << 20)):
        packed = bytearray(gzip.compress(content + padding, compresslevel=0))
        packed[len(content) - 1] ^= 1
        (path := tmp_path / "changed.nii.gz").write_bytes(packed)
        assert_refused(path, "CRC check failed")


def test_a_nifti_file_with_scaled_values_is_not_taken_for_damaged(tmp_path):
    content = bytearray(saved(image_of(BLOCK), tmp_path / "mask.nii").read_bytes())
    struct.pack_into("f", content, 112, 2.0)  # scl_slope
    (path := tmp_path / "scaled.nii.gz").write_bytes(gzip.compress(content))
    assert_loads_as(path, BLOCK)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    path = tmp_path / "huge.nrrd"
    path.write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n")
    assert_refused(path, "9000 x 9000 x 9000 voxels, past the limit")


def test_a_missing_file_and_an_unknown_type_are_refused(tmp_path):
    assert_refused(tmp_path / "absent.nrrd", "No such file")
    (tmp_path / "scan.doc").write_text("A letter")
    assert_refused(tmp_path / "scan.doc", "not of a type that can be read")
