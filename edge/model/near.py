"""A part of a large model: some cells, and the receivers that tell them apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge.arrays import Array, Floats, Ints, unfolded
from edge.model.bundle import Bundle
from edge.radio_map.arrays import BY_CELL

# In cells x receivers: as many cost as much as one more call, and as many stay in the processor's cache.
_CALL_VALUES, _CACHED = 2500, 8000


class Near(NamedTuple):
    cells: Ints
    receivers: Ints


def at_cells(tables: Mapping[str, Array], cells: Ints) -> dict[str, Array]:
    """A radio map's tables at only some of its cells, for `locate`."""
    cut = {name: np.ascontiguousarray(tables[name][..., cells]) for name in BY_CELL}
    return {**tables, **cut, "normalizers": cut["normalizers"].reshape(-1, len(cells))}


def stored_by_cell(table: Array, receivers: int) -> Array:
    """The same values as (receivers, size, cells), with those of one cell side by side in memory.

    A few cells are then read several times as fast.
    """
    return np.ascontiguousarray(table.reshape(receivers, -1, table.shape[-1]).mT).mT


def is_stored_by_cell(tables: Mapping[str, Array]) -> bool:
    return tables["normalizers"].ndim == 3  # `prepare` gives them two axes


def alike(parts: Mapping[int, Near]) -> Iterator[list[int]]:
    """Their keys in batches, each of which has as many receivers and about as many cells."""
    batch, spare = list[int](), 0
    for key in sorted(parts, key=lambda key: (len(parts[key].receivers), -len(parts[key].cells))):
        cells, receivers = map(len, parts[key])
        most_cells, same_receivers = map(len, parts[batch[0]]) if batch else (cells, receivers)
        spare += (most_cells - cells) * receivers
        if batch and (receivers != same_receivers or spare > _CALL_VALUES or len(batch) * cells * receivers > _CACHED):
            yield batch
            batch, spare = [], 0
        batch.append(key)
    yield from [batch] if batch else []


class NearTables(Mapping[str, Array]):
    """A radio map's tables for `locate_parts`, each cut out when it is asked for. Others may be `given`.

    Args:
        parts: with as many receivers each. Shorter ones are filled up with their last cell, as in `cells`.
    """

    def __init__(self, tables: Mapping[str, Array], parts: Sequence[Near]) -> None:
        self._tables, self.given = tables, dict[str, Array]()
        self.receivers = np.array([part.receivers for part in parts])
        self.cells = np.empty((len(parts), max(len(part.cells) for part in parts)), np.intp)
        for row, (cells, _) in zip(self.cells, parts, strict=True):
            row[: len(cells)], row[len(cells) :] = cells, cells[-1]
        self._all_receivers, _, self._all_cells = tables["expected"].shape
        self._rows = self.receivers[..., None] * self._all_cells + self.cells[:, None]

    def __getitem__(self, name: str) -> Array:
        if name in self.given:
            return self.given[name]
        table = self._tables[name]
        if name not in BY_CELL:
            return table.take(self.receivers, 0) if table.ndim > 1 and len(table) == self._all_receivers else table
        table = table.reshape(self._all_receivers, -1, self._all_cells).mT
        if not table.flags.c_contiguous:
            return table[self.receivers[..., None], self.cells[:, None]]
        return table.reshape(-1, table.shape[-1]).take(self._rows, 0)

    def __iter__(self) -> Iterator[str]:
        return iter({**self._tables, **self.given})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def as_one_part(tables: Mapping[str, Array]) -> dict[str, Array]:
    """All of a map's tables for `locate_parts`, without a copy. They must be `stored_by_cell`."""
    own = {name: table[None] if table.ndim > 1 else table for name, table in tables.items()}
    return own | {name: own[name].mT for name in BY_CELL}


def telling(bundle: Bundle) -> Floats:
    """(cells, receivers): how well each receiver tells a cell of the grid from its neighbours."""
    arrays, spec = bundle.arrays, bundle.spec
    grid_m = arrays.cells_m[: spec.inside_cells].astype(np.float64)
    place = unfolded(
        np.rint((grid_m - grid_m.min(axis=0)) / spec.cell_m), 100 * arrays.floor_numbers[: len(grid_m)]
    ) @ [1, 1j]
    order, found = place.argsort(), np.zeros((len(grid_m), len(spec.cores)), np.float32)
    for step in (1, -1, 1j, -1j):
        beside = order.take(place[order].searchsorted(place + step), mode="clip")
        beside = np.where(abs(place[beside] - place) < 2, beside, np.arange(len(place)))
        for receiver in range(len(spec.cores)):
            views = [own.radio_map for own, view in zip(arrays.views, spec.views, strict=True) if view.usable[receiver]]
            if views and (radio_map := views[0]):
                whitening, expected, mean, spread = (
                    each[receiver, :, : len(place)]
                    for each in (radio_map.whitening0, radio_map.expected, radio_map.level_mean, radio_map.level_spread)
                )
                here, there = ((whitening * each).sum(axis=0).clip(1) for each in (expected, expected[:, beside]))
                found[:, receiver] += radio_map.antennas[receiver] * abs(np.log(there / here))
                found[:, receiver] += (((mean[:, beside] - mean) / spread) ** 2).sum(axis=0) / 2
    return found if arrays.hearing is None else found * arrays.hearing.T[: len(found)]
