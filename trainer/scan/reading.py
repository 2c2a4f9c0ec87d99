"""Reads a point cloud of any supported format, a chunk at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.arrays import Array, Ints
from edge.errors import UserError
from edge.extras import missing_extra
from trainer.scan.cloud import MAX_SCAN_POINTS, Cloud, TooManyPointsError, check_count
from trainer.scan.library_formats import read_e57, read_las, read_pcd
from trainer.scan.ply import read_ply
from trainer.scan.text_formats import read_ptx, read_xyz

READERS: dict[str, Callable[[Path], Iterator[Cloud]]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".ptx": read_ptx,
    ".e57": read_e57,
    **dict.fromkeys((".las", ".laz"), read_las),
    **dict.fromkeys((".pts", ".xyz", ".asc", ".txt", ".csv"), read_xyz),
}
LABEL_LIMIT = 256  # a label is kept in one byte, as in LAS
_EXPORT_AGAIN = "Export the scan again as a point cloud: PLY, PCD, PTS, XYZ, PTX, E57, LAS or LAZ."


class CloudSummary(NamedTuple):
    """In the file's own frame and units. `materials` counts the points of each label."""

    points: int
    min: list[float]
    max: list[float]
    materials: dict[int, int]


def read_cloud(path: Path) -> Iterator[Cloud]:
    """The valid points, never none, in chunks that are never empty. Labels are uint8."""
    if not path.is_file():
        raise UserError(path, "there is no such file", "Name a point cloud's file.")
    if path.suffix.lower() not in READERS:
        raise UserError(path, "its ending is not that of a supported scan format", _EXPORT_AGAIN)
    count = 0
    try:
        for xyz, labels in READERS[path.suffix.lower()](path):
            if not np.isfinite(xyz).all():
                valid = np.isfinite(xyz).all(axis=0)
                xyz, labels = xyz[:, valid], None if labels is None else labels[valid]
            if xyz.size:
                count = check_count(count + xyz.shape[1])
                yield Cloud(np.ascontiguousarray(xyz), None if labels is None else _whole_labels(path, labels))
    except ModuleNotFoundError as error:
        raise missing_extra(str(path), "scan") from error
    except ImportError as error:
        fix = "Install that library. On Debian, open3d needs: apt-get install libusb-1.0-0 libgl1 libegl1"
        raise UserError(path, f"its reader does not load: {error}", fix) from error
    except TooManyPointsError:
        cause = f"the scan is past the limit of {MAX_SCAN_POINTS:,} points"
        raise UserError(path, cause, "Subsample it: a point every centimetre is plenty.") from None
    except UserError, OSError, MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(path, f"the scan cannot be read: {reason}", _EXPORT_AGAIN) from error
    if not count:
        raise UserError(path, "the scan has no valid points", _EXPORT_AGAIN)


def describe_cloud(path: Path) -> CloudSummary:
    points, low, high = 0, np.full(3, np.inf), np.full(3, -np.inf)
    counts = np.zeros(LABEL_LIMIT, int)
    for xyz, labels in read_cloud(path):
        points += xyz.shape[1]
        low, high = np.minimum(low, xyz.min(axis=1)), np.maximum(high, xyz.max(axis=1))
        if labels is not None:
            counts += np.bincount(labels, minlength=LABEL_LIMIT)
    materials = {label: count for label, count in enumerate(counts.tolist()) if count}
    return CloudSummary(points, low.tolist(), high.tolist(), materials)


def _whole_labels(path: Path, labels: Array) -> Ints:
    # CloudCompare leaves NaN on the points that were given no value. They count as the first material.
    labels = np.where(np.isnan(labels), 0, labels)
    whole = labels.clip(0, LABEL_LIMIT - 1).astype(np.uint8)
    if (whole != labels).any():
        cause = f"a point's material is {labels[whole != labels][0]:g}, not a whole number below {LABEL_LIMIT}"
        raise UserError(path, cause, "Label each point with its material's place in `materials`, counting from 0.")
    return whole
