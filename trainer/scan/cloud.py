"""What every reader yields, and the rules that they share."""

from collections.abc import Iterable
from typing import NamedTuple

from edge.arrays import Array, Floats

MAX_SCAN_POINTS = 100_000_000
CHUNK_POINTS = 1 << 16  # its arrays stay in the processor's cache


class Cloud(NamedTuple):
    """Some of a scan's points."""

    xyz: Floats  # (3, n) float64, in the file's own frame and units
    labels: Array | None  # (n,) material numbers, or None if the file has no such field


class TooManyPointsError(Exception):
    """A cloud past MAX_SCAN_POINTS."""


def check_count(points: int) -> int:
    """The count, if it is within the limit. Readers ask as soon as a header tells them."""
    if points < 0:
        raise ValueError(f"it claims {points} points")
    if points > MAX_SCAN_POINTS:
        raise TooManyPointsError
    return points


def check_complete(read: int, declared: int) -> None:
    if read < declared:
        raise ValueError(f"it is cut off after {read} of {declared} points")


def material_field(names: Iterable[str]) -> str | None:
    """The field that holds materials. CloudCompare puts `scalar_` before its fields' names in a PLY."""
    fields = {name.lower().removeprefix("scalar_"): name for name in names}
    return fields.get("material", fields.get("classification"))
