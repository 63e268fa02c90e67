"""NIfTI files as other programs write them, and the other images that ITK reads."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from small_anatomy import voxel_positions
from test_inputs import BLOCK, OTHER, assert_loads_as, assert_refused, image_of, saved

from anatreg.files.images import read_image, write_image
from anatreg.files.inputs import load_named_structures

UPRIGHT = np.array([[2.0, 0, 0, 10], [0, -3, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]])
TABLE = """<?xml version="1.0" encoding="UTF-8"?> <CaretExtension><VolumeInformation Index="0"><LabelTable>
<Label Key="1" Red="0.0" Green="1.0" Blue="0.0" Alpha="1"><![CDATA[spleen]]></Label>
<Label Key="5" Red="1.0" Green="0.5" Blue="0.0" Alpha="1"><![CDATA[portal_vein & côte]]></Label>
<Label Key="6" Red="1.0" Green="0.5" Blue="0.0" Alpha="1"><![CDATA[absent]]></Label>
</LabelTable></VolumeInformation></CaretExtension>"""


def places_by(affine):
    return nibabel.affines.apply_affine(affine, np.indices(BLOCK.shape[::-1]).T) * [-1, -1, 1]


@pytest.mark.parametrize("version", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("codes", [(1, 1), (1, 2), (0, 2)])
@pytest.mark.parametrize("lean", [1.07, 0.004])
def test_a_tilt_is_kept_on_reading_and_on_writing(tmp_path, version, codes, lean):
    tilted = UPRIGHT.copy()
    tilted[1, 2] = lean
    nifti = version(BLOCK.T, None)
    nifti.set_qform(UPRIGHT, codes[0])
    nifti.set_sform(tilted, codes[1])
    nifti.to_filename(tmp_path / "tilted.nii.gz")
    image = read_image(tmp_path / "tilted.nii.gz")
    np.testing.assert_allclose(voxel_positions(image), places_by(tilted), atol=1e-4)
    write_image(image, tmp_path / "out.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.nii").affine, tilted, atol=1e-4)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out.nii").dataobj, BLOCK.T)


@pytest.mark.parametrize("unit", ["mm", "micron", "unknown"])
@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (1, 4)])
def test_an_upright_file_lies_where_itk_puts_it(tmp_path, codes, unit):
    nifti = nibabel.Nifti1Image(BLOCK.T.astype(">i2"), None, nibabel.Nifti1Header(endianness=">"))
    nifti.set_qform(UPRIGHT, codes[0])
    nifti.set_sform(UPRIGHT + np.eye(4, k=3) * 50, codes[1])
    nifti.header.set_xyzt_units(unit)
    nifti.to_filename(path := tmp_path / "mask.nii")
    np.testing.assert_allclose(voxel_positions(read_image(path)), voxel_positions(sitk.ReadImage(path)), atol=1e-5)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(read_image(path)), BLOCK)


@pytest.mark.parametrize("copy", ["copy.nii.gz", "copy.nrrd", "copy.mha"])
def test_the_names_in_the_header_are_read_and_written(tmp_path, copy):
    nifti = nibabel.load(saved(image_of(BLOCK + 5 * OTHER), tmp_path / "plain.nii"))
    nifti.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, TABLE.encode()))
    nifti.to_filename(tmp_path / "named.nii.gz")
    write_image(read_image(tmp_path / "named.nii.gz"), tmp_path / copy)
    for path in (tmp_path / "named.nii.gz", tmp_path / copy):
        assert list(load_named_structures(path, role="moving")[0]) == ["spleen", "portal_vein & côte"]
        assert_loads_as(path, OTHER, segment="portal vein & côte")
        assert read_image(path).GetMetaData("Segment1_Color") == "1.0 0.5 0.0"


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [(BLOCK.astype(np.complex64), "complex numbers"), (BLOCK[0], "neither a 3D"), (np.ones((2,) * 5), "neither a 3D")],
)
def test_a_refusal_gives_the_cause(tmp_path, voxels, cause):
    nibabel.Nifti1Image(voxels, UPRIGHT).to_filename(tmp_path / "odd.nii")
    assert_refused(tmp_path / "odd.nii", cause)


@pytest.mark.parametrize("extension", [".vtk", ".gipl", ".mnc", ".hdr", ".mrc", ".hdf5", ".tif"])
def test_any_image_type_of_itk_is_read(tmp_path, extension):
    image = sitk.GetImageFromArray(BLOCK)
    sitk.WriteImage(image, tmp_path / f"mask{extension}")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(read_image(tmp_path / f"mask{extension}")), BLOCK)
