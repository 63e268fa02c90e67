"""Carries PLY and OBJ files by editing them, since VTK would drop their colours, materials and other properties."""

import re
from pathlib import Path

import numpy as np

from anatreg.errors import InputError
from anatreg.files.carrying.directed_warp import DirectedWarp, turned_vectors
from anatreg.files.ply import PlyFile


def carry_ply(source: Path, target: Path, directed: DirectedWarp) -> None:
    ply = PlyFile(source)
    starts = np.column_stack([ply.column(axis) for axis in "xyz"]).astype(float)
    if not re.search(rb"\nproperty (float|double)\w* x\s", ply.header):
        raise InputError(f"{source} stores its coordinates as whole numbers, which cannot bend: write .vtp instead.")
    columns = dict(zip("xyz", directed.forth(starts).T, strict=True))
    if set(names := ("nx", "ny", "nz")) <= set(ply.elements["vertex"][0].dtype.names or ()):
        normals = turned_vectors(
            np.column_stack([ply.column(name) for name in names]), directed.jacobians(starts), True
        )
        columns |= dict(zip(names, normals.T, strict=True))
    for name, values in columns.items():
        ply.set_column(name, values)
    for run, corners in ply.faces() if directed.mirrors(starts) else ():
        for name in run.dtype.names or ():  # the corners, and whatever else is listed for each of them
            if run[name].ndim == 2 and run[name].size and not run[name].size % corners.size:
                run[name] = run[name].reshape(*corners.shape, -1)[:, ::-1].reshape(len(run), -1).copy()
    ply.write(target)


def carry_obj(source: Path, target: Path, directed: DirectedWarp) -> None:
    lines = [line.split() or [b""] for line in source.read_bytes().replace(b"\\\n", b" ").splitlines()]
    rows: dict[bytes, list[list[bytes]]] = {b"v": [], b"vn": [], b"f": []}
    owners = {}  # for each normal, a vertex that has it
    for line in lines:
        rows.get(line[0], []).append(line)
        for corner in (word.split(b"/") for word in line[1:] if line[0] == b"f"):
            if len(corner) == 3 and corner[2]:
                owners[_index(corner[2], rows[b"vn"])] = _index(corner[0], rows[b"v"])
    starts, normals = (np.array([line[1:4] for line in rows[kind]], float).reshape(-1, 3) for kind in (b"v", b"vn"))
    if len(normals):
        places = starts.take([owners.get(number, number) for number in range(len(normals))], axis=0, mode="clip")
        normals = turned_vectors(normals, directed.jacobians(places), True)
    for line, values in zip(rows[b"v"] + rows[b"vn"], np.vstack([directed.forth(starts), normals]), strict=True):
        line[1:4] = (b"%.9g" % value for value in values)
    for line in rows[b"f"] if directed.mirrors(starts) else ():
        line[1:] = line[:0:-1]
    target.write_bytes(b"".join(b" ".join(line) + b"\n" for line in lines))


def _index(word: bytes, so_far: list[list[bytes]]) -> int:
    """OBJ counts from 1, or back from the latest."""
    return int(word) - 1 if int(word) > 0 else len(so_far) + int(word)
