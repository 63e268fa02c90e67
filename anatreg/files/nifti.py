"""Refuses a damaged NIfTI file. ITK fills in the missing part of one without a word."""

import gzip
import math
import os
import struct
import zlib
from pathlib import Path

import SimpleITK as sitk

GZIP_TRAILER = struct.Struct("<II")  # the CRC-32 of the content, and its length modulo 2**32


def read_whole_nifti(path: Path, reader: sitk.ImageFileReader) -> sitk.Image:
    """`reader` has read the header. Damage raises `EOFError` or an error of gzip or zlib."""
    start = int(float(reader.GetMetaData("vox_offset")))
    needed = start + math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    checksum, length = _trailer(path) if path.suffix == ".gz" else (None, None)
    if length != needed:
        _check_length(path, needed)
        return reader.Execute()
    # Unpacking the file again takes several times as long as ITK does, and a matching checksum proves as much.
    image = reader.Execute()
    with gzip.open(path) as file:
        if zlib.crc32(sitk.GetArrayViewFromImage(image).data, zlib.crc32(file.read(start))) != checksum:
            _check_length(path, needed)  # ITK may only have rescaled the values, or swapped their bytes
    return image


def _trailer(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        file.seek(-GZIP_TRAILER.size, os.SEEK_END)
        return GZIP_TRAILER.unpack(file.read())


def _check_length(path: Path, needed: int) -> None:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < needed:
            raise EOFError
