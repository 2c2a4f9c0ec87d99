"""Short names for array types, batches of rows, and distances. Shapes and units are in each function's docstring."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_FLOORS_APART_M = 500  # further than anything on a floor reaches, and near enough for a float32 to keep millimetres


def batches(chosen: Bools, size: int) -> list[slice | Ints]:
    """The chosen rows, `size` at a time. If all are chosen these are slices, which copy nothing."""
    rows = chosen.nonzero()[0]
    if len(rows) == len(chosen):
        return [slice(first, first + size) for first in range(0, len(rows), size)]
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def unfolded(xy_m: Floats, floor: Ints | int) -> Floats:
    """Places (n, 2) on these floors (n,), with the floors laid side by side, so that what is near is on one floor."""
    if not np.count_nonzero(floor):
        return xy_m
    return xy_m + np.multiply.outer(floor, (_FLOORS_APART_M, 0)).astype(xy_m.dtype)


def distances_m(first_m: Floats, second_m: Floats) -> Floats:
    """(n, m) between the rows of (n, d) and (m, d)."""
    # From a common origin, and in double precision: far from it, the squares would swallow their difference.
    origin_m = second_m[:1].astype(np.float64).sum(axis=0)
    first_m, second_m = first_m - origin_m, second_m - origin_m
    squares: Floats = (first_m**2).sum(axis=1)[:, None] + (second_m**2).sum(axis=1) - 2 * first_m @ second_m.T
    return np.sqrt(np.maximum(squares, 0))
