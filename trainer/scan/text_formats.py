"""Clouds written as lines of numbers: XYZ, PTS and PTX."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from trainer.scan.cloud import CHUNK_POINTS, Cloud, check_complete, check_count, material_field


def read_rows(
    lines: Iterable[str], columns: Sequence[int], count: int | None, delimiter: str | None = None
) -> Iterator[Cloud]:
    """The next `count` lines, or all, as points. `columns` are those of x, y, z and perhaps the material."""
    wanted, read = islice(lines, count), 0
    while chunk := list(islice(wanted, CHUNK_POINTS)):
        try:
            table = np.loadtxt(chunk, delimiter=delimiter, usecols=columns, comments=None, quotechar='"', ndmin=2).T
        except ValueError as error:
            raise ValueError(f"{error} (counting from point {read})" if read else str(error)) from None
        read += len(chunk)
        yield Cloud(table[:3], table[3] if len(columns) > 3 else None)
    check_complete(read, count or 0)


def read_xyz(path: Path) -> Iterator[Cloud]:
    """XYZ and PTS: an optional line of column names, then points, in blocks that may each begin with their count."""
    lines = _content(path)
    names: list[str] = []
    for line in lines:
        cells = [cell.strip().strip('"') for cell in line.strip().lower().removeprefix("//").split(_delimiter(line))]
        if cells[0][:1].isalpha() and cells[0] != "nan":
            if "x" in cells or material_field(cells):  # any other text is a title
                names = cells
        elif len(cells) == 1:
            yield from _read_block(lines, names, check_count(int(cells[0])))
        else:
            yield from _read_block(chain([line], lines), names, None)


def _read_block(lines: Iterator[str], names: list[str], count: int | None) -> Iterator[Cloud]:
    first = list(islice(lines, 0 if count == 0 else 1))
    rows: Iterable[str] = chain(first, lines)
    delimiter = _delimiter("".join(first))
    if delimiter in (";", "\t"):  # where these part the columns, a comma is a decimal point
        rows = (row.replace(",", ".") for row in rows)
    columns = [names.index(axis) for axis in "xyz"] if {"x", "y", "z"} <= set(names) else [0, 1, 2]
    if field := material_field(names):
        columns.append(names.index(field))
    return read_rows(rows, columns, count, delimiter)


def _delimiter(line: str) -> str | None:
    return next((mark for mark in ";\t," if mark in line.strip()), None)


def read_ptx(path: Path) -> Iterator[Cloud]:
    """PTX: for each station a grid's size, the scanner's pose in two forms, and one line for each cell of the grid."""
    lines = _content(path)
    for columns in lines:
        header = list(islice(lines, 9))
        if len(header) < 9:
            raise ValueError("it is cut off in a station's header")
        transform: Floats = np.loadtxt(header[5:], usecols=range(3))
        # Cells without a return hold zeros, and count as no points.
        for xyz, _ in read_rows(lines, range(3), int(columns) * int(header[0])):
            yield Cloud(transform[:3].T @ xyz[:, xyz.any(axis=0)] + transform[3, :, None], None)


def _content(path: Path) -> Iterator[str]:
    """The lines that are neither empty rows nor comments."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from (line for line in file if line[0] != "#" and line.strip(" \t\n,;"))
