"""What must be known of a model file before VTK opens it.

On a file that was cut short, VTK's PLY reader crashes the process and its STL reader returns the part that is there.
"""

import mmap
import os
import re
from pathlib import Path

from anatreg.errors import InputError
from anatreg.files.limits import check_point_count

HEADER_BYTES = 1 << 16
STL_HEADER_BYTES, STL_TRIANGLE_BYTES = 84, 50
_DECLARED_POINTS = re.compile(rb'(?:^element vertex|^POINTS|NumberOfPoints=")\s*(\d+)', re.MULTILINE)
_PLY_TYPES = {1: b"char int8", 2: b"short int16", 4: b"int int32 float float32", 8: b"double float64"}
_PLY_BYTES = {sign + name: size for size, names in _PLY_TYPES.items() for name in names.split() for sign in (b"", b"u")}


def check_model_file(path: Path, extension: str) -> None:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if declared := _DECLARED_POINTS.search(content[:HEADER_BYTES]):
            check_point_count(str(path), int(declared[1]))
        if (extension == ".stl" and not _is_whole_stl(str(path), content)) or (
            extension == ".ply" and not _is_whole_ply(content)
        ):
            raise InputError(f"{path} is damaged or is not a {extension} file.")


def _is_whole_stl(name: str, content: mmap.mmap) -> bool:
    if (
        b"\0" not in content[: STL_HEADER_BYTES + STL_TRIANGLE_BYTES]
    ):  # text; the binary form may start with "solid" too
        return b"endsolid" in content[-HEADER_BYTES:].lower().rpartition(b"endfacet")[2]
    held = (len(content) - STL_HEADER_BYTES) // STL_TRIANGLE_BYTES
    check_point_count(name, held // 2)  # a closed surface has two triangles per vertex
    return held >= int.from_bytes(content[80:STL_HEADER_BYTES], "little")


def _is_whole_ply(content: mmap.mmap) -> bool:
    header = re.match(rb"ply\s.*?\nend_header *\r?\n", content[:HEADER_BYTES], re.DOTALL)
    if header is None:
        return False
    content.seek(header.end())
    try:
        elements = [
            (int(block.split()[1]), [line.split()[:-1] for line in re.findall(rb"\nproperty (.*)", block)])
            for block in header[0].split(b"\nelement ")[1:]
        ]
        if b"format ascii" in header[0]:
            return all(_skip_ply_lines(content, *element) for element in elements)
        _skip_ply_records(content, elements, is_big_endian=b"format binary_big_endian" in header[0])
    except (ValueError, IndexError, KeyError):  # which a seek past the end raises too
        return False
    return True


def _skip_ply_lines(content: mmap.mmap, count: int, properties: list[list[bytes]]) -> bool:
    line = b""
    for _ in range(count):
        if not (line := content.readline()):
            return False
    words, needed = line.split(), 0
    for kind in properties if count else ():
        needed += 1 + (int(words[needed]) if kind[0] == b"list" else 0)
    return len(words) >= needed


def _skip_ply_records(content: mmap.mmap, elements: list[tuple[int, list[list[bytes]]]], is_big_endian: bool) -> None:
    for count, properties in elements:
        # For each property: the bytes of its length, 0 unless it is a list, and the bytes of one value.
        layout = [(_PLY_BYTES[kind[1]] if kind[0] == b"list" else 0, _PLY_BYTES[kind[-1]]) for kind in properties]
        as_triangles = count * sum(prefix + size * (3 if prefix else 1) for prefix, size in layout)
        if not any(prefix for prefix, _ in layout) or content.tell() + as_triangles == len(content):
            content.seek(as_triangles, os.SEEK_CUR)
            continue
        for _ in range(count):
            for prefix, size in layout:
                stop = content.tell() + prefix
                length = int.from_bytes(content.read(prefix), "big" if is_big_endian else "little") if prefix else 1
                content.seek(stop + length * size)
