"""Records of a fixed layout, gathered from bytes."""

from functools import cache
from typing import Any

import numpy as np

from edge.arrays import Array, Ints

Bytes = bytes | memoryview


@cache
def plain_bytes(size: int) -> np.dtype[np.void]:
    """The type of an item of `size` bytes with no meaning."""
    return np.dtype(f"V{size}")


def gather(buffer: Bytes, offsets: Ints, layout: np.dtype[Any]) -> Array:
    """Copy one item of `layout` from each byte offset. The result has the shape of `offsets`."""
    # Plain bytes are copied a whole item at a time; records would go field by field.
    count = max(len(buffer) - layout.itemsize + 1, 0)
    every_offset: Array = np.ndarray(count, plain_bytes(layout.itemsize), buffer, 0, (1,))
    return every_offset[offsets].view(layout)


def record(size: int, /, **fields: tuple[int, str]) -> np.dtype[Any]:
    """A record of `size` bytes from each field's (offset, format). Fields may overlap."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": formats, "itemsize": size})
