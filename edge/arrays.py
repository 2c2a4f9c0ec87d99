"""Short names for array types, and batches of rows. Shapes and units are in each function's docstring."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def batches(chosen: Bools, size: int) -> list[slice | Ints]:
    """The chosen rows, `size` at a time. If all are chosen these are slices, which copy nothing."""
    rows = chosen.nonzero()[0]
    if len(rows) == len(chosen):
        return [slice(first, first + size) for first in range(0, len(rows), size)]
    return [rows[first : first + size] for first in range(0, len(rows), size)]
