"""PLY files, with all their properties. VTK's reader keeps only some, and on a cut file it crashes or invents faces."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anatreg.files.libraries import refusing
from anatreg.files.limits import check_point_count

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
END = b"end_header\n"
RECORDS_AT_ONCE = 4096


class PlyFile:
    """Each element is a list of record arrays, in each of which the lists are equally long. Edits to them are saved."""

    def __init__(self, path: Path) -> None:
        with refusing(path, ValueError, IndexError, TypeError, ArithmeticError):
            header, end, body = re.sub(rb"(end_header) *\r?\n", rb"\1\n", path.read_bytes(), count=1).partition(END)
            if not end:
                raise ValueError("its PLY header has no end")
            self.header, self.is_text = header, b"format ascii" in header
            content = np.array(body.split(), float) if self.is_text else np.frombuffer(bytearray(body), np.uint8)
            self._content = content.view(np.uint8)  # text is then read as if all its types were double
            self._offset, self.elements = 0, {}
            for block in header.decode("latin-1").split("\nelement ")[1:]:
                name, count = block.split()[:2]
                check_point_count(str(path), int(count) if name == "vertex" else 0)
                properties = [line.split() for line in re.findall(r"\nproperty (.*)", block)]
                self.elements[name] = list(self._runs(int(count), properties))

    def column(self, name: str) -> np.ndarray:
        return np.concatenate([run[name] for run in self.elements["vertex"]])

    def faces(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each run of faces, and its corners (F, sides)."""
        runs = self.elements.get("face", [])
        return [
            (run, run["vertex_index" if "vertex_index" in (run.dtype.names or ()) else "vertex_indices"])
            for run in runs
        ]

    def set_column(self, name: str, values: np.ndarray) -> None:
        runs = self.elements["vertex"]
        for run, part in zip(runs, np.split(values, np.cumsum([len(run) for run in runs])), strict=False):
            run[name] = part

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.write(self.header + END)
            for run in (run for runs in self.elements.values() for run in runs):
                if self.is_text:
                    np.savetxt(file, run.view(float).reshape(len(run), -1), "%.15g")
                else:
                    file.write(run.tobytes())

    def _runs(self, count: int, properties: list[list[str]]) -> Iterator[np.ndarray]:
        while count:
            fields: list[tuple] = []
            for *types, name in properties:
                shape: tuple[int, ...] = ()
                if types[0] == "list":
                    fields.append((f"{name} length", self._type(types[1])))
                    shape = (int(self._records(fields, 1)[0][-1]),)
                fields.append((name, self._type(types[-1]), shape))
            lengths = [field[0] for field in fields if field[0].endswith(" length")]
            run = self._records(fields, min(count, RECORDS_AT_ONCE) if lengths else count)
            for name in lengths:
                run = run[: np.argmax(run[name] != run[name][0]) or None]
            count, self._offset = count - len(run), self._offset + run.nbytes
            yield run

    def _records(self, fields: list[tuple], most: int) -> np.ndarray:
        if not (held := (len(self._content) - self._offset) // np.dtype(fields).itemsize):
            raise ValueError("it is cut short")
        return np.frombuffer(self._content.data, fields, min(most, held), self._offset)

    def _type(self, name: str) -> np.dtype:
        kind = np.dtype(float if self.is_text else TYPES.get(name, name))
        return kind.newbyteorder(">") if b"format binary_big_endian" in self.header else kind
