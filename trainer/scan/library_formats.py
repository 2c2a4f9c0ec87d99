"""PCD, E57 and LAS, each through its usual library. Those are slow to import, and only in the `scan` extra."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from trainer.scan.cloud import CHUNK_POINTS, Cloud, check_complete, check_count, material_field
from trainer.scan.text_formats import read_rows

_E57_CARTESIAN = ["cartesianX", "cartesianY", "cartesianZ"]
_E57_SPHERICAL = ["sphericalRange", "sphericalAzimuth", "sphericalElevation"]
_PCD_HEADER_LINES = 64


def read_pcd(path: Path) -> Iterator[Cloud]:
    with path.open(encoding="latin-1") as file:
        header: dict[str, list[str]] = {}
        for line in islice(file, _PCD_HEADER_LINES):
            key, *header[key] = line.split() or [""]
            if key == "DATA":
                break
        if not all(header.get(key) for key in ("FIELDS", "POINTS", "DATA")):
            raise ValueError("its header is incomplete")
        count, field = check_count(int(header["POINTS"][0])), material_field(header["FIELDS"])
        # open3d takes a text file that is cut off for whole, and makes up the missing points.
        if header["DATA"] == ["ascii"]:
            widths = [int(width) for width in header.get("COUNT", "1" * len(header["FIELDS"]))]
            columns = [sum(widths[: header["FIELDS"].index(name)]) for name in ("x", "y", "z", field) if name]
            yield from read_rows(file, columns, count)
            return

    import open3d

    # It warns on standard output, and returns an empty cloud.
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        points = open3d.t.io.read_point_cloud(path, format="pcd").point
    if "positions" not in points:
        raise ValueError("it holds no points, or is cut off")
    xyz, labels = points["positions"].numpy(), points[field].numpy()[:, 0] if field else None
    for start in range(0, len(xyz), CHUNK_POINTS):
        rows = slice(start, start + CHUNK_POINTS)
        yield Cloud(np.array(xyz[rows].T, np.float64, order="C"), None if labels is None else labels[rows])


def read_las(path: Path) -> Iterator[Cloud]:
    import laspy

    with laspy.open(path) as file:
        count, read = check_count(file.header.point_count), 0
        field = material_field(file.header.point_format.dimension_names)
        # Several of LAZ's own chunks at a time, which are decompressed side by side.
        for points in file.chunk_iterator(8 * CHUNK_POINTS):
            read += len(points)
            yield Cloud(np.array([points.x, points.y, points.z], np.float64), np.array(points[field]))
    check_complete(read, count)


def read_e57(path: Path) -> Iterator[Cloud]:
    """Every station, in its pose. pye57's own `read_scan` would hold several copies of a station in memory."""
    import pye57

    with pye57.E57(str(path)) as file:
        for station in map(file.get_header, range(file.scan_count)):
            if not station.point_count:
                continue
            cartesian = _E57_CARTESIAN[0] in station.point_fields
            axes = _E57_CARTESIAN if cartesian else _E57_SPHERICAL
            flags = {"cartesianInvalidState" if cartesian else "sphericalInvalidState"} & set(station.point_fields)
            rotation, translation = station.rotation_matrix, station.translation[:, None]
            fields, buffers = file.make_buffers([*axes, *flags], CHUNK_POINTS)
            reader = station.points.reader(buffers)
            try:
                while count := reader.read():
                    xyz: Floats = np.array([fields[axis][:count] for axis in axes])
                    for flag in flags:
                        xyz = xyz[:, fields[flag][:count] == 0]
                    if not cartesian:
                        xyz = pye57.utils.convert_spherical_to_cartesian(xyz.T).T
                    yield Cloud(rotation @ xyz + translation, None)
            finally:
                reader.close()
