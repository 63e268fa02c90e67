"""Image files, read by ITK as Slicer reads them."""

import gzip
import shutil
import tempfile
import zlib
from pathlib import Path

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.limits import check_voxel_count
from anatreg.files.nifti import read_whole_nifti
from anatreg.files.quiet import quiet_libraries

IMAGE_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


def read_image(path: Path, extension: str) -> sitk.Image:
    if IMAGE_READERS[extension] != "NiftiImageIO" or path.suffix == ".nii":
        return _read(str(path), path, extension)
    # Asked for mask.nii.gz, ITK takes the voxels from a mask.nii beside it. It also rejects ".Nii".
    with tempfile.TemporaryDirectory() as folder:
        return _read(str(path), shutil.copyfile(path, Path(folder, f"image{extension}")), extension)


def as_volume(name: str, image: sitk.Image) -> sitk.Image:
    """Drops further axes of length one, and refuses what is then not 3D."""
    if image.GetDimension() > 3 and set(image.GetSize()[3:]) == {1}:
        image = image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    if image.GetDimension() != 3:
        raise InputError(f"{name} is a {image.GetDimension()}D image, not a 3D one.")
    return image


def _read(name: str, path: Path, extension: str) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(IMAGE_READERS[extension])
    reader.SetFileName(str(path))
    try:
        with quiet_libraries():
            reader.ReadImageInformation()
            check_voxel_count(name, reader.GetSize())
            return read_whole_nifti(path, reader) if IMAGE_READERS[extension] == "NiftiImageIO" else reader.Execute()
    except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        if "allocate" in str(error):
            raise InputError(f"{name} does not fit in memory: crop or resample it.") from error
        raise InputError(f"{name} is damaged or is not a {extension} file.") from error
