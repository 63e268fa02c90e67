"""Label maps however they are stored, and the names of their segments."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from test_inputs import BLOCK, OTHER, assert_loads_as, image_of, saved

import anatreg
from anatreg.errors import InputError
from anatreg.files.inputs import load_named_structures, load_structure
from anatreg.files.segments import Segment, loose_name, segment_header
from anatreg.files.sides import load_sides
from anatreg.files.voxel_values import Values, classify
from anatreg.geometry.triangles import vertices_of

SOFT = ndimage.gaussian_filter(BLOCK.astype(np.float32), 0.7)
POINTS = np.random.default_rng(0).normal(size=(9, 3))
SEEDS = np.zeros_like(BLOCK)
SEEDS[14, 2:22:4, 2:26:4] = np.arange(1, 31).reshape(5, 6)


def blurred(labels):
    return ndimage.shift(labels.astype(np.float32), (0.1, 0.23, 0.37), order=1)


def named(voxels, names):
    image = image_of(voxels)
    for key, value in segment_header([Segment(label, name=name) for name, label in names.items()]).items():
        image.SetMetaData(key, value)
    return image


KINDS = {
    "scaled": (Values.LABELS, 0.988 * BLOCK + 12.0 * OTHER),
    "halved": (Values.LABELS, 0.5 * BLOCK + OTHER),
    "seeds": (Values.LABELS, SEEDS),
    "seeds beside an organ": (Values.LABELS, SEEDS + 31 * BLOCK),
    "a thin wall": (Values.LABELS, BLOCK + ndimage.binary_dilation(BLOCK)),
    "bytes": (Values.SOFT_MASK, np.rint(255 * SOFT).astype(np.uint8)),
    "quarters": (Values.SOFT_MASK, np.rint(4 * SOFT) / 4),
    "one label, interpolated": (Values.SOFT_MASK, blurred(5 * BLOCK)),
    "two, interpolated": (Values.BLURRED_LABELS, blurred(BLOCK + 2 * OTHER)),
    "far apart, interpolated": (Values.BLURRED_LABELS, blurred(BLOCK + 117 * OTHER)),
    "a tiny top label, interpolated": (Values.BLURRED_LABELS, blurred(BLOCK + SEEDS)),
    "a masked scan": (Values.SCAN, BLOCK * np.random.default_rng(0).normal(100, 20, BLOCK.shape).astype(np.int16)),
    "a lung window": (Values.SCAN, np.random.default_rng(0).integers(-1000, 100, BLOCK.shape)),
}


@pytest.mark.parametrize("name", KINDS)
def test_labels_soft_masks_and_scans_are_told_apart(name):
    kind, voxels = KINDS[name]
    assert classify(voxels)[0] is kind


def test_named_labels_are_labels_even_as_thin_shells():
    depths = ndimage.distance_transform_cdt(np.pad(np.ones((50, 50, 50)), 1)).clip(max=16).astype(np.uint8)
    depths[depths == 16] = 17
    assert_loads_as(named(depths, {"third": 3}), depths == 3, segment="third")


@pytest.mark.parametrize("stored", [np.uint8, np.int16])
def test_a_scale_factor_does_not_change_the_labels(tmp_path, stored):
    nifti = nibabel.load(saved(image_of(BLOCK), tmp_path / "plain.nii"))
    nibabel.Nifti1Image((BLOCK + 12.0 * OTHER).T, nifti.affine, dtype=stored).to_filename(tmp_path / "scaled.nii")
    assert 1 not in nibabel.load(tmp_path / "scaled.nii").get_fdata()
    assert_loads_as(tmp_path / "scaled.nii", BLOCK, segment=1)


def test_float_noise_does_not_split_a_label():
    noise = np.random.default_rng(0).choice([1, 1 + 1e-6], BLOCK.shape)
    assert_loads_as(image_of((BLOCK + 2 * OTHER) * noise), BLOCK, segment=1)


def test_probabilities_from_0_to_255_are_cut_at_half():
    assert_loads_as(image_of(np.rint(255 * SOFT).astype(np.uint8)), SOFT > 0.5)


def test_a_choice_is_never_ignored():
    assert_loads_as(image_of(SOFT), SOFT > 0.5, segment=1)
    with pytest.raises(InputError, match="no segment '2', only 1"):
        load_structure(image_of(SOFT), role="moving", segment=2)
    with pytest.raises(InputError, match="borders were interpolated"):
        load_structure(image_of(blurred(BLOCK + 2 * OTHER)), role="moving", segment=1)
    for fixed, choices in ((POINTS, (1, 1)), (image_of(BLOCK), (1, None))):
        with pytest.raises(InputError, match="moving point array is not a label map"):
            load_sides(POINTS, fixed, choices, False, "LPS")
    assert_loads_as(load_sides(POINTS, image_of(BLOCK + 2 * OTHER), (2, 2), False, "LPS")[1][""], OTHER)
    assert list(load_named_structures({"a": POINTS, "b": POINTS}, role="moving", segment="B")[0]) == ["b"]


@pytest.mark.parametrize("background", [[1 - BLOCK - OTHER], []])
@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd"])
def test_channels_are_segments_counted_from_1(tmp_path, extension, background):
    channels = [image_of(channel.astype(np.float32)) for channel in (*background, BLOCK, OTHER)]
    for image in (sitk.JoinSeries(channels), sitk.Compose(channels)):
        assert_loads_as(saved(image, tmp_path / f"channels{extension}"), OTHER, segment=2)


def test_a_softmax_of_two_channels_needs_no_choice():
    assert_loads_as(image_of(np.stack([1 - SOFT, SOFT], axis=-1)), SOFT > 0.5)


def test_an_early_segmentation_starts_at_its_extent(tmp_path):
    shifted = image_of(BLOCK)
    shifted.SetOrigin(shifted.TransformIndexToPhysicalPoint((-120, -100, -10)))
    image = sitk.JoinSeries([shifted])
    image.SetMetaData("Segment0_ID", "organ")
    image.SetMetaData("Segmentation_Extent", "120 147 100 123 10 29")
    assert_loads_as(saved(image, tmp_path / "early.seg.nrrd"), BLOCK)


def test_names_meet_whatever_joins_their_words_and_what_is_left_out_is_told():
    speck = np.zeros_like(BLOCK)
    speck[0, 0, 0] = 3
    moving = named(BLOCK + 2 * OTHER + speck, {"Portal vein": 1, "spleen": 2, "rib": 3, "not in view": 4})
    fixed = named(2 * BLOCK + OTHER, {"portal_vein": 2, "kidney": 1})
    result = anatreg.register_shapes(moving, fixed, pair_by_name=True, stop_at="rigid", mode="mixture")
    assert list(result.moving.parts) == ["Portal vein"]
    assert_loads_as(result.fixed.parts["Portal vein"], BLOCK)
    assert result.notes == (
        "The moving segment 'rib' has too few voxels, and was left out.",
        "These moving segments have no partner, and were left out: spleen.",
        "These fixed segments have no partner, and were left out: kidney.",
    )
    with pytest.raises(InputError, match="too few voxels"):
        load_named_structures(moving, role="moving", segment=["rib", "spleen"])


def test_a_sign_at_the_end_of_a_name_tells_it_from_another():
    assert len({loose_name(name) for name in ("-1", "1", "HER2-", "HER2")}) == 4


def test_a_model_is_one_structure_under_the_name_of_its_file(tmp_path):
    np.savetxt(tmp_path / "left kidney.xyz", POINTS)
    structures, _ = load_named_structures(tmp_path / "left kidney.xyz", role="moving", segment="left_kidney")
    assert list(structures) == ["left kidney"]
    np.testing.assert_allclose(vertices_of(structures["left kidney"].data), POINTS)
    assert list(load_named_structures(POINTS, role="fixed")[0]) == ["fixed"]
    with pytest.raises(InputError, match="no segment 'liver', only 1 'left kidney'"):
        load_named_structures(tmp_path / "left kidney.xyz", role="moving", segment="liver")
