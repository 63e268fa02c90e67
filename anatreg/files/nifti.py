"""NIfTI files, through nibabel. ITK drops a gantry tilt and the names of labels, and fills in a cut file."""

import zlib
from pathlib import Path
from xml.etree import ElementTree

import nibabel
import numpy as np
import SimpleITK as sitk
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from numpy.lib.recfunctions import structured_to_unstructured

from anatreg.errors import InputError
from anatreg.files.grid import TIME_STEP, Grid, header_of, layers_of
from anatreg.files.libraries import refusing
from anatreg.files.limits import check_voxel_count
from anatreg.files.segments import Segment, declared_segments, segment_header
from anatreg.space import flip_placement, flip_points

MILLIMETRES = {"meter": 1000, "micron": 0.001}
SECONDS = {"msec": 1e-3, "usec": 1e-6}
SCANNER, ALIGNED = 1, 2  # sform codes
COLOURS = "Red", "Green", "Blue"
FAULTS = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    zlib.error,
    HeaderDataError,
    WrapStructError,
    ElementTree.ParseError,
)


def read_nifti(path: Path) -> sitk.Image:
    with refusing(path, *FAULTS), ImageOpener(path) as file:
        is_second = nibabel.Nifti2Header.may_contain_header(file.read(540))
        nifti = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(file.fobj)
        check_voxel_count(str(path), shape := nifti.shape)
        if len(shape) < 3 or np.count_nonzero(np.array(shape[3:]) > 1) > 1:
            raise InputError(f"{path} is neither a 3D image nor a series of them: its size is {shape}.")
        if (kind := nifti.get_data_dtype().kind) == "c":
            raise InputError(f"{path} holds complex numbers: save their magnitude instead.")
        is_scaled = (nifti.dataobj.slope, nifti.dataobj.inter) != (1, 0)
        voxels = np.asarray(nifti.dataobj, np.float32 if is_scaled else nifti.get_data_dtype().newbyteorder("="))
        file.seek(0, 2)  # gzip tests its checksum only at the end
        header, placement = segment_header(_segments(nifti.header)), _placement(nifti.header)
    if not np.isfinite(placement).all() or np.linalg.matrix_rank(placement) < 4:
        raise InputError(f"{path} has a position or direction in its header that is NaN, infinite or flat.")
    voxels = (structured_to_unstructured(voxels) if kind == "V" else voxels).reshape(*shape[:3], -1)  # V is RGB
    if nifti.header.get_intent()[0] == "displacement vector" and voxels.shape[3] == 3:
        voxels = flip_points(voxels)  # as ITK does
    if len(shape) > 3 and shape[3] > 1:
        header[TIME_STEP] = str(nifti.header.get_zooms()[3] * SECONDS.get(nifti.header.get_xyzt_units()[1], 1) or 1)
    return Grid(np.array(shape[:3]), placement[:3, 3], placement[:3, :3]).image(voxels.transpose(2, 1, 0, 3), header)


def write_nifti(image: sitk.Image, path: Path) -> None:
    grid, voxels, step = Grid.of(image), layers_of(image).transpose(2, 1, 0, 3), header_of(image, TIME_STEP)
    is_vector = voxels.shape[3] > 1 and not step
    voxels = voxels if step else voxels[:, :, :, None] if is_vector else voxels[..., 0]
    placement = flip_placement(nibabel.affines.from_matvec(grid.steps, grid.origin))
    nifti = nibabel.Nifti1Image(voxels, placement, dtype=voxels.dtype)
    nifti.set_qform(placement, SCANNER)
    nifti.set_sform(placement, SCANNER)
    nifti.header.set_xyzt_units("mm", "sec")
    nifti.header.set_intent("vector" if is_vector else "none")
    nifti.header["pixdim"][4] = float(step.get(TIME_STEP, 1))
    if segments := declared_segments(image):
        nifti.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, _label_table(segments)))
    with ImageOpener(path, "wb") as file:
        nifti.to_stream(file.fobj)


def _placement(header: nibabel.Nifti1Header) -> np.ndarray:
    """From voxel indices to LPS, by the form that ITK and Slicer take, except that a tilt is kept."""
    sform, code = header.get_sform(), header["sform_code"]
    is_tilted = not np.allclose(
        np.triu(sform[:3, :3].T @ sform[:3, :3], 1), 0, atol=1e-4 * np.abs(sform[:3, :3]).max() ** 2
    )
    if header["qform_code"] and not (code == SCANNER or (code == ALIGNED and is_tilted)):
        placement = flip_placement(header.get_qform())
    else:
        placement = flip_placement(sform) if code else np.diag([*header.get_zooms()[:3], 1.0])
    return placement * np.array([[MILLIMETRES.get(header.get_xyzt_units()[0], 1)]] * 3 + [[1]])


def _segments(header: nibabel.Nifti1Header) -> list[Segment]:
    """From the label table that TotalSegmentator and Connectome Workbench write."""
    contents = [extension.get_content() for extension in header.extensions if extension.get_code() in (0, 30)]
    tables = [ElementTree.fromstring(text.rstrip(b"\0")) for text in contents if b"<LabelTable" in text]
    return [
        Segment(key, name=(label.text or "").strip(), colour=" ".join(label.get(one, "0.5") for one in COLOURS))
        for key, label in {int(label.get("Key", 0)): label for table in tables for label in table.iter("Label")}.items()
        if key
    ]


def _label_table(segments: list[Segment]) -> bytes:
    root = ElementTree.Element("CaretExtension")
    table = ElementTree.SubElement(ElementTree.SubElement(root, "VolumeInformation", Index="0"), "LabelTable")
    for segment in segments:
        colour = dict(zip(COLOURS, segment.colour.split(), strict=False))
        ElementTree.SubElement(table, "Label", colour, Key=f"{segment.label:.10g}", Alpha="1").text = segment.name
    return ElementTree.tostring(root)
