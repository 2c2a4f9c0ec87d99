"""Several receivers' rows in one table. A numpy call costs the same for one receiver's few rows as for all of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Protocol, Self

import numpy as np

from edge.arrays import Bools
from edge.radio.rows import RowIndex


class _Table(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: RowIndex) -> Self: ...

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self: ...


class ByReceiver[Table: _Table](Mapping[str, Table]):
    """`table` holds one receiver's rows after another's, each up to its end. Those with no rows are left out."""

    def __init__(self, table: Table, names: Iterable[str], ends: Iterable[int]) -> None:
        self.table = table
        self.spans = {
            name: slice(*span) for name, span in zip(names, pairwise((0, *ends)), strict=True) if span[0] < span[1]
        }

    @staticmethod
    def of(tables: Mapping[str, Table], kind: type[Table]) -> ByReceiver[Table]:
        if isinstance(tables, ByReceiver):
            return tables
        return ByReceiver(kind.join(list(tables.values())), tables, accumulate(map(len, tables.values())))

    def where(self, keep: Bools) -> ByReceiver[Table]:
        """Only the marked rows of the table."""
        if np.count_nonzero(keep) == len(keep):
            return self
        rows = keep.nonzero()[0]
        return ByReceiver(
            self.table[rows], self, rows.searchsorted([span.stop for span in self.spans.values()]).tolist()
        )

    def __getitem__(self, name: str) -> Table:
        return self.table[self.spans[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.spans)

    def __len__(self) -> int:
        return len(self.spans)
