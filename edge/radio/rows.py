"""Tables kept as one array per column."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from edge.arrays import Bools, Floats, Ints

RowIndex = slice | Ints | Bools | Sequence[int]


class Rows:
    """Base of a dataclass whose fields are arrays that share their first axis."""

    time_s: Floats

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, index: RowIndex | int) -> Self:
        """The chosen rows. One number gives a table of one row."""
        rows: Any = [index] if isinstance(index, int | np.integer) else index
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})
