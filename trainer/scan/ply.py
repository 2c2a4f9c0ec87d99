"""PLY vertices, streamed with numpy alone: sites with PLY scans then need no `scan` extra."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from trainer.scan.cloud import CHUNK_POINTS, Cloud, check_complete, check_count, material_field
from trainer.scan.text_formats import read_rows

_FORMS = ("ascii", "binary_little_endian", "binary_big_endian")
# The other names of PLY's types mean the same to numpy.
_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
_MAX_HEADER_BYTES = 1 << 20


def read_ply(path: Path) -> Iterator[Cloud]:
    with path.open("rb") as file:
        form, count, types = _read_header(file)
        fields = ["x", "y", "z"]
        if not set(fields) <= set(types):
            raise ValueError("its vertices have no x, y and z")
        material = material_field(types)
        if form == "ascii":
            columns = [list(types).index(name) for name in [*fields, material] if name]
            yield from read_rows(io.TextIOWrapper(file, "latin-1"), columns, count)
            return
        vertex = np.dtype(list(types.items())).newbyteorder(">" if form == "binary_big_endian" else "<")
        check_complete((path.stat().st_size - file.tell()) // vertex.itemsize, count)
        for start in range(0, count, CHUNK_POINTS):
            rows = np.frombuffer(file.read(min(CHUNK_POINTS, count - start) * vertex.itemsize), vertex)
            yield Cloud(np.array([rows[axis] for axis in fields], np.float64), rows[material] if material else None)


def _read_header(file: BinaryIO) -> tuple[str, int, dict[str, str]]:
    """The format, the number of vertices and the type of each of their properties."""
    if file.readline(16).strip() != b"ply":
        raise ValueError("it does not begin with `ply`")
    form, element, count = "", "", 0
    types: dict[str, str] = {}
    while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_HEADER_BYTES)):
        match line.decode("latin-1").split():
            case ["format", name, _] if name in _FORMS:
                form = name
            case ["element", element, size]:
                if element == "vertex":
                    count = check_count(int(size))
                elif int(size) and not types:
                    raise ValueError(f"its `{element}` element comes before the vertices")
            case ["property", "list", *_] if element == "vertex":
                raise ValueError("its vertices hold lists")
            case ["property", kind, *words] if element == "vertex":
                types[" ".join(words).lower()] = _TYPES.get(kind, kind)
            case ["end_header"] if form:
                return form, count, types
    raise ValueError("its header is incomplete")
