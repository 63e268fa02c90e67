"""Image files. In memory an image has three axes, and its layers, channels or time points are components."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.formats import DICOM, IMAGES, format_of, is_image
from anatreg.files.grid import TIME_STEP, Grid, header_of, layers_of
from anatreg.files.libraries import calling_itk
from anatreg.files.limits import check_voxel_count
from anatreg.files.reading import known_extension
from anatreg.files.whole import read_back

LEGACY_EXTENT = "Segmentation_Extent"
ITK_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}


def read_image(path: Path) -> sitk.Image:
    if not is_image(file_format := format_of(path)):
        raise InputError(f"{path} is not an image.")
    # Slicer has neither nibabel nor pydicom, so they load only for a file that needs them.
    if file_format.startswith(".nii"):
        from anatreg.files.nifti import read_nifti

        return read_nifti(path)
    if file_format == DICOM:
        from anatreg.files.dicom import read_dicom

        if (image := read_dicom(path)) is not None:
            return image
    reader = sitk.ImageFileReader()
    reader.SetImageIO(ITK_READERS.get(path.suffix.lower(), ""))  # by itself ITK knows only lower case
    reader.SetFileName(str(path))
    with calling_itk(path):
        reader.ReadImageInformation()
        check_voxel_count(str(path), reader.GetSize())
        return as_volume(str(path), reader.Execute())


def as_volume(name: str, image: sitk.Image) -> sitk.Image:
    """The image itself if it has three axes already."""
    check_voxel_count(name, size := image.GetSize())
    if "complex" in image.GetPixelIDTypeAsString():
        raise InputError(f"{name} holds complex numbers: save their magnitude instead.")
    if len(size) < 3 or np.count_nonzero(np.array([*size[3:], image.GetNumberOfComponentsPerPixel()]) > 1) > 1:
        raise InputError(f"{name} is neither a 3D image nor a series of them: its size is {size}.")
    grid, header = Grid.of(image), header_of(image, "Segment")
    if not np.isfinite([grid.origin, *grid.steps]).all():
        raise InputError(f"{name} has NaN or infinity in its origin, spacing or direction.")
    if len(size) == 3:
        return image
    if LEGACY_EXTENT in header:  # in Slicer's first .seg.nrrd files, the voxels start here and not at the origin
        grid = grid.part(np.array(header.pop(LEGACY_EXTENT).split()[::2], int), grid.size)
    elif size[3] > 1 and not header:
        header[TIME_STEP] = str(image.GetSpacing()[3])
    frames = sitk.GetArrayViewFromImage(image).reshape(np.prod(size[3:]), *size[2::-1], -1)
    return grid.image(np.moveaxis(frames, 0, 3).reshape(*size[2::-1], -1), header)


def write_image(image: sitk.Image, path: Path) -> None:
    extension = known_extension(path, IMAGES) or path.suffix
    if extension.startswith(".nii"):
        from anatreg.files.nifti import write_nifti

        return write_nifti(image, path)
    if image.HasMetaDataKey(TIME_STEP):
        frames = [Grid.of(image).image(frame) for frame in np.moveaxis(layers_of(image), 3, 0)]
        image = sitk.JoinSeries(frames, 0.0, float(image.GetMetaData(TIME_STEP)))
    lower_case = path.with_suffix(extension)  # ITK writes no other spelling
    with read_back(), calling_itk(path):
        sitk.WriteImage(image, str(lower_case), useCompression=True, compressionLevel=2)
        sitk.ReadImage(str(lower_case))
    lower_case.replace(path)
    return None
