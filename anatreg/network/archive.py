"""Reads what `torch.save` wrote, without running code.

`torch.load(weights_only=True)` promises that only from torch 2.10 on, and Slicer for macOS cannot go past 2.2.2. This
reader builds nothing but plain containers and arrays whose bounds NumPy has checked.
"""

import io
import pickle
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import torch

STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


class _StoredTensor(NamedTuple):
    """Stands for a tensor until the pickle has ended, so that the pickle can call no method of one."""

    storage: tuple[Any, ...]  # "storage", its type, its key, ...
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if module == "torch" and name in STORAGE_TYPES:
            return STORAGE_TYPES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _StoredTensor(*arguments[:4])
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is no plain data")

    def persistent_load(self, identifier: object) -> object:
        return identifier


def read_archive(path: Path) -> object:
    """Dicts, lists and tuples of numbers, strings and CPU tensors. Reading a member checks its checksum."""
    with ZipFile(path) as archive:
        root = PurePosixPath(archive.namelist()[0]).parts[0]

        def restored(value: Any) -> object:
            if isinstance(value, _StoredTensor):
                kind, content = np.dtype(value.storage[1]), archive.read(f"{root}/data/{value.storage[2]}")
                strides = [stride * kind.itemsize for stride in value.strides]
                return torch.tensor(np.ndarray(value.shape, kind, content, value.offset * kind.itemsize, strides))
            if isinstance(value, dict):
                return {key: restored(one) for key, one in value.items()}
            return type(value)(map(restored, value)) if isinstance(value, list | tuple) else value

        return restored(_PlainUnpickler(io.BytesIO(archive.read(f"{root}/data.pkl"))).load())
