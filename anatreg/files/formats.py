"""What kind of thing a file holds."""

from pathlib import Path

import SimpleITK as sitk

from anatreg.errors import InputError
from anatreg.files.libraries import calling_itk
from anatreg.files.reading import check_readable, known_extension

IMAGES = ".nrrd", ".nii", ".nii.gz", ".mha"  # those that are written; any that ITK knows is read
MODELS = ".stl", ".ply", ".obj", ".vtk", ".vtp", ".vtu"
POINTS = ".mrk.json", ".fcsv", ".csv", ".tsv", ".txt", ".xyz"
DICOM, OTHER_IMAGE = ".dcm", "image"


def format_of(path: Path) -> str:
    """An extension, or `OTHER_IMAGE`. A folder counts as DICOM."""
    check_readable(path, or_folder=True)
    if path.is_dir():
        return DICOM
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise InputError(f"{path} is empty.")
    extension = known_extension(path, known := (*IMAGES, *MODELS, *POINTS, ".swc", DICOM))
    if extension == ".vtk" and b"DATASET STRUCTURED_POINTS" in start:
        return OTHER_IMAGE
    if extension or is_dicom(path):
        return extension or DICOM
    with calling_itk(path):
        if known_extension(path, (".nhdr", ".mhd")) or sitk.ImageFileReader.GetImageIOFromFileName(str(path)):
            return OTHER_IMAGE
    raise InputError(f"{path} is not of a type that can be read ({', '.join(known)}, or an image that ITK reads).")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or known_extension(path, [DICOM]) is not None


def is_image(file_format: str) -> bool:
    return file_format in (*IMAGES, DICOM, OTHER_IMAGE)
