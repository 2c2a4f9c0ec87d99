"""A part of a large model: some cells, and the receivers that tell them apart."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from edge.arrays import Array, Floats, Ints, unfolded
from edge.model.bundle import Bundle


class Near(NamedTuple):
    cells: Ints
    receivers: Ints


class NearTables(Mapping[str, Array]):
    """A radio map's tables (receivers, ..., cells), each cut down when it is asked for. `own` are given as they are."""

    def __init__(self, tables: Mapping[str, Array], near: Near, own: Mapping[str, Array]) -> None:
        self._tables, self._near, self._own = tables, near, own
        self._receivers, _, self._cells = tables["expected"].shape
        self._indices: dict[int, Ints] = {}  # into the tables with so many rows for each receiver

    def __getitem__(self, name: str) -> Array:
        if name in self._own:
            return self._own[name]
        table, (cells, receivers) = self._tables[name], self._near
        if table.ndim < 2 or table.shape[-1] != self._cells:
            return table.take(receivers, 0) if len(table) == self._receivers else table
        if len(receivers) == self._receivers:
            return table.take(cells, -1)
        if (rows := table.size // (self._receivers * self._cells)) not in self._indices:
            self._indices[rows] = ((receivers[:, None] * rows + np.arange(rows)) * self._cells)[..., None] + cells
        return table.take(self._indices[rows]).reshape(-1, *table.shape[1:-1], len(cells))

    def __iter__(self) -> Iterator[str]:
        return iter({**self._tables, **self._own})

    def __len__(self) -> int:
        return sum(1 for _ in self)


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
